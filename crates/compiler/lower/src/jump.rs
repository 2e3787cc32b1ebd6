//! Branches, returns and traps.

use anywarp_ir::{Stop, Terminator};
use anywarp_ptx::syntax::{Operand, Type};

use crate::step::Step;
use crate::{Lowered, unknown_form};

pub(crate) fn jump(step: &Step<'_>) -> Lowered {
    let (code, frame) = (step.code, step.frame);
    step.take("uni");
    match (step.opcode(), step.operands()) {
        ("bra", [Operand::Label(target)]) => {
            let next = code.block();
            let (target, guard) = (frame.labels[target], step.instruction.guard);
            match guard.map_or((code.truth(true), true), |(reg, wanted)| (step.register(reg), wanted)) {
                (condition, true) => code.branch(condition, target, next),
                (condition, false) => code.branch(condition, next, target),
            }
            code.builder().enter(next);
        }
        ("brx", [index, Operand::BranchTable(table)]) if step.take("idx") => {
            let table = &step.context.parts(frame.function).0.branch_tables[*table];
            let targets: Vec<_> = table.iter().map(|target| frame.labels[target]).collect();
            let (index, outside) = (code.var_of(step.read(index, Type::U32)?), code.block());
            let mut builder = code.builder();
            builder.switch(index, &targets, outside);
            builder.enter(outside);
            builder.stop(Stop::BadTarget);
        }
        ("ret", _) if frame.function != step.context.plan.kernel => code.builder().jump(frame.exit),
        ("ret" | "exit", _) => code.builder().end(Terminator::Exit),
        ("trap" | "brkpt", _) => code.builder().stop(Stop::Trap),
        _ => return unknown_form(),
    }
    Ok(())
}
