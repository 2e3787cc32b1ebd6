//! Values of the IR with Rust's operators, so that an instruction's meaning reads like the manual's.
//!
//! `+`, `-` and `*` are integer operations, and `>>` is unsigned. A number on the right takes the width of the left.

use anywarp_ir::{BinOp, Convert, FloatCmp, IntCmp, Op, Rounding, Ty, UnOp, Var};

use crate::Writer;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Held {
    Var(Var),
    Known(u64),
}

#[derive(Clone, Copy)]
pub(crate) struct Value<'a> {
    pub code: &'a Writer,
    pub ty: Ty,
    pub held: Held,
}

/// A value, or a number that becomes a constant as wide as the value beside it.
pub(crate) trait Beside<'a>: Copy {
    fn beside(self, other: Value<'a>) -> Value<'a>;
}

impl<'a> Beside<'a> for Value<'a> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'a> Beside<'a> for u64 {
    fn beside(self, other: Value<'a>) -> Value<'a> {
        other.code.constant(other.ty, self)
    }
}

impl<'a> Beside<'a> for f64 {
    fn beside(self, other: Value<'a>) -> Value<'a> {
        other.like(if other.ty == Ty::B64 { self.to_bits() } else { u64::from((self as f32).to_bits()) })
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident,)*) => {$(
        impl<'a, B: Beside<'a>> std::ops::$trait<B> for Value<'a> {
            type Output = Self;

            fn $method(self, other: B) -> Self {
                self.binary(BinOp::$op, other)
            }
        }
    )*};
}

operators! {
    Add add Add, Sub sub Sub, Mul mul Mul, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl Shl, Shr shr ShrU,
}

impl std::ops::Not for Value<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(UnOp::Not)
    }
}

macro_rules! float_operations {
    ($($method:ident $op:ident,)*) => {$(
        pub fn $method(self, other: impl Beside<'a>) -> Self {
            self.binary(BinOp::$op, other)
        }
    )*};
}

impl<'a> Value<'a> {
    float_operations! { fadd FAdd, fsub FSub, fmul FMul, fdiv FDiv, }

    pub fn known(self) -> Option<u64> {
        if let Held::Known(bits) = self.held { Some(bits) } else { None }
    }

    /// A constant of the same width.
    pub fn like(self, number: impl Beside<'a>) -> Self {
        number.beside(self)
    }

