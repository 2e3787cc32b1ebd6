//! Why a kernel cannot be made.

use anywarp_ptx::Limit;

/// Why a kernel cannot run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LowerError {
    /// The module has no kernel of this name.
    #[error("the module has no kernel `{0}`")]
    NoSuchKernel(String),
    /// The kernel reaches PTX that the CPU device does not run.
    #[error("PTX line {line}{}: cannot run `{what}` on the CPU: {why}", .source_line.as_ref().map_or(String::new(), |at| format!(" ({at})")))]
    Unsupported {
        /// The instruction, directive or function.
        what: String,
        /// What about it is not supported.
        why: String,
        /// Its line in the PTX.
        line: u32,
        /// Its `file:line` in the source, if the PTX says.
        source_line: Option<String>,
    },
    /// The kernel would take too long to prepare.
    #[error(transparent)]
    TooLarge(#[from] &'static Limit),
    /// The code breaks the IR's rules, so the lowering is at fault.
    #[error("line {line} was lowered wrongly, to `{what}`; this is a bug in anywarp")]
    Malformed {
        /// The PTX line.
        line: u32,
        /// The instruction and its operands' widths.
        what: String,
    },
}

impl LowerError {
    pub(crate) fn at(line: u32, what: &str, why: impl Into<String>) -> Self {
        Self::Unsupported { what: what.into(), why: why.into(), line, source_line: None }
    }
}
