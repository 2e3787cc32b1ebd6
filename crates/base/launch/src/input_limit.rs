//! How much input may ask of a reader or a compiler.

use std::fmt;

/// A bound on input, far above what compilers write. It displays as the refusal of input that is past it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InputLimit {
    /// The largest count that is allowed.
    pub most: usize,
    /// What is counted.
    pub what: &'static str,
}

impl InputLimit {
    /// Passes a count that is allowed.
    pub fn check(&'static self, count: usize) -> Result<(), &'static Self> {
        if count <= self.most { Ok(()) } else { Err(self) }
    }
}

impl fmt::Display for InputLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "this is past anywarp's limit of {} {}", self.most, self.what)
    }
}

impl std::error::Error for InputLimit {}
