//! Branches: moving lanes from block to block, and going on to the earliest block that may have some.

use anywarp_ir::{BinOp, Op, Order, Terminator, Var};

use super::Emitter;
use super::text::{I32, Name};
use super::values::Value;
use crate::analysis::{always_pauses, union};
use crate::runtime::Action;

/// Where a group goes when none of its lanes is left to run.
pub(super) const DONE: &str = "done";

pub(super) fn mask_slot(block: usize) -> Name {
    format!("%m{block}")
}

impl Emitter<'_> {
    pub(super) fn basic_block(&mut self, index: usize) {
        let analysis = self.analysis;
        let block = &analysis.function.blocks[index];
        if block.only_exits() && index > 0 {
            return;
        }
        self.block = index;

        self.text.label(&self.own(format_args!("try{index}")));
        let waiting = self.text.load(I32, &mask_slot(index));
        let (any, skip) = (self.text.with("icmp ne", I32, &waiting, 0), self.text.fresh("skip"));
        self.text.branch(&any, &self.own(format_args!("run{index}")), &skip);
        self.text.label(&skip);
        self.go_on(&[], None);

        self.text.label(&self.own(format_args!("run{index}")));
        self.mask = match (analysis.full(index), analysis.converged(index)) {
            (true, _) => I32.all(self.all_lanes()),
            (_, true) => self.text.load(I32, "%live"),
            _ => self.text.load(I32, &mask_slot(index)),
        };
        // Code that a slow access rejoins must take pointers from phis and keep its registers across a call, which is
        // half of a lone lane's work. So it first attempts the block with no such way back, and failing that starts over.
        let effect = block.nodes.iter().find(|node| !node.op.is_pure());
        if analysis.width == 1
            && self.frames.pauses.is_empty()
            && effect.is_some_and(|node| node.op.access().is_some())
        {
            let retry = self.text.fresh("retry");
            self.retry = Some(retry.clone());
            self.instructions(false);
            self.text.label(&retry);
            self.retry = None;
            return self.instructions(true);
        }
        self.instructions(false);
    }

    fn instructions(&mut self, again: bool) {
        let (analysis, index) = (self.analysis, self.block);
        let block = &analysis.function.blocks[index];
        self.values.clear();
        self.stored_until = 0;
        let reads = block.nodes.iter().flat_map(|node| node.args.iter().copied()).chain(block.final_reads());
        let defined_here =
            |var: &Var| matches!(analysis.definitions[var.index()], (home, Some(_)) if home == index);
        reads.filter(|var| !defined_here(var)).for_each(|var| self.fetch(var));
        // LLVM would otherwise keep the first attempt's results in registers, to save the second from computing them.
        let mut fetched: Vec<Var> =
            self.values.keys().copied().filter(|&var| again && self.scalar_type(var).bits >= 32).collect();
        fetched.sort();
        for var in fetched {
            let value = self.text.pinned(self.scalar_type(var), &self.scalar(var));
            self.values.insert(var, Value::Scalar(value));
        }
        for (position, node) in block.nodes.iter().enumerate() {
            self.node(position);
            if !node.op.is_pure() && !matches!(node.op, Op::Load(access) if access.order == Order::Weak) {
                self.retry = None;
            }
        }
        if block.wait().is_none_or(|node| !always_pauses(node.op)) {
            self.hide_counters();
            self.terminator();
        }
    }

    /// A loop's counters and pointers were chosen when the PTX was made. LLVM would add another for each bounds check, if
    /// it could follow them round.
    fn hide_counters(&mut self) {
        let analysis = self.analysis;
        for node in &analysis.function.blocks[self.block].nodes {
            let Some(&out) = node.outs.first().filter(|_| node.op == Op::Binary(BinOp::Add)) else {
                continue;
            };
            let (home, position) = analysis.definitions[node.args[0].index()];
            let advances = position.is_none() && analysis.loops.headed_by(home).is_some();
            if advances && !analysis.varies(out) {
                let value = self.text.opaque(self.scalar_type(out), &self.scalar(out));
                self.define(out, Value::Scalar(value));
            }
        }
    }

    fn terminator(&mut self) {
        let block = &self.analysis.function.blocks[self.block];
        let mask = self.mask.clone();
        match &block.end {
            Terminator::Exit => {
                self.drop_lanes(&mask);
                self.go_on(&[], None);
            }
            Terminator::Stop { reason, line } => {
                self.call(Action::Stop(reason.clone()), *line, &[], &[], "0");
                self.text.jump("return");
            }
            Terminator::Jump(_) => self.all_take(0),
            &Terminator::Branch { condition, .. } if self.analysis.diverges(self.block) => {
                let bits = self.bits(condition);
                let taken = self.text.binary("and", I32, &mask, &bits);
                let others = self.text.binary("xor", I32, &mask, &taken);
                let mut targets: Vec<usize> =
                    [self.take(0, &taken), self.take(1, &others)].into_iter().flatten().collect();
                targets.sort();
                self.go_on(&targets, None);
            }
            &Terminator::Branch { condition, .. } => {
                let labels = ["then", "else"].map(|stem| self.text.fresh(stem));
                self.text.branch(&self.scalar(condition), &labels[0], &labels[1]);
                for (edge, label) in labels.iter().enumerate() {
                    self.text.label(label);
                    self.all_take(edge);
                }
            }
        }
    }

    fn all_take(&mut self, edge: usize) {
        let target = self.take(edge, &self.mask.clone());
        if let Some(header) = target.filter(|&target| target <= self.block) {
            self.forget_iteration(header);
            if self.rotate(header) {
                return;
            }
        }
        self.go_on(target.as_slice(), target);
    }

    fn drop_lanes(&mut self, mask: &str) {
        let live = self.text.load(I32, "%live");
        let left = self.text.binary("xor", I32, &live, mask);
        self.text.store(I32, &left, "%live");
    }

    /// Sends the lanes in `mask` along an edge. Gives the block where they now wait, unless they exited.
    fn take(&mut self, edge: usize, mask: &str) -> Option<usize> {
        let (analysis, blocks) = (self.analysis, &self.analysis.function.blocks);
        let (target, values) = blocks[self.block].edges().nth(edge)?;
        if blocks[target].only_exits() {
            self.drop_lanes(mask);
            return None;
        }
        let joins = analysis.joins(self.block, target);
        // Most iterations of a loop lose no lane, and need not pay for blending.
        let rare = joins && !values.is_empty() && analysis.loops.leaves(self.block, target);
        let [some, after] = ["leave", "stay"].map(|stem| self.text.fresh(stem));
        if rare {
            let any = self.text.with("icmp ne", I32, mask, 0);
            self.text.branch(&any, &some, &after);
            self.text.label(&some);
        }
        for (&phi, &value) in blocks[target].phis.iter().zip(values) {
            let (ty, mut new) = (self.kept_as(phi).0, self.for_keeping(value, phi));
            if joins && analysis.mixes(phi) {
                let old = self.load_slot(phi);
                new = self.blend(ty, mask, &new, &old);
            }
            self.store_slot(phi, &new);
        }
        let earlier = if joins { self.text.load(I32, &mask_slot(target)) } else { I32.all(0) };
        let all = self.text.binary("or", I32, &earlier, mask);
        self.text.store(I32, &all, &mask_slot(target));
        if rare {
            self.text.jump(&after);
            self.text.label(&after);
        }
        Some(target)
    }

    /// Leaves the current block, having sent lanes to `targets`. `certain` is one that is known to have some.
    pub(super) fn go_on(&mut self, targets: &[usize], certain: Option<usize>) {
        self.enter_earliest(&union(&self.analysis.waiting[self.block], targets), certain);
    }

    /// Goes to the first of `candidates`, which are the only blocks whose mask slots are meaningful.
    pub(super) fn enter_earliest(&mut self, candidates: &[usize], certain: Option<usize>) {
        let Some(&next) = candidates.first() else { return self.text.jump(&self.own(DONE)) };
        for &other in self.analysis.waiting[next].iter().filter(|other| !candidates.contains(other)) {
            self.text.store(I32, "0", &mask_slot(other));
        }
        let stem = if certain == Some(next) { "run" } else { "try" };
        self.text.jump(&self.own(format_args!("{stem}{next}")));
    }

    /// Tells LLVM that a loop's values are dead at its end. It cannot see that a block which is skipped for lack of
    /// lanes has its users skipped too, and would carry the values round.
    fn forget_iteration(&mut self, header: usize) {
        let (blocks, waiting) = (&self.analysis.function.blocks, &self.analysis.waiting[self.block]);
        for (index, block) in (header..).zip(&blocks[header..=self.block]) {
            let phis = if index == header || waiting.contains(&index) { &[] } else { &block.phis[..] };
            for &var in phis.iter().chain(block.nodes.iter().flat_map(|node| &node.outs)) {
                self.forget(var);
            }
        }
    }

    pub(super) fn forget(&mut self, var: Var) {
        if self.slotted[var.index()] {
            self.store_slot(var, "undef");
        }
    }
}
