//! Which variables hold a value that is still needed.

use crate::{Kernel, Var};

/// Collects reads and writes, in block order and then program order, and finds what is live into each block.
pub struct Liveness {
    predecessors: Vec<Vec<usize>>,
    /// For each variable, the blocks that read it before writing it, and the blocks that write it.
    uses: Vec<(Vec<usize>, Vec<usize>)>,
}

impl Liveness {
    /// Starts with no edges, reads or writes.
    pub fn new(blocks: usize, vars: usize) -> Self {
        Self { predecessors: vec![Vec::new(); blocks], uses: vec![Default::default(); vars] }
    }

    /// Notes that `to` may follow `from`.
    pub fn edge(&mut self, from: usize, to: usize) {
        self.predecessors[to].push(from);
    }

    /// Notes a read.
    pub fn read(&mut self, block: usize, var: Var) {
        let (reads, writes) = &mut self.uses[var.index()];
        if writes.last() != Some(&block) && reads.last() != Some(&block) {
            reads.push(block);
        }
    }

    /// Notes a write.
    pub fn write(&mut self, block: usize, var: Var) {
        self.uses[var.index()].1.push(block);
    }

    /// For each block, the variables live at its start, in increasing order.
    pub fn solve(self) -> Vec<Vec<Var>> {
        let mut live: Vec<Vec<Var>> = vec![Vec::new(); self.predecessors.len()];
        let mut written = vec![None; live.len()];
        for (var, (mut pending, writes)) in (0..).map(Var).zip(self.uses) {
            writes.iter().for_each(|&block| written[block] = Some(var));
            while let Some(block) = pending.pop() {
                if live[block].last() != Some(&var) {
                    live[block].push(var);
                    pending
                        .extend(self.predecessors[block].iter().filter(|&&from| written[from] != Some(var)));
                }
            }
        }
        live
    }
}

impl Kernel {
    /// For each block, the variables live at its start, in increasing order.
    pub fn live_in(&self) -> Vec<Vec<Var>> {
        let mut liveness = Liveness::new(self.blocks.len(), self.vars.len());
        for (index, block) in self.blocks.iter().enumerate() {
            for inst in &block.insts {
                inst.args.iter().for_each(|&var| liveness.read(index, var));
                inst.outs.iter().for_each(|&var| liveness.write(index, var));
            }
            block.end.condition().into_iter().for_each(|var| liveness.read(index, var));
            block.end.targets().iter().for_each(|target| liveness.edge(index, target.index()));
        }
        liveness.solve()
    }
}
