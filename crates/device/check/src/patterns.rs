//! The shapes that compilers give to what a program means, where that matters to a check.

use std::collections::HashMap;

use anywarp_ir::{AtomicOp, BasicBlockId, BinOp, Convert, Inst, Kernel, Op, Order, Space, Ty, Var};
use anywarp_ptx::isa::{Integer, Memory, Modifier, Opcode};
use anywarp_ptx::syntax::{Constant, Form, Instruction, Operand, Reg, Type};

use crate::flow::{Flow, reached};

/// How many instructions apart the stores of one structure's members may be.
const MEMBERS_REACH: usize = 24;
/// How many instructions a loop that copies one has on either side of its store.
const LOOP_REACH: usize = 8;

/// Optimised code copies padding as bytes. With `-G` it is the upper word of eight bytes, at a generic address.
pub(crate) fn copies_padding(form: &Form, operands: &[Operand]) -> bool {
    let offset = operands.iter().find_map(|operand| match operand {
        Operand::Address(parts) => match parts[..] {
            [Operand::Sum(_, offset) | Operand::Symbol(_, offset)] => Some(offset),
            _ => None,
        },
        _ => None,
    });
    match (&form.types[..], &form.modifiers[..]) {
        ([Type::U8 | Type::B8], _) => offset.is_some_and(|offset| offset % 16 != 0),
        ([Type::U32 | Type::B32], []) => offset.is_some_and(|offset| offset % 8 == 4),
        _ => false,
    }
}

/// The origins of the plain loads whose value becomes what a compare-and-swap expects.
pub(crate) fn guesses(kernel: &Kernel) -> Vec<u32> {
    let is_swap = |inst: &&Inst| matches!(inst.op, Op::Atomic(AtomicOp::Cas, _));
    let mut pending: Vec<Var> = kernel.insts().filter(is_swap).map(|inst| inst.args[1]).collect();
    let mut writers = HashMap::<Var, Vec<&Inst>>::new();
    for inst in kernel.insts().filter(|inst| !pending.is_empty() && inst.outs.len() == 1) {
        writers.entry(inst.outs[0]).or_default().push(inst);
    }
    let mut origins = Vec::new();
    while let Some(var) = pending.pop() {
        for inst in writers.remove(&var).unwrap_or_default() {
            match inst.op {
                Op::Copy | Op::Convert(_) | Op::Select => pending.extend(&inst.args),
                Op::Load(access) if access.order == Order::Weak => origins.push(inst.line),
                _ => {}
            }
        }
    }
    origins
}

/// Whether it waits for the whole block, at a barrier whose number may be 0.
pub(crate) fn is_block_barrier(form: &Form, operands: &[Operand]) -> bool {
    let number = match operands {
        [number] | [_, number, _] => number,
        _ => return false,
    };
    let is_barrier = form.text.starts_with("bar") && !form.text.starts_with("bar.warp");
    is_barrier && matches!(number, Operand::Constant(Constant::Int(0)) | Operand::Reg(_))
}

/// Whether this store copies part of a structure: one place in the source makes several, at fixed offsets from one pointer.
pub(crate) fn stores_member(body: &[Instruction], index: usize) -> bool {
    let is_store =
        |at: usize| body[at].form.opcode == Opcode::Memory(Memory::St) && !body[at].form.has(Modifier::Param);
    let near = index.saturating_sub(MEMBERS_REACH)..body.len().min(index + MEMBERS_REACH);
    let base = |at: usize| {
        let Some(Operand::Address(parts)) = body[at].operands.first() else { return None };
        let &[Operand::Reg(reg) | Operand::Sum(reg, _)] = &parts[..] else { return None };
        let offset_from = |reg: Reg, it: &Instruction| match it.operands[..] {
            [Operand::Reg(to), Operand::Reg(from), Operand::Constant(_)]
                if to == reg && it.form.opcode == Opcode::Integer(Integer::Add) =>
            {
                from
            }
            _ => reg,
        };
        Some(body[near.start..at].iter().rfold(reg, offset_from))
    };
    let is_sibling = |at: usize| at != index && is_store(at) && body[at].source == body[index].source;
    is_store(index)
        && (is_in_copying_loop(body, index)
            || near.clone().any(|at| is_sibling(at) && base(at) == base(index)))
}

/// A large structure is copied by a loop that loads a piece, stores it, and counts without a sign.
fn is_in_copying_loop(body: &[Instruction], index: usize) -> bool {
    let register = |operand: Option<&Operand>| match operand {
        Some(&Operand::Reg(reg)) => Some(reg),
        Some(Operand::Vector(parts)) => {
            parts.iter().find_map(|it| if let &Operand::Reg(reg) = it { Some(reg) } else { None })
        }
        _ => None,
    };
    let loads = |it: &Instruction| {
        it.form.opcode == Opcode::Memory(Memory::Ld)
            && register(it.operands.first()) == register(body[index].operands.get(1))
    };
    let after = || body[index..].iter().take(LOOP_REACH);
    let repeats = |it: &Instruction| matches!(it.operands[..], [Operand::Label(to)] if (index.saturating_sub(LOOP_REACH)..index).contains(&to));
    body[index.saturating_sub(2)..index].iter().any(loads)
        && after().any(|it| it.form.text.starts_with("setp.lt.u"))
        && after().any(repeats)
}

