//! Why a kernel cannot be made.

use anywarp_launch::InputLimit;

/// Why a [`Builder`](crate::Builder) gives no kernel.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BuildError {
    /// The kernel would take too long to prepare.
    #[error(transparent)]
    TooLarge(#[from] &'static InputLimit),
    /// The code breaks the IR's rules, so the lowering is at fault.
    #[error("line {line} was lowered wrongly, to `{what}`; this is a bug in anywarp")]
    Malformed {
        /// The PTX line.
        line: u32,
        /// The instruction and its operands' widths.
        what: String,
    },
}
