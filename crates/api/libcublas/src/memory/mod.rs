//! How numbers lie in memory. The code that computes sees only [`View`]s, and needs no `unsafe` to use them.

mod kind;
mod operand;
mod shape;
mod view;

pub(crate) use kind::{Kind, Number, Value, typed};
pub(crate) use operand::{Batch, Operand, Scalar, Views};
pub(crate) use shape::{Shape, Storage};
pub(crate) use view::View;
