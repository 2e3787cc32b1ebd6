//! Branches, returns and traps.

use anywarp_ir::{Stop, Terminator};
use anywarp_ptx::isa::Modifier::Uni;
use anywarp_ptx::syntax::{Operand, Type};

use crate::dispatch::Jump;
use crate::{Lowered, Step, unknown_form};

pub(crate) fn branch(step: &Step<'_>) -> Lowered {
    step.take(Uni);
    let [Operand::Label(target)] = step.operands() else { return unknown_form() };
    let (code, target, next) = (step.code, step.frame.labels[target], step.code.block());
    match step
        .instruction
        .guard
        .map_or((code.truth(true), true), |(reg, wanted)| (step.register(reg), wanted))
    {
        (condition, true) => code.branch(condition, target, next),
        (condition, false) => code.branch(condition, next, target),
    }
    code.builder().enter(next);
    Ok(())
}

pub(crate) fn jump(step: &Step<'_>, opcode: Jump) -> Lowered {
    let (code, frame) = (step.code, step.frame);
    step.take(Uni);
    match opcode {
        Jump::BrxIdx => {
            let [index, Operand::BranchTable(table)] = step.operands() else { return unknown_form() };
            let table = &step.context.parts(frame.function).0.branch_tables[*table];
            let targets: Vec<_> = table.iter().map(|target| frame.labels[target]).collect();
            let (index, outside) = (code.var_of(step.read(index, Type::U32)?), code.block());
            let mut builder = code.builder();
            builder.switch(index, &targets, outside);
            builder.enter(outside);
            builder.stop(Stop::BadTarget);
        }
        Jump::Ret if frame.function != step.context.plan.kernel => code.builder().jump(frame.exit),
        Jump::Ret | Jump::Exit => code.builder().end(Terminator::Exit),
        Jump::Trap | Jump::Brkpt => code.builder().stop(Stop::Trap),
    }
    Ok(())
}
