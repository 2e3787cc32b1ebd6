//! The Rust side of generated code: how it is entered, and what it calls back for.

mod access;

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use anywarp_exec::{Block, Fault, Fragment, Header, Warp, collective, lanes};
use anywarp_ir::{Lanes, Op, Stop, Ty, WARP};
use smallvec::SmallVec;

use crate::ssa::Indexing;

/// The room for one operand or result on the stage. Each is an array of its own type, with predicates as bytes.
pub(crate) const STAGE_SLOT: usize = size_of::<Lanes>();

/// The generated function. After the header come the arguments, shared memory, local memory and the frames.
pub(crate) type Entry = unsafe extern "C" fn(*mut Call, *const Header, *mut u8, *mut u8, *mut u8, *mut u8);

/// One run of the generated function.
#[repr(C)]
pub(crate) struct Call<'c, 'a> {
    pub(crate) perform: unsafe extern "C" fn(*mut Call, u32, u32, u32, *mut u8, u64) -> u32,
    /// The rest of the public fields describe the fragment to run, if the scheduler is in charge.
    pub(crate) warp: u32,
    pub(crate) point: u32,
    pub(crate) mask: u32,
    pub(crate) live: u32,
    pub(crate) scalars: *const u64,
    pub(crate) results: *const Lanes,
    sites: &'c [Site],
    block: &'c Block<'a>,
    parking: Option<&'c mut Warp>,
    failure: Option<Box<Result<Fault, Box<dyn Any + Send>>>>,
}

/// A place where generated code calls Rust.
pub(crate) struct Site {
    action: Action,
    line: u32,
    args: Vec<Ty>,
    outs: Vec<Ty>,
    /// A version of the access that is specialised for its types.
    quick: Option<access::Quick>,
}

pub(crate) enum Action {
    /// A load, store or atomic. Its first operand is the index.
    Access {
        op: Op,
        indexing: Indexing,
    },
    /// Any other instruction. All the members of a collective are present.
    Perform(Op),
    /// Hands the lanes to the scheduler. This many scalars follow the operands.
    Park {
        wait: u32,
        scalars: usize,
    },
    Stop(Stop),
}

impl Site {
    pub(crate) fn new(action: Action, line: u32, args: Vec<Ty>, outs: Vec<Ty>) -> Self {
        let quick = access::specialise(&action, &args, &outs);
        Self { action, line, args, outs, quick }
    }
}

/// Runs generated code.
///
/// # Safety
///
/// `entry` and `sites` must come from one compilation, and the rest is as for [`anywarp_exec::Program::run`].
#[inline]
pub(crate) unsafe fn run(
    entry: Entry,
    sites: &[Site],
    block: &Block<'_>,
    turn: Option<(&mut Warp, &Fragment)>,
) -> Result<(), Fault> {
    let (scalars, results) = (std::ptr::null(), std::ptr::null());
    let (warp, point, mask, live, parking, failure) = Default::default();
    let mut call =
        Call { perform, warp, point, mask, live, scalars, results, sites, block, parking, failure };
    if let Some((warp, fragment)) = turn {
        (call.warp, call.live, call.results) = (warp.first / WARP as u32, warp.live, warp.results.as_ptr());
        (call.mask, call.scalars) = (fragment.mask, fragment.scalars.as_ptr());
        call.point = fragment.wait.map_or(0, |wait| wait + 1);
        call.parking = Some(warp);
    }
    let [params, shared, local] = block.memory.bases();
    // SAFETY: the caller's promise. The code was generated for the plan that the block's storage was made for.
    unsafe { entry(&mut call, &block.header, params, shared, local, block.frames) };
    match call.failure {
        None => Ok(()),
        Some(failure) => Err(failure.unwrap_or_else(|payload| resume_unwind(payload))),
    }
}

/// What generated code calls. It returns at once if the result is not zero.
///
/// # Safety
///
/// `call` must be the one that the code was given, and `stage` must hold the site's operands for the lanes in `mask`.
unsafe extern "C" fn perform(
    call: *mut Call,
    site: u32,
    first: u32,
    mask: u32,
    stage: *mut u8,
    base: u64,
) -> u32 {
    // SAFETY: the caller's promise. Generated code does not use `call` until this returns.
    let call = unsafe { &mut *call };
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let request =
            Request { site: &call.sites[site as usize], block: call.block, first, mask, stage, base };
        request.perform(call.parking.as_deref_mut())
    }));
    call.failure = match outcome {
        Ok(Ok(())) => return 0,
        Ok(Err(fault)) => Some(Box::new(Ok(fault))),
        Err(payload) => Some(Box::new(Err(payload))),
    };
    1
}

