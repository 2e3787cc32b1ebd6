//! Arguments under their names, and the rules that many routines share.

use std::fmt;

use anywarp_library::export::FromC;

use super::prelude::*;
use crate::memory::{Value, View};

/// An argument as it was passed. It prints as `NAME is VALUE`.
#[derive(Clone, Copy)]
pub(super) struct Arg {
    pub(super) name: &'static str,
    pub(super) value: i64,
}

impl fmt::Display for Arg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is {}", self.name, self.value)
    }
}

/// `cublasOperation_t`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Op {
    Plain,
    Transpose,
    Adjoint,
}

impl Op {
    pub(super) fn apply(self, matrix: Operand) -> Operand {
        if self == Self::Plain { matrix } else { matrix.transposed().conjugated(self == Self::Adjoint) }
    }
}

impl Arg {
    pub(super) const ONE: Self = Self { name: "the count", value: 1 };

    pub(super) fn size(self) -> Result<usize> {
        require!(self.value >= 0, INVALID, "{self}, and must not be negative");
        Ok(self.value as usize)
    }

    /// For the routines that take a negative size as nothing to do.
    pub(super) fn size_or_zero(self) -> usize {
        self.value.max(0) as usize
    }

    pub(super) fn at_least(self, least: usize, because: fmt::Arguments<'_>) -> Result<i64> {
        require!(
            self.value >= least.max(1) as i64,
            INVALID,
            "{self}, and must be at least {}: {because}",
            least.max(1)
        );
        Ok(self.value)
    }

    /// The value of an enumeration whose members count from 0.
    pub(super) fn one_of(self, members: &[&str]) -> Result<usize> {
        let known = (0..members.len() as i64).contains(&self.value);
        require!(known, INVALID, "{self}, and must be {}", members.join(" or "));
        Ok(self.value as usize)
    }

    pub(super) fn op(self) -> Result<Op> {
        Ok([Op::Plain, Op::Transpose, Op::Adjoint]
            [self.one_of(&["CUBLAS_OP_N", "CUBLAS_OP_T", "CUBLAS_OP_C"])?])
    }

    pub(super) fn is_upper(self) -> Result<bool> {
        Ok(self.one_of(&["CUBLAS_FILL_MODE_LOWER", "CUBLAS_FILL_MODE_UPPER"])? == 1)
    }

    pub(super) fn is_unit(self) -> Result<bool> {
        Ok(self.one_of(&["CUBLAS_DIAG_NON_UNIT", "CUBLAS_DIAG_UNIT"])? == 1)
    }

    pub(super) fn is_left(self) -> Result<bool> {
        Ok(self.one_of(&["CUBLAS_SIDE_LEFT", "CUBLAS_SIDE_RIGHT"])? == 0)
    }

    /// A `cudaDataType`, which must be one of `allowed`.
    pub(super) fn kind(self, allowed: &[Kind]) -> Result<Kind> {
        let kind = Kind::from_code(self.value);
        kind.filter(|kind| allowed.contains(kind)).ok_or_else(|| {
            let (given, name) = (kind.map_or(self.value.to_string(), |it| it.to_string()), self.name);
            let allowed = Vec::from_iter(allowed.iter().map(Kind::to_string)).join(" or ");
            Error::new(UNSUPPORTED, format_args!("{name} is {given}, and must be {allowed} here"))
        })
    }

    pub(super) fn required(self) -> Result<Self> {
        require!(self.value != 0, INVALID, "{} is null, and must not be", self.name);
        Ok(self)
    }

    /// The argument `count` elements on.
    pub(super) fn offset(self, count: usize, kind: Kind) -> Self {
        Self { value: self.value.wrapping_add((count * kind.size()) as i64), ..self }
    }

    /// For a parameter that the C function's contract has point into the host's memory.
    fn host(self) -> Result<Out<u8>> {
        // SAFETY: only such parameters are read or written, and only during the call.
        Ok(unsafe { Out::from_c(self.required()?.value as *mut u8) })
    }

    pub(super) fn read(self, kind: Kind) -> Result<Value> {
        let (mut cell, mut value) = ([0; 2], [Value::ZERO]);
        bytemuck::bytes_of_mut(&mut cell)[..kind.size()]
            .copy_from_slice(&self.host()?.read_array(kind.size())?);
        View::cell(&mut cell, kind).load(0, 0, &mut value);
        Ok(value[0])
    }

