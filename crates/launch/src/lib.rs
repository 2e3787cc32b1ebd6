//! One description of a kernel launch, whichever API spelled it, and the rules that it must obey.
//!
//! This crate does no I/O and depends on no other crate of the project.
#![forbid(unsafe_code)]

mod dim3;
mod kernel;

pub use dim3::Dim3;
pub use kernel::{KernelInfo, Param, ParamKind, Signature};
