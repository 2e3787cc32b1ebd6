//! How much one kernel may ask of the lowering and the engines. Each bounds something that can grow faster than the text.

use anywarp_ptx::Limit;

pub(crate) const CALL_DEPTH: Limit = Limit { most: 1 << 16, what: "nested calls, not counting recursion" };
pub(crate) const SIZE: Limit =
    Limit { most: 1 << 23, what: "operations, values and blocks in a kernel with all that it calls" };
pub(crate) const POINTER_SEARCH: Limit =
    Limit { most: 1 << 26, what: "steps to find what a kernel calls through pointers" };
pub(crate) const LOOP_SEARCH: Limit = Limit { most: 1 << 24, what: "steps to find a kernel's nested loops" };
pub(crate) const LIVE: Limit = Limit { most: 1 << 27, what: "live values, summed over a kernel's blocks" };
