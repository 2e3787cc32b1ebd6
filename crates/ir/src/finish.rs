//! Putting freshly built code into the form that [`Kernel`] promises.

use crate::order::{Step, order};
use crate::{BinOp, Block, BlockId, Inst, IntCmp, Kernel, Op, Order, Terminator, Ty, Var};

/// How often a polling loop goes round before it yields. It is enough for every lane of a warp to win one
/// compare-and-swap on the same address, so that such loops do not split the warp.
const POLLS_BEFORE_YIELD: u64 = 40;

pub(crate) fn finish(kernel: &mut Kernel, entered: &[BlockId]) {
    drop_unused_results(kernel);
    for block in &mut kernel.blocks {
        if let Terminator::Branch { targets: [then, otherwise], .. } = block.end
            && then == otherwise
        {
            block.end = Terminator::Jump(then);
        }
    }
    let successors: Vec<Vec<usize>> =
        kernel.blocks.iter().map(|block| block.end.targets().iter().map(|t| t.index()).collect()).collect();
    let steps = order(&successors, &ranks(kernel, &successors, entered));
    let sequence = close_loops(kernel, &steps, &successors);
    renumber(kernel, &sequence);
}

/// Removes pure instructions whose results nothing needs, and the unneeded results of atomics.
fn drop_unused_results(kernel: &mut Kernel) {
    let mut sources = vec![Vec::new(); kernel.vars.len()];
    let mut pending: Vec<Var> = kernel.blocks.iter().filter_map(|block| block.end.condition()).collect();
    for inst in kernel.insts() {
        match inst.op.is_pure() {
            true => sources[inst.outs[0].index()].extend(inst.args.iter().copied()),
            false => pending.extend(&inst.args),
        }
    }
    let mut needed = vec![false; kernel.vars.len()];
    while let Some(var) = pending.pop() {
        needed[var.index()] = true;
        pending.append(&mut sources[var.index()]);
    }
    for block in &mut kernel.blocks {
        block.insts.retain_mut(|inst| {
            if matches!(inst.op, Op::Atomic(..)) {
                inst.outs.retain(|out| needed[out.index()]);
            }
            !inst.op.is_pure() || needed[inst.outs[0].index()]
        });
    }
}

/// Paths that lead to no wait come first, so that threads which leave early are gone before the others wait.
/// Otherwise blocks keep the order in which they were written.
fn ranks(kernel: &Kernel, successors: &[Vec<usize>], entered: &[BlockId]) -> Vec<(bool, usize)> {
    let mut ranks = vec![(false, usize::MAX); successors.len()];
    for (position, block) in entered.iter().enumerate().rev() {
        ranks[block.index()].1 = position;
    }
    let mut predecessors = vec![Vec::new(); successors.len()];
    for (block, next) in successors.iter().enumerate() {
        next.iter().for_each(|&next| predecessors[next].push(block));
    }
    let mut pending: Vec<usize> =
        (0..successors.len()).filter(|&b| kernel.blocks[b].wait().is_some()).collect();
    while let Some(block) = pending.pop() {
        ranks[block].0 = true;
        pending.append(&mut predecessors[block]);
    }
    ranks
}

/// Whether repeating this instruction may be a way to wait for another thread, or for time to pass.
fn polls(inst: &Inst) -> bool {
    match inst.op {
        Op::Load(access) => access.order != Order::Weak,
        Op::Atomic(..) => !inst.outs.is_empty(),
        Op::Fence(..) => true,
        Op::Call(helper) => crate::builtins::polls(helper),
        _ => false,
    }
}

/// Gives each loop one latch at its end, and returns all the blocks in their final order.
fn close_loops(kernel: &mut Kernel, steps: &[Step], successors: &[Vec<usize>]) -> Vec<usize> {
    let (mut sequence, mut starts) = (Vec::new(), Vec::new());
    for &step in steps {
        match step {
            Step::Block(block) => sequence.push(block),
            Step::Open => starts.push(sequence.len()),
            Step::Close(header) => {
                let body = sequence[starts.pop().unwrap_or(0)..].to_vec();
                let latch = add_block(kernel, Block::empty(Terminator::Jump(BlockId(header as u32))));
                for &block in &body {
                    let targets = kernel.blocks[block].end.targets_mut().iter_mut();
                    targets.filter(|target| target.index() == header).for_each(|target| *target = latch);
                }
                let poll =
                    body.iter().flat_map(|&block| &kernel.blocks[block].insts).find(|inst| polls(inst));
                sequence.push(latch.index());
                if let Some(line) = poll.map(|inst| inst.line) {
                    let before = sequence[..sequence.len() - body.len() - 1].iter().copied();
                    let entries: Vec<usize> = before
                        .filter(|&b| successors.get(b).is_some_and(|next| next.contains(&header)))
                        .collect();
                    sequence.extend(add_yield(kernel, latch, &entries, line).map(BlockId::index));
                }
            }
        }
    }
    sequence
}

/// Makes `latch` count its visits since one of `entries` ran, and yield now and then. Returns the blocks to follow it.
fn add_yield(kernel: &mut Kernel, latch: BlockId, entries: &[usize], line: u32) -> [BlockId; 3] {
    let [count, one, limit, spent] = [Ty::B32, Ty::B32, Ty::B32, Ty::B1].map(|ty| {
        kernel.vars.push(ty);
        Var(kernel.vars.len() as u32 - 1)
    });
    let inst = |op, outs: &[Var], args: &[Var]| Inst { op, outs: outs.into(), args: args.into(), line };
    let reset = inst(Op::Const(0), &[count], &[]);
    for &entry in entries {
        kernel.blocks[entry].insts.insert(0, reset.clone());
    }
    let repeat = add_block(kernel, Block::empty(kernel.blocks[latch.index()].end.clone()));
    let resume = add_block(kernel, Block { insts: vec![reset], end: Terminator::Jump(repeat) });
    let pause =
        add_block(kernel, Block { insts: vec![inst(Op::Yield, &[], &[])], end: Terminator::Jump(resume) });
    kernel.blocks[latch.index()] = Block {
        insts: vec![
            inst(Op::Const(1), &[one], &[]),
            inst(Op::Binary(BinOp::Add), &[count], &[count, one]),
            inst(Op::Const(POLLS_BEFORE_YIELD), &[limit], &[]),
            inst(Op::IntCmp(IntCmp::LeU), &[spent], &[limit, count]),
        ],
        end: Terminator::Branch { condition: spent, targets: [pause, repeat] },
    };
    [pause, resume, repeat]
}

fn add_block(kernel: &mut Kernel, block: Block) -> BlockId {
    kernel.blocks.push(block);
    BlockId(kernel.blocks.len() as u32 - 1)
}

fn renumber(kernel: &mut Kernel, sequence: &[usize]) {
    let mut numbers = vec![BlockId(0); kernel.blocks.len()];
    for (position, &block) in sequence.iter().enumerate() {
        numbers[block] = BlockId(position as u32);
    }
    let mut take =
        |block: usize| std::mem::replace(&mut kernel.blocks[block], Block::empty(Terminator::Exit));
    kernel.blocks = sequence.iter().map(|&block| take(block)).collect();
    for target in kernel.blocks.iter_mut().flat_map(|block| block.end.targets_mut()) {
        *target = numbers[target.index()];
    }
}
