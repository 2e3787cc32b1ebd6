//! Checking one launch, as the interpreter's observer. It runs on one thread, so that its report never varies.

mod access;
mod addresses;
mod barriers;
mod conflicts;
mod copies;
mod dependents;
mod faults;
mod fences;
mod floats;
mod heap;
pub(crate) mod marks;
mod private;
mod products;
mod proxies;
mod record;
mod replicas;
mod requests;
pub(crate) mod stalls;
mod textures;
mod threads;
mod touch;
mod unset;
mod unset_reads;
mod values;
mod waits;
mod words;
mod wraps;

use std::sync::{Arc, PoisonError};
use std::time::Instant;

use anywarp_exec::{Fault, Grid, Job, Observer, Program, Register, Turn};
use anywarp_findings::{Finding, Kind, Site};
use anywarp_interp::Observed;
use anywarp_ir::builtins::{FREE, MALLOC, PRINTF};
use anywarp_ir::texture::SAMPLE;
use anywarp_ir::{BasicBlockId, Helper, HelperBody, Inst, Op, Stop, Var, WARP};
use anywarp_launch::Dim3;
use anywarp_lower::annotations::{
    ACQUIRE_MAP, AWAIT_GRIDS, FENCE_ASYNC, FLOAT_RESULT, FRAME_BEGINS, MATRIX_AWAIT, MATRIX_COMMIT,
    MATRIX_HOLDS, MATRIX_READS, RELEASE_GRIDS, RELEASE_MAPS,
};
use rustc_hash::FxHashMap;

use self::marks::{Marks, Tag};
use self::stalls::FIRST_NOTE;
use self::threads::{BlockState, Cluster};
use self::touch::Touch;
use self::unset_reads::UnsetReads;
use crate::code::partings::Partings;
use crate::history::Conflict;
use crate::journal::Slot;
use crate::order::overlap::Overlapped;
use crate::order::{What, Work};
use crate::shadow::Shadow;
use crate::shape::Shape;
use crate::{CheckedKernel, Checker, Session, Ticket};

/// How many basic blocks run between looks at the time.
const STEPS_PER_LOOK: u32 = 1024;

/// Why a checked launch did not run to its end.
#[derive(Debug)]
pub enum Failure {
    /// What would have ended it unchecked.
    Fault(Fault),
    /// It ran for longer than the session allows.
    TimedOut,
}

/// What stays the same throughout a launch.
struct Launch<'a> {
    checker: &'a Checker,
    session: &'a Arc<Session>,
    shape: Arc<Shape>,
    work: Work,
    asking: &'a parking_lot::Mutex<crate::Moment>,
    blocks: u64,
    module_base: u64,
    managed_base: u64,
    /// Static and dynamic together.
    shared_size: u64,
    /// How many registers a block has.
    slots: usize,
    deadline: Option<Instant>,
    partings: Option<&'a Partings>,
    /// The kernels that may be running until it waits for them.
    overlapped: Vec<Overlapped>,
}

struct Watcher<'a> {
    launch: &'a Launch<'a>,
    clusters: Vec<Cluster>,
    /// The running warp: its cluster's index in `clusters`, its block's rank, and its own index.
    at: (usize, usize, usize),
    spare_marks: Vec<Vec<Marks>>,
    /// By address, each pointer in memory that lies outside what it came from, so that its value cannot say.
    strays: FxHashMap<u64, (u64, Tag)>,
    unset_reads: UnsetReads,
    conflicts: Vec<Conflict>,
    /// By the origin of the load.
    pending_races: FxHashMap<u32, replicas::Pending>,
    /// Kept only where Triton's warps are shuffled.
    last_loads: Option<replicas::LastLoads>,
    /// By the origins of a load and a store, whether the threads that make both throw the load's value away.
    unused_loads: FxHashMap<(u32, u32), bool>,
    /// The allocation that was last found by address.
    recent: Option<crate::allocations::Id>,
    /// How many bad accesses have been left out.
    skipped: u64,
    steps: u32,
    timed_out: bool,
    /// When to note next where the threads are, if there is a journal, and its line for that.
    next_note: Option<Instant>,
    start: Instant,
    note: Slot,
    /// Whether any thread has stored to volatile global memory before a fence.
    wrote_volatile: bool,
    /// How many asynchronous copies there have been.
    flights: u64,
    fenced: proxies::Fenced,
    triggers: dependents::Triggers,
    makings: floats::Makings,
    /// By basic block, what its branch chooses, for those that have been made by unset values.
    choices: FxHashMap<usize, Option<private::Choice>>,
}

