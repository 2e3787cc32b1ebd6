//! The floating-point primitives, as scalars or as vectors. Operands and results are integers of the same width.

use anywarp_ir::{BinOp, Convert, FloatCmp, Op, Rounding, UnOp};

use crate::passes::methods::Method;
use crate::text::{Type, Value};

pub(super) fn compute<'a>(op: Op, bits: &[Value<'a>], to: Type, method: &Method) -> Value<'a> {
    let args: Vec<Value> = bits.iter().map(|arg| arg.bitcast(arg.ty.float())).collect();
    let (a, b) = (args[0], args[args.len() / 2]);
    let result = match op {
        Op::Fma => a.call("fma", &args[1..]),
        Op::Unary(UnOp::FNeg) => a.unary("fneg"),
        Op::Unary(op) => a.call(intrinsic(op), &[]),
        Op::Binary(BinOp::FAdd) => a.binary("fadd", b),
        Op::Binary(BinOp::FSub) => a.binary("fsub", b),
        Op::Binary(BinOp::FMul) => a.binary("fmul", b),
        Op::Binary(BinOp::FDiv) => a.binary("fdiv", b),
        Op::Binary(op) => extreme(op == BinOp::FMin, [a, b], [bits[0], bits[1]], method),
        Op::FloatCmp(cmp) => a.compare(comparison(cmp), b),
        Op::Convert(Convert::SToF) => bits[0].cast("sitofp", to.float()),
        Op::Convert(Convert::UToF) => bits[0].cast("uitofp", to.float()),
        Op::Convert(Convert::Float) => {
            a.cast(if to.bits < a.ty.bits { "fptrunc" } else { "fpext" }, to.float())
        }
        Op::Convert(how) => saturate(a, to, how == Convert::FToS),
        op => unreachable!("{op:?} is not arithmetic"),
    };
    result.bitcast(to)
}

/// `FMin` or `FMax`. LLVM's own leave the order of the zeros open, or cannot be vectors in LLVM 15.
fn extreme<'a>(
    least: bool,
    [a, b]: [Value<'a>; 2],
    [a_bits, b_bits]: [Value<'a>; 2],
    method: &Method,
) -> Value<'a> {
    let winner = a.compare(if least { "fcmp olt" } else { "fcmp ogt" }, b).select(a, b).bitcast(a_bits.ty);
    if *method == Method::WithNumber {
        return winner;
    }
    let (equal, missing) = (a.compare("fcmp oeq", b), b.compare("fcmp uno", b));
    let merged = if least { a_bits | b_bits } else { a_bits & b_bits };
    missing.select(a_bits, equal.select(merged, winner))
}

/// LLVM's saturating conversions become scalar code on x86.
fn saturate(a: Value, to: Type, signed: bool) -> Value {
    let magnitude = to.bits - u32::from(signed);
    let (limit, most) = (2f64.powi(magnitude as i32), u64::MAX >> (64 - magnitude));
    let (floor, least) = if signed { (-limit, !most) } else { (0.0, 0) };
    let converted = a.cast(if signed { "fptosi" } else { "fptoui" }, to).unary("freeze");
    let cases = [("fcmp oge", limit, most), ("fcmp ole", floor, least), ("fcmp uno", 0.0, 0)];
    cases.into_iter().fold(converted, |result, (test, bound, value)| {
        a.compare(test, bound.to_bits()).select(result.like(value), result)
    })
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
