//! Why a kernel cannot be lowered.

use anywarp_ir::BuildError;
use anywarp_launch::InputLimit;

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
    /// The kernel is too large, or the lowering is at fault.
    #[error(transparent)]
    Build(#[from] BuildError),
}

impl From<&'static InputLimit> for LowerError {
    fn from(limit: &'static InputLimit) -> Self {
        Self::Build(limit.into())
    }
}