/// For each variable, whether it may point into local memory, as far as registers show.
pub(crate) fn local_pointers(kernel: &Kernel) -> Vec<bool> {
    let (mut results, mut windows) = (vec![Vec::new(); kernel.vars.len()], Vec::new());
    for inst in kernel.insts().filter(|inst| inst.op.is_pure()) {
        inst.args.iter().for_each(|arg| results[arg.index()].push(inst.outs[0].index()));
        windows.extend((inst.op == Op::Const(Space::Local.window())).then_some(inst.outs[0].index()));
    }
    reached(&results, windows)
}

/// For each variable, whether it is computed in 32 bits on the way to a 64-bit address, or is such an index widened.
pub(crate) fn indices(kernel: &Kernel) -> Vec<bool> {
    let mut sources = vec![Vec::new(); kernel.vars.len()];
    for inst in kernel.insts().filter(|inst| passes_index(inst.op)) {
        sources[inst.outs[0].index()].extend(inst.args.iter().map(|arg| arg.index()));
    }
    let addresses = kernel.insts().filter(|inst| inst.op.access().is_some()).map(|inst| inst.args[0]);
    let feeds = reached(&sources, addresses.filter(|&it| kernel.ty(it) == Ty::B64).map(Var::index));
    let mut indices = vec![false; feeds.len()];
    for inst in kernel.insts().filter(|inst| passes_index(inst.op) && feeds[inst.outs[0].index()]) {
        let widens = inst.op == Op::Convert(Convert::ZExt) && kernel.ty(inst.args[0]) == Ty::B32;
        indices[inst.outs[0].index()] |= widens || kernel.ty(inst.outs[0]) == Ty::B32;
    }
    indices
}

/// Whether its result is wrong if an operand is an index that has wrapped. A mask or a remainder, as of a hash, is not.
pub(crate) fn passes_index(op: Op) -> bool {
    matches!(
        op,
        Op::Copy
            | Op::Select
            | Op::Binary(BinOp::Add | BinOp::Sub | BinOp::Mul | BinOp::Shl | BinOp::Or)
            | Op::Convert(Convert::SExt | Convert::ZExt | Convert::Trunc)
    )
}

/// Whether the ways from the branch that ends a block meet again, with no loop and only arithmetic on them.
pub(crate) fn only_computes(kernel: &Kernel, flow: &Flow, branch: BasicBlockId) -> bool {
    let goes_on = |at: usize| {
        let targets = kernel.blocks[at].end.targets();
        !targets.is_empty() && targets.iter().all(|to| to.index() > at)
    };
    let computes = |at: usize| goes_on(at) && kernel.blocks[at].insts.iter().all(|inst| inst.op.is_pure());
    let at = branch.index();
    flow.join(at).is_some()
        && goes_on(at)
        && flow.region(kernel, at, usize::MAX).is_some_and(|ways| ways.into_iter().all(computes))
}

/// Whether the load on one PTX line comes before the store on another, and its value is used on no path through that store.
/// All of a Triton block's threads take one path, so none of them then needs it.
pub(crate) fn is_unused_around(kernel: &Kernel, flow: &Flow, load: u32, store: u32) -> bool {
    let blocks = || kernel.blocks.iter().enumerate();
    let at = |line| {
        blocks().filter(move |(_, it)| it.insts.iter().any(|inst| inst.line == line)).map(|(at, _)| at)
    };
    let successors: Vec<Vec<_>> =
        blocks().map(|(_, it)| it.end.targets().iter().map(|to| to.index()).collect()).collect();
    let (before, after) = (reached(&flow.predecessors, at(store)), reached(&successors, at(store)));

    let (mut results, mut loaded, mut used) = (vec![Vec::new(); kernel.vars.len()], Vec::new(), Vec::new());
    for (_, block) in blocks().filter(|&(at, _)| before[at] || after[at]) {
        used.extend(block.end.condition());
        for inst in &block.insts {
            let outs = || inst.outs.iter().map(|out| out.index());
            if inst.line == load && inst.op.access().is_some() {
                loaded.extend(outs());
            }
            if inst.op.is_pure() {
                inst.args.iter().for_each(|arg| results[arg.index()].extend(outs()));
            } else {
                used.extend(&inst.args);
            }
        }
    }
    let made = reached(&results, loaded.iter().copied());
    !loaded.is_empty() && at(load).all(|at| before[at]) && !used.iter().any(|var| made[var.index()])
}
