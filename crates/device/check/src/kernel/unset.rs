//! Following marks through memory.

use anywarp_exec::Turn;
use anywarp_ir::{Inst, Ty};

use super::Watcher;
use super::access::Hit;
use super::addresses::Target;
use super::marks::{Cause, Mark, Tag, bits_of_bytes, bytes_of_bits};
use super::touch::Touch;
use crate::World;

impl Watcher<'_> {
    /// Deals with the marks of the values that a lane stores, and gives a bit for each byte that is to be unset.
    pub(super) fn store_marks(
        &mut self,
        turn: &impl Turn,
        inst: &Inst,
        touch: &Touch,
        hit: Hit,
        world: &World,
    ) -> u32 {
        let (mut unset, mut cause, thread) = (0, Cause::default(), self.thread(hit.lane) as usize);
        for (&var, offset) in inst.args[1..].iter().zip((0..).step_by(touch.ty.bytes() as usize)) {
            let (mark, value) = (self.mark(turn, var, hit.lane), turn.register(var)[hit.lane].get());
            if let Target::Local = hit.target {
                self.block_mut().locals[thread].store(hit.address + offset, touch.ty, mark);
                continue;
            }
            if let Some(id) = mark.tag.allocation().filter(|_| touch.ty == Ty::B64)
                && world.allocations.pointee(value) != Some(id)
            {
                self.strays.insert(hit.address + offset, (value, mark.tag));
            }
            if mark.unset == 0 {
                continue;
            }
            if mark.cause.is_computed()
                || mark.cause.is_whole_load() && !self.may_store(mark.cause, inst.line, hit)
            {
                self.report_use(mark.cause, inst.line, "stored", hit.lane);
            } else {
                (unset, cause) = (unset | bytes_of_bits(mark.unset) << offset, mark.cause);
            }
        }
        // With no set byte beside them, these are a field and not padding.
        let alone = unset == u32::MAX >> (32 - touch.size) && !cause.is_whole_load();
        if alone && matches!(hit.target, Target::Global(_)) {
            self.report_use(cause, inst.line, "stored", hit.lane);
            return 0;
        }
        // The host may set its own memory unseen.
        if matches!(hit.target, Target::Global(id) if world.allocations.get(id).is_host_visible()) {
            0
        } else {
            unset
        }
    }

    /// Marks the values that have just been read.
    pub(super) fn load_marks(
        &mut self,
        turn: &impl Turn,
        inst: &Inst,
        touch: &Touch,
        hits: &[Option<Hit>],
        world: &World,
    ) {
        self.clear(turn, &inst.outs);
        let may_be_marked =
            |hit: &&Hit| hit.unset != 0 || touch.ty == Ty::B64 || matches!(hit.target, Target::Local);
        for hit in hits.iter().flatten().filter(may_be_marked) {
            for (&out, offset) in inst.outs.iter().zip((0..).step_by(touch.ty.bytes() as usize)) {
                let (address, value) = (hit.address + offset, turn.register(out)[hit.lane].get());
                let mut mark = match hit.target {
                    Target::Local => {
                        self.block().locals[self.thread(hit.lane) as usize].load(address, touch.ty)
                    }
                    _ => Mark {
                        unset: hit.cause.map_or(0, |_| bits_of_bytes(hit.unset >> offset) & touch.ty.ones()),
                        tag: Tag::NONE,
                        cause: hit.cause.unwrap_or_default(),
                    },
                };
                // No address has its top bits set, which passes over most doubles.
                if touch.ty == Ty::B64 && value >> 56 == 0 && !matches!(hit.target, Target::Local) {
                    let stray =
                        self.strays.get(&address).filter(|stray| stray.0 == value).map(|stray| stray.1);
                    mark.tag = stray
                        .or_else(|| world.allocations.pointee(value).map(Tag::of_allocation))
                        .unwrap_or_default();
                }
                self.set_mark(turn, out, hit.lane, mark);
            }
        }
    }
}
