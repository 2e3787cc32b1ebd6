//! What PTX instructions read and write, and the basic blocks that they form.

use std::collections::HashSet;

use anywarp_ptx::syntax::{Function, Instruction, Operand};

/// The operand that an instruction writes, and those that it reads.
pub(crate) fn destination_and_sources(instruction: &Instruction) -> (Option<&Operand>, &[Operand]) {
    let only_reads = match instruction.form.opcode {
        "bar" | "barrier" => !instruction.form.has("red"),
        opcode => matches!(opcode, "brx" | "nanosleep" | "stackrestore"),
    };
    match instruction.operands.split_first() {
        Some((first, rest))
            if !only_reads && !matches!(first, Operand::Address(_) | Operand::Element(..)) =>
        {
            (Some(first), rest)
        }
        _ => (None, &instruction.operands),
    }
}

pub(crate) fn each_register<'a>(
    operands: impl IntoIterator<Item = &'a Operand>,
    mut visit: impl FnMut(usize),
) {
    for operand in operands {
        operand.walk(&mut |part| match part {
            Operand::Reg(reg) | Operand::Not(reg) | Operand::Part(reg, _) => visit(reg.0 as usize),
            Operand::Sum(reg, _) | Operand::Element(_, _, reg, _) => visit(reg.0 as usize),
            _ => {}
        });
    }
}

/// For each instruction, the index of the first one in its basic block.
pub(crate) fn block_starts(function: &Function) -> Vec<usize> {
    let targets: HashSet<usize> = function.jump_targets().collect();
    let mut start = 0;
    let starts = function.body.iter().enumerate().map(|(index, instruction)| {
        let own = if targets.contains(&index) { index } else { start };
        let ends = matches!(instruction.form.opcode, "bra" | "brx" | "call" | "ret" | "exit");
        start = if ends { index + 1 } else { own };
        own
    });
    starts.collect()
}
