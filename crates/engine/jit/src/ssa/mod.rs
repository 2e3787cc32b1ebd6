//! A kernel in static single assignment form, specialised for one block size.
//!
//! Blocks keep the numbers and order of the [`Kernel`](anywarp_ir::Kernel). A value that leaves the loop where it is
//! defined does so through a phi, which is where lanes that leave at different times keep their own copies.

mod build;
mod clean;
mod loops;

use std::collections::HashMap;

use anywarp_ir::{Liveness, Op, Special, Terminator, Ty, Var};
use smallvec::SmallVec;

pub(crate) use build::build;
pub(crate) use loops::Loops;

/// In this form the thread's linear index in its block is the only per-thread input.
pub(crate) const LINEAR_THREAD: Op = Op::Special(Special::Thread(anywarp_ir::Axis::X));

#[derive(Clone, Default)]
pub(crate) struct Function {
    pub(crate) types: Vec<Ty>,
    pub(crate) blocks: Vec<BasicBlock>,
    /// Whether its threads have local memory, which a generic address may then name.
    pub(crate) has_locals: bool,
    /// Constants have no instruction, and are never live.
    constants: Vec<Option<u64>>,
    interned: HashMap<(Ty, u64), Var>,
}

#[derive(Clone)]
pub(crate) struct BasicBlock {
    pub(crate) phis: Vec<Var>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) end: Terminator,
    /// For each of the terminator's targets, the values that its phis take.
    pub(crate) passes: SmallVec<[Vec<Var>; 2]>,
}

#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) op: Op,
    pub(crate) outs: SmallVec<[Var; 4]>,
    pub(crate) args: SmallVec<[Var; 4]>,
    pub(crate) line: u32,
    /// Makes an access's address the first operand plus a multiple of an extra, last one.
    pub(crate) indexing: Option<Indexing>,
}

/// How a 32-bit index becomes a 64-bit offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Indexing {
    pub(crate) signed: bool,
    pub(crate) scale: i64,
}

/// Where a value is defined: a block, and a position among its nodes unless it is a phi.
pub(crate) type Definition = (usize, Option<usize>);

impl Node {
    pub(crate) fn new(op: Op, outs: &[Var], args: &[Var], line: u32) -> Self {
        Self { op, outs: outs.into(), args: args.into(), line, indexing: None }
    }

    /// The values that a store or an atomic supplies.
    pub(crate) fn data(&self) -> &[Var] {
        &self.args[1..self.args.len() - usize::from(self.indexing.is_some())]
    }

    /// The operand in which the addresses of an access differ between lanes, if they do.
    pub(crate) fn index(&self) -> Var {
        self.args[if self.indexing.is_some() { self.args.len() - 1 } else { 0 }]
    }
}

impl BasicBlock {
    fn empty() -> Self {
        Self { phis: Vec::new(), nodes: Vec::new(), end: Terminator::Exit, passes: SmallVec::new() }
    }

    pub(crate) fn wait(&self) -> Option<&Node> {
        self.nodes.last().filter(|node| node.op.waits())
    }

    pub(crate) fn only_exits(&self) -> bool {
        self.nodes.is_empty() && self.end == Terminator::Exit
    }

    /// Each successor, with the values for its phis.
    pub(crate) fn edges(&self) -> impl Iterator<Item = (usize, &[Var])> {
        self.end.targets().iter().zip(&self.passes).map(|(target, values)| (target.index(), &values[..]))
    }

    /// What the block reads after its last node.
    pub(crate) fn final_reads(&self) -> impl Iterator<Item = Var> {
        self.end.condition().into_iter().chain(self.passes.iter().flatten().copied())
    }
}

impl Function {
    pub(crate) fn value(&mut self, ty: Ty) -> Var {
        self.types.push(ty);
        self.constants.push(None);
        Var(self.types.len() as u32 - 1)
    }

    pub(crate) fn literal(&mut self, ty: Ty, value: u64) -> Var {
        if let Some(&var) = self.interned.get(&(ty, value)) {
            return var;
        }
        let var = self.value(ty);
        self.constants[var.index()] = Some(value);
        self.interned.insert((ty, value), var);
        var
    }

    pub(crate) fn ty(&self, var: Var) -> Ty {
        self.types[var.index()]
    }

    pub(crate) fn constant(&self, var: Var) -> Option<u64> {
        self.constants[var.index()]
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.blocks.iter().flat_map(|block| &block.nodes)
    }

    pub(crate) fn loops(&self) -> Loops {
        Loops::new(self.blocks.iter().map(|block| &block.end))
    }

    /// Constants count as phis of the entry block.
    pub(crate) fn definitions(&self) -> Vec<Definition> {
        let mut definitions = vec![(0, None); self.types.len()];
        for (index, block) in self.blocks.iter().enumerate() {
            block.phis.iter().for_each(|phi| definitions[phi.index()] = (index, None));
            for (position, node) in block.nodes.iter().enumerate() {
                node.outs.iter().for_each(|out| definitions[out.index()] = (index, Some(position)));
            }
        }
        definitions
    }

    pub(crate) fn node(&self, (block, position): Definition) -> Option<&Node> {
        position.map(|position| &self.blocks[block].nodes[position])
    }

    /// What a block passes to its successors: for each phi, its block, the phi and the value.
    pub(crate) fn transfers(&self, block: usize) -> impl Iterator<Item = (usize, Var, Var)> {
        self.blocks[block].edges().flat_map(|(target, values)| {
            self.blocks[target].phis.iter().zip(values).map(move |(&phi, &value)| (target, phi, value))
        })
    }

    /// For each value, whether it is the result of a `source`, or follows from one through phis and the nodes that `carry`.
    pub(crate) fn derived(&self, source: impl Fn(&Node) -> bool, carry: impl Fn(&Node) -> bool) -> Vec<bool> {
        let mut derived = vec![false; self.types.len()];
        // A second pass carries what the first found around loops.
        for (index, block) in self.blocks.iter().enumerate().cycle().take(2 * self.blocks.len()) {
            for node in &block.nodes {
                let reached = source(node) || carry(node) && node.args.iter().any(|arg| derived[arg.index()]);
                node.outs.iter().for_each(|out| derived[out.index()] |= reached);
            }
            self.transfers(index).for_each(|(_, phi, value)| derived[phi.index()] |= derived[value.index()]);
        }
        derived
    }

    /// For each phi, the values that it may take, with the block that passes each.
    pub(crate) fn phi_inputs(&self) -> HashMap<Var, SmallVec<[(usize, Var); 2]>> {
        let mut inputs: HashMap<_, SmallVec<_>> = HashMap::new();
        for index in 0..self.blocks.len() {
            self.transfers(index)
                .for_each(|(_, phi, value)| inputs.entry(phi).or_default().push((index, value)));
        }
        inputs
    }

    /// For each block, the values live at its start, other than its own phis.
    pub(crate) fn live_in(&self) -> Vec<Vec<Var>> {
        let mut liveness = Liveness::new(self.blocks.len(), self.types.len());
        let variable = |var: &Var| self.constant(*var).is_none();
        for (index, block) in self.blocks.iter().enumerate() {
            block.phis.iter().for_each(|&phi| liveness.write(index, phi));
            for node in &block.nodes {
                node.args.iter().copied().filter(variable).for_each(|var| liveness.read(index, var));
                node.outs.iter().for_each(|&var| liveness.write(index, var));
            }
            block.final_reads().filter(variable).for_each(|var| liveness.read(index, var));
            block.edges().for_each(|(target, _)| liveness.edge(index, target));
        }
        liveness.solve()
    }
}
