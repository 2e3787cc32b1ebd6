//! What can go wrong in finding a driver, and in calling it.

use std::borrow::Cow;
use std::ffi::CStr;

use anywarp_sys::driver::{CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER, CUresult, error_description, error_name};

/// There is no driver to call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoadError {
    /// The loader could not open the library.
    #[error("cannot load the CUDA driver `{name}`: {reason}")]
    NotFound {
        /// The name or path that was tried.
        name: String,
        /// What the loader said.
        reason: String,
    },
    /// The library is something else.
    #[error("`{name}` is not a CUDA driver: it has no `cuInit`")]
    NotADriver {
        /// The name or path that was tried.
        name: String,
    },
}

/// A call did not succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The driver answered with this code.
    #[error("{} ({}, {})", text(error_description(*.0)), text(error_name(*.0)), .0)]
    Code(CUresult),
    /// The driver has no function of this name.
    #[error("the CUDA driver has no `{0}`; a newer one does")]
    Missing(&'static str),
}

fn text(known: Option<&'static CStr>) -> Cow<'static, str> {
    known.unwrap_or(c"unknown error").to_string_lossy()
}

impl Error {
    /// The code that a C caller would get.
    pub fn code(self) -> CUresult {
        match self {
            Self::Code(code) => code,
            Self::Missing(_) => CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER,
        }
    }
}
