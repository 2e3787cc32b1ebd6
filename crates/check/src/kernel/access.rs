//! Loads, stores and atomics: each lane's address, its races, and its unset bytes.

use anywarp_exec::{Fault, Turn, lanes};
use anywarp_findings::{Finding, Kind};
use anywarp_ir::annotations::WIDE;
use anywarp_ir::{Access, AtomicOp, Inst, Op, Order, Scope, Space, Stop, Ty, WARP};

use super::addresses::Target;
use super::fences::Exchange;
use super::marks::{Cause, Mark, Tag, bits_of_bytes, bytes_of_bits};
use super::threads::{Cluster, InFlight};
use super::{Launch, Watcher};
use crate::World;
use crate::code::Role;
use crate::history::{Distance, Entry, Reach};

/// A launch ends after this many bad accesses, since a loop may be looking for something in the zeros that they read.
const MOST_SKIPPED: u64 = 1 << 26;

/// What an instruction does to memory.
pub(super) struct Touch {
    pub space: Space,
    pub size: u32,
    pub ty: Ty,
    pub reads: bool,
    pub writes: bool,
    pub order: Order,
    pub reach: Reach,
    scope: Scope,
    /// Whether it uses what it reads.
    uses_old: bool,
    in_flight: bool,
}

impl Touch {
    #[inline]
    pub fn of(launch: &Launch<'_>, inst: &Inst) -> Option<Self> {
        let (Access { space, order, mut scope }, reads, writes, count) = match inst.op {
            Op::Load(access) => (access, true, false, inst.outs.len()),
            Op::Store(access) => (access, false, true, inst.args.len() - 1),
            Op::Atomic(_, access) => (access, true, true, 1),
            Op::Call(helper) if *helper == WIDE => (
                Access { space: Space::Generic, order: Order::Relaxed, scope: Scope::Device },
                true,
                inst.args.len() > 1,
                2,
            ),
            _ => return None,
        };
        let (code, mut atomic) = (&launch.shape.code, order != Order::Weak);
        let ty = code.kernel.ty(*inst.args.get(1).unwrap_or_else(|| &inst.outs[0]));
        match code.role(inst.line) {
            Role::Mbarrier => scope = scope.max(Scope::Cluster),
            Role::Guess if !atomic => (scope, atomic) = (Scope::Device, true),
            _ => {}
        }
        let exchanges = match inst.op {
            Op::Atomic(AtomicOp::Exchange, _) => inst.outs.is_empty(),
            op => matches!(op, Op::Call(_)) && inst.args.len() == 3,
        };
        Some(Self {
            space,
            size: ty.bytes() * count as u32,
            ty,
            reads,
            writes,
            order,
            reach: if atomic { launch.reach(scope) } else { Reach::None },
            scope,
            uses_old: reads && !exchanges,
            in_flight: writes && code.role(inst.line) == Role::AsyncCopy,
        })
    }

    pub fn verb(&self) -> &'static str {
        match (self.reads, self.writes) {
            (true, true) => "atomic",
            (_, true) => "write",
            _ => "read",
        }
    }

    /// Whether the host may be polling for it.
    pub fn order_is_for_host(&self) -> bool {
        self.scope == Scope::System || self.order == Order::Volatile
    }
}

/// One lane's good access.
#[derive(Clone, Copy)]
pub(super) struct Hit {
    pub lane: usize,
    pub target: Target,
    pub address: u64,
    /// A bit for each of its bytes that was unset.
    unset: u32,
}

