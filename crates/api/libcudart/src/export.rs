//! Makes a C symbol of every function in the headers, for both versions.
//!
//! `NAME__v12` and `NAME__v13` become `NAME` in the two libraries when the command line's build links them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;

use crate::error::{record, say};
use crate::pointer::FromC;
use crate::prelude::*;

/// The result of a function that has no method.
pub struct Unimplemented;

/// What a method returns, for a C function that returns `T`.
pub trait Outcome<T> {
    const IMPLEMENTED: bool = true;

    fn into_c(self) -> T;

    /// What to return after a panic, whose message is already out.
    fn panicked() -> T;
}

impl Outcome<cudaError_t> for Result {
    #[inline]
    fn into_c(self) -> cudaError_t {
        self.map_or_else(record, |()| cudaSuccess)
    }

    fn panicked() -> cudaError_t {
        record(Error(cudaErrorUnknown))
    }
}

/// A function that returns nothing leaves its error for `cudaGetLastError`.
impl Outcome<()> for Result {
    fn into_c(self) {
        let _: cudaError_t = self.into_c();
    }

    fn panicked() {
        let _: cudaError_t = Self::panicked();
    }
}

impl<T: Default> Outcome<T> for Value<T> {
    fn into_c(self) -> T {
        self.0
    }

    fn panicked() -> T {
        T::default()
    }
}

impl<T> Outcome<T> for Unimplemented
where
    Result: Outcome<T>,
{
    const IMPLEMENTED: bool = false;

    fn into_c(self) -> T {
        Err(Error(cudaErrorNotSupported)).into_c()
    }

    fn panicked() -> T {
        Result::panicked()
    }
}

#[inline]
fn enter<T, R: Outcome<T>>(method: impl FnOnce() -> R) -> T {
    catch_unwind(AssertUnwindSafe(|| method().into_c())).unwrap_or_else(|_| R::panicked())
}

fn unimplemented(name: &str, said: &Once) -> Unimplemented {
    said.call_once(|| say(format_args!("`{name}` is not implemented, so it returns cudaErrorNotSupported")));
    Unimplemented
}

/// Whether a call, which is not made, would reach a method of its own.
fn has_method<T, R: Outcome<T>>(_: impl FnOnce() -> R) -> bool {
    R::IMPLEMENTED
}

macro_rules! symbol {
    ([] $($rest:tt)*) => {};
    ([$symbol:ident] $per_thread:literal $name:ident ($($arg:ident: $ty:ty),*) -> $result:ty) => {
        #[unsafe(export_name = concat!(stringify!($symbol), "__v", version!()))]
        unsafe extern "C" fn $symbol($($arg: $ty),*) -> $result {
            // SAFETY: the caller keeps the C function's contract.
            enter(|| api($per_thread).$name($(unsafe { FromC::<$ty>::from_c($arg) }),*))
        }
    };
}

macro_rules! exports {
    ($($name:ident $([$twin:ident])? ($($arg:ident: $ty:ty),*) -> $result:ty;)*) => {
        /// A method of `Api`'s own takes precedence over the one here.
        #[allow(dead_code, unused_variables)]
        trait Fallback {
            $(fn $name(&self, $($arg: $ty),*) -> Unimplemented {
                static SAID: Once = Once::new();
                unimplemented(stringify!($name), &SAID)
            })*
        }

        impl Fallback for Api {}

        $(
            symbol!([$name] false $name($($arg: $ty),*) -> $result);
            symbol!([$($twin)?] true $name($($arg: $ty),*) -> $result);
        )*

        pub fn is_implemented(symbol: &str) -> Option<bool> {
            Some(match symbol {
                $(stringify!($name) $(| stringify!($twin))? => has_method::<$result, _>(|| {
                    // SAFETY: this closure is never called.
                    api(false).$name($(unsafe { FromC::<$ty>::from_c(Default::default()) }),*)
                }),)*
                _ => return None,
            })
        }
    };
}

mod v12 {
    // These shadow the types of version 13 that changed.
    use anywarp_sys::runtime::v12::{
        cudaDeviceProp, cudaExternalMemoryBufferDesc, cudaExternalMemoryHandleDesc,
        cudaExternalMemoryMipmappedArrayDesc, cudaExternalSemaphoreHandleDesc,
        cudaExternalSemaphoreSignalParams_v1, cudaExternalSemaphoreWaitParams_v1, cudaPointerAttributes,
        cudaResourceDesc, cudaResourceViewDesc,
    };

    use super::*;

    macro_rules! version {
        () => {
            12
        };
    }

    fn api(per_thread: bool) -> crate::v12::Api12 {
        crate::v12::Api12(Api { major: 12, per_thread })
    }

    anywarp_sys::runtime12_functions!(exports);
}

mod v13 {
    use super::*;

    macro_rules! version {
        () => {
            13
        };
    }

    fn api(per_thread: bool) -> Api {
        Api { major: 13, per_thread }
    }

    anywarp_sys::runtime13_functions!(exports);
}

/// How far a runtime function is implemented.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    /// It works on either driver.
    Implemented,
    /// It is passed to this driver function, and works where that does.
    Forwarded(&'static str),
    /// It returns `cudaErrorNotSupported`.
    Unimplemented,
}

/// The support for `symbol` in version 12 or 13, or `None` if that version lacks it.
pub fn support(major: u32, symbol: &str) -> Option<Support> {
    let find = |table: &[(&str, &'static str)]| table.iter().find(|row| row.0 == symbol).map(|row| row.1);
    let (implemented, own) = match major {
        12 => (v12::is_implemented(symbol)?, find(crate::v12::FORWARDED)),
        13 => (v13::is_implemented(symbol)?, None),
        _ => return None,
    };
    Some(match own.or_else(|| find(crate::forward::FORWARDED)).or_else(|| find(crate::graph::FORWARDED)) {
        Some(target) => Support::Forwarded(target),
        None if implemented => Support::Implemented,
        None => Support::Unimplemented,
    })
}