    pub fn bits(self) -> u64 {
        self.ty.bits().into()
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub fn unary(self, op: UnOp) -> Self {
        self.code.value(Op::Unary(op), self.ty, &[self])
    }

    pub fn binary(self, op: BinOp, other: impl Beside<'a>) -> Self {
        use BinOp::{Add, And, Mul, Or, Shl, ShrS, ShrU, Sub, Xor};
        let other = other.beside(self);
        let ones = self.ty.ones();
        match (op, self.known(), other.known()) {
            (Add | Mul | And | Or | Xor, Some(_), None) => other.binary(op, self),
            (Add | Sub | Or | Xor | Shl | ShrS | ShrU, _, Some(0)) | (Mul, _, Some(1)) => self,
            (Shl | ShrS | ShrU, Some(0), _) => self,
            (And | Mul, _, Some(0)) => other,
            (And, _, Some(bits)) if bits == ones => self,
            (Or, _, Some(bits)) if bits == ones => other,
            (Shl | ShrU, _, Some(count)) if count >= self.bits() => self.like(0),
            _ => self.code.value(Op::Binary(op), self.ty, &[self, other]),
        }
    }

    /// Shifts right, repeating the sign if `signed`.
    pub fn shift_right(self, count: impl Beside<'a>, signed: bool) -> Self {
        self.binary(if signed { BinOp::ShrS } else { BinOp::ShrU }, count)
    }

    pub fn min(self, other: impl Beside<'a>, signed: bool) -> Self {
        self.binary(if signed { BinOp::MinS } else { BinOp::MinU }, other)
    }

    pub fn max(self, other: impl Beside<'a>, signed: bool) -> Self {
        self.binary(if signed { BinOp::MaxS } else { BinOp::MaxU }, other)
    }

    pub fn negate(self) -> Self {
        self.like(0) - self
    }

    pub fn int_cmp(self, cmp: IntCmp, other: impl Beside<'a>) -> Self {
        self.code.value(Op::IntCmp(cmp), Ty::B1, &[self, other.beside(self)])
    }

    pub fn equals(self, other: impl Beside<'a>) -> Self {
        self.int_cmp(IntCmp::Eq, other)
    }

    pub fn differs(self, other: impl Beside<'a>) -> Self {
        self.int_cmp(IntCmp::Ne, other)
    }

    pub fn less(self, other: impl Beside<'a>, signed: bool) -> Self {
        self.int_cmp(if signed { IntCmp::LtS } else { IntCmp::LtU }, other)
    }

    /// Whether the top bit is set.
    pub fn is_negative(self) -> Self {
        self.less(0, true)
    }

    pub fn float_cmp(self, cmp: FloatCmp, other: impl Beside<'a>) -> Self {
        self.code.value(Op::FloatCmp(cmp), Ty::B1, &[self, other.beside(self)])
    }

    pub fn flt(self, other: impl Beside<'a>) -> Self {
        self.float_cmp(FloatCmp::Lt, other)
    }

    pub fn fgt(self, other: impl Beside<'a>) -> Self {
        other.beside(self).flt(self)
    }

    pub fn is_number(self) -> Self {
        self.float_cmp(FloatCmp::Ordered, self)
    }

    pub fn fma(self, factor: impl Beside<'a>, addend: impl Beside<'a>) -> Self {
        self.code.value(Op::Fma, self.ty, &[self, factor.beside(self), addend.beside(self)])
    }

    pub fn fabs(self) -> Self {
        self.unary(UnOp::FAbs)
    }

    pub fn fneg(self) -> Self {
        self.unary(UnOp::FNeg)
    }

    pub fn round(self, rounding: Rounding) -> Self {
        self.unary(UnOp::FRound(rounding))
    }

    /// `then` where this predicate is set, and `otherwise` elsewhere.
    pub fn select(self, then: Self, otherwise: impl Beside<'a>) -> Self {
        let otherwise = otherwise.beside(then);
        match self.known() {
            Some(0) => otherwise,
            Some(_) => then,
            None => self.code.value(Op::Select, then.ty, &[self, then, otherwise]),
        }
    }

    /// This value, except where `condition` is set.
    pub fn unless(self, condition: Self, replacement: impl Beside<'a>) -> Self {
        condition.select(replacement.beside(self), self)
    }

    pub fn convert(self, convert: Convert, to: Ty) -> Self {
        self.code.value(Op::Convert(convert), to, &[self])
    }

    /// Truncates, or extends according to `signed`.
    pub fn resize(self, to: Ty, signed: bool) -> Self {
        match Convert::resizing(self.ty, to, signed) {
            None => self,
            Some(_) if to == Ty::B1 => self.differs(0),
            Some(convert) => self.convert(convert, to),
        }
    }

    /// Truncates, or extends with zeros.
    pub fn to(self, ty: Ty) -> Self {
        self.resize(ty, false)
    }

    /// The `length` bits from `start`, extended to this value's width.
    pub fn field(self, start: u64, length: u64, signed: bool) -> Self {
        let spare = self.bits() - length;
        match signed || start == spare {
            true => (self << (spare - start)).shift_right(spare, signed),
            false => (self >> start) & (self.ty.ones() >> spare),
        }
    }

    /// This value with the `length` bits from `start` replaced by the low bits of `part`.
    pub fn with_field(self, start: u64, length: u64, part: Self) -> Self {
        let mask = (u64::MAX >> (64 - length)) << start;
        let placed = part.to(self.ty) << start;
        self & !mask | if part.bits() == length { placed } else { placed & mask }
    }

    /// Clamps a signed value to the range of an integer of fewer bits.
    pub fn clamp_to(self, bits: u64, signed: bool) -> Self {
        let highest = u64::MAX >> (64 - bits + u64::from(signed));
        self.max(if signed { !highest } else { 0 }, true).min(highest, true)
    }

    /// Its pieces of width `ty`, lowest first.
    pub fn split(self, ty: Ty) -> impl Iterator<Item = Self> {
        (0..self.bits()).step_by(ty.bits() as usize).map(move |start| (self >> start).to(ty))
    }

    /// Joins pieces of one width, lowest first, into a value of width `ty`.
    pub fn join(pieces: &[Self], ty: Ty) -> Self {
        let placed = pieces.iter().zip(0..).map(|(piece, index)| piece.to(ty) << (index * piece.bits()));
        placed.fold(pieces[0].code.constant(ty, 0), |whole, piece| whole | piece)
    }
}
