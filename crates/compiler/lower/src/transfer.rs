//! Asynchronous copies, and the mbarriers that track them. A copy is complete as soon as it is issued.

use anywarp_ir::{Access, AtomicOp, Helper, HelperBody, Op, Order, Scope, Space, Stop, Ty};
use anywarp_ptx::isa::Modifier::*;
use anywarp_ptx::syntax::Operand;
use anywarp_ptx::syntax::Type::{B16, B64, Pred, U32};

use crate::annotations::{AWAIT_COPIES, COMMIT_COPIES};
use crate::atomic::{take_operation, update};
use crate::dispatch::{Arrival, AsyncStore, CopyGroup, Upkeep};
use crate::memory::{in_block, locate, take_cache_hints, take_order, take_scope, take_space};
use crate::{Lowered, Step, Value, unknown_form, width};

/// An mbarrier is 64 bits: three counts of this many bits, then the parity of its phase.
const COUNT_BITS: u64 = 21;
const PENDING: u64 = 0;
const EXPECTED: u64 = COUNT_BITS;
const BYTES: u64 = 2 * COUNT_BITS;
const PHASE: u64 = 3 * COUNT_BITS;
const COUNT_MASK: u64 = (1 << COUNT_BITS) - 1;

/// `(mbarrier, change) -> mbarrier`, where the change holds an amount to take from each count.
static ADVANCE: Helper = Helper {
    name: "mbarrier",
    body: HelperBody::Pure(|args| {
        let [pending, expected, bytes] =
            [PENDING, EXPECTED, BYTES].map(|at| (args[0] >> at).wrapping_sub(args[1] >> at) & COUNT_MASK);
        let complete = pending == 0 && bytes == 0;
        let phase = (args[0] >> PHASE) ^ u64::from(complete);
        phase << PHASE | bytes << BYTES | expected << EXPECTED | if complete { expected } else { pending }
    }),
};

type Place<'a> = (Space, Value<'a>);

fn count(amount: Value<'_>, at: u64) -> Value<'_> {
    (amount & COUNT_MASK).to(Ty::B64) << at
}

fn advance<'a>((space, address): Place<'a>, change: Value<'a>, order: Order, scope: Scope) -> Value<'a> {
    update(AtomicOp::Apply(&ADVANCE), Access { space, order, scope }, address, &[change])
}

fn complete_bytes<'a>(barrier: Place<'a>, bytes: Value<'a>) {
    advance(barrier, count(bytes, BYTES), Order::Release, Scope::Cluster);
}

/// The address that is the operand at `index`, in the next state space.
fn place<'a>(step: &Step<'a>, index: usize) -> Lowered<Place<'a>> {
    locate(step, step.operand(index)?, take_space(step))
}

fn take_manner(step: &Step<'_>, default: Order) -> (Order, Scope) {
    (take_order(step).unwrap_or(default), take_scope(step).unwrap_or(Scope::Block))
}

pub(crate) fn mbarrier(step: &Step<'_>, opcode: Upkeep) -> Lowered {
    let ((order, scope), amount) = (take_manner(step, Order::Relaxed), || step.source(1, U32));
    match opcode {
        Upkeep::Init => {
            let ((space, address), threads) = (place(step, 0)?, amount()?);
            step.code.store(space, address, count(threads, PENDING) | count(threads, EXPECTED));
        }
        Upkeep::Inval => _ = place(step, 0)?,
        Upkeep::ExpectTx => _ = advance(place(step, 0)?, count(amount()?.negate(), BYTES), order, scope),
        Upkeep::CompleteTx => _ = advance(place(step, 0)?, count(amount()?, BYTES), order, scope),
        Upkeep::PendingCount => step.result(step.source(1, B64)?.field(PENDING, COUNT_BITS, false))?,
    }
    Ok(())
}

pub(crate) fn test(step: &Step<'_>) -> Lowered {
    let ((space, address), (order, scope)) = (place(step, 1)?, take_manner(step, Order::Acquire));
    let now = step.code.value(Op::Load(Access { space, order, scope }), Ty::B64, &[address]);
    let then =
        if step.take(Parity) { step.source(2, U32)?.to(Ty::B64) << PHASE } else { step.source(2, B64)? };
    step.result((now ^ then).is_negative())
}

pub(crate) fn arrive(step: &Step<'_>, opcode: Arrival) -> Lowered {
    let (none, one, (order, scope)) =
        (step.code.word(0), step.code.word(1), take_manner(step, Order::Release));
    step.take(NoComplete);
    let amount = if step.operands().len() > 2 { step.source(2, U32)? } else { one };
    let (arrivals, dropped, bytes) = match opcode {
        Arrival::Arrive => (amount, none, none),
        Arrival::ArriveDrop => (amount, amount, none),
        Arrival::ArriveExpectTx => (one, none, amount),
        Arrival::ArriveDropExpectTx => (one, one, amount),
    };
    let change = count(arrivals, PENDING) | count(dropped, EXPECTED) | count(bytes.negate(), BYTES);
    step.result(advance(place(step, 1)?, change, order, scope))
}

pub(crate) fn arrive_after_copies(step: &Step<'_>) -> Lowered {
    // Without `.noinc` the arrival is added to the pending count first, so the two cancel.
    let (barrier, arrivals) = (place(step, 0)?, step.code.word(step.take(Noinc).into()));
    step.note(&AWAIT_COPIES, &[]);
    if arrivals.known() == Some(1) || step.context.notes.is_some() {
        advance(barrier, count(arrivals, PENDING), Order::Release, Scope::Block);
    }
    Ok(())
}

