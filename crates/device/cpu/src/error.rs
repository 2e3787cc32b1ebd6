//! Errors: NVIDIA's code, and what NVIDIA does not say.

use std::fmt;
use std::sync::Arc;

use anywarp_launch::Refusal;
use anywarp_ptx::ErrorKind;
use anywarp_sys::driver::*;

/// The result of a call to the device.
pub type Result<T = ()> = std::result::Result<T, Error>;

/// Returns an error with this code and a formatted explanation.
#[macro_export]
macro_rules! refuse {
    ($code:expr, $($message:tt)+) => {
        return Err($crate::Error::explained($code, format!($($message)+)))
    };
}

/// A failed call.
#[derive(Clone, Debug)]
pub struct Error {
    code: CUresult,
    message: Option<Arc<str>>,
    silent: bool,
    on_a_gpu_too: bool,
}

impl Error {
    /// An error whose code says it all, or one that programs provoke on purpose to learn something.
    pub const fn new(code: CUresult) -> Self {
        Self { code, message: None, silent: true, on_a_gpu_too: false }
    }

    /// An error with an explanation for the user.
    #[cold]
    pub fn explained(code: CUresult, message: impl fmt::Display) -> Self {
        Self { code, message: Some(message.to_string().into()), silent: false, on_a_gpu_too: false }
    }

    /// The same error, whose explanation starts with what it prevents.
    pub(crate) fn preventing(self, what: impl fmt::Display) -> Self {
        let Some(why) = &self.message else { return self };
        Self { on_a_gpu_too: self.on_a_gpu_too, ..Self::explained(self.code, format_args!("{what}: {why}")) }
    }

    /// Says whether code that does not load here would not on the GPU that was asked for either.
    pub(crate) fn on_a_gpu_too(self, on_a_gpu_too: bool) -> Self {
        Self { on_a_gpu_too, ..self }
    }

    /// Whether that has been said of it.
    pub fn is_as_on_a_gpu(&self) -> bool {
        self.on_a_gpu_too
    }

    /// The `CUresult`.
    pub fn code(&self) -> CUresult {
        self.code
    }

    /// The explanation, if there is one.
    pub fn message(&self) -> Option<&str> {
        self.message.as_deref()
    }

    /// Prints the explanation unless that has been done, and returns an error that will not print it again.
    pub fn report(self) -> Self {
        if let (Some(message), false) = (&self.message, self.silent) {
            crate::report::say(message);
        }
        self.silenced()
    }

    /// The same error, for a caller who will ask for the explanation and does not want it printed.
    pub fn silenced(self) -> Self {
        Self { silent: true, ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = || error_name(self.code).and_then(|name| name.to_str().ok());
        f.write_str(self.message().or_else(name).unwrap_or("unknown error"))
    }
}

impl std::error::Error for Error {}

impl From<CUresult> for Error {
    fn from(code: CUresult) -> Self {
        Self::new(code)
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::explained(refusal.reason.code(), refusal)
    }
}

impl From<anywarp_launch::Reason> for Error {
    fn from(reason: anywarp_launch::Reason) -> Self {
        Self::explained(reason.code(), format_args!("{reason}\n  help: {}", reason.help()))
    }
}

impl From<anywarp_ptx::Error> for Error {
    fn from(error: anywarp_ptx::Error) -> Self {
        let code = match error.kind() {
            ErrorKind::InvalidImage => CUDA_ERROR_INVALID_IMAGE,
            ErrorKind::InvalidPtx => CUDA_ERROR_INVALID_PTX,
            ErrorKind::UnsupportedVersion => CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
            ErrorKind::NoPtx => CUDA_ERROR_NO_BINARY_FOR_GPU,
        };
        Self::explained(code, format_args!("cannot load device code: {error}"))
    }
}

/// `CUDA_ERROR_INVALID_VALUE` unless `valid`.
pub fn ensure(valid: bool) -> Result {
    if valid { Ok(()) } else { Err(CUDA_ERROR_INVALID_VALUE.into()) }
}
