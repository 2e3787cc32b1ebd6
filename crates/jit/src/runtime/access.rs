//! Gathers, scatters and atomics, and every access that failed its inline check.

use std::sync::atomic::{Ordering, fence};

use anywarp_exec::{Fault, Region, lanes, update_global};
use anywarp_ir::{AtomicOp, BinOp, Op, Space, Ty};

use super::{Action, Request};
use crate::ssa::Indexing;

/// Performs an access for the leading lanes that lie in the region, and returns the mask of those that are left.
pub(super) type Quick = fn(&Request, Region, i64) -> u32;

/// An integer type that an index or an element can have.
trait Word: Copy {
    const TY: Ty;
    fn widen(self) -> u64;
    fn narrow(value: u64) -> Self;
}

macro_rules! words {
    ($($word:ty: $ty:ident),+) => {$(
        impl Word for $word {
            const TY: Ty = Ty::$ty;
            fn widen(self) -> u64 {
                self as u64
            }
            fn narrow(value: u64) -> Self {
                value as Self
            }
        }
    )+};
}

words!(u8: B8, u16: B16, u32: B32, i32: B32, u64: B64);

pub(super) fn specialise(action: &Action, args: &[Ty], outs: &[Ty]) -> Option<Quick> {
    fn for_index<I: Word>(op: Op, element: Ty) -> Option<Quick> {
        match element {
            Ty::B1 | Ty::B8 => for_element::<I, u8>(op),
            Ty::B16 => for_element::<I, u16>(op),
            Ty::B32 => for_element::<I, u32>(op),
            Ty::B64 => for_element::<I, u64>(op),
        }
    }
    fn for_element<I: Word, T: Word>(op: Op) -> Option<Quick> {
        Some(match op {
            Op::Load(_) => gather::<I, T>,
            Op::Store(_) => scatter::<I, T>,
            Op::Atomic(AtomicOp::Binary(BinOp::Add), access) if access.space == Space::Shared => {
                add_shared::<I, T>
            }
            _ => update::<I, T>,
        })
    }
    let &Action::Access { op, indexing } = action else { return None };
    let element = *args.get(1).or(outs.first())?;
    match (args[0], indexing.signed) {
        (Ty::B64, _) => for_index::<u64>(op, element),
        (_, true) => for_index::<i32>(op, element),
        (_, false) => for_index::<u32>(op, element),
    }
}

impl Request<'_, '_> {
    pub(super) fn access(&self, op: Op, Indexing { signed, scale }: Indexing) -> Result<(), Fault> {
        let (Some(access), Some(quick)) = (op.access(), self.site.quick) else { return Ok(()) };
        let (memory, args, outs) = (&self.block.memory, &self.site.args, &self.site.outs);
        let address = |lane| {
            let index = if signed { args[0].signed(self.read(lane, 0)) } else { self.read(lane, 0) as i64 };
            self.base.wrapping_add(index.wrapping_mul(scale) as u64)
        };
        let mut region = memory.region(access.space);
        if access.space == Space::Generic
            && Space::resolve(address(self.mask.trailing_zeros() as usize)).0 == Space::Shared
        {
            region = Region { start: Space::Shared.window(), ..memory.region(Space::Shared) };
        }
        let ordered = access.order.synchronises();
        if ordered {
            fence(Ordering::Release);
        }
        for lane in lanes(quick(self, region, scale)) {
            let mut values = [0; 8];
            (1..args.len()).for_each(|arg| values[arg - 1] = self.read(lane, arg));
            let operands = (args.len() - 1).max(outs.len());
            let ty = *args.get(1).unwrap_or_else(|| &outs[0]);
            memory
                .perform(op, self.first + lane as u32, address(lane), ty, &mut values[..operands])
                .map_err(|reason| self.fault(lane, reason))?;
            (0..outs.len()).for_each(|out| self.write(lane, out, values[out]));
        }
        if ordered {
            fence(Ordering::Acquire);
        }
        Ok(())
    }

