//! The floating-point primitives, as scalars or as vectors. Operands and results are integers of the same width.

use anywarp_ir::{BinOp, Convert, FloatCmp, Op, Rounding, Ty, UnOp};

use super::Emitter;
use super::text::{Name, Type, value};
use crate::ssa::Node;

impl Emitter<'_> {
    pub(super) fn float(&mut self, node: &Node, from: Type, to: Type, bits: &[Name]) -> Name {
        let (text, real) = (&mut self.text, from.float());
        let args: Vec<Name> = bits.iter().map(|arg| text.cast("bitcast", from, arg, real)).collect();
        let (a, b) = (&args[0][..], &args[args.len() / 2][..]);
        let result = match node.op {
            Op::Fma => text.overloaded("fma", real, &[a, b, &args[2]]),
            Op::Unary(UnOp::FNeg) => value!(text, "fneg {real} {a}"),
            Op::Unary(op) => text.overloaded(intrinsic(op), real, &[a]),
            Op::Binary(BinOp::FAdd) => text.binary("fadd", real, a, b),
            Op::Binary(BinOp::FSub) => text.binary("fsub", real, a, b),
            Op::Binary(BinOp::FMul) => text.binary("fmul", real, a, b),
            Op::Binary(BinOp::FDiv) => text.binary("fdiv", real, a, b),
            Op::Binary(op) => return self.extreme(op, node, from, [a, b], bits),
            Op::FloatCmp(cmp) => return text.binary(comparison(cmp), real, a, b),
            Op::Convert(Convert::SToF) => text.cast("sitofp", from, &bits[0], to.float()),
            Op::Convert(Convert::UToF) => text.cast("uitofp", from, &bits[0], to.float()),
            Op::Convert(Convert::Float) => {
                text.cast(if to.bits < from.bits { "fptrunc" } else { "fpext" }, real, a, to.float())
            }
            Op::Convert(how) => return self.saturate(real, a, to, how == Convert::FToS),
            op => unreachable!("{op:?} is not arithmetic"),
        };
        text.cast("bitcast", to.float(), &result, to)
    }

    /// `FMin` or `FMax`. LLVM's own leave the order of the zeros open, or cannot be vectors in LLVM 15.
    fn extreme(&mut self, op: BinOp, node: &Node, ty: Type, [a, b]: [&str; 2], bits: &[Name]) -> Name {
        let (text, real, least) = (&mut self.text, ty.float(), op == BinOp::FMin);
        let wins = text.binary(if least { "fcmp olt" } else { "fcmp ogt" }, real, a, b);
        let winner = text.select(&wins, real, a, b);
        let winner = text.cast("bitcast", real, &winner, ty);
        // That is already right if `b` is a number, other than the zero that loses to the other zero.
        let losing_zero = if least { 0 } else { 1 << (ty.bits - 1) };
        let width = if ty.bits == 32 { Ty::B32 } else { Ty::B64 };
        let plain = |b: u64| b != losing_zero && FloatCmp::Ordered.holds(width, b, b);
        if self.analysis.function.constant(node.args[1]).is_some_and(plain) {
            return winner;
        }
        let (equal, missing) = (text.binary("fcmp oeq", real, a, b), text.binary("fcmp uno", real, b, b));
        let merged = text.binary(if least { "or" } else { "and" }, ty, &bits[0], &bits[1]);
        let number = text.select(&equal, ty, &merged, &winner);
        text.select(&missing, ty, &bits[0], &number)
    }

    /// LLVM's saturating conversions become scalar code on x86.
    fn saturate(&mut self, real: Type, a: &str, to: Type, signed: bool) -> Name {
        let text = &mut self.text;
        let magnitude = to.bits - u32::from(signed);
        let (limit, most) = (2f64.powi(magnitude as i32), u64::MAX >> (64 - magnitude));
        let (floor, least) = if signed { (-limit, !most) } else { (0.0, 0) };
        let converted = text.cast(if signed { "fptosi" } else { "fptoui" }, real, a, to);
        let mut result = value!(text, "freeze {to} {converted}");
        for (test, bound, value) in [("oge", limit, most), ("ole", floor, least), ("uno", 0.0, 0)] {
            let beyond = text.with(&format!("fcmp {test}"), real, a, bound.to_bits());
            result = text.select(&beyond, to, &to.all(value), &result);
        }
        result
    }
}

fn intrinsic(op: UnOp) -> &'static str {
    match op {
        UnOp::FSqrt => "sqrt",
        UnOp::FRound(Rounding::Nearest) => "nearbyint",
        UnOp::FRound(Rounding::Zero) => "trunc",
        UnOp::FRound(Rounding::Down) => "floor",
        UnOp::FRound(Rounding::Up) => "ceil",
        _ => "fabs",
    }
}

fn comparison(cmp: FloatCmp) -> &'static str {
    match cmp {
        FloatCmp::Eq => "fcmp oeq",
        FloatCmp::Ne => "fcmp one",
        FloatCmp::Lt => "fcmp olt",
        FloatCmp::Le => "fcmp ole",
        FloatCmp::Ordered => "fcmp ord",
    }
}
