//! The start and the end of the generated function: which group runs next, and from where.

use std::mem::offset_of;

use anywarp_ir::Var;

use super::control::{self, DONE};
use super::emitter::Group;
use super::{Emitter, Output, pause};
use crate::passes::frames::PauseKind;
use crate::runtime::Call;
use crate::text::{I32, Label, PTR, RETURN, Value, line};

/// Where a self-scheduled block goes on to its next group.
pub(super) const NEXT_GROUP: &str = "next";

/// The number that says a group resumes from a pause. Zero is the kernel's start.
pub(super) fn point(pause: usize) -> usize {
    pause + 1
}

/// The label at which a group goes on from a point.
fn place(point: usize) -> Label {
    Label("point", point, 0)
}

pub(super) fn kernel<'a>(output: &'a Output<'a>) {
    let [first, nowhere] = [I32, PTR].map(|ty| output.text.undefined(ty));
    let e = output
        .emitter(Group { phase: 0, first, frame: nowhere, local: nowhere, point: nowhere, outline: None }, 0);
    slotted(&e).for_each(|var| _ = e.slot(var).allocate());
    (0..e.analysis.function.blocks.len()).for_each(|block| _ = e.waiting(block).allocate());
    e.variable("live").allocate();
    if e.blueprint.plan.self_scheduled {
        run_every_group(e)
    } else {
        run_one_fragment(e)
    }
    output.text.start(RETURN);
    line!(output.text, "ret void");
}

fn slotted<'a>(e: &Emitter<'a>) -> impl Iterator<Item = Var> + use<'a> {
    (0..).zip(&e.blueprint.homes.slotted).filter_map(|(var, slotted)| slotted.then_some(Var(var)))
}

/// Makes the group with this number the current one.
fn name_group<'a>(e: &mut Emitter<'a>, number: Value<'a>) {
    let (first, number) = (number * e.width, number.resize(64));
    let own = |base, stride: usize| e.pointer(base).offset(number * stride);
    let (frame, local) =
        (own("frames", e.blueprint.frames.size), own("locals", e.blueprint.plan.local_stride()));
    let point = if e.blueprint.plan.self_scheduled { own("points", 4) } else { e.group.point };
    e.group = Group { first, frame, local, point, ..e.group };
}

/// Writes the current phase's code. `live` gives the lanes that the group starts with.
fn write_phase<'a>(e: &Emitter<'a>, live: impl Fn() -> Value<'a>) {
    let phase = &e.blueprint.phases[e.group.phase];
    for &point in &phase.points {
        e.text.start(place(point));
        if let Some(pause) = point.checked_sub(1) {
            pause::resume(e.afresh(), pause);
        } else {
            let live = live();
            e.variable("live").set(live);
            e.waiting(0).set(live);
            e.text.jump(e.label("run", 0));
        }
    }
    phase.blocks.iter().for_each(|&block| control::basic_block(e.output.emitter(e.group, block)));
    e.text.start(e.label(DONE, 0));
}

fn run_one_fragment(mut e: Emitter) {
    let fields = [offset_of!(Call, warp), offset_of!(Call, point), offset_of!(Call, live)];
    let [warp, point, live] = fields.map(|field| e.pointer("call").invariant(I32, field));
    name_group(&mut e, warp);
    e.variable("live").set(live);
    point.switch(e.blueprint.phases[0].points[1..].iter().map(|&point| (point, place(point))), place(0));
    write_phase(&e, || live);
    e.text.jump(RETURN);
}

/// In each round, every group runs to its next pause. That completes the barrier, unless some group only rotated:
/// then the next round holds back the groups that are at the barrier.
fn run_every_group(mut e: Emitter) {
    let (text, groups, pauses, phases) =
        (e.text, e.analysis.groups(), &e.blueprint.frames.pauses, &e.blueprint.phases);
    let (finished, apart, points) = (point(pauses.len()), phases.len() > 1, e.pointer("points"));
    let [turn, pass, passed, round] = text.labels(["turn", "pass", "passed", "round"]);
    line!(text, "%points = alloca [{} x i32]", groups + 1);
    let [group, running, rotated, hold, votes, tally] =
        ["group", "running", "rotated", "hold", "votes", "tally"].map(|name| {
            let variable = e.variable(name).allocate();
            variable.set(0);
            variable
        });
    running.set(groups);
    if !pauses.is_empty() {
        points.holding(I32.times(groups)).aligned(4).set(0);
        points.offset(4 * groups).holding(I32).set(finished);
    }
    hoist(e.afresh());
    let point_of = |group| points.item(4, Value::resize(group, 64)).holding(I32).get();

    text.fall_into(turn);
    let current = group.get();
    if !apart {
        take_turn(&mut e);
    }
    let key = if pauses.is_empty() { current.like(0) } else { point_of(current) } + hold.get();
    let label = |point| if apart { Label("phase", 0, point) } else { place(point) };
    let rotations = (0..pauses.len()).filter(|&pause| pauses[pause].kind == PauseKind::Rotation).map(point);
    let while_holding = rotations.map(|point| (point + finished, label(point)));
    key.switch((0..finished).map(|point| (point, label(point))).chain(while_holding), pass);

    for number in 0..phases.len() {
        e.group.phase = number;
        if apart {
            text.start(label(number));
            take_turn(&mut e);
            text.jump(place(number));
        }
        let last_lanes = e.all_lanes() >> (groups * e.width - e.analysis.threads);
        write_phase(&e, || group.get().equals(groups - 1).select(e.mask.like(last_lanes), e.all_lanes()));
        if !pauses.is_empty() {
            e.group.point.holding(I32).set(finished);
            running.increase(-1);
        }
        text.fall_into(e.label(NEXT_GROUP, 0));
        let next = group.increase(1);
        if apart { point_of(next).equals(number).branch(label(number), passed) } else { text.jump(passed) }
    }
    text.start(pass);
    group.increase(1);
    text.fall_into(passed);
    group.get().below(groups).branch(turn, if pauses.is_empty() { RETURN } else { round });

    text.start(round);
    let [left, any_rotated, votes_now, last_tally] =
        [running, rotated, votes, tally].map(|variable| variable.get());
    let (holding, held) = (any_rotated.resize(1), any_rotated * finished);
    let (new_tally, new_votes) = (holding.select(last_tally, votes_now), holding.select(votes_now, 0));
    [group, rotated].into_iter().for_each(|variable| variable.set(0));
    [(hold, held), (tally, new_tally), (votes, new_votes)]
        .into_iter()
        .for_each(|(variable, value)| variable.set(value));
    left.differs(0).branch(turn, RETURN);
}

/// Makes `%group` the current group. No value is left from the one before.
fn take_turn(e: &mut Emitter) {
    slotted(e).for_each(|var| e.forget(var));
    name_group(e, e.variable("group").get());
}

fn hoist(mut e: Emitter) {
    for &var in &e.blueprint.homes.hoisted {
        e.values.insert(var, e.evaluate(var));
    }
    e.output.hoisted.get_or_init(|| e.values);
}
