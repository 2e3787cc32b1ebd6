//! The start and the end of the generated function: which group runs next, and from where.

use std::mem::offset_of;

use anywarp_ir::Var;

use super::Emitter;
use super::control::{DONE, mask_slot};
use super::text::{I1, I32, I64, Name, line, value};
use super::values::slot;
use crate::analysis::PauseKind;
use crate::runtime::Call;

/// Where a self-scheduled block goes on to its next group.
pub(super) const NEXT_GROUP: &str = "next";

/// The number that says a group resumes from a pause. Zero is the kernel's start.
pub(super) fn point(pause: usize) -> usize {
    pause + 1
}

impl Emitter<'_> {
    pub(super) fn entry(&mut self) {
        let function = &self.analysis.function;
        for var in self.slotted_values() {
            line!(self.text, "{} = alloca {}", slot(var), self.slot_type(var));
        }
        for name in (0..function.blocks.len()).map(mask_slot).chain(["%live".into()]) {
            line!(self.text, "{name} = alloca i32");
        }

        match self.plan.self_scheduled {
            true => self.run_every_group(),
            false => self.run_one_fragment(),
        }
        self.text.label("return");
        line!(self.text, "ret void");
        (0..self.frames.pauses.len()).for_each(|pause| self.resume(pause));
    }

    fn slotted_values(&self) -> Vec<Var> {
        (0..self.slotted.len() as u32).map(Var).filter(|var| self.slotted[var.index()]).collect()
    }

    fn name_group(&mut self, group: &str) {
        line!(self.text, "%first = mul i32 {group}, {}", self.analysis.width);
        let group = self.text.resize(I32, group, 64, false);
        for (name, base, stride) in
            [("frame", "frames", self.frames.size), ("local", "locals", self.plan.local_stride())]
        {
            let offset = self.text.with("mul", I64, &group, stride as u64);
            line!(self.text, "%{name} = getelementptr i8, ptr %{base}, i64 {offset}");
        }
    }

    fn dispatch(&mut self, point: &str, otherwise: &str, cases: impl Iterator<Item = (usize, Name)>) {
        let cases: String = cases.map(|(point, label)| format!("i32 {point}, label %{label} ")).collect();
        line!(self.text, "switch i32 {point}, label %{otherwise} [ {cases}]");
    }

    fn resume_cases(&self) -> impl Iterator<Item = (usize, Name)> + use<> {
        (0..self.frames.pauses.len()).map(|pause| (point(pause), format!("resume{pause}")))
    }

    fn start(&mut self, live: &str) {
        self.text.store(I32, live, "%live");
        self.text.store(I32, live, &mask_slot(0));
        self.text.jump("run0");
    }

    fn run_one_fragment(&mut self) {
        let fields = [offset_of!(Call, warp), offset_of!(Call, point), offset_of!(Call, live)];
        let [warp, point, live] = fields.map(|field| self.text.invariant(I32, "%call", field));
        self.name_group(&warp);
        self.text.store(I32, &live, "%live");
        self.dispatch(&point, "start", self.resume_cases());
        self.text.label("start");
        self.start(&live);
        self.text.label(DONE);
        self.text.jump("return");
    }

    /// In each round, every group runs to its next pause. That completes the barrier, unless some group only rotated:
    /// then the next round holds back the groups that are at the barrier.
    fn run_every_group(&mut self) {
        let (groups, width, pauses) = (self.analysis.groups(), self.analysis.width, &self.frames.pauses);
        let finished = point(pauses.len());
        line!(self.text, "%points = alloca [{groups} x i32]");
        for name in ["group", "running", "rotated", "hold", "votes", "tally"] {
            line!(self.text, "%{name} = alloca i32");
            self.text.store(I32, "0", &format!("%{name}"));
        }
        self.text.store(I32, &groups.to_string(), "%running");
        if !pauses.is_empty() {
            line!(self.text, "store {} zeroinitializer, ptr %points, align 4", I32.times(groups));
        }
        self.text.jump("turn");

        self.text.label("turn");
        self.slotted_values().into_iter().for_each(|var| self.forget(var));
        let group = self.text.load(I32, "%group");
        self.name_group(&group);
        line!(self.text, "%point = getelementptr i32, ptr %points, i32 {group}");
        let point = if pauses.is_empty() { I32.all(0) } else { self.text.load(I32, "%point") };
        let hold = self.text.load(I32, "%hold");
        let key = self.text.binary("add", I32, &point, &hold);
        let rotations =
            self.resume_cases().zip(pauses).filter(|(_, pause)| pause.kind == PauseKind::Rotation);
        let while_holding = rotations.map(|((point, label), _)| (point + finished, label));
        self.dispatch(
            &key,
            NEXT_GROUP,
            [(0, "start".into())].into_iter().chain(self.resume_cases()).chain(while_holding),
        );

        self.text.label("start");
        let last = self.text.with("icmp eq", I32, &group, (groups - 1).into());
        let last_lanes = self.all_lanes() >> (groups * width - self.analysis.threads);
        let live = self.text.select(&last, I32, &I32.all(last_lanes), &I32.all(self.all_lanes()));
        self.start(&live);

        self.text.label(DONE);
        if !pauses.is_empty() {
            self.text.store(I32, &finished.to_string(), "%point");
            self.add_to("%running", "-1");
        }
        self.text.jump(NEXT_GROUP);

        self.text.label(NEXT_GROUP);
        let next = self.add_to("%group", "1");
        let more = self.text.with("icmp ult", I32, &next, groups.into());
        self.text.branch(&more, "turn", if pauses.is_empty() { "return" } else { "round" });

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

    pub(super) fn add_to(&mut self, counter: &str, amount: &str) -> Name {
        let old = self.text.load(I32, counter);
        let new = value!(self.text, "add i32 {old}, {amount}");
        self.text.store(I32, &new, counter);
        new
    }
}
