//! The start and the end of the generated function: which group runs next, and from where.

use std::mem::offset_of;

use anywarp_ir::Var;

use super::Emitter;
use super::control::{DONE, mask_slot};
use super::text::{I1, I32, I64, Name, line, value};
use super::values::slot;
use crate::analysis::{PauseKind, Phase};
use crate::runtime::Call;
use crate::ssa::LINEAR_THREAD;

/// Where a self-scheduled block goes on to its next group.
pub(super) const NEXT_GROUP: &str = "next";

/// The number that says a group resumes from a pause. Zero is the kernel's start.
pub(super) fn point(pause: usize) -> usize {
    pause + 1
}

/// The label at which a group goes on from a point.
fn place(point: usize) -> Name {
    format!("point{point}")
}

impl Emitter<'_> {
    pub(super) fn kernel(&mut self, phases: &[Phase]) {
        let function = &self.analysis.function;
        for var in self.slotted_values() {
            line!(self.text, "{} = alloca {}", slot(var), self.slot_type(var));
        }
        for name in (0..function.blocks.len()).map(mask_slot).chain(["%live".into()]) {
            line!(self.text, "{name} = alloca i32");
        }
        match self.plan.self_scheduled {
            true => self.run_every_group(phases),
            false => self.run_one_fragment(&phases[0]),
        }
        self.text.label("return");
        line!(self.text, "ret void");
    }

    fn slotted_values(&self) -> Vec<Var> {
        (0..self.slotted.len() as u32).map(Var).filter(|var| self.slotted[var.index()]).collect()
    }

    fn name_group(&mut self, group: &str) {
        line!(self.text, "{} = mul i32 {group}, {}", self.own("%first"), self.analysis.width);
        let group = self.text.resize(I32, group, 64, false);
        let places =
            [("%frame", "%frames", self.frames.size), ("%local", "%locals", self.plan.local_stride())];
        let point = self.plan.self_scheduled.then_some(("%point", "%points", 4));
        for (name, base, stride) in places.into_iter().chain(point) {
            let offset = self.text.with("mul", I64, &group, stride as u64);
            line!(self.text, "{} = getelementptr i8, ptr {base}, i64 {offset}", self.own(name));
        }
    }

    fn dispatch(&mut self, key: &str, otherwise: &str, cases: impl Iterator<Item = (usize, Name)>) {
        let cases: String = cases.map(|(key, label)| format!("i32 {key}, label %{label} ")).collect();
        line!(self.text, "switch i32 {key}, label %{otherwise} [ {cases}]");
    }

    /// Writes a phase's code. `live` gives the lanes that the group starts with.
    fn write_phase(&mut self, phase: &Phase, live: impl Fn(&mut Self) -> Name) {
        for &point in &phase.points {
            self.text.label(&place(point));
            if let Some(pause) = point.checked_sub(1) {
                self.resume(pause);
            } else {
                let live = live(self);
                self.text.store(I32, &live, "%live");
                self.text.store(I32, &live, &mask_slot(0));
                self.text.jump(&self.own("run0"));
            }
        }
        phase.blocks.iter().for_each(|&block| self.basic_block(block));
        self.text.label(&self.own(DONE));
    }

    fn run_one_fragment(&mut self, phase: &Phase) {
        let fields = [offset_of!(Call, warp), offset_of!(Call, point), offset_of!(Call, live)];
        let [warp, point, live] = fields.map(|field| self.text.invariant(I32, "%call", field));
        self.name_group(&warp);
        self.text.store(I32, &live, "%live");
        self.dispatch(&point, &place(0), phase.points[1..].iter().map(|&point| (point, place(point))));
        self.write_phase(phase, |_| live.clone());
        self.text.jump("return");
    }

    /// In each round, every group runs to its next pause. That completes the barrier, unless some group only rotated:
    /// then the next round holds back the groups that are at the barrier.
    fn run_every_group(&mut self, phases: &[Phase]) {
        let (groups, pauses) = (self.analysis.groups(), &self.frames.pauses);
        let finished = point(pauses.len());
        line!(self.text, "%points = alloca [{} x i32]", groups + 1);
        for name in ["group", "running", "rotated", "hold", "votes", "tally"] {
            line!(self.text, "%{name} = alloca i32");
            self.text.store(I32, "0", &format!("%{name}"));
        }
        self.text.store(I32, &groups.to_string(), "%running");
        if !pauses.is_empty() {
            line!(self.text, "store {} zeroinitializer, ptr %points, align 4", I32.times(groups));
            let end = self.text.offset("%points", 4 * groups);
            self.text.store(I32, &finished.to_string(), &end);
        }
        self.hoist();
        self.text.jump("turn");

        self.text.label("turn");
        let (group, apart) = (self.text.load(I32, "%group"), phases.len() > 1);
        if !apart {
            self.take_turn();
        }
        let at = if pauses.is_empty() { I32.all(0) } else { self.point_of(&group) };
        let hold = self.text.load(I32, "%hold");
        let key = self.text.binary("add", I32, &at, &hold);
        let label = |point| if apart { format!("phase.{point}") } else { place(point) };
        let rotations =
            (0..pauses.len()).filter(|&pause| pauses[pause].kind == PauseKind::Rotation).map(point);
        let while_holding = rotations.map(|point| (point + finished, label(point)));
        self.dispatch(&key, "pass", (0..finished).map(|point| (point, label(point))).chain(while_holding));

        for (number, phase) in phases.iter().enumerate() {
            self.phase = number;
            if apart {
                self.text.label(&self.own("phase"));
                self.take_turn();
                self.text.jump(&place(number));
            }
            self.write_phase(phase, Self::existing_lanes);
            if !pauses.is_empty() {
                self.text.store(I32, &finished.to_string(), &self.own("%point"));
                self.add_to("%running", "-1");
            }
            self.text.jump(&self.own(NEXT_GROUP));
            self.text.label(&self.own(NEXT_GROUP));
            let next = self.add_to("%group", "1");
            if apart {
                let at = self.point_of(&next);
                let alike = self.text.with("icmp eq", I32, &at, number as u64);
                self.text.branch(&alike, &self.own("phase"), "passed");
            } else {
                self.text.jump("passed");
            }
        }
        self.text.label("pass");
        self.add_to("%group", "1");
        self.text.jump("passed");
        self.text.label("passed");
        let next = self.text.load(I32, "%group");
        let more = self.text.with("icmp ult", I32, &next, groups.into());
        self.text.branch(&more, "turn", if pauses.is_empty() { "return" } else { "round" });
        self.end_round(finished);
    }

    /// Makes `%group` the current group. No value is left from the one before.
    fn take_turn(&mut self) {
        self.slotted_values().into_iter().for_each(|var| self.forget(var));
        let group = self.text.load(I32, "%group");
        self.name_group(&group);
    }

    fn point_of(&mut self, group: &str) -> Name {
        let group = self.text.resize(I32, group, 64, false);
        let at = value!(self.text, "getelementptr i32, ptr %points, i64 {group}");
        self.text.load(I32, &at)
    }

    fn existing_lanes(&mut self) -> Name {
        let (groups, group) = (self.analysis.groups(), self.text.load(I32, "%group"));
        let last = self.text.with("icmp eq", I32, &group, (groups - 1).into());
        let last_lanes = self.all_lanes() >> (groups * self.analysis.width - self.analysis.threads);
        self.text.select(&last, I32, &I32.all(last_lanes), &I32.all(self.all_lanes()))
    }

    fn end_round(&mut self, finished: usize) {
        self.text.label("round");
        let [running, rotated, votes, tally] =
            ["%running", "%rotated", "%votes", "%tally"].map(|at| self.text.load(I32, at));
        let holding = self.text.resize(I32, &rotated, I1.bits, false);
        let hold = self.text.with("mul", I32, &rotated, finished as u64);
        let (tally, votes) =
            (self.text.select(&holding, I32, &tally, &votes), self.text.select(&holding, I32, &votes, "0"));
        for (value, at) in
            [("0", "%group"), ("0", "%rotated"), (&hold, "%hold"), (&tally, "%tally"), (&votes, "%votes")]
        {
            self.text.store(I32, value, at);
        }
        let any = self.text.with("icmp ne", I32, &running, 0);
        self.text.branch(&any, "turn", "return");
    }

    /// Computes what the kernel starts with, as far as that is the same in every thread.
    fn hoist(&mut self) {
        let function = &self.analysis.function;
        let first = function.blocks.iter().position(|block| block.end.targets().len() != 1).unwrap_or(0);
        for node in function.blocks[..=first].iter().flat_map(|block| &block.nodes) {
            let known = |arg: &Var| function.constant(*arg).is_some() || self.values.contains_key(arg);
            if node.op.is_pure()
                && node.op != LINEAR_THREAD
                && self.is_inline(node)
                && node.args.iter().all(known)
            {
                let value = self.pure(node);
                self.values.insert(node.outs[0], value);
            }
        }
        self.hoisted = std::mem::take(&mut self.values);
    }

    pub(super) fn add_to(&mut self, counter: &str, amount: &str) -> Name {
        let old = self.text.load(I32, counter);
        let new = value!(self.text, "add i32 {old}, {amount}");
        self.text.store(I32, &new, counter);
        new
    }
}