impl Checker {
    /// Runs a launch to its end, and reports what it finds to the ticket's session.
    ///
    /// A bad access that is reported is left out, and reads as zero, so that one run finds many.
    pub fn launch(
        &self,
        ticket: &Ticket,
        code: &Arc<CheckedKernel>,
        block: Dim3,
        job: &Job<'_>,
    ) -> Result<(), Failure> {
        let interpreter = &*code.interpreter(block);
        let (grid, shape) = (job.grid, Arc::new(Shape::new(code, block, job, &ticket.caller)));
        let _for_good = self.screening.for_good();
        let work = self.world.lock().order.begin(ticket, grid.volume(), What::Kernel(shape.clone()));
        let done = if ticket.overlaps_earlier() { &Default::default() } else { &work.after };
        self.world.lock().reveal(done);
        let launch = &Launch {
            checker: self,
            session: &ticket.session,
            shape,
            work,
            asking: &ticket.asking,
            blocks: grid.volume(),
            module_base: job.module_base,
            managed_base: job.module_base.wrapping_add(job.managed_shift),
            shared_size: u64::from(code.kernel.shared_size) + u64::from(job.dynamic_shared),
            slots: interpreter.plan().frame_size / size_of::<Register>(),
            deadline: ticket.session.options.timeout.and_then(|limit| Instant::now().checked_add(limit)),
            partings: code.partings(),
            overlapped: ticket.overlapped(),
        };
        let watcher = Watcher {
            launch,
            clusters: Vec::new(),
            at: (0, 0, 0),
            spare_marks: Vec::new(),
            strays: FxHashMap::default(),
            unset_reads: UnsetReads::default(),
            conflicts: Vec::new(),
            pending_races: FxHashMap::default(),
            unused_loads: FxHashMap::default(),
            last_loads: (code.is_tiled && job.device.shuffle().is_some()).then(Default::default),
            recent: None,
            skipped: 0,
            steps: 0,
            timed_out: false,
            next_note: ticket.session.has_journal().then(|| Instant::now() + FIRST_NOTE),
            start: Instant::now(),
            note: Slot::default(),
            wrote_volatile: false,
            flights: 0,
            fenced: Default::default(),
            triggers: Default::default(),
            makings: Default::default(),
            choices: FxHashMap::default(),
        };
        let (outcome, mut watcher) = if anywarp_debug::is_on() {
            anywarp_debug::run(interpreter, watcher, job)
        } else {
            let program = Observed { interpreter, observer: watcher.into() };
            let grid = Grid::new(&program, *job, 1);
            grid.work();
            (grid.finish(), program.observer.into_inner().unwrap_or_else(PoisonError::into_inner))
        };
        ticket.overlap.outcome.get_or_init(|| watcher.outcome());
        if outcome.is_ok() && job.device.cancelled() && !ticket.session.has_faulted() {
            ticket.abandon(None);
        } else {
            ticket.session.leave(&mut watcher.note, None);
        }
        let Err(fault) = outcome else { return Ok(()) };
        ticket.session.note(|process| process.faulted = true);
        if watcher.timed_out { Err(Failure::TimedOut) } else { Err(Failure::Fault(watcher.explain(fault))) }
    }
}

impl Watcher<'_> {
    #[inline]
    fn block(&self) -> &BlockState {
        &self.clusters[self.at.0].blocks[self.at.1]
    }

    #[inline]
    fn block_mut(&mut self) -> &mut BlockState {
        &mut self.clusters[self.at.0].blocks[self.at.1]
    }

    fn warp_mut(&mut self) -> &mut threads::Warp {
        &mut self.clusters[self.at.0].blocks[self.at.1].warps[self.at.2]
    }

    fn thread(&self, lane: usize) -> u32 {
        (self.at.2 * WARP + lane) as u32
    }

    /// A place where a lane of the running warp is.
    fn site(&self, origin: u32, label: impl Into<String>, lane: usize) -> Site {
        self.launch.shape.site(
            origin,
            label,
            (self.clusters[self.at.0].first + self.at.1 as u32, self.thread(lane)),
        )
    }

    /// Counts a finding at one instruction, and says whether the user will hear of it.
    fn report(&self, kind: Kind, origin: u32, build: impl FnOnce() -> Finding) -> bool {
        self.launch.session.report(kind, [self.launch.shape.code.place(origin), 0], build)
    }

    fn admit(&mut self, first: u32) -> usize {
        let Launch { shape, work, slots, .. } = self.launch;
        let block = |rank| {
            let marks = self.spare_marks.pop().unwrap_or_else(|| vec![Marks::default(); *slots]);
            let serial = work.first_block.wrapping_add(first).wrapping_add(rank);
            BlockState::new(serial, shape.block.volume() as u32, marks, shape.code.kernel.local_size > 0)
        };
        let blocks: Vec<_> = (0..shape.cluster_size()).map(block).collect();
        let shared = blocks.iter().map(|_| Shadow::new(true)).collect();
        self.clusters.push(Cluster { first, blocks, shared, ..Cluster::default() });
        self.clusters.len() - 1
    }
}

