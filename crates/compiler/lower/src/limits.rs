//! How much one kernel may ask of the lowering. Each bounds something that can grow faster than the text.

use anywarp_launch::InputLimit;

pub(crate) const CALL_DEPTH: InputLimit =
    InputLimit { most: 1 << 16, what: "nested calls, not counting recursion" };
pub(crate) const SIZE: InputLimit =
    InputLimit { most: 1 << 23, what: "operations, values and blocks in a kernel with all that it calls" };
pub(crate) const POINTER_SEARCH: InputLimit =
    InputLimit { most: 1 << 26, what: "steps to find what a kernel calls through pointers" };
