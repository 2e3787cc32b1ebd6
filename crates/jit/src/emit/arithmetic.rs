//! The integer and predicate primitives, as scalars or as vectors.

use anywarp_ir::{BinOp, Convert, IntCmp, Op, Ty, UnOp, Var};

use super::Emitter;
use super::text::{I32, I64, Name, Type};
use super::values::Value;
use crate::ssa::Node;

impl Emitter<'_> {
    /// A pure instruction with operands. Lane 0 of a result with a stride is the operation on its operands' lane 0.
    pub(super) fn arithmetic(&mut self, node: &Node) -> Value {
        let varies = self.analysis.varies(node.outs[0]);
        if !self.is_inline(node) {
            return self.call_node(node).swap_remove(0);
        }
        if let Some(bits) = self.on_bits(node) {
            return Value::Bits(bits);
        }
        let lanes = if varies { self.analysis.width } else { 0 };
        let operand = |&arg: &Var| if varies { self.vector(arg) } else { self.scalar(arg) };
        let args: Vec<Name> = node.args.iter().map(operand).collect();
        let from = self.scalar_type(node.args[node.args.len() - 1]).times(lanes);
        let to = self.scalar_type(node.outs[0]).times(lanes);
        let result = match node.op {
            Op::Select => self.text.select(&args[0], to, &args[1], &args[2]),
            Op::Unary(UnOp::Not) => self.text.with("xor", to, &args[0], u64::MAX),
            Op::Unary(UnOp::PopCount) => self.text.overloaded("ctpop", to, &[&args[0]]),
            Op::Unary(UnOp::Reverse) => self.text.overloaded("bitreverse", to, &[&args[0]]),
            Op::Unary(UnOp::LeadingZeros) => self.text.count_zeros("ctlz", to, &args[0]),
            Op::Binary(op) if !op.is_float() => self.integer(op, to, &args[0], &args[1], node.args[1]),
            Op::IntCmp(cmp) => self.text.binary(comparison(cmp), from, &args[0], &args[1]),
            Op::Convert(how @ (Convert::ZExt | Convert::SExt | Convert::Trunc)) => {
                self.text.resize(from, &args[0], to.bits, how == Convert::SExt)
            }
            _ => self.float(node, from, to, &args),
        };
        if varies { Value::Vector(result) } else { Value::Scalar(result) }
    }

    /// LLVM would expand the others into calls to a library.
    pub(super) fn is_inline(&self, node: &Node) -> bool {
        let function = &self.analysis.function;
        let widths = [function.ty(node.outs[0]), node.args.first().map_or(Ty::B1, |&arg| function.ty(arg))];
        match node.op {
            Op::Call(_) => false,
            Op::Convert(Convert::Float) if widths.contains(&Ty::B16) => self.host.half_conversions,
            _ => true,
        }
    }

    /// A varying predicate as a mask, where that takes no vector instructions.
    fn on_bits(&mut self, node: &Node) -> Option<Name> {
        if self.analysis.function.ty(node.outs[0]) != Ty::B1 || !self.analysis.varies(node.outs[0]) {
            return None;
        }
        let logic = match node.op {
            Op::IntCmp(cmp) => return self.compare_ramp(cmp, node.args[0], node.args[1]),
            Op::Binary(BinOp::And) => "and",
            Op::Binary(BinOp::Or) => "or",
            Op::Binary(BinOp::Xor) | Op::Unary(UnOp::Not) => "xor",
            _ => return None,
        };
        if node.args.iter().all(|&arg| matches!(self.get(arg), Value::Vector(_))) {
            return None;
        }
        let (a, b) = (self.bits(node.args[0]), node.args.get(1).map_or("-1".into(), |&b| self.bits(b)));
        Some(self.text.binary(logic, I32, &a, &b))
    }

    /// Compares a value that counts up by one from lane to lane with a uniform one.
    fn compare_ramp(&mut self, cmp: IntCmp, a: Var, b: Var) -> Option<Name> {
        let analysis = self.analysis;
        let (ramp, bound) = if analysis.facts(b).is_uniform() { (a, b) } else { (b, a) };
        let (ty, width) = (self.scalar_type(ramp), u64::from(analysis.width));
        let (signed, equality) =
            (matches!(cmp, IntCmp::LtS | IntCmp::LeS), matches!(cmp, IntCmp::Eq | IntCmp::Ne));
        let suitable = analysis.facts(ramp).stride == Some(1) && analysis.facts(bound).is_uniform();
        if !suitable
            || !equality
                && !analysis.facts(ramp).never_wraps(analysis.function.ty(ramp), analysis.width, signed)
        {
            return None;
        }
        let (base, limit) = (self.scalar(ramp), self.scalar(bound));
        let distance = self.text.binary("sub", ty, &limit, &base);
        let distance = self.text.overloaded("umin", ty, &[&distance, &ty.all(width)]);
        let distance = self.text.resize(ty, &distance, 64, false);
        let (lanes, negate) = if equality {
            (self.text.binary("shl", I64, "1", &distance), cmp == IntCmp::Ne)
        } else {
            // The lanes below the bound, and the one at it if `ramp <= bound` or its negation is wanted.
            let inclusive = (ramp == a) == matches!(cmp, IntCmp::LeS | IntCmp::LeU);
            let edge = self.text.binary("shl", I64, if inclusive { "2" } else { "1" }, &distance);
            let below = self.text.with("sub", I64, &edge, 1);
            let reached = self.text.binary(if signed { "icmp sle" } else { "icmp ule" }, ty, &base, &limit);
            (self.text.select(&reached, I64, &below, "0"), ramp != a)
        };
        let lanes = self.text.resize(I64, &lanes, 32, false);
        Some(if negate { self.text.with("xor", I32, &lanes, u64::MAX) } else { lanes })
    }

    pub(super) fn integer(&mut self, op: BinOp, ty: Type, a: &str, b: &str, second: Var) -> Name {
        let (text, bits) = (&mut self.text, u64::from(ty.bits));
        let in_range = self.analysis.facts(second).high < bits;
        match op {
            BinOp::Add => text.binary("add", ty, a, b),
            BinOp::Sub => text.binary("sub", ty, a, b),
            BinOp::Mul => text.binary("mul", ty, a, b),
            BinOp::And => text.binary("and", ty, a, b),
            BinOp::Or => text.binary("or", ty, a, b),
            BinOp::Xor => text.binary("xor", ty, a, b),
            BinOp::MinS => text.overloaded("smin", ty, &[a, b]),
            BinOp::MinU => text.overloaded("umin", ty, &[a, b]),
            BinOp::MaxS => text.overloaded("smax", ty, &[a, b]),
            BinOp::MaxU => text.overloaded("umax", ty, &[a, b]),
            BinOp::MulHighS | BinOp::MulHighU => self.multiply_high(op == BinOp::MulHighS, ty, a, b),
            BinOp::ShrS => {
                let count = text.overloaded("umin", ty, &[b, &ty.all(bits - 1)]);
                text.binary("ashr", ty, a, &count)
            }
            BinOp::Shl | BinOp::ShrU => {
                // The facts say nothing about inactive lanes, so the count is masked in any case.
                let count = text.with("and", ty, b, bits - 1);
                let shifted = text.binary(if op == BinOp::Shl { "shl" } else { "lshr" }, ty, a, &count);
                let small =
                    if in_range { ty.with_bits(1).all(1) } else { text.with("icmp ult", ty, b, bits) };
                text.select(&small, ty, &shifted, &ty.all(0))
            }
            _ => self.divide(op, ty, a, b, second),
        }
    }
}

fn comparison(cmp: IntCmp) -> &'static str {
    match cmp {
        IntCmp::Eq => "icmp eq",
        IntCmp::Ne => "icmp ne",
        IntCmp::LtS => "icmp slt",
        IntCmp::LtU => "icmp ult",
        IntCmp::LeS => "icmp sle",
        IntCmp::LeU => "icmp ule",
    }
}