    /// Calls `visit` with each lane and its bytes, until a lane's are misaligned or not in the region.
    #[inline(always)]
    fn each<I: Word, T>(
        &self,
        region: Region,
        scale: i64,
        count: usize,
        mut visit: impl FnMut(usize, *mut T),
    ) -> u32 {
        let (base, indices) = (self.base, self.cell::<I>(0, 0));
        let mut step = |lane: usize| {
            // SAFETY: generated code stored the index for the active lanes.
            let index = unsafe { indices.add(lane).read() }.widen();
            let host = region
                .locate(base.wrapping_add(index.wrapping_mul(scale as u64)), (size_of::<T>() * count) as u64);
            host.map(|host| visit(lane, host.cast())).is_some()
        };
        let mask = self.mask;
        let stopped = match mask & mask.wrapping_add(1) {
            0 => (0..mask.trailing_ones() as usize).find(|&lane| !step(lane)),
            _ => lanes(mask).find(|&lane| !step(lane)),
        };
        stopped.map_or(0, |lane| mask >> lane << lane)
    }
}

// In these, `each` has checked the range and alignment of `host`, and the stage has a slot for each operand and
// result. Volatile accesses keep the compiler from assuming that other workers leave the memory alone.

fn gather<I: Word, T: Word>(request: &Request, region: Region, scale: i64) -> u32 {
    let results = request.cell::<T>(1, 0);
    let pitch = super::STAGE_SLOT / size_of::<T>();
    // SAFETY: see above.
    let copy = |lane: usize, host: *mut T, n: usize| unsafe {
        results.add(n * pitch + lane).write(host.add(n).read_volatile())
    };
    match request.site.outs.len() {
        1 => request.each::<I, T>(region, scale, 1, |lane, host| copy(lane, host, 0)),
        count => request
            .each::<I, T>(region, scale, count, |lane, host| (0..count).for_each(|n| copy(lane, host, n))),
    }
}

fn scatter<I: Word, T: Word>(request: &Request, region: Region, scale: i64) -> u32 {
    let values = request.cell::<T>(1, 0);
    let pitch = super::STAGE_SLOT / size_of::<T>();
    // SAFETY: see above.
    let copy = |lane: usize, host: *mut T, n: usize| unsafe {
        host.add(n).write_volatile(values.add(n * pitch + lane).read())
    };
    match request.site.args.len() - 1 {
        1 => request.each::<I, T>(region, scale, 1, |lane, host| copy(lane, host, 0)),
        count => request
            .each::<I, T>(region, scale, count, |lane, host| (0..count).for_each(|n| copy(lane, host, n))),
    }
}

fn add_shared<I: Word, T: Word>(request: &Request, region: Region, scale: i64) -> u32 {
    let amounts = request.cell::<T>(1, 0);
    // An old value that is not wanted lands on its operand, which has been used.
    let olds = request.cell::<T>(1 + request.site.outs.len(), 0);
    // SAFETY: see above. Only this thread uses the block's shared memory.
    request.each::<I, T>(region, scale, 1, |lane, host| unsafe {
        let old = host.read();
        host.write(T::narrow(old.widen().wrapping_add(amounts.add(lane).read().widen())));
        olds.add(lane).write(old);
    })
}

/// Neighbouring lanes that update one address share a single compare-and-swap.
fn update<I: Word, T: Word>(request: &Request, region: Region, scale: i64) -> u32 {
    let Action::Access { op: Op::Atomic(op, _), .. } = request.site.action else { return request.mask };
    let (last, private) = (request.site.args.len() - 1, region.host as u64 != region.start);
    let flush = |(host, sharing): (*mut T, u32)| {
        let change = |mut value: u64| {
            for lane in lanes(sharing) {
                (0..request.site.outs.len()).for_each(|out| request.write(lane, out, value));
                value = op.apply(T::TY, value, [request.read(lane, 1), request.read(lane, last)]);
            }
            value
        };
        // SAFETY: see above. The arena is the only region that other threads use, and lies at its own address.
        unsafe {
            match private {
                true => host.write(T::narrow(change(host.read().widen()))),
                false => _ = update_global(host.cast(), T::TY, change),
            }
        }
    };
    let mut run: Option<(*mut T, u32)> = None;
    let left = request.each::<I, T>(region, scale, 1, |lane, host| match &mut run {
        Some((same, sharing)) if *same == host => *sharing |= 1 << lane,
        _ => run.replace((host, 1 << lane)).into_iter().for_each(flush),
    });
    run.into_iter().for_each(flush);
    left
}
