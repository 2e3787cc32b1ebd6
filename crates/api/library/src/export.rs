//! The C boundary.
//!
//! `anywarp_NAME` becomes `NAME` when the command line's build makes the files with NVIDIA's names, and for CUDA 12
//! `anywarp_NAME__v12` does if there is one.

use std::ffi::c_char;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anywarp_sys::runtime::v13::{double2, float2};

use crate::error::{Cause, Error, Result, Status, Statuses};
pub use crate::pointer::FromC;

/// The result of a function that returns something other than a status.
pub struct Value<T>(pub T);

/// The result of a function that has no method.
pub struct Unimplemented;

/// What a method returns, for a C function that returns `T`.
pub trait Outcome<T> {
    fn into_c(self, statuses: &Statuses) -> Result<T>;
}

impl Outcome<Status> for Result {
    fn into_c(self, _: &Statuses) -> Result<Status> {
        self.map(|()| 0)
    }
}

impl<T> Outcome<T> for Value<T> {
    fn into_c(self, _: &Statuses) -> Result<T> {
        Ok(self.0)
    }
}

impl<T> Outcome<T> for Unimplemented {
    fn into_c(self, statuses: &Statuses) -> Result<T> {
        let message = format!("this function of {} is not implemented on the CPU device", statuses.library);
        Err(Error::shared(Cause::NotImplemented, message))
    }
}

/// What a C function can return.
pub trait Returned {
    /// For a call that failed. One that cannot give its status gives what is least like a result.
    fn failure(status: Status) -> Self;
}

impl Returned for Status {
    fn failure(status: Status) -> Self {
        status
    }
}

macro_rules! returned {
    ($($ty:ty: $value:expr;)*) => {$(
        impl Returned for $ty {
            fn failure(_: Status) -> Self {
                $value
            }
        }
    )*};
}

returned! {
    (): {};
    i32: 0;
    usize: 0;
    f32: f32::NAN;
    f64: f64::NAN;
    float2: float2 { x: f32::NAN, y: f32::NAN };
    double2: double2 { x: f64::NAN, y: f64::NAN };
    *const c_char: c"".as_ptr();
}

/// What every call goes through. No panic leaves it.
pub fn enter<T: Returned>(statuses: &Statuses, name: &str, call: &mut dyn FnMut() -> Result<T>) -> T {
    let outcome = catch_unwind(AssertUnwindSafe(call))
        .unwrap_or_else(|_| Err(Error::shared(Cause::Bug, "a bug in anywarp stopped the call")));
    outcome.unwrap_or_else(|error| {
        T::failure(catch_unwind(AssertUnwindSafe(|| error.report(name, statuses))).unwrap_or(statuses.bug))
    })
}

/// Defines `Api`, and in `c` a C function for each in a library's list, such as `cufft_functions`.
///
/// Each calls the method of `Api` with its name, or else fails as not implemented. A method takes an argument as its C
/// type, or a pointer as [`In`](crate::In), [`Out`](crate::Out) or [`Address`](crate::Address). It returns a
/// [`Result`](crate::Result) for a status, and a [`Value`] for anything else. Those that the list marks with `[major]`
/// first take the version of CUDA whose file was called, 12 or 13. The library's C types must be in scope.
#[macro_export]
macro_rules! exports {
    ($list:ident, $statuses:expr) => {
        /// A call of one of the library's functions.
        pub struct Api {
            /// The function's name as programs write it, which is without `_v2`.
            pub name: &'static str,
        }

        static STATUSES: $crate::Statuses = $statuses;

        /// The C functions.
        #[allow(missing_docs, non_snake_case, clippy::missing_safety_doc, clippy::too_many_arguments)]
        pub mod c {
            use $crate::entry_points;

            use super::*;

            $crate::$list!(entry_points);
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! entry_points {
    ($($name:ident $shown:literal $([$major:ident])? ($($arg:ident: $ty:ty),*) -> $result:ty;)*) => {
        /// Where `Api` has a method of its own, Rust picks that one.
        #[allow(dead_code, unused_variables)]
        trait Fallback {
            $(fn $name(&self, $($major: u32,)? $($arg: $ty),*) -> $crate::export::Unimplemented {
                $crate::export::Unimplemented
            })*
        }

        impl Fallback for Api {}

        $($crate::entry_points!(@each $name $shown [$($major)?] ($($arg: $ty),*) -> $result);)*
    };
    (@each $name:ident $shown:literal [] $($signature:tt)*) => {
        $crate::entry_points!(@one "" [] $name $shown $($signature)*);
    };
    (@each $name:ident $shown:literal [major] $($signature:tt)*) => {
        $crate::entry_points!(@one "" [13] $name $shown $($signature)*);
        const _: () = { $crate::entry_points!(@one "__v12" [12] $name $shown $($signature)*); };
    };
    (@one $suffix:literal [$($major:literal)?] $name:ident $shown:literal ($($arg:ident: $ty:ty),*) -> $result:ty) => {
        #[unsafe(export_name = concat!("anywarp_", stringify!($name), $suffix))]
        pub unsafe extern "C" fn $name($($arg: $ty),*) -> $result {
            $crate::export::enter::<$result>(&STATUSES, $shown, &mut || {
                let outcome = Api { name: $shown }.$name(
                    $($major,)?
                    // SAFETY: the caller keeps the C function's contract.
                    $(unsafe { $crate::export::FromC::<$ty>::from_c($arg) }),*
                );
                $crate::export::Outcome::into_c(outcome, &STATUSES)
            })
        }
    };
}