/// One call from generated code. Its stage has a slot for each of the site's operands and results.
struct Request<'r, 'a> {
    site: &'r Site,
    block: &'r Block<'a>,
    first: u32,
    mask: u32,
    stage: *mut u8,
    base: u64,
}

impl Request<'_, '_> {
    /// Where a lane of an operand, or of a result after the operands, is.
    #[inline(always)]
    fn cell<T>(&self, slot: usize, lane: usize) -> *mut T {
        self.stage.wrapping_add(slot * STAGE_SLOT).cast::<T>().wrapping_add(lane)
    }

    #[inline(always)]
    fn read(&self, lane: usize, arg: usize) -> u64 {
        // SAFETY: generated code stored this operand, in its own type, for every lane that it asks about.
        unsafe {
            match self.site.args[arg] {
                Ty::B1 | Ty::B8 => self.cell::<u8>(arg, lane).read().into(),
                Ty::B16 => self.cell::<u16>(arg, lane).read().into(),
                Ty::B32 => self.cell::<u32>(arg, lane).read().into(),
                Ty::B64 => self.cell::<u64>(arg, lane).read(),
            }
        }
    }

    #[inline(always)]
    fn write(&self, lane: usize, out: usize, value: u64) {
        let slot = self.site.args.len() + out;
        // SAFETY: each result has a slot, with room for a warp of any type.
        unsafe {
            match self.site.outs[out] {
                Ty::B1 | Ty::B8 => self.cell::<u8>(slot, lane).write(value as u8),
                Ty::B16 => self.cell::<u16>(slot, lane).write(value as u16),
                Ty::B32 => self.cell::<u32>(slot, lane).write(value as u32),
                Ty::B64 => self.cell::<u64>(slot, lane).write(value),
            }
        }
    }

    fn fault(&self, lane: usize, reason: Stop) -> Fault {
        self.block.fault(self.first + lane as u32, self.site.line, reason)
    }

    #[inline]
    fn perform(&self, parking: Option<&mut Warp>) -> Result<(), Fault> {
        let Site { action, line, args, outs, .. } = self.site;
        let (read, write) =
            (|lane, arg| self.read(lane, arg), |lane, out, value| self.write(lane, out, value));
        match *action {
            Action::Access { op, indexing } => return self.access(op, indexing),
            Action::Stop(ref reason) => {
                return Err(self.fault(self.mask.trailing_zeros() as usize, reason.clone()));
            }
            Action::Park { wait, scalars } => {
                // SAFETY: generated code stored this many after the operands.
                let scalars = unsafe { std::slice::from_raw_parts(self.cell::<u64>(args.len(), 0), scalars) };
                parking.expect("only scheduled code parks").park(wait, self.mask, scalars, args.len(), read);
            }
            Action::Perform(op) if op.waits() => {
                let operand = |arg| std::array::from_fn(|lane| read(lane, arg));
                let operands: SmallVec<[Lanes; 3]> = (0..args.len()).map(operand).collect();
                let mut results: SmallVec<[Lanes; 1]> = smallvec::smallvec![[0; WARP]; outs.len()];
                collective::apply(op, self.mask, &operands, &mut results);
                for (out, values) in results.iter().enumerate() {
                    lanes(self.mask).for_each(|lane| write(lane, out, values[lane]));
                }
            }
            Action::Perform(Op::Call(helper)) => {
                let lanes = (self.first, self.mask);
                return self.block.call((helper.body, *line), lanes, (args.len(), read), (outs.len(), write));
            }
            Action::Perform(op) => {
                let last = args.len() - 1;
                for lane in lanes(self.mask) {
                    let result =
                        op.evaluate(args[last], outs[0], &[read(lane, 0), read(lane, last)][..=last]);
                    write(lane, 0, result.expect("only arithmetic on one or two operands is left"));
                }
            }
        }
        Ok(())
    }
}
