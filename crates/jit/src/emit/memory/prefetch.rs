//! Prefetching, where a group touches short pieces of memory far apart, which a processor does not follow by itself.

use anywarp_ir::{Axis, Op, Space, Special, Var};

use super::Shape;
use crate::emit::Emitter;
use crate::emit::text::{I32, I64, Name, value};

/// How many blocks ahead to fetch.
const DISTANCE: u64 = 2;
/// The most operations that an address may take to compute again.
const BUDGET: u32 = 48;
const CACHE_LINE: usize = 64;

impl Emitter<'_> {
    /// A group runs a whole loop before its neighbour does, which will want what lies beside each run that it loads.
    pub(super) fn prefetch_for_next_group(&mut self, shape: &Shape, pointer: &str) {
        let in_loop = self
            .analysis
            .loops
            .innermost(self.block)
            .is_some_and(|body| self.frames.pauses.iter().all(|pause| !body.contains(&pause.block)));
        let bytes = shape.pitch() * i64::from(self.analysis.width);
        if in_loop
            && shape.access.space == Space::Global
            && self.plan.block.x > self.analysis.width
            && shape.run > Some(0)
        {
            let beside = self.text.offset(pointer, bytes);
            self.prefetch_lines(&beside, bytes as u64);
        }
    }

    fn prefetch_lines(&mut self, pointer: &str, bytes: u64) {
        for offset in (0..bytes).step_by(CACHE_LINE) {
            let line = self.text.offset(pointer, offset);
            self.text.prefetch(&line);
        }
    }

    /// A two-dimensional block touches many rows, and one with barriers touches memory in bursts.
    /// A worker runs blocks in the order of their x, so where an address
    /// is a function of the launch's values alone, the same function says what a later block will need.
    pub(super) fn prefetch_for_later_block(&mut self, shape: &Shape) {
        let Some(stride) = shape.run.filter(|&stride| stride > 0) else { return };
        let (node, mut budget, mut moves) = (shape.node, BUDGET, false);
        if shape.access.space != Space::Global
            || self.plan.block.x == self.analysis.threads && self.frames.pauses.is_empty()
            || ![node.args[0], node.index()].iter().all(|&var| self.is_fixed(var, &mut budget, &mut moves))
            || !moves
        {
            return;
        }
        let mut address = self.in_later_block(node.args[0]);
        if let Some(indexing) = node.indexing {
            let index = self.in_later_block(node.index());
            let index = self.text.resize(I32, &index, 64, indexing.signed);
            let offset = self.text.with("mul", I64, &index, indexing.scale as u64);
            address = self.text.binary("add", I64, &address, &offset);
        }
        let pointer = value!(self.text, "inttoptr i64 {address} to ptr");
        self.prefetch_lines(&pointer, stride as u64 * u64::from(self.analysis.width));
    }

    /// Whether a value is a scalar function of the launch's values. Sets `moves` if the block's x is one of them.
    fn is_fixed(&self, var: Var, budget: &mut u32, moves: &mut bool) -> bool {
        let Some(node) = self.analysis.node(var) else {
            return self.analysis.function.constant(var).is_some();
        };
        *moves |= node.op == Op::Special(Special::Block(Axis::X));
        *budget = budget.saturating_sub(1);
        *budget > 0
            && node.op.is_pure()
            && self.is_inline(node)
            && !self.analysis.varies(var)
            && node.args.iter().all(|&arg| self.is_fixed(arg, budget, moves))
    }

    fn in_later_block(&mut self, var: Var) -> Name {
        let actual = std::mem::take(&mut self.values);
        self.imagine(var);
        let later = self.scalar(var);
        self.values = actual;
        later
    }

    fn imagine(&mut self, var: Var) {
        let Some(node) = self.analysis.node(var).filter(|_| !self.values.contains_key(&var)) else { return };
        node.args.iter().for_each(|&arg| self.imagine(arg));
        let mut value = self.pure(node);
        if node.op == Op::Special(Special::Block(Axis::X)) {
            value = crate::emit::values::Value::Scalar(self.text.with("add", I32, value.name(), DISTANCE));
        }
        self.values.insert(var, value);
    }
}
