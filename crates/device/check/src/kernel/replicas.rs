//! Triton gives a tensor with fewer elements than threads to several threads each. All of those load it and one stores
//! it, so a kernel that works in place races with loads whose values are thrown away. Such a race is a finding only once
//! the value is used, which is followed as an unset value is.

use std::ops::Range;

use anywarp_exec::{Turn, lanes};
use anywarp_findings::{Finding, Kind};
use anywarp_ir::{BasicBlockId, Var};
use rustc_hash::FxHashMap;

use super::Watcher;
use super::access::Hit;
use super::addresses::Target;
use super::marks::{Cause, Mark};
use super::touch::Touch;
use crate::World;
use crate::history::{Conflict, Distance, Entry, Reach};
use crate::patterns::{is_unused_around, only_computes};
use crate::session::Places;

/// A race that waits for its load's value to be used.
pub(super) struct Pending {
    places: Places,
    finding: Finding,
    /// Whether all lanes loaded one value, as for the condition of an `if`.
    is_scalar: bool,
}

/// By a load's origin and a thread, the addresses that it last read.
pub(super) type LastLoads = FxHashMap<(u32, u32), Range<u64>>;

impl Watcher<'_> {
    /// Takes the races that a replica explains out of `conflicts`, and gives the cause for a loaded value that has one.
    #[cold]
    pub(super) fn excuse_replicas(
        &mut self,
        world: &World,
        touch: &Touch,
        hit: Hit,
        new: Entry,
        is_scalar: bool,
    ) -> Option<Cause> {
        let is_plain = |entry: Entry| !entry.has(Entry::IN_FLIGHT) && entry.reach() == Reach::None;
        if !(self.launch.shape.code.is_tiled && is_plain(new)) {
            return None;
        }
        if !matches!(hit.target, Target::Global(_)) {
            // To change a layout, each replica stores to shared memory. Those of a sum may differ in their last bits.
            let is_replica = |old: Entry| touch.writes && is_plain(old) && old.origin() == new.origin();
            self.conflicts.retain(|conflict| !is_replica(conflict.old));
            return None;
        }
        if touch.writes {
            // Its warps are converged at each access, so every lane has loaded before any stores. The warp that stores is
            // the first, unless they are shuffled. Then another's load is taken for a replica if this thread made it too.
            let thread = self.thread(hit.lane);
            let made = |old: Entry| self.last_loads.as_ref()?.get(&(old.origin(), thread));
            let mut is_unused = |old: Entry| {
                let (code, load, store) = (&self.launch.shape.code, old.origin(), new.origin());
                *self
                    .unused_loads
                    .entry((load, store))
                    .or_insert_with(|| is_unused_around(&code.kernel, code.flow(), load, store))
            };
            self.conflicts.retain(|&Conflict { old, distance, .. }| {
                let is_replica = match distance {
                    Distance::Warp => true,
                    Distance::Block => {
                        made(old).is_some_and(|read| read.contains(&hit.address)) || is_unused(old)
                    }
                    _ => false,
                };
                !is_replica || !is_plain(old) || old.has(Entry::WRITE)
            });
            return None;
        }
        let is_near =
            |it: &Conflict| matches!(it.distance, Distance::Warp | Distance::Block) && is_plain(it.old);
        let cause = Cause::whole_load(new.origin(), false).filter(|_| self.conflicts.iter().all(is_near))?;
        let conflict = self.conflicts.drain(..).next()?;
        // Of those of one load, the first is kept that is between warps, since its advice covers the others.
        let places = self.race_places(world, new, &conflict);
        let is_known = self
            .pending_races
            .get(&new.origin())
            .is_some_and(|known| known.places == places || matches!(conflict.distance, Distance::Warp));
        if !is_known {
            let finding = self.race(world, Kind::Race, hit, new, &conflict);
            self.pending_races.insert(new.origin(), Pending { places, finding, is_scalar });
        }
        Some(cause)
    }

    /// A function such as `log1p` branches on a scalar. Its result is computed from that, and so is followed further.
    #[cold]
    pub(super) fn excuse_branch(&mut self, turn: &impl Turn, at: BasicBlockId, condition: Var) {
        let code = &self.launch.shape.code;
        if self.pending_races.is_empty() || !only_computes(&code.kernel, code.flow(), at) {
            return;
        }
        for lane in lanes(self.marked(turn, &[condition])) {
            let Mark { cause, tag, .. } = self.mark(turn, condition, lane);
            if cause.is_whole_load() && self.pending_races.contains_key(&cause.origin()) {
                self.set_mark(turn, condition, lane, Mark::tagged(tag));
            }
        }
    }

    /// Reports the race of the load at `origin`, if it had one, now that its value is used.
    pub(super) fn report_pending_race(&self, origin: u32, how: &str) {
        // A function such as `tanh` branches on each element, in the threads that will throw it away too.
        let reaches_memory = ["stored", "used as an address", "given to an atomic"].contains(&how);
        if let Some(race) = self.pending_races.get(&origin).filter(|it| reaches_memory || it.is_scalar) {
            self.launch.session.report(Kind::Race, race.places, || race.finding.clone());
        }
    }
}