    pub(super) fn write(self, kind: Kind, value: Value) -> Result {
        let mut cell = [0; 2];
        View::cell(&mut cell, kind).set(&[value]);
        self.host()?.write_array(&bytemuck::bytes_of(&cell)[..kind.size()])
    }

    /// A vector on the device with no gaps.
    pub(super) fn array(self, kind: Kind, length: usize) -> Operand {
        Operand::new(self.name, self.value as u64, kind, length)
    }

    /// The same, where null means none.
    pub(super) fn optional(self, kind: Kind, length: usize) -> Option<Operand> {
        (self.value != 0).then(|| self.array(kind, length))
    }
}

/// How a triangle is stored.
#[derive(Clone, Copy)]
pub(super) enum Scheme {
    Full,
    /// With this many diagonals beside the main one.
    Band(Arg),
    Packed,
}

/// The arguments that say where a vector or a matrix is.
#[derive(Clone, Copy)]
pub(super) struct Data {
    pub(super) pointer: Arg,
    /// The increment or the leading dimension.
    pub(super) step: Arg,
    pub(super) kind: Kind,
    pub(super) scheme: Scheme,
    pub(super) batch: Batch,
}

impl Data {
    pub(super) fn new(pointer: Arg, step: Arg, kind: Kind) -> Self {
        Self { pointer, step, kind, scheme: Scheme::Full, batch: Batch::Strided(0) }
    }

    pub(super) fn strided(self, stride: Arg) -> Self {
        Self { batch: Batch::Strided(stride.value), ..self }
    }

    pub(super) fn pointers(self) -> Self {
        Self { batch: Batch::Pointers, ..self }
    }

    pub(super) fn banded(self, k: Arg) -> Self {
        Self { scheme: Scheme::Band(k), ..self }
    }

    fn operand(self, shape: Shape, storage: Storage, first: i64) -> Operand {
        Operand { shape, storage, first, batch: self.batch, ..self.pointer.array(self.kind, 0) }
    }

    /// With a negative increment, it starts at its far end.
    pub(super) fn vector(self, length: usize) -> Operand {
        let down = self.step.value;
        let first = down.min(0).wrapping_mul(1 - length as i64);
        self.operand(Shape::new(length, 1), Storage::Strided { down, across: length as i64 }, first)
    }

    /// The same where the increment must not be zero.
    pub(super) fn spaced(self, length: usize) -> Result<Operand> {
        require!(self.step.value != 0, INVALID, "{}, and must not be", self.step);
        Ok(self.vector(length))
    }

    pub(super) fn matrix(self, rows: usize, cols: usize) -> Result<Operand> {
        let leading = self
            .step
            .at_least(rows, format_args!("{} has {rows} rows as it is stored", self.pointer.name))?;
        Ok(self.operand(Shape::new(rows, cols), Storage::columns(leading), 0))
    }

    /// The matrix that has this shape once `op` is applied.
    pub(super) fn applied(self, op: Op, rows: usize, cols: usize) -> Result<Operand> {
        Ok(op.apply(if op == Op::Plain { self.matrix(rows, cols) } else { self.matrix(cols, rows) }?))
    }

    pub(super) fn band(self, shape: Shape, below: usize, above: usize) -> Result<Operand> {
        let count = below.saturating_add(above + 1).min(i64::MAX as usize);
        let leading =
            self.step.at_least(count, format_args!("{} has {count} diagonals", self.pointer.name))?;
        Ok(self.operand(shape.band(below, above), Storage::columns(leading - 1), above as i64))
    }

    pub(super) fn triangle(self, upper: bool, unit: bool, n: usize) -> Result<Operand> {
        let shape = Shape::new(n, n).triangle(upper, unit);
        match self.scheme {
            Scheme::Full => Ok(Operand { shape, ..self.matrix(n, n)? }),
            Scheme::Band(k) if upper => self.band(shape, 0, k.size()?),
            Scheme::Band(k) => self.band(shape, k.size()?, 0),
            Scheme::Packed => {
                Ok(self.operand(shape, if upper { Storage::PackedUpper } else { Storage::PackedLower(n) }, 0))
            }
        }
    }
}
