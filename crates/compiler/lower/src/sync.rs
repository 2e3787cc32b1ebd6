//! Barriers, fences and the exchanges within a warp.

use anywarp_ir::builtins::SLEEP;
use anywarp_ir::{Aligned, Barrier, BinOp, Collective, Op, Order, Scope, Special, Ty, UnOp};
use anywarp_ptx::syntax::Type::{B32, B64, Pred, S32, U32};

use crate::memory::{take_order, take_scope, take_space};
use crate::step::Step;
use crate::value::Value;
use crate::{Lowered, unknown_form};

pub(crate) fn barrier(step: &Step<'_>) -> Lowered {
    let code = step.code;
    let aligned = (step.take("aligned") || step.opcode() == "bar")
        .then_some(Aligned { function: step.frame.function as u32, index: step.index as u32 });
    let barrier = |kind| Op::Barrier(kind, aligned);
    if step.take("warp") {
        step.require(&["sync"])?;
        code.effect(Op::Collective(Collective::Sync), &[step.source(0, B32)?]);
        return Ok(());
    }
    if step.take("cluster") {
        take_order(step);
        let arrives = step.require(&["arrive", "wait"])? == "arrive";
        code.effect(barrier(if arrives { Barrier::ClusterArrive } else { Barrier::ClusterWait }), &[]);
        return Ok(());
    }
    step.take("cta");
    let kind = step.require(&["sync", "arrive", "red"])?;
    let (number, threads) = match (kind, step.operands()) {
        ("sync", [number]) | ("red", [_, number, _]) => (number, code.word(0)),
        ("sync" | "arrive", [number, threads]) | ("red", [_, number, threads, _]) => {
            (number, step.read(threads, U32)?)
        }
        _ => return unknown_form(),
    };
    let number = step.read(number, U32)? & 15;
    if kind != "red" {
        code.effect(
            barrier(if kind == "sync" { Barrier::Sync } else { Barrier::Arrive }),
            &[number, threads],
        );
        return Ok(());
    }
    let vote = step.source(step.operands().len() - 1, Pred)?;
    let count = |vote| code.value(barrier(Barrier::Count), Ty::B32, &[number, threads, vote]);
    step.result(match step.require(&["popc", "and", "or"])? {
        "popc" => count(vote),
        "and" => count(!vote).equals(0),
        _ => count(vote).differs(0),
    })
}

pub(crate) fn fence(step: &Step<'_>) -> Lowered {
    let default = if step.opcode() == "membar" { Order::SeqCst } else { Order::AcqRel };
    let order = take_order(step).unwrap_or(default);
    let scope = if step.take("gl") { Some(Scope::Device) } else { take_scope(step) };
    // These weaken a fence, and the full one is as good.
    step.one_of(&["mbarrier_init", "sync_restrict::shared::cta", "sync_restrict::shared::cluster"]);
    if step.take("proxy") {
        // All accesses take the same path here, so there is nothing to order between paths.
        step.require(&["alias", "async", "async::generic", "tensormap::generic"])?;
        take_space(step);
        if scope.is_none() {
            return Ok(());
        }
    }
    let Some(scope) = scope else { return unknown_form() };
    step.code.effect(Op::Fence(order, scope), &[]);
    Ok(())
}

/// The member mask, which is the operand at `index`. The forms without `.sync` take the running threads.
fn members<'a>(step: &Step<'a>, index: usize) -> Lowered<Value<'a>> {
    if step.take("sync") {
        step.source(index, B32)
    } else {
        Ok(step.code.value(Op::ActiveMask, Ty::B32, &[]))
    }
}

pub(crate) fn shuffle(step: &Step<'_>) -> Lowered {
    let code = step.code;
    let [value, offset, bounds] = step.sources(step.ty(&[B32])?)?;
    let (lane, offset) = (code.special(Special::Lane), offset & 31);
    let (clamp, segment) = (bounds & 31, bounds.field(8, 5, false));
    let limit = lane & segment | clamp & !segment;
    let mode = step.require(&["up", "down", "bfly", "idx"])?;
    let source = match mode {
        "up" => lane - offset,
        "down" => lane + offset,
        "bfly" => lane ^ offset,
        _ => lane & segment | offset & !segment,
    };
    let in_range = match mode {
        "up" => !source.less(limit, true),
        "bfly" if limit.known() == Some(31) => code.truth(true),
        "idx" if (clamp | segment).known() == Some(31) => code.truth(true),
        _ => !limit.less(source, true),
    };
    let arguments = [members(step, 4)?, value, in_range.select(source, lane)];
    step.results(code.value(Op::Collective(Collective::Shuffle), Ty::B32, &arguments), || in_range)
}

pub(crate) fn collective(step: &Step<'_>) -> Lowered {
    let code = step.code;
    if step.opcode() == "activemask" {
        return step.result(code.value(Op::ActiveMask, Ty::B32, &[]));
    }
    let members = members(step, if step.opcode() == "elect" { 1 } else { 2 })?;
    let exchange = |kind, value| code.value(Op::Collective(kind), Ty::B32, &[members, value]);
    let ballot = |vote| exchange(Collective::Ballot, vote);
    match step.opcode() {
        "vote" => {
            let vote = step.source(1, Pred)?;
            step.result(match step.require(&["ballot", "all", "any", "uni"])? {
                "ballot" => ballot(vote),
                "all" => ballot(!vote).equals(0),
                "any" => ballot(vote).differs(0),
                _ => ballot(vote).equals(0) | ballot(!vote).equals(0),
            })
        }
        "match" => {
            let equal = exchange(Collective::Match, step.source(1, step.ty(&[B32, B64])?)?);
            if step.require(&["any", "all"])? == "any" {
                return step.result(equal);
            }
            let all = equal.equals(ballot(code.truth(true)));
            step.results(all.select(equal, 0), || all)
        }
        "redux" => {
            let ty = step.ty(&[B32, U32, S32])?;
            let (min, max) =
                if ty.is_signed() { (BinOp::MinS, BinOp::MaxS) } else { (BinOp::MinU, BinOp::MaxU) };
            let operations = [
                ("add", BinOp::Add),
                ("min", min),
                ("max", max),
                ("and", BinOp::And),
                ("or", BinOp::Or),
                ("xor", BinOp::Xor),
            ];
            let Some(op) = step.choose(&operations) else { return unknown_form() };
            step.result(exchange(Collective::Reduce(op), step.source(1, ty)?))
        }
        _ => {
            let leader = ballot(code.truth(true)).unary(UnOp::Reverse).unary(UnOp::LeadingZeros);
            step.results(leader, || leader.equals(code.special(Special::Lane)))
        }
    }
}

/// Instructions about when threads and grids run.
pub(crate) fn schedule(step: &Step<'_>) -> Lowered {
    match step.opcode() {
        "nanosleep" => step.code.effect(Op::Call(&SLEEP), &[]),
        // A dependent grid starts only when the one before it has finished, which meets both forms.
        "griddepcontrol" => drop(step.require(&["wait", "launch_dependents"])?),
        "pmevent" => drop(step.take("mask")),
        // Registers are not shared out among warps here.
        _ => {
            for modifiers in [&["inc", "dec"][..], &["sync"], &["aligned"]] {
                step.require(modifiers)?;
            }
        }
    }
    Ok(())
}
