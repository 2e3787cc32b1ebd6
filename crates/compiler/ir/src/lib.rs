//! The core IR: what one thread of a kernel does, as a single flat function over a few primitives.
//!
//! Variables are untyped bit strings that may be assigned many times and start as zero. Every primitive is defined
//! for all inputs, by [`Op::evaluate`]. A [`Builder`] makes a [`Kernel`]. This crate may use `launch` and `ptx`.
#![forbid(unsafe_code)]

pub mod annotations;
mod builder;
pub mod builtins;
mod error;
mod evaluate;
mod finish;
mod globals;
mod graph;
mod helper;
mod kernel;
mod limits;
mod liveness;
mod lower;
mod op;
mod order;
mod printf;
mod pure;
mod space;
pub mod texture;
mod verify;

pub use builder::Builder;
pub use error::LowerError;
pub use globals::{Global, Globals};
pub use helper::{Helper, HelperBody, Lanes, Stop, Thread, WARP};
pub use kernel::{Block, BlockId, Inst, Kernel, Terminator, Ty, Var};
pub use liveness::Liveness;
pub use lower::{lower, lower_annotated, lower_with_stack};
pub use op::{
    Access, Aligned, AtomicOp, Axis, Barrier, BinOp, Collective, Convert, FloatCmp, IntCmp, Op, Order,
    Rounding, Scope, Special, UnOp,
};
pub use space::{CLUSTER_RANK_SHIFT, Space};
