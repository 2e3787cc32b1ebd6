//! The one error type.

use std::fmt;

/// The result of a call to this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What sort of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A device, NVIDIA's driver or NVRTC is not on this machine.
    Unavailable,
    /// Source code or a compiled image cannot be read, compiled or loaded.
    Image,
    /// No kernel or global has the name, or several do.
    Name,
    /// Rust's types do not fit the kernel's parameters or the global.
    Signature,
    /// The kernel cannot be launched with the shape.
    Shape,
    /// A range, a length or an address is wrong, or something belongs to another device.
    Argument,
    /// The device has too little memory.
    OutOfMemory,
    /// A kernel failed as it ran. As in CUDA, all later calls on the device fail too.
    Fault,
    /// The driver refused for another reason, which [`Error::code`] gives.
    Driver,
}

/// A failure. Its text says what was asked, what stands in the way, and what to do.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    code: Option<u32>,
    message: String,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new(Details { kind, code: None, message: message.to_string() }))
    }

    pub(crate) fn with_code(mut self, code: u32) -> Self {
        self.0.code = Some(code);
        self
    }

    pub(crate) fn help(self, advice: impl fmt::Display) -> Self {
        self.line(format_args!("help: {advice}"))
    }

    pub(crate) fn line(mut self, text: impl fmt::Display) -> Self {
        self.0.message += &format!("\n  {text}");
        self
    }

    /// What sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The `CUresult` that the driver gave, or would give for a refused shape.
    pub fn code(&self) -> Option<u32> {
        self.0.code
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

/// The same text as `Display`, since this is what `unwrap` and a failing `main` show.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
