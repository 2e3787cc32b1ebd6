//! How each value is computed, where there is a better way than the primitive's usual code, or no inline way at all.

use anywarp_ir::{BinOp, Collective, Convert, FloatCmp, IntCmp, Lanes, Op, Ty, UnOp, Var, WARP};

use crate::analysis::Analysis;
use crate::native::Host;
use crate::ssa::Node;

/// How deep an expression is followed to find the lanes that a shuffle reads.
const TABLE_DEPTH: u32 = 8;

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) enum Method {
    #[default]
    Usual,
    Constant(u64),
    /// By a call to Rust.
    Rust,
    /// Logic on varying predicates as masks, which takes no vector instruction.
    OnMasks,
    /// A comparison, as a mask, of a value that counts up by one from lane to lane with a uniform one.
    CountLanes {
        ramp: Var,
        bound: Var,
    },
    /// A shift by less than the width.
    ShortShift,
    /// A division that LLVM turns into good code by itself.
    ByConstant,
    /// A vector's division, in which what depends on the divisor alone is done once.
    ByUniform,
    /// A float's minimum or maximum with a number, other than the zero that loses to the other zero.
    WithNumber,
    /// A shuffle in which every lane reads the same one.
    Broadcast,
    /// A shuffle whose sources are known.
    FixedShuffle(Box<Lanes>),
}

/// By the first result of each instruction.
pub(crate) struct Methods(Vec<Method>);

impl Methods {
    pub(crate) fn of(&self, var: Var) -> &Method {
        &self.0[var.index()]
    }

    /// Whether an instruction is pure and inline, so that it can be computed anywhere.
    pub(crate) fn is_arithmetic(&self, node: &Node) -> bool {
        node.op.is_pure() && *self.of(node.outs[0]) != Method::Rust
    }
}

pub(super) fn choose(analysis: &Analysis, host: &Host) -> Methods {
    let mut methods = Methods(vec![Method::Usual; analysis.function.types.len()]);
    for node in analysis.function.nodes() {
        let Some(&out) = node.outs.first() else { continue };
        methods.0[out.index()] = match (node.op, analysis.facts(out).constant()) {
            (Op::Call(_), _) => Method::Rust,
            (Op::Collective(kind), _) => collective(analysis, host, kind, node),
            (op, Some(constant)) if op.is_pure() => Method::Constant(constant),
            _ if analysis.function.ty(out) == Ty::B1 && analysis.varies(out) => {
                predicate(analysis, &methods, node)
            }
            _ => arithmetic(analysis, host, node),
        };
    }
    methods
}

fn arithmetic(analysis: &Analysis, host: &Host, node: &Node) -> Method {
    let (function, out) = (&analysis.function, node.outs[0]);
    let (ty, is_vector) = (function.ty(out), analysis.varies(out));
    let op = match node.op {
        Op::Binary(op) => op,
        // LLVM would expand this into a call to a library.
        Op::Convert(Convert::Float)
            if !host.half_conversions && function.ty(node.args[0]).min(ty) == Ty::B16 =>
        {
            return Method::Rust;
        }
        _ => return Method::Usual,
    };
    let (second, divides) =
        (analysis.facts(node.args[1]), matches!(op, BinOp::DivS | BinOp::DivU | BinOp::RemS | BinOp::RemU));
    let suits_llvm =
        |b: u64| b != 0 && b != ty.ones() && (!is_vector || ty != Ty::B64 || b.is_power_of_two());
    let losing_zero = if op == BinOp::FMin { 0 } else { 1 << (ty.bits() - 1) };
    let is_number = |b: u64| b != losing_zero && FloatCmp::Ordered.holds(ty, b, b);
    match op {
        BinOp::Shl | BinOp::ShrU if second.high < ty.bits().into() => Method::ShortShift,
        BinOp::FMin | BinOp::FMax if function.constant(node.args[1]).is_some_and(is_number) => {
            Method::WithNumber
        }
        _ if divides && second.constant().is_some_and(suits_llvm) => Method::ByConstant,
        _ if divides && is_vector && second.is_uniform() => Method::ByUniform,
        _ => Method::Usual,
    }
}

