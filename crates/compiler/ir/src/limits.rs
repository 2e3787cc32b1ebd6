//! How much one kernel may ask of the engines. Each bounds something that can grow faster than the text.

use anywarp_launch::InputLimit;

pub(crate) const LOOP_SEARCH: InputLimit =
    InputLimit { most: 1 << 24, what: "steps to find a kernel's nested loops" };
/// It bounds the lists that [`Liveness`](crate::Liveness) makes.
pub const LIVE: InputLimit = InputLimit { most: 1 << 27, what: "live values, summed over a kernel's blocks" };