impl Observer for Watcher<'_> {
    fn switch(&mut self, turn: &impl Turn) {
        let (first, rank) = self.launch.shape.locate(turn.block().index());
        let cluster = self
            .clusters
            .iter()
            .position(|cluster| cluster.first == first)
            .unwrap_or_else(|| self.admit(first));
        self.at = (cluster, rank, turn.first() as usize / WARP);
        self.land_copies(turn);
    }

    fn start(&mut self, turn: &impl Turn, zeroed: &[Var]) {
        self.clear(turn, zeroed);
        self.unset_registers(turn, zeroed);
    }

    #[inline]
    fn enter(
        &mut self,
        turn: &impl Turn,
        at: BasicBlockId,
        others: &[(BasicBlockId, u32)],
    ) -> Result<(), Fault> {
        self.steps = self.steps.wrapping_add(1);
        if self.steps.is_multiple_of(STEPS_PER_LOOK)
            && self.look_up([(at, turn.mask())].iter().chain(others.iter().rev()))
        {
            return Err(turn.block().fault(turn.first(), 0, Stop::Trap));
        }
        self.follow_course(turn, at);
        if !self.warp_mut().guesses.is_empty() {
            self.settle_guesses(turn, at);
        }
        Ok(())
    }

    #[inline]
    fn execute(
        &mut self,
        turn: &impl Turn,
        inst: &Inst,
        mut run: impl FnMut(u32) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.require_released(turn, inst);
        if let Some(touch) = Touch::of(self.launch, inst) {
            return self.access(turn, inst, touch, run);
        }
        match inst.op {
            Op::Param(_) => return run(turn.mask()).map(|()| self.tag_argument(turn, inst.outs[0])),
            Op::Call(helper) if *helper == FLOAT_RESULT => return self.float_result(turn, inst, run),
            op if op.is_pure() => self.propagate(turn, inst),
            Op::Fence(order, scope) => self.fence(turn.mask(), order, scope),
            Op::Count(_) | Op::Call(&Helper { body: HelperBody::Fork, .. }) => self.clear(turn, &inst.outs),
            Op::Call(helper) if *helper == MALLOC => return self.malloc(turn, inst, run),
            Op::Call(helper) if anywarp_ir::Request::of(helper).is_some() => {
                return self.ask(
                    turn,
                    inst,
                    anywarp_ir::Request::of(helper).is_some_and(|it| it.starts_work()),
                    run,
                );
            }
            Op::Call(helper) if *helper == SAMPLE => return self.sample(turn, inst, run),
            Op::Call(helper) if *helper == FRAME_BEGINS => self.begin_frame(turn, inst),
            Op::Call(helper) if *helper == AWAIT_GRIDS => self.await_grids(turn),
            Op::Call(helper) if *helper == RELEASE_GRIDS => self.release_grids(turn),
            Op::Call(helper) if *helper == FREE => return run(self.free(turn, inst)),
            Op::Call(&Helper { body: HelperBody::Transfer(transfer), .. }) => {
                return self.transfer(turn, inst, transfer, run);
            }
            Op::Call(helper) if *helper == FENCE_ASYNC => self.fence_async(turn, inst),
            Op::Call(helper) if *helper == RELEASE_MAPS => self.release_maps(turn),
            Op::Call(helper) if *helper == ACQUIRE_MAP => self.acquire_map(turn, inst),
            Op::Call(helper) if *helper == MATRIX_READS => self.product_reads(turn, inst),
            Op::Call(helper) if *helper == MATRIX_HOLDS => self.product_holds(inst),
            Op::Call(helper) if *helper == MATRIX_COMMIT => self.commit_products(),
            Op::Call(helper) if *helper == MATRIX_AWAIT => self.await_products(turn, inst),
            _ => {
                self.require_set(turn, &inst.args, inst.line, "passed to a call");
                if inst.op == Op::Call(&PRINTF) {
                    self.require_printed_set(turn, inst);
                    self.go_on(turn.mask(), inst.line);
                }
                self.clear(turn, &inst.outs);
            }
        }
        run(turn.mask())
    }

    fn arrive(&mut self, turn: &impl Turn, inst: &Inst) {
        self.require_released(turn, inst);
        self.warp_mut().parked.push((turn.mask(), inst.op, inst.line));
        self.begin_wait(turn, inst);
    }

    fn resume(&mut self, turn: &impl Turn, inst: &Inst) {
        if matches!(inst.op, Op::Barrier(..)) {
            self.judge_meeting();
        }
        self.warp_mut().parked.retain(|(mask, ..)| {
            *mask &= !turn.mask();
            *mask != 0
        });
        self.end_wait(turn, inst);
    }

    #[inline]
    fn branch(&mut self, turn: &impl Turn, at: BasicBlockId, condition: Var) {
        if self.block().marks[turn.slot(condition)].marked & turn.mask() != 0 {
            let kernel = &self.launch.shape.code.kernel;
            let mut before = kernel.blocks[..=at.index()].iter().flat_map(|block| &block.insts);
            let origin = before.rfind(|inst| inst.outs.contains(&condition)).map_or(0, |inst| inst.line);
            self.guess(turn, at, condition, origin);
            self.excuse_branch(turn, at, condition);
            self.require_set(turn, &[condition], origin, "decides a branch");
        }
    }

    fn exit(&mut self, mask: u32) {
        self.warp_mut().live &= !mask;
        self.block_mut().live -= mask.count_ones();
        if self.block().live == 0 {
            self.check_visitors();
            self.release_at_exit();
            if self.clusters[self.at.0].blocks.iter().all(|block| block.live == 0) {
                self.spare_marks
                    .extend(self.clusters.remove(self.at.0).blocks.into_iter().map(|block| block.marks));
            }
        }
    }
}