/// For a predicate that varies.
fn predicate(analysis: &Analysis, methods: &Methods, node: &Node) -> Method {
    // One from another basic block has been kept as a mask.
    let is_vector = |&arg: &Var| {
        let (home, position) = analysis.definitions[arg.index()];
        analysis.varies(arg)
            && position.is_some()
            && home == analysis.definitions[node.outs[0].index()].0
            && !matches!(methods.of(arg), Method::OnMasks | Method::CountLanes { .. })
    };
    match (node.op, &node.args[..]) {
        (Op::IntCmp(cmp), &[a, b]) => {
            let (ramp, bound) = if analysis.facts(b).is_uniform() { (a, b) } else { (b, a) };
            let (facts, signed) = (analysis.facts(ramp), matches!(cmp, IntCmp::LtS | IntCmp::LeS));
            let counts = facts.stride == Some(1)
                && analysis.facts(bound).is_uniform()
                && (matches!(cmp, IntCmp::Eq | IntCmp::Ne)
                    || facts.never_wraps(analysis.function.ty(ramp), analysis.width, signed));
            if counts { Method::CountLanes { ramp, bound } } else { Method::Usual }
        }
        (Op::Binary(BinOp::And | BinOp::Or | BinOp::Xor) | Op::Unary(UnOp::Not), args)
            if !args.iter().all(is_vector) =>
        {
            Method::OnMasks
        }
        _ => Method::Usual,
    }
}

fn collective(analysis: &Analysis, host: &Host, kind: Collective, node: &Node) -> Method {
    let uniform = !analysis.varies(node.outs[0]);
    match kind {
        Collective::Shuffle if uniform => Method::Broadcast,
        Collective::Shuffle => match table(analysis, node.args[2], TABLE_DEPTH) {
            Some(table) => Method::FixedShuffle(table.into()),
            None if host.avx2 => Method::Usual,
            None => Method::Rust,
        },
        Collective::Ballot => Method::Usual,
        Collective::Reduce(op) if uniform && reduction(op).is_some() => Method::Usual,
        _ => Method::Rust,
    }
}

/// A value's lanes, if they are the same in every warp and known now.
fn table(analysis: &Analysis, var: Var, depth: u32) -> Option<Lanes> {
    let (facts, function) = (analysis.facts(var), &analysis.function);
    if let Some(stride) = facts.stride.and_then(|stride| u16::try_from(stride).ok()).map(u64::from)
        && facts.high - facts.low == stride * (WARP as u64 - 1)
        && facts.never_wraps(function.ty(var), WARP as u32, false)
    {
        return Some(std::array::from_fn(|lane| facts.low + stride * lane as u64));
    }
    let node = analysis.node(var).filter(|_| depth > 0)?;
    let args: Vec<Lanes> =
        node.args.iter().map(|&arg| table(analysis, arg, depth - 1)).collect::<Option<_>>()?;
    let from = function.ty(*node.args.last()?);
    let lane = |n: usize| {
        node.op.evaluate(from, function.ty(var), &args.iter().map(|arg| arg[n]).collect::<Vec<_>>())
    };
    (0..WARP).map(lane).collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// LLVM's name for a reduction, and the value that leaves it unchanged.
pub(crate) fn reduction(op: BinOp) -> Option<(&'static str, u64)> {
    Some(match op {
        BinOp::Add => ("add", 0),
        BinOp::And => ("and", u64::MAX),
        BinOp::Or => ("or", 0),
        BinOp::Xor => ("xor", 0),
        BinOp::MinS => ("smin", i32::MAX as u64),
        BinOp::MaxS => ("smax", 1 << 31),
        BinOp::MinU => ("umin", u64::MAX),
        BinOp::MaxU => ("umax", 0),
        _ => return None,
    })
}
