//! The statements of a random kernel: branches, loops, jumps and collectives.

use anywarp_ir::{Axis, BasicBlockId, BinOp, Collective, IntCmp, Op, Special, Terminator, Ty, Var};

use crate::generator::{Flavour, Generator};

impl Generator {
    pub fn statements(&mut self, depth: u32) {
        for _ in 0..self.random.u32(1..3) + depth / 2 * 2 {
            match self.random.u8(..if depth == 0 { 9 } else { 16 }) {
                0..=2 => {
                    let var = self.pick(&self.pool.clone());
                    let value = self.expression(self.b.ty(var), 2);
                    self.b.assign(var, value);
                }
                3..=5 => self.access(),
                6 | 7 => self.communicate(),
                8 => self.leave(),
                9..=11 => self.choice(depth - 1),
                12..=14 => self.repeat(depth - 1),
                _ => self.tangle(),
            }
        }
    }

    fn communicate(&mut self) {
        match self.flavour {
            Flavour::Converged if !self.diverged && self.random.bool() => self.exchange(),
            Flavour::Converged if !self.diverged => {
                let kind = self.random.usize(..);
                self.collective(kind);
            }
            Flavour::BarriersAnywhere => self.exchange(),
            Flavour::CollectivesAnywhere => self.collective(self.collective),
            _ => self.access(),
        }
    }

    fn collective(&mut self, kind: usize) {
        let mut members = self.b.constant(Ty::B32, u64::MAX);
        if kind.is_multiple_of(3) {
            // Each half of the warp is a tile of its own.
            let (lane, half) = (self.b.special(Special::Lane), self.b.constant(Ty::B32, 0xffff));
            let start = self.b.binary_imm(BinOp::And, lane, 16);
            members = self.b.binary(BinOp::Shl, half, start);
        }
        let (out, value) = (self.variable(Ty::B32), self.expression(Ty::B32, 1));
        let (collective, args) = match kind % 7 {
            0 => (Collective::Ballot, vec![members, self.condition(1)]),
            1 => (Collective::Match, vec![members, value]),
            2 => (
                Collective::Reduce([BinOp::Add, BinOp::MinS, BinOp::MaxU, BinOp::And][kind % 4]),
                vec![members, value],
            ),
            _ => {
                let (lane, mut offset) = (self.b.special(Special::Lane), self.expression(Ty::B32, 0));
                let mut op = self.pick(&[BinOp::Xor, BinOp::Add, BinOp::And]);
                if kind.is_multiple_of(3) {
                    (op, offset) = (BinOp::Xor, self.b.binary_imm(BinOp::And, offset, 15));
                }
                let source = if !kind.is_multiple_of(3) && self.one_in(4) {
                    offset
                } else {
                    self.b.binary(op, lane, offset)
                };
                (Collective::Shuffle, vec![members, value, source])
            }
        };
        self.b.inst(Op::Collective(collective), &[out], &args);
    }

    /// Builds a part in which threads may have gone different ways if `diverges`.
    fn nested(&mut self, diverges: bool, build: impl FnOnce(&mut Self)) {
        let outer = self.diverged;
        self.diverged |= diverges;
        build(self);
        self.diverged = outer;
    }

    fn uniform_condition(&mut self) -> Var {
        let (value, bound) = (self.uniform(), self.b.constant(Ty::B32, self.random.u64(..3).pow(5)));
        self.b.int_cmp(IntCmp::LeU, value, bound)
    }

    fn choice(&mut self, depth: u32) {
        let diverges = !self.one_in(3);
        let condition = if diverges { self.condition(1) } else { self.uniform_condition() };
        let [then, otherwise, after] = [(); 3].map(|()| self.b.block());
        self.b.branch(condition, then, otherwise);
        for arm in [then, otherwise] {
            self.b.enter(arm);
            if arm == then || self.random.bool() {
                self.nested(diverges, |g| g.statements(depth));
            }
            self.b.jump(after);
        }
        self.b.enter(after);
    }

    fn repeat(&mut self, depth: u32) {
        let diverges = self.random.bool();
        let seed = if diverges { self.expression(Ty::B32, 1) } else { self.uniform() };
        // A long loop with a volatile load in it yields.
        let trips = self.b.binary_imm(BinOp::And, seed, if depth == 0 { 63 } else { 3 });
        let (counter, zero) = (self.b.var(Ty::B32), self.b.constant(Ty::B32, 0));
        self.b.assign(counter, zero);
        let [header, body, after] = [(); 3].map(|()| self.b.block());
        self.b.fall_into(header);
        // Stepping by the grid's size makes the JIT rotate among the block's warps.
        let step = if self.random.bool() {
            self.b.special(Special::GridSize(Axis::X))
        } else {
            self.b.constant(Ty::B32, 1)
        };
        let (more, next) =
            (self.b.int_cmp(IntCmp::LeU, counter, trips), self.b.binary(BinOp::Add, counter, step));
        self.b.assign(counter, next);
        self.b.branch(more, body, after);
        self.b.enter(body);
        let (counters, exits) = (self.counters.len(), self.exits.len());
        self.counters.extend((!diverges).then_some(counter));
        self.exits.extend((diverges || self.flavour != Flavour::Converged).then_some([after, header]));
        self.nested(diverges, |g| g.statements(depth));
        self.counters.truncate(counters);
        self.exits.truncate(exits);
        self.b.jump(header);
        self.b.enter(after);
        if self.random.bool() {
            self.record(counter);
        }
    }

    /// A conditional `break`, `continue` or `return`.
    fn leave(&mut self) {
        let (condition, target) = (self.condition(1), self.b.block());
        let stay = self.b.block();
        self.b.branch(condition, target, stay);
        self.b.enter(target);
        if self.random.bool() {
            self.nested(true, Self::access);
        }
        match self.exits.concat() {
            exits if exits.is_empty() || self.one_in(8) => self.b.end(Terminator::Exit),
            exits => {
                let exit = self.pick(&exits);
                self.b.jump(exit);
            }
        }
        self.b.enter(stay);
    }

    /// A few blocks that jump among each other at will, until their fuel runs out.
    fn tangle(&mut self) {
        let (fuel, start) = (self.b.var(Ty::B32), self.b.constant(Ty::B32, 7));
        self.b.assign(fuel, start);
        let blocks: Vec<BasicBlockId> = (0..3).map(|_| self.b.block()).collect();
        let after = self.b.block();
        let jump = |g: &mut Self| {
            let condition = if g.one_in(3) { g.uniform_condition() } else { g.condition(0) };
            let targets = [g.pick(&blocks), g.pick(&blocks)];
            g.b.branch(condition, targets[0], targets[1]);
        };
        jump(self);
        for &block in &blocks {
            self.b.enter(block);
            self.nested(true, |g| g.statements(0));
            let (left, zero) = (self.b.binary_imm(BinOp::Sub, fuel, 1), self.b.constant(Ty::B32, 0));
            self.b.assign(fuel, left);
            let (empty, go_on) = (self.b.int_cmp(IntCmp::Eq, left, zero), self.b.block());
            self.b.branch(empty, after, go_on);
            self.b.enter(go_on);
            jump(self);
        }
        self.b.enter(after);
    }
}
