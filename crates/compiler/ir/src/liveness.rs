//! Which variables hold a value that is still needed.

use anywarp_launch::InputLimit;

use crate::limits::LIVE;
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
        let mut live = vec![Vec::new(); self.predecessors.len()];
        let mut marks = vec![Mark::default(); live.len()];
        for var in (0..self.uses.len() as u32).map(Var) {
            self.spread(var, &mut marks, |block| live[block].push(var));
        }
        live
    }

    /// Adds to `total` the length of each list that [`Self::solve`] would make, unless that is too much.
    pub fn count(&self, total: &mut usize) -> Result<(), &'static InputLimit> {
        let mut marks = vec![Mark::default(); self.predecessors.len()];
        (0..self.uses.len() as u32).map(Var).try_for_each(|var| {
            self.spread(var, &mut marks, |_| *total += 1);
            LIVE.check(*total)
        })
    }

    /// Visits each block that `var` is live into.
    fn spread(&self, var: Var, marks: &mut [Mark], mut visit: impl FnMut(usize)) {
        let (reads, writes) = &self.uses[var.index()];
        writes.iter().for_each(|&block| marks[block].written = Some(var));
        let mut pending = reads.clone();
        while let Some(block) = pending.pop() {
            if marks[block].live.replace(var) != Some(var) {
                visit(block);
                for &from in &self.predecessors[block] {
                    if marks[from].written != Some(var) {
                        pending.push(from);
                    }
                }
            }
        }
    }
}

/// The last variable found to be written in a block, and the last found to be live into it.
#[derive(Clone, Copy, Default)]
struct Mark {
    written: Option<Var>,
    live: Option<Var>,
}

impl Kernel {
    /// For each block, the variables live at its start, in increasing order.
    pub fn live_in(&self) -> Vec<Vec<Var>> {
        self.liveness().solve()
    }

    pub(crate) fn liveness(&self) -> Liveness {
        let mut liveness = Liveness::new(self.blocks.len(), self.vars.len());
        for (index, block) in self.blocks.iter().enumerate() {
            for inst in &block.insts {
                inst.args.iter().for_each(|&var| liveness.read(index, var));
                inst.outs.iter().for_each(|&var| liveness.write(index, var));
            }
            block.end.condition().into_iter().for_each(|var| liveness.read(index, var));
            block.end.targets().iter().for_each(|target| liveness.edge(index, target.index()));
        }
        liveness
    }
}
