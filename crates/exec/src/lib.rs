//! What both engines share: the description of a launch, the view of memory, faults, and the scheduling of warps.
//!
//! This crate may use `launch` and `ir`.

mod fault;
mod job;

pub use fault::Fault;
pub use job::{Device, Job};
