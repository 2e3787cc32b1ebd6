//! Watching a kernel run, an instruction at a time.

use std::cell::Cell;

use anywarp_ir::{BasicBlockId, Inst, Var, WARP};

use crate::{Block, Fault};

/// A variable's value in each lane. Cells let an instruction's result be one of its operands.
pub type Register = [Cell<u64>; WARP];

/// Some lanes of one warp, which are running together.
pub trait Turn {
    /// Their block.
    fn block(&self) -> &Block<'_>;
    /// The linear index of the warp's first thread.
    fn first(&self) -> u32;
    /// The lanes.
    fn mask(&self) -> u32;
    /// The warp's values of a variable.
    fn register(&self, var: Var) -> &Register;
    /// Which of the block's registers that is. Variables that are never live together may share one.
    fn slot(&self, var: Var) -> usize;
}

/// Sees everything that an interpreted kernel does. `()` sees nothing, and costs nothing.
pub trait Observer {
    /// The warp is the one that runs from now until the next of these calls.
    fn switch(&mut self, _turn: &impl Turn) {}

    /// The threads start, with these variables set to zero.
    fn start(&mut self, _turn: &impl Turn, _zeroed: &[Var]) {}

    /// The lanes come to a basic block, while `others` of the warp have theirs to run. An error ends the launch.
    fn enter(
        &mut self,
        _turn: &impl Turn,
        _at: BasicBlockId,
        _others: &[(BasicBlockId, u32)],
    ) -> Result<(), Fault> {
        Ok(())
    }

    /// Has `run` perform an instruction that does not wait, for those of the lanes that should.
    #[inline(always)]
    fn execute(
        &mut self,
        turn: &impl Turn,
        _inst: &Inst,
        mut run: impl FnMut(u32) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        run(turn.mask())
    }

    /// The lanes come to an instruction that waits.
    fn arrive(&mut self, _turn: &impl Turn, _inst: &Inst) {}

    /// The lanes have passed that instruction, and have its results.
    fn resume(&mut self, _turn: &impl Turn, _inst: &Inst) {}

    /// The lanes branch on a predicate at the end of a basic block.
    fn branch(&mut self, _turn: &impl Turn, _at: BasicBlockId, _condition: Var) {}

    /// These lanes of the running warp have exited.
    fn exit(&mut self, _mask: u32) {}
}

impl Observer for () {}
