//! LLVM's types.

use std::fmt::{self, Display};

use anywarp_ir::Ty;

/// An integer, a float or a pointer, or a vector of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Type {
    pub(super) kind: Kind,
    pub(crate) bits: u32,
    /// Zero for a scalar.
    pub(crate) lanes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Integer,
    Float,
    Pointer,
}

pub(crate) const I32: Type = Type::int(Ty::B32);
pub(crate) const I64: Type = Type::int(Ty::B64);
pub(crate) const PTR: Type = Type { kind: Kind::Pointer, ..I64 };

impl Type {
    pub(crate) const fn int(ty: Ty) -> Self {
        Self { kind: Kind::Integer, bits: ty.bits(), lanes: 0 }
    }

    pub(crate) const fn times(self, lanes: u32) -> Self {
        Self { lanes, ..self }
    }

    pub(crate) fn element(self) -> Self {
        self.times(0)
    }

    /// Integers of this width, in as many lanes.
    pub(crate) fn with_bits(self, bits: u32) -> Self {
        Self { kind: Kind::Integer, bits, ..self }
    }

    pub(crate) fn float(self) -> Self {
        Self { kind: Kind::Float, ..self }
    }

    /// How the names of overloaded intrinsics spell it.
    pub(crate) fn suffix(self) -> String {
        let lanes = if self.lanes == 0 { String::new() } else { format!("v{}", self.lanes) };
        format!("{lanes}{}{}", if self.kind == Kind::Float { 'f' } else { 'i' }, self.bits)
    }

    /// Writes a literal with `value(n)` in lane `n`. A float's value is given as the bits of an `f64`.
    pub(super) fn write_literal(self, f: &mut impl fmt::Write, value: impl Fn(u32) -> u64) -> fmt::Result {
        let spare = 64 - self.bits.min(64);
        for lane in 0..self.lanes.max(1) {
            if self.lanes > 0 {
                write!(f, "{}{} ", if lane == 0 { "<" } else { ", " }, self.element())?;
            }
            match self.kind {
                Kind::Float => write!(f, "0x{:016X}", value(lane))?,
                _ => write!(f, "{}", (value(lane) << spare) as i64 >> spare)?,
            }
        }
        f.write_str(if self.lanes > 0 { ">" } else { "" })
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.lanes, self.kind, self.bits) {
            (1.., ..) => write!(f, "<{} x {}>", self.lanes, self.element()),
            (_, Kind::Pointer, _) => f.write_str("ptr"),
            (_, Kind::Float, 16) => f.write_str("half"),
            (_, Kind::Float, 32) => f.write_str("float"),
            (_, Kind::Float, _) => f.write_str("double"),
            (_, Kind::Integer, bits) => write!(f, "i{bits}"),
        }
    }
}