pub(crate) fn store(step: &Step<'_>, opcode: AsyncStore) -> Lowered {
    while step.one_of(&[CompleteTx, Weak, Relaxed, Cluster, V2, V4]).is_some() {}
    let (ty, named) = (step.ty(), take_space(step));
    let ((space, address), values) =
        (locate(step, step.operand(0)?, named)?, step.read_all(step.operand(1)?, ty)?);
    let access = Access { space, order: Order::Relaxed, scope: Scope::Cluster };
    match opcode {
        AsyncStore::StAsync => {
            step.code.effect(Op::Store(Access::weak(space)), &[&[address], &values[..]].concat())
        }
        AsyncStore::RedAsync => _ = update(take_operation(step, ty)?, access, address, &values),
    }
    complete_bytes(locate(step, step.operand(2)?, named)?, step.code.word(ty.bytes() * values.len() as u32));
    Ok(())
}

pub(crate) fn group(step: &Step<'_>, opcode: CopyGroup) -> Lowered {
    match opcode {
        CopyGroup::CpAsyncCommitGroup => step.note(&COMMIT_COPIES, &[]),
        CopyGroup::CpAsyncWaitGroup => step.note(&AWAIT_COPIES, &[step.source(0, U32)?]),
        CopyGroup::CpAsyncWaitAll => step.note(&AWAIT_COPIES, &[]),
    }
    Ok(())
}

fn move_words((to_space, to): Place<'_>, (from_space, from): Place<'_>, words: usize) {
    let values = to.code.values(Op::Load(Access::weak(from_space)), Ty::B32, words, &[from]);
    to.code.effect(Op::Store(Access::weak(to_space)), &[&[to], &values[..]].concat());
}

/// Runs `body` for each multiple of `stride` below `end`.
fn for_each<'a>(end: Value<'a>, stride: u64, body: impl FnOnce(Value<'a>)) {
    let code = end.code;
    let offset = code.variable_with(code.word(0));
    code.when(end.differs(0), || {
        code.repeat(|| {
            body(code.get(offset));
            code.set(offset, code.get(offset) + stride);
            code.get(offset).less(end, false)
        });
    });
}

fn after<'a>((space, address): Place<'a>, offset: Value<'a>) -> Place<'a> {
    (space, address + offset.to(address.ty))
}

pub(crate) fn copy(step: &Step<'_>) -> Lowered {
    take_cache_hints(step);
    let (code, to, from) = (step.code, place(step, 0)?, place(step, 1)?);
    let Some(size) = step.source(2, U32)?.known() else { return unknown_form() };
    let words = size as usize / 4;
    let policy = usize::from(step.has(CacheHint));
    let given = match step.operands().get(3).filter(|_| step.operands().len() > 3 + policy) {
        None => code.word(size as u32),
        Some(ignore @ (Operand::Reg(reg) | Operand::Not(reg))) if step.register(*reg).ty == Ty::B1 => {
            step.read(ignore, Pred)?.select(code.word(0), size)
        }
        Some(given) => step.read(given, U32)?,
    };
    let partial = given.less(size, false);
    code.when(!partial, || move_words(to, from, words));
    code.when(partial, || {
        code.effect(Op::Store(Access::weak(to.0)), &[vec![to.1], vec![code.word(0); words]].concat());
        for_each(given, 1, |offset| {
            code.store(to.0, after(to, offset).1, code.load(from.0, after(from, offset).1, Ty::B8))
        });
    });
    Ok(())
}

/// The most blocks in a cluster.
const MAX_CLUSTER: u32 = 16;

pub(crate) fn copy_bulk<'a>(step: &Step<'a>) -> Lowered {
    take_cache_hints(step);
    let (code, to, from, size) = (step.code, place(step, 0)?, place(step, 1)?, step.source(2, U32)?);
    let barrier = match step.require(&[CompleteTx, BulkGroup])? {
        BulkGroup => None,
        _ => Some(locate(step, step.operand(3)?, Space::Shared)?),
    };
    let reduction =
        step.types().first().map(|&ty| take_operation(step, ty).map(|op| (op, width(ty)))).transpose()?;
    let reason = "the size of a bulk copy must be a multiple of 16";
    code.stop_when((size & 15).differs(0), Stop::IllegalInstruction(reason.into()));
    let transfer = |to: Place<'a>, barrier: Option<Place<'a>>| {
        for_each(size, reduction.map_or(16, |(_, ty)| ty.bytes().into()), |offset| {
            let (to, from) = (after(to, offset), after(from, offset));
            let Some((op, ty)) = reduction else { return move_words(to, from, 4) };
            let access = Access { space: to.0, order: Order::Relaxed, scope: Scope::Device };
            // Unlike `red`, this keeps subnormals.
            code.effect(Op::Atomic(op, access), &[to.1, code.load(from.0, from.1, ty)]);
        });
        if let Some(barrier) = barrier {
            complete_bytes(barrier, size);
        }
    };
    if !step.take(Multicast) {
        transfer(to, barrier);
        return Ok(());
    }
    let ranks = step.source(4, B16)?.to(Ty::B32);
    for_each(code.word(MAX_CLUSTER), 1, |rank| {
        let theirs = |(space, address): Place<'a>| (space, in_block(address, rank));
        code.when(((ranks >> rank) & 1).differs(0), || transfer(theirs(to), barrier.map(theirs)));
    });
    Ok(())
}