impl Watcher<'_> {
    pub(super) fn access(
        &mut self,
        turn: &impl Turn,
        inst: &Inst,
        touch: Touch,
        mut run: impl FnMut(u32) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let is_store = matches!(inst.op, Op::Store(_));
        self.require_set(turn, &inst.args[..1], inst.line, "used as an address");
        if !is_store {
            self.require_set(turn, &inst.args[1..], inst.line, "given to an atomic");
        }
        if self.wrote_volatile && touch.writes && touch.reach == Reach::Device {
            // It may be a flag, which must be told apart from the data before it.
            self.block_mut().tick();
        }
        // The lock is held while the access is made, so that other launches see the two in one order.
        let launch = self.launch;
        let world = &mut *launch.checker.world.lock();
        let (addresses, marked) = (turn.register(inst.args[0]), self.marked(turn, &inst.args[1..]));
        let (mut due, mut skipped) = (turn.mask(), 0_u32);
        let mut hits = [None; WARP];
        for lane in lanes(turn.mask()) {
            let (given, tag) = (addresses[lane].get(), self.mark(turn, inst.args[0], lane).tag);
            let mut hit = match self.locate(&world.allocations, &touch, given, tag) {
                Ok((target, address)) => Hit { lane, target, address, unset: 0 },
                Err(bad) => {
                    skipped |=
                        u32::from(self.report_address(&world.allocations, bad, &touch, inst.line, lane))
                            << lane;
                    continue;
                }
            };
            let stored = match hit.target {
                _ if !is_store || marked >> lane & 1 == 0 && !matches!(hit.target, Target::Local) => 0,
                _ => self.store_marks(turn, inst, &touch, hit, world),
            };
            let Some((entry, unset)) = self.record(world, inst, &touch, hit, stored) else {
                hits[lane] = Some(hit);
                continue;
            };
            if !self.conflicts.is_empty() {
                // The lanes before this one store first, so that memory has the value that this one replaces.
                let before = if is_store { due & !skipped & ((1 << lane) - 1) } else { 0 };
                run(before)?;
                due &= !before;
                let changed = if is_store {
                    changed_bytes(turn, inst, &touch, lane) << (hit.address % 32)
                } else {
                    u32::MAX
                };
                self.report_races(world, hit, entry, changed);
            }
            // CUB's merges read one item past a tile and ignore it, so there only a use is a finding.
            let reads_ahead = || {
                !touch.writes
                    && matches!(hit.target, Target::Shared(_))
                    && launch.shape.code.in_library(inst.line)
            };
            if touch.uses_old && unset == u32::MAX >> (32 - touch.size) && !reads_ahead() {
                self.report_unset(world, &touch, inst.line, hit);
            } else if touch.uses_old {
                hit.unset = unset;
            }
            hits[lane] = Some(hit);
        }
        run(due & !skipped)?;
        self.load_marks(turn, inst, &touch, &hits, world);
        lanes(skipped).for_each(|lane| inst.outs.iter().for_each(|&out| turn.register(out)[lane].set(0)));
        self.skipped += u64::from(skipped.count_ones());
        if self.skipped > MOST_SKIPPED {
            let why = format!("it made more than {MOST_SKIPPED} bad accesses");
            return Err(turn.block().fault(
                self.thread(skipped.trailing_zeros() as usize),
                inst.line,
                Stop::IllegalInstruction(why),
            ));
        }
        Ok(())
    }

    /// Enters an access to global or shared memory in its history, leaving its races in `conflicts`, and makes its
    /// bytes unset as `stored` says. Gives its entry, and which of its bytes were unset before.
    #[inline]
    fn record(
        &mut self,
        world: &mut World,
        inst: &Inst,
        touch: &Touch,
        hit: Hit,
        stored: u32,
    ) -> Option<(Entry, u32)> {
        let (launch, (cluster, rank, warp), thread) = (self.launch, self.at, self.thread(hit.lane));
        if let Target::Global(id) = hit.target
            && world.allocations.get(id).birth.is_some()
        {
            self.check_birth(world, id, touch, inst.line, hit);
        }
        let (World { allocations, order }, Cluster { blocks, shared, .. }) =
            (world, &mut self.clusters[cluster]);
        let (host_visible, shadow) = match hit.target {
            Target::Global(id) => {
                (allocations.get(id).is_host_visible(), allocations.get_mut(id).shadow.as_deref_mut()?)
            }
            Target::Shared(rank) => (false, &mut shared[rank]),
            Target::Local | Target::Argument => return None,
        };
        let (cluster_size, block) = (blocks.len() as u32, &mut blocks[rank]);
        let (view, warp_floor) = (block.warps[warp].view(hit.lane), block.warps[warp].floor);
        let fenced = || touch.writes && view.is_some_and(|view| !view.released[0].is_empty());
        let flags = if touch.writes { Entry::WRITE } else { 0 }
            | if touch.order == Order::Volatile && !fenced() { Entry::VOLATILE } else { 0 }
            | if touch.in_flight { Entry::IN_FLIGHT } else { 0 };
        let entry = Entry::new(block.serial, block.time, inst.line, flags, touch.reach).by(
            thread,
            hit.address,
            touch.size,
        );

        let Hit { lane, address, .. } = hit;
        if touch.reach == Reach::Device && matches!(hit.target, Target::Global(_)) {
            self.wrote_volatile |= touch.writes && entry.has(Entry::VOLATILE);
            if self.wrote_volatile && touch.reads && !inst.outs.is_empty() {
                Exchange { launch, order, block, rank, warp, lane, shadow, address, host_visible }
                    .find_unfenced(entry, &mut self.conflicts);
            }
        }

        let view = block.warps[warp].view(lane);
        let unordered = |old: Entry, other: u32| {
            let (time, work) = (old.time(), &launch.work);
            let distance = if old.block == block.serial {
                let near = if other / 32 == thread / 32 { Distance::Warp } else { Distance::Block };
                if old.has(Entry::IN_FLIGHT) {
                    return (!touch.in_flight || other != thread).then_some(near);
                }
                if other == thread || time <= block.floor || near == Distance::Warp && time <= warp_floor {
                    return None;
                }
                near
            } else if old.block.wrapping_sub(block.serial).wrapping_add(rank as u32) < cluster_size {
                Distance::Cluster
            } else if u64::from(old.block.wrapping_sub(work.first_block)) < launch.blocks {
                Distance::Grid
            } else {
                let (index, record) = order.work_of(old.block);
                let follows = |clock| record.stamp.is_in(clock);
                if follows(&work.after)
                    || view.is_some_and(|view| follows(&view.known))
                    || work.after.knows(old.block, other, time)
                {
                    return None;
                }
                Distance::Work(index)
            };
            (old.has(Entry::IN_FLIGHT) || !view.is_some_and(|view| view.known.knows(old.block, other, time)))
                .then_some(distance)
        };
        let sector = shadow.sector(hit.address);
        let observes = touch.reach != Reach::None && !inst.outs.is_empty();
        sector.history.record(entry, observes, unordered, &mut self.conflicts);
        let unset = (sector.unset & entry.bytes) >> (hit.address % 32);
        if touch.writes {
            sector.unset = sector.unset & !entry.bytes | stored << (hit.address % 32);
        }
        if touch.in_flight {
            block.warps[warp].in_flight.push(InFlight {
                lane,
                age: 0,
                address,
                size: touch.size,
                origin: inst.line,
            });
        }
        if touch.order != Order::Weak {
            if !touch.writes && shadow.signals.contains_key(&address) {
                // A copy that raises a flag is no race with the kernel that polls it.
                self.conflicts.retain(|conflict| !order.is_host_work(conflict.distance));
            }
            Exchange { launch, order, block, rank, warp, lane, shadow, address, host_visible }.perform(touch);
        }
        Some((entry, unset))
    }

    /// Deals with the marks of the values that a lane stores, and gives a bit for each byte that is to be unset.
    fn store_marks(&mut self, turn: &impl Turn, inst: &Inst, touch: &Touch, hit: Hit, world: &World) -> u32 {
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
            if mark.unset != 0 && mark.cause.is_computed() {
                self.report_use(mark.cause, inst.line, "stored", hit.lane);
            } else if mark.unset != 0 {
                (unset, cause) = (unset | bytes_of_bits(mark.unset) << offset, mark.cause);
            }
        }
        // With no set byte beside them, these are a field and not padding.
        if unset == u32::MAX >> (32 - touch.size) && matches!(hit.target, Target::Global(_)) {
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
    fn load_marks(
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
                        unset: bits_of_bytes(hit.unset >> offset) & touch.ty.ones(),
                        tag: Tag::NONE,
                        cause: Cause::load(inst.line),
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

    #[cold]
    fn report_unset(&self, world: &World, touch: &Touch, origin: u32, hit: Hit) {
        self.report(Kind::UnsetRead, origin, || Finding {
            memory: self.memory_at(world, hit, hit.address),
            ..Finding::new(
                Kind::UnsetRead,
                format!("a {}-byte {} finds only bytes that nothing has set", touch.size, touch.verb()),
                [self.site(origin, touch.verb(), hit.lane)],
            )
        });
    }
}

/// A bit for each byte that a lane's store is about to change.
fn changed_bytes(turn: &impl Turn, inst: &Inst, touch: &Touch, lane: usize) -> u32 {
    let (values, address) = (&inst.args[1..], turn.register(inst.args[0])[lane].get());
    let mut old = [0; 8];
    if turn
        .block()
        .memory
        .load(turn.first() + lane as u32, touch.space, address, touch.ty, &mut old[..values.len()])
        .is_err()
    {
        return u32::MAX;
    }
    let changed = values
        .iter()
        .zip(old)
        .map(|(&var, old)| !bytes_of_bits(!(turn.register(var)[lane].get() ^ old)) & 0xff);
    changed.rev().fold(0, |all, bytes| all << touch.ty.bytes() | bytes)
}
