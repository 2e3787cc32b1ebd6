//! The forms that a value takes in generated code, and moving between them.

use anywarp_ir::{Op, Ty, Var};

use super::Emitter;
use super::text::{I32, Name, Type, value};
use crate::ssa::Function;

#[derive(Clone)]
pub(super) enum Value {
    /// Lane 0 of a value with a stride.
    Scalar(Name),
    Vector(Name),
    /// A varying predicate as an `i32` with a bit for each lane. Bits past the last lane are unspecified.
    Bits(Name),
}

impl Value {
    pub(super) fn name(&self) -> &str {
        let (Self::Scalar(name) | Self::Vector(name) | Self::Bits(name)) = self;
        name
    }
}

impl Emitter<'_> {
    pub(super) fn scalar_type(&self, var: Var) -> Type {
        Type::int(self.analysis.function.ty(var))
    }

    pub(super) fn vector_type(&self, var: Var) -> Type {
        self.scalar_type(var).times(self.analysis.width)
    }

    /// The type and the form in which a value is kept between blocks. Vectors of `i1` are slow to keep.
    pub(super) fn kept_as(&self, var: Var) -> (Type, fn(Name) -> Value) {
        match (self.analysis.varies(var), self.analysis.function.ty(var)) {
            (false, _) => (self.scalar_type(var), Value::Scalar),
            (true, Ty::B1) => (I32, Value::Bits),
            (true, _) => (self.vector_type(var), Value::Vector),
        }
    }

    /// `source` in the form in which `like` is kept.
    pub(super) fn for_keeping(&mut self, source: Var, like: Var) -> Name {
        match (self.analysis.varies(like), self.analysis.function.ty(like)) {
            (false, _) => self.scalar(source),
            (true, Ty::B1) => self.bits(source),
            (true, _) => self.vector(source),
        }
    }

    /// A scalar float gets a slot of its own type, or it would go round loops in an integer register.
    pub(super) fn slot_type(&self, var: Var) -> Type {
        let ty = self.kept_as(var).0;
        if self.floats[var.index()] && !self.analysis.varies(var) { ty.float() } else { ty }
    }

    pub(super) fn load_slot(&mut self, var: Var) -> Name {
        let value = self.text.load(self.slot_type(var), &slot(var));
        self.text.cast("bitcast", self.slot_type(var), &value, self.kept_as(var).0)
    }

    pub(super) fn store_slot(&mut self, var: Var, value: &str) {
        let value = self.text.cast("bitcast", self.kept_as(var).0, value, self.slot_type(var));
        self.text.store(self.slot_type(var), &value, &slot(var));
    }

    /// Makes a result available to the rest of the block, and to later ones.
    pub(super) fn define(&mut self, var: Var, mut value: Value) {
        if let (true, Value::Scalar(scalar)) = (self.analysis.varies(var), &value) {
            value = Value::Vector(self.text.splat(self.vector_type(var), scalar));
        }
        self.values.insert(var, value);
        if self.slotted[var.index()] {
            let kept = self.for_keeping(var, var);
            self.store_slot(var, &kept);
        }
    }

    /// Fetches a value from its slot, unless it is at hand. Do so only where the rest of the block will follow.
    pub(super) fn fetch(&mut self, var: Var) {
        if self.slotted[var.index()] && !self.values.contains_key(&var) {
            let value = (self.kept_as(var).1)(self.load_slot(var));
            self.values.insert(var, value);
        }
    }

    pub(super) fn get(&self, var: Var) -> Value {
        match self.analysis.function.constant(var) {
            Some(constant) => Value::Scalar(self.scalar_type(var).all(constant)),
            None => self.values[&var].clone(),
        }
    }

    /// Lane 0 of a value with a stride.
    pub(super) fn scalar(&self, var: Var) -> Name {
        debug_assert!(!self.analysis.varies(var));
        self.get(var).name().into()
    }

    pub(super) fn vector(&mut self, var: Var) -> Name {
        let ty = self.vector_type(var);
        if let Some(constant) = self.analysis.facts(var).constant() {
            return ty.all(constant);
        }
        match self.get(var) {
            Value::Vector(vector) => vector,
            Value::Bits(bits) => self.expand(&bits, 32),
            Value::Scalar(base) => self.ramp(ty, &base, self.analysis.facts(var).stride.unwrap_or(0)),
        }
    }

    /// The vector with `base + n * stride` in lane `n`.
    pub(super) fn ramp(&mut self, ty: Type, base: &str, stride: i64) -> Name {
        let splat = self.text.splat(ty, base);
        let steps = ty.literal(|lane| stride.wrapping_mul(lane.into()) as u64);
        if stride == 0 { splat } else { self.text.binary("add", ty, &splat, &steps) }
    }

    /// A predicate with a bit for each lane.
    pub(super) fn bits(&mut self, var: Var) -> Name {
        match self.get(var) {
            Value::Bits(bits) => bits,
            Value::Scalar(flag) => value!(self.text, "sext i1 {flag} to i32"),
            Value::Vector(flags) => self.compress(&flags),
        }
    }

    /// A vector of `i1` as bits.
    pub(super) fn compress(&mut self, flags: &str) -> Name {
        let width = self.analysis.width;
        let packed = self.text.cast("bitcast", I32.with_bits(1).times(width), flags, I32.with_bits(width));
        self.text.resize(I32.with_bits(width), &packed, 32, false)
    }

    /// Bits as a vector of `i1`, for choosing between elements of `element_bits` bits.
    pub(super) fn expand(&mut self, bits: &str, element_bits: u32) -> Name {
        let width = self.analysis.width;
        if self.host.mask_registers {
            let packed = self.text.resize(I32, bits, width, false);
            return self.text.cast("bitcast", I32.with_bits(width), &packed, I32.with_bits(1).times(width));
        }
        let ty = I32.with_bits(element_bits.max(32)).times(width);
        let wide = self.text.resize(I32, bits, ty.bits, false);
        let (everywhere, own) = (self.text.splat(ty, &wide), ty.literal(|lane| 1 << lane));
        let masked = self.text.binary("and", ty, &everywhere, &own);
        self.text.binary("icmp eq", ty, &masked, &own)
    }

    /// `new` in the lanes of `mask` and `old` in the others, for vectors or for bits.
    pub(super) fn blend(&mut self, ty: Type, mask: &str, new: &str, old: &str) -> Name {
        if ty.lanes > 0 {
            let flags = self.expand(mask, ty.bits);
            return self.text.select(&flags, ty, new, old);
        }
        let others = self.text.with("xor", I32, mask, u64::MAX);
        let (new, old) =
            (self.text.binary("and", I32, new, mask), self.text.binary("and", I32, old, &others));
        self.text.binary("or", I32, &new, &old)
    }

    /// The value in one lane.
    pub(super) fn in_lane(&mut self, var: Var, lane: &str) -> Name {
        if self.analysis.facts(var).is_uniform() {
            return self.scalar(var);
        }
        let vector = self.vector(var);
        self.text.extract(self.vector_type(var), &vector, lane)
    }
}

pub(super) fn slot(var: Var) -> Name {
    format!("%v{}", var.0)
}

/// For each value, whether it is the result of float arithmetic or may be passed one.
pub(super) fn find_floats(function: &Function) -> Vec<bool> {
    function
        .derived(|node| node.op == Op::Fma || matches!(node.op, Op::Binary(op) if op.is_float()), |_| false)
}
