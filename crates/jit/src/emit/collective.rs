//! The warp's collectives, when every member is among the active lanes or has exited.

use anywarp_ir::{BinOp, Collective, Lanes, Op, Var, WARP};

use super::Emitter;
use super::text::{I32, Name, Type};
use super::values::Value;
use crate::ssa::Node;

/// How deep an expression is followed to find the lanes that a shuffle reads.
const TABLE_DEPTH: u32 = 8;
const WIDTH: u32 = WARP as u32;

impl Emitter<'_> {
    pub(super) fn members_are_here(&mut self, node: &Node) -> Name {
        let members = match node.op {
            Op::Collective(_) => self.reduce("or", 0, node.args[0], &self.mask.clone()),
            _ => "-1".into(),
        };
        let live = self.text.load(I32, "%live");
        let elsewhere = self.text.binary("xor", I32, &live, &self.mask);
        let missing = self.text.binary("and", I32, &elsewhere, &members);
        self.text.with("icmp eq", I32, &missing, 0)
    }

    /// Combines a value over the lanes in `mask`.
    fn reduce(&mut self, op: &str, identity: u64, var: Var, mask: &str) -> Name {
        if op == "or" && self.analysis.facts(var).is_uniform() {
            return self.scalar(var);
        }
        let (ty, values) = (I32.times(WIDTH), self.vector(var));
        let values = self.blend(ty, mask, &values, &ty.all(identity));
        self.text.intrinsic(&format!("vector.reduce.{op}.{}", ty.suffix()), I32, &[(ty, &values)])
    }

    pub(super) fn collective(&mut self, node: &Node) -> Vec<Value> {
        let (Op::Collective(collective), Some(&out)) = (node.op, node.outs.first()) else {
            return if node.outs.is_empty() { Vec::new() } else { self.call_node(node) };
        };
        let (members, operand, mask) = (node.args[0], node.args[1], self.mask.clone());
        let inline = match collective {
            Collective::Shuffle => self.shuffle(operand, node.args[2], out),
            Collective::Ballot => {
                let votes = self.bits(operand);
                let votes = self.text.binary("and", I32, &votes, &mask);
                Some(if self.analysis.varies(out) {
                    let (votes, members) = (self.text.splat(I32.times(WIDTH), &votes), self.vector(members));
                    Value::Vector(self.text.binary("and", I32.times(WIDTH), &votes, &members))
                } else {
                    Value::Scalar(self.text.binary("and", I32, &votes, &self.scalar(members)))
                })
            }
            Collective::Reduce(op) if !self.analysis.varies(out) => reduction(op).map(|(op, identity)| {
                let present = self.text.binary("and", I32, &mask, &self.scalar(members));
                Value::Scalar(self.reduce(op, identity, operand, &present))
            }),
            _ => None,
        };
        inline.map_or_else(|| self.call_node(node), |value| vec![value])
    }

    fn shuffle(&mut self, value: Var, source: Var, out: Var) -> Option<Value> {
        let (ty, mut values) = (I32.times(WIDTH), self.vector(value));
        if !self.full() {
            values = self.blend(ty, &self.mask.clone(), &values, &ty.all(0));
        }
        if !self.analysis.varies(out) {
            let lane = self.text.with("and", I32, &self.scalar(source), 31);
            return Some(Value::Scalar(self.text.extract(ty, &values, &lane)));
        }
        Some(Value::Vector(match self.table(source, TABLE_DEPTH) {
            Some(table) => {
                self.text.shuffle(ty, [&values, "undef"], WIDTH, |n| table[n as usize] as u32 % WIDTH)
            }
            None if self.host.avx2 => {
                let sources = self.vector(source);
                self.permute(&values, &sources)
            }
            None => return None,
        }))
    }

    /// A value's lanes, if they are the same in every warp and known now.
    fn table(&self, var: Var, depth: u32) -> Option<Lanes> {
        let (facts, function) = (self.analysis.facts(var), &self.analysis.function);
        if let Some(stride) = facts.stride.and_then(|stride| u16::try_from(stride).ok()).map(u64::from)
            && facts.high - facts.low == stride * (WARP as u64 - 1)
            && facts.never_wraps(function.ty(var), WIDTH, false)
        {
            return Some(std::array::from_fn(|lane| facts.low + stride * lane as u64));
        }
        let node = self.analysis.node(var).filter(|_| depth > 0)?;
        let args: Vec<Lanes> =
            node.args.iter().map(|&arg| self.table(arg, depth - 1)).collect::<Option<_>>()?;
        let from = function.ty(*node.args.last()?);
        let lane = |n: usize| {
            node.op.evaluate(from, function.ty(var), &args.iter().map(|arg| arg[n]).collect::<Vec<_>>())
        };
        (0..WARP).map(lane).collect::<Option<Vec<_>>>()?.try_into().ok()
    }

    /// A permutation chosen at run time, which LLVM has no portable instruction for.
    fn permute(&mut self, values: &str, sources: &str) -> Name {
        const PART: Type = I32.times(8);
        let text = &mut self.text;
        let [values, sources] = [values, sources].map(|whole| {
            [0, 8, 16, 24].map(|start| text.shuffle(I32.times(WIDTH), [whole, "undef"], 8, |n| start + n))
        });
        let parts = sources.map(|source| {
            let picks = values
                .each_ref()
                .map(|part| text.intrinsic("x86.avx2.permd", PART, &[(PART, part), (PART, &source)]));
            let [odd, high] = [28, 27].map(|shift| {
                let sign = text.with("shl", PART, &source, shift);
                text.with("icmp slt", PART, &sign, 0)
            });
            let halves = [0, 2].map(|half| text.select(&odd, PART, &picks[half + 1], &picks[half]));
            text.select(&high, PART, &halves[1], &halves[0])
        });
        text.concatenate(PART, parts.into())
    }
}

/// LLVM's name for a reduction, and the value that leaves it unchanged.
fn reduction(op: BinOp) -> Option<(&'static str, u64)> {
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
