//! Suspending a group, and resuming it.
//!
//! Vectors are kept in the group's frame. Under the scheduler a warp's fragments share that frame, each in its own
//! lanes, and their scalars travel with them.

use std::mem::offset_of;

use anywarp_ir::{Barrier, Lanes, Op, Var};

use super::entry::{NEXT_GROUP, point};
use super::{Emitter, Form, call, collective, control};
use crate::analysis::union;
use crate::passes::frames::{PauseKind, always_pauses};
use crate::runtime::{Action, Call, STAGE_SLOT};
use crate::ssa::Node;
use crate::text::{I32, I64, PTR, Slot};

/// An instruction at which threads may have to wait. Gives its results for when they need not.
pub(super) fn wait<'a>(e: &Emitter<'a>, node: &Node) -> Vec<Form<'a>> {
    let Some(pause) = e.blueprint.frames.pause_at(e.block) else { return collective::complete(e, node) };
    if always_pauses(node.op) {
        park(e, pause, node);
        return Vec::new();
    }
    let [parks, complete] = e.text.labels(["park", "complete"]);
    collective::members_are_here(e, node).expect(parks);
    e.text.jump(complete);
    e.text.start(parks);
    park(e, pause, node);
    e.text.start(complete);
    collective::complete(e, node)
}

fn park(e: &Emitter, pause: usize, node: &Node) {
    save(e, pause);
    if e.blueprint.plan.self_scheduled {
        if matches!(node.op, Op::Barrier(Barrier::Count, _)) {
            e.variable("votes").increase((e.bits(node.args[2]) & e.mask).call("ctpop", &[]));
        }
        return leave_group(e, pause);
    }
    let scalars = travelling(e, pause);
    for (position, &var) in scalars.iter().enumerate() {
        let value = e.load_slot(var).resize(64);
        e.stage(node.args.len() * STAGE_SLOT + 8 * position, 8).holding(I64).set(value);
    }
    call::rust(
        e,
        Action::Park { wait: pause as u32, scalars: scalars.len() },
        node.line,
        &node.args,
        &[],
        None,
    );
    control::go_on(e, &[], None);
}

/// At the end of a loop that sweeps memory, gives the next group a turn. Says whether it did.
pub(super) fn rotate(e: &Emitter, header: usize) -> bool {
    let frames = &e.blueprint.frames;
    let Some(pause) = frames.pause_at(e.block).filter(|&at| frames.pauses[at].kind == PauseKind::Rotation)
    else {
        return false;
    };
    save(e, pause);
    for (position, block) in union(&e.analysis.waiting[e.block], &[header]).into_iter().enumerate() {
        let lanes = e.waiting(block).get();
        saved_mask(e, 1 + position).set(lanes);
    }
    e.variable("rotated").set(1);
    leave_group(e, pause);
    true
}

fn leave_group(e: &Emitter, pause: usize) {
    if !e.full() {
        saved_mask(e, 0).set(e.variable("live").get());
    }
    e.group.point.holding(I32).set(point(pause));
    e.text.jump(e.label(NEXT_GROUP, 0));
}

/// The live lanes, and then those of each basic block where some wait.
fn saved_mask<'a>(e: &Emitter<'a>, position: usize) -> Slot<'a> {
    e.group.frame.offset(4 * position).holding(I32)
}

fn saved<'a>(e: &Emitter<'a>, var: Var) -> Slot<'a> {
    e.group.frame.offset(e.blueprint.frames.offset(var)).holding(e.kept_as(var).0).aligned(4)
}

fn travels(e: &Emitter, var: Var) -> bool {
    !e.blueprint.plan.self_scheduled && !e.analysis.varies(var)
}

fn travelling(e: &Emitter, pause: usize) -> Vec<Var> {
    e.blueprint.frames.pauses[pause].kept.iter().copied().filter(|&var| travels(e, var)).collect()
}

fn save(e: &Emitter, pause: usize) {
    let shared_with_others = !e.blueprint.plan.self_scheduled && !e.analysis.converged(e.block);
    for &var in e.blueprint.frames.pauses[pause].dirty.iter().filter(|&&var| !travels(e, var)) {
        let (place, value) = (saved(e, var), e.load_slot(var));
        place.set(if shared_with_others { e.blend(e.mask, value, place.get()) } else { value });
    }
}

pub(super) fn resume(mut e: Emitter, number: usize) {
    let (pause, self_scheduled, call) =
        (&e.blueprint.frames.pauses[number], e.blueprint.plan.self_scheduled, e.pointer("call"));
    let blocks = &e.analysis.function.blocks;
    e.block = pause.block;
    if self_scheduled {
        e.mask = if e.full() { e.mask } else { saved_mask(&e, 0).get() };
        e.variable("live").set(e.mask);
    } else {
        e.mask = call.invariant(I32, offset_of!(Call, mask));
    }

    let mut travelled = (0usize..).step_by(8);
    for &var in &pause.kept {
        let value = match travels(&e, var).then(|| travelled.next()).flatten() {
            Some(at) => call
                .invariant(PTR, offset_of!(Call, scalars))
                .invariant(I64, at)
                .resize(e.scalar_type(var).bits),
            None => saved(&e, var).get(),
        };
        e.store_slot(var, value);
    }
    pause.recomputed.iter().for_each(|&var| e.compute(var));
    for (position, &out) in blocks[pause.block].wait().into_iter().flat_map(|node| &node.outs).enumerate() {
        let result = if self_scheduled {
            Form::Scalar(e.variable("tally").get())
        } else {
            let results = call.invariant(PTR, offset_of!(Call, results));
            call::read_lanes(&e, results.offset(position * size_of::<Lanes>()), I64, out)
        };
        e.define(out, result);
    }

    let next = blocks[pause.block].end.targets()[0].index();
    if pause.kind == PauseKind::Rotation {
        let candidates = union(&e.analysis.waiting[pause.block], &[next]);
        (1..)
            .zip(&candidates)
            .for_each(|(position, &block)| e.waiting(block).set(saved_mask(&e, position).get()));
        return control::enter_earliest(&e, &candidates, Some(next));
    }
    e.waiting(next).set(e.mask);
    control::enter_earliest(&e, Some(next).filter(|&next| !blocks[next].only_exits()).as_slice(), Some(next));
}
