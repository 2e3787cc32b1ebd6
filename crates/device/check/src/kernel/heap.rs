//! A kernel's own `malloc` and `free`.

use anywarp_exec::{Fault, Turn, lanes};
use anywarp_findings::Kind;
use anywarp_ir::{Inst, Lanes};

use super::Watcher;
use super::marks::{Mark, Tag};
use crate::allocations::Source;

impl Watcher<'_> {
    pub(super) fn malloc(
        &mut self,
        turn: &impl Turn,
        inst: &Inst,
        mut run: impl FnMut(u32) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.require_set(turn, &inst.args, inst.line, "given to malloc");
        let sizes: Lanes = turn.register(inst.args[0]).each_ref().map(std::cell::Cell::get);
        let launch = self.launch;
        let allocations = &mut launch.checker.world.lock().allocations;
        run(turn.mask())?;
        for (&out, lane) in inst.outs.iter().flat_map(|out| lanes(turn.mask()).map(move |lane| (out, lane))) {
            let start = turn.register(out)[lane].get();
            let id = (start != 0)
                .then(|| allocations.insert(start..start + sizes[lane], Source::Heap, Some(launch.session)));
            self.set_mark(turn, out, lane, Mark::tagged(id.map_or(Tag::NONE, Tag::of_allocation)));
        }
        Ok(())
    }

    /// Gives the lanes that should go on to free.
    pub(super) fn free(&mut self, turn: &impl Turn, inst: &Inst) -> u32 {
        let (world, mut mask) = (&mut *self.launch.checker.world.lock(), turn.mask());
        for lane in lanes(mask) {
            let address = turn.register(inst.args[0])[lane].get();
            if let Some(id) = world
                .allocations
                .starting_at(address)
                .filter(|&id| world.allocations.get(id).source == Source::Heap)
            {
                world.allocations.get_mut(id).shadow = None;
            } else if address != 0
                && self.report(Kind::InvalidFree, inst.line, || {
                    world.invalid_free(address, self.site(inst.line, "free", lane))
                })
            {
                mask &= !(1 << lane);
            }
        }
        mask
    }
}
