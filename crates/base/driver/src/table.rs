//! One method for each function of the driver API.

use std::ffi::*;

use anywarp_sys::driver::*;

use crate::Error;

/// An entry point whose signature its method restores.
pub(crate) type Entry = Option<unsafe extern "C" fn()>;

macro_rules! table {
    ($($name:ident $([$twin:ident])? ($($arg:ident: $ty:ty),*) -> $result:ty;)*) => {
        /// A driver's entry points, each under its exported name, such as `cuMemAlloc_v2`.
        #[allow(non_snake_case)]
        pub struct Table {
            $($name: Entry,)*
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl Table {
            /// `find` gets each function's name, and that of its twin for the per-thread stream.
            pub(crate) fn fill(find: impl Fn(&str, Option<&str>) -> Entry) -> Box<Self> {
                Box::new(Self { $($name: find(stringify!($name), None$(.or(Some(stringify!($twin))))?),)* })
            }

            $(
                #[doc = concat!("Calls `", stringify!($name), "`.")]
                ///
                /// # Safety
                /// The arguments must be valid for the C function.
                #[inline]
                pub unsafe fn $name(&self, $($arg: $ty),*) -> Result<(), Error> {
                    let entry = self.$name.ok_or(Error::Missing(stringify!($name)))?;
                    // SAFETY: the entry was found under this name, and the caller vouches for the arguments.
                    check(unsafe {
                        std::mem::transmute::<unsafe extern "C" fn(), unsafe extern "C" fn($($ty),*) -> $result>(entry)($($arg),*)
                    })
                }
            )*
        }
    };
}

anywarp_sys::driver_functions!(table);

#[inline]
pub(crate) fn check(code: CUresult) -> Result<(), Error> {
    if code == CUDA_SUCCESS { Ok(()) } else { Err(Error::Code(code)) }
}
