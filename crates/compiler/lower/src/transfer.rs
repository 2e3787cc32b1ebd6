//! Asynchronous copies, and the mbarriers that track them. A copy is complete as soon as it is issued.

use anywarp_ir::{Access, AtomicOp, Helper, HelperBody, Op, Order, Scope, Space, Stop, Ty};
use anywarp_ptx::syntax::Operand;
use anywarp_ptx::syntax::Type::{B16, B64, Pred, U32};

use crate::atomic::{take_operation, update};
use crate::memory::{in_block, locate, take_cache_hints, take_length, take_order, take_scope, take_space};
use crate::step::{Step, width};
use crate::value::Value;
use crate::{Lowered, refuse, unknown_form};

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

pub(crate) fn mbarrier(step: &Step<'_>) -> Lowered {
    let code = step.code;
    step.ty(&[B64])?;
    let (space, order, scope) =
        (take_space(step), take_order(step), take_scope(step).unwrap_or(Scope::Block));
    let place = |index| locate(step, step.operand(index)?, space);
    let actions = [
        "init",
        "inval",
        "arrive",
        "arrive_drop",
        "expect_tx",
        "complete_tx",
        "test_wait",
        "try_wait",
        "pending_count",
    ];
    match step.require(&actions)? {
        "init" => {
            let ((space, address), threads) = (place(0)?, step.source(1, U32)?);
            code.store(space, address, count(threads, PENDING) | count(threads, EXPECTED));
        }
        "inval" => _ = place(0)?,
        "expect_tx" => {
            _ = advance(place(0)?, count(step.source(1, U32)?.negate(), BYTES), Order::Relaxed, scope)
        }
        "complete_tx" => _ = advance(place(0)?, count(step.source(1, U32)?, BYTES), Order::Relaxed, scope),
        "pending_count" => step.result(step.source(1, B64)?.field(PENDING, COUNT_BITS, false))?,
        "test_wait" | "try_wait" => {
            let (space, address) = place(1)?;
            let access = Access { space, order: order.unwrap_or(Order::Acquire), scope };
            let now = code.value(Op::Load(access), Ty::B64, &[address]);
            let then = if step.take("parity") {
                step.source(2, U32)?.to(Ty::B64) << PHASE
            } else {
                step.source(2, B64)?
            };
            step.result((now ^ then).is_negative())?;
        }
        action => {
            step.take("noComplete");
            let amount = if step.operands().len() > 2 { step.source(2, U32)? } else { code.word(1) };
            let (arrivals, bytes) =
                if step.take("expect_tx") { (code.word(1), amount) } else { (amount, code.word(0)) };
            let dropped = if action == "arrive_drop" { arrivals } else { code.word(0) };
            let change = count(arrivals, PENDING) | count(dropped, EXPECTED) | count(bytes.negate(), BYTES);
            step.result(advance(place(1)?, change, order.unwrap_or(Order::Release), scope))?;
        }
    }
    Ok(())
}

/// `st.async` and `red.async`.
pub(crate) fn store(step: &Step<'_>) -> Lowered {
    let &[ty] = step.types() else { return unknown_form() };
    step.take("async");
    step.require(&["mbarrier::complete_tx::bytes"])?;
    step.one_of(&["weak", "relaxed"]);
    step.take("cluster");
    let named = take_space(step);
    let ((space, address), values) =
        (locate(step, step.operand(0)?, named)?, step.read_all(step.operand(1)?, ty)?);
    if values.len() != take_length(step) || ty.bits() < 32 {
        return unknown_form();
    }
    if step.opcode() == "st" {
        step.code.effect(Op::Store(Access::weak(space)), &[&[address], &values[..]].concat());
    } else {
        update(
            reduction(step, ty)?,
            Access { space, order: Order::Relaxed, scope: Scope::Cluster },
            address,
            &values[..1],
        );
    }
    complete_bytes(locate(step, step.operand(2)?, named)?, step.code.word(ty.bytes() * values.len() as u32));
    Ok(())
}

fn reduction(step: &Step<'_>, ty: anywarp_ptx::syntax::Type) -> Lowered<AtomicOp> {
    match take_operation(step, ty)? {
        AtomicOp::Cas | AtomicOp::Exchange => unknown_form(),
        op => Ok(op),
    }
}

pub(crate) fn copy(step: &Step<'_>) -> Lowered {
    step.require(&["async"])?;
    let bulk = step.take("bulk");
    take_cache_hints(step);
    if step.take("tensor") {
        return refuse("tensor maps are not supported");
    }
    if let Some(action) = step.one_of(&["commit_group", "wait_group", "wait_all", "prefetch"]) {
        if !bulk {
            step.note_copies(action)?;
        }
        step.one_of(&["read", "L2"]);
        take_space(step);
        return Ok(());
    }
    if step.take("mbarrier") {
        step.require(&["arrive"])?;
        let barrier = locate(step, step.operand(0)?, take_space(step))?;
        // Without `.noinc` the arrival is added to the pending count first, so the two cancel.
        let arrivals = step.code.word(step.take("noinc").into());
        step.note_copies("wait_all")?;
        if arrivals.known() == Some(1) || step.context.notes.is_some() {
            advance(barrier, count(arrivals, PENDING), Order::Release, Scope::Block);
        }
        return Ok(());
    }
    let to = locate(step, step.operand(0)?, take_space(step))?;
    let from = locate(step, step.operand(1)?, take_space(step))?;
    if bulk { copy_bulk(step, to, from) } else { copy_small(step, to, from) }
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

fn copy_small<'a>(step: &Step<'a>, to: Place<'a>, from: Place<'a>) -> Lowered {
    let code = step.code;
    let Some(size @ (4 | 8 | 16)) = step.source(2, U32)?.known() else {
        return refuse("its size is not 4, 8 or 16");
    };
    let words = size as usize / 4;
    let policy = usize::from(step.instruction.form.has("L2::cache_hint"));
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

fn copy_bulk<'a>(step: &Step<'a>, to: Place<'a>, from: Place<'a>) -> Lowered {
    let (code, size) = (step.code, step.source(2, U32)?);
    let barrier = match step.require(&["mbarrier::complete_tx::bytes", "bulk_group"])? {
        "bulk_group" => None,
        _ => Some(locate(step, step.operand(3)?, Space::Shared)?),
    };
    let reduction = match (step.take("reduce"), step.types()) {
        (false, []) => None,
        (true, &[ty]) => Some((reduction(step, ty)?, width(ty))),
        _ => return unknown_form(),
    };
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
    if !step.take("multicast::cluster") {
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
