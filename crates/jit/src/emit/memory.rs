//! Loads, stores and their bounds checks. A mistake here lets a kernel reach the host's memory.
//!
//! An access whose lanes are evenly spaced is checked once and done inline. Whenever a check fails, or the lanes have
//! no such pattern, Rust does the access lane by lane; so only Rust ever reports a fault.

use std::mem::offset_of;

use anywarp_exec::{ARENA_SLACK, Header, SHARED_PADDING};
use anywarp_ir::{Access, Op, Order, Space};

use super::Emitter;
use super::text::{I1, I32, I64, Name, Type, line, value};
use super::values::Value;
use crate::runtime::Action;
use crate::ssa::{Indexing, Node};

/// A load reads the gaps between its lanes, to be one wide load, if they are at most this many elements apart.
const WIDE_LOAD_STRIDE: u64 = 4;
const MAX_SPAN: u64 = if ARENA_SLACK < SHARED_PADDING as u64 { ARENA_SLACK } else { SHARED_PADDING as u64 };

/// An access whose lanes are `stride` bytes apart, if the checks written so far have passed.
pub(super) struct Run<'n> {
    pub(super) node: &'n Node,
    pub(super) access: Access,
    pub(super) element: Type,
    /// The bytes that each lane accesses.
    pub(super) size: u64,
    stride: i64,
    /// The label to go to when a check fails.
    slow: Name,
}

impl Run<'_> {
    fn is_store(&self) -> bool {
        matches!(self.node.op, Op::Store(_))
    }

    fn volatile(&self) -> &'static str {
        if self.access.order == Order::Weak { "" } else { "volatile" }
    }

    /// Where an element is, counted in elements from the lowest address of any lane.
    fn position(&self, lane: u32, element: u32, width: u32) -> u32 {
        let step = (self.stride.unsigned_abs() * 8 / u64::from(self.element.bits)) as u32;
        element + step * if self.stride < 0 { width - 1 - lane } else { lane }
    }
}

impl Emitter<'_> {
    pub(super) fn access(&mut self, node: &Node) -> Vec<Value> {
        let Some(run) = self.plan_run(node) else { return self.access_in_rust(node) };
        let ordered = run.access.order.synchronises();
        if ordered {
            line!(self.text, "fence release");
        }
        let fast = self.inline(&run);
        let (fast_end, joined) = (self.text.here.clone(), self.text.fresh("accessed"));
        self.text.jump(&joined);
        self.text.label(&run.slow);
        let slow = self.access_in_rust(node);
        let slow_end = self.text.here.clone();
        self.text.jump(&joined);
        self.text.label(&joined);
        let merge = |((fast, slow), &out): ((Name, Value), _)| {
            let (ty, form) = self.kept_as(out);
            form(value!(self.text, "phi {ty} [{fast}, %{fast_end}], [{}, %{slow_end}]", slow.name()))
        };
        let results = fast.into_iter().zip(slow).zip(&node.outs).map(merge).collect();
        if ordered {
            line!(self.text, "fence acquire");
        }
        results
    }

    fn access_in_rust(&mut self, node: &Node) -> Vec<Value> {
        let base = if node.indexing.is_some() { self.scalar(node.args[0]) } else { "0".into() };
        let args = [&[node.index()], node.data()].concat();
        let indexing = node.indexing.unwrap_or(Indexing { signed: false, scale: 1 });
        self.call(Action::Access { op: node.op, indexing }, node.line, &args, &node.outs, &base)
    }

    /// The spacing that the access has, or that is worth testing for, if inline code can use it.
    fn plan_run<'n>(&mut self, node: &'n Node) -> Option<Run<'n>> {
        let (access, values) = match node.op {
            Op::Load(access) => (access, &node.outs[..]),
            Op::Store(access) => (access, node.data()),
            _ => return None,
        };
        let element = self.scalar_type(values[0]);
        let size = u64::from(element.bits / 8) * values.len() as u64;
        let (scale, width) =
            (node.indexing.map_or(1, |indexing| indexing.scale), u64::from(self.analysis.width));
        let stride = match self.analysis.facts(node.index()).stride {
            Some(step) if step.unsigned_abs() <= MAX_SPAN => step.checked_mul(scale)?,
            None if scale > 0 && size as i64 % scale == 0 => size as i64,
            _ => return None,
        };
        let fits = stride.unsigned_abs() <= MAX_SPAN / width && stride % size as i64 == 0;
        let allowed = match access.space {
            Space::Local => stride == 0,
            Space::Param => stride == 0 && matches!(node.op, Op::Load(_)),
            _ => true,
        };
        (fits && allowed).then(|| Run { node, access, element, size, stride, slow: self.text.fresh("slow") })
    }

    fn inline(&mut self, run: &Run) -> Vec<Name> {
        let (start, width) = (self.start_address(run), self.analysis.width);
        let lowest = self.text.with("add", I64, &start, (run.stride.min(0) * i64::from(width - 1)) as u64);
        let pointer = match run.access.space {
            Space::Global | Space::Generic => {
                self.check_arena(run, &lowest);
                value!(self.text, "inttoptr i64 {lowest} to ptr")
            }
            Space::Shared => {
                let limit = self.text.invariant(I64, "%header", offset_of!(Header, shared_size));
                self.check_offsets(run, &start, self.plan.shared_size, &limit);
                self.text.offset("%shared", &lowest)
            }
            Space::Param => {
                // Storage for the arguments is rounded up, so an aligned access that starts inside fits.
                self.check_offsets(run, &start, self.plan.param_size, &self.plan.param_size.to_string());
                self.text.offset("%params", &lowest)
            }
            Space::Local => {
                let limit = (u64::from(self.plan.local_size) + 1).saturating_sub(run.size);
                self.check_offsets(run, &start, self.plan.local_size, &limit.to_string());
                if width > 1 {
                    return self.interleaved(run, &start);
                }
                self.text.offset("%local", &lowest)
            }
        };
        if run.is_store() {
            self.store_run(run, &pointer);
            return Vec::new();
        }
        self.load_run(run, &pointer)
    }

    /// Lane 0's address as an `i64`, after checking that the active lanes follow from it by the run's stride.
    fn start_address(&mut self, run: &Run) -> Name {
        let (index, width) = (run.node.index(), self.analysis.width);
        let (ty, scale) = (self.scalar_type(index), run.node.indexing.map_or(1, |indexing| indexing.scale));
        let known_step = self.analysis.facts(index).stride;
        let step = known_step.unwrap_or_else(|| run.stride / scale);
        let first = if known_step.is_some() { self.scalar(index) } else { self.in_lane(index, "0") };
        let first = value!(self.text, "freeze {ty} {first}");
        if known_step.is_none() {
            let (expected, actual) = (self.ramp(ty.times(width), &first, step), self.vector(index));
            let differ = self.text.binary("icmp ne", ty.times(width), &expected, &actual);
            let differ = self.compress(&differ);
            let differ = self.text.binary("and", I32, &differ, &self.mask);
            let even = self.text.with("icmp eq", I32, &differ, 0);
            self.text.expect(&even, &run.slow);
        }
        // A 32-bit address is read as signed, so that an inactive lane may lie just below zero.
        let Some(Indexing { signed, scale }) = run.node.indexing else {
            return self.text.resize(ty, &first, 64, true);
        };
        let wide = self.text.resize(ty, &first, 64, signed);
        let (reach, least) = (step * i64::from(width - 1), if signed { i64::from(i32::MIN) } else { 0 });
        let inside = match reach < 0 {
            true => self.text.with("icmp sge", I64, &wide, (least - reach) as u64),
            false => self.text.with("icmp sle", I64, &wide, (least + i64::from(u32::MAX) - reach) as u64),
        };
        self.text.expect(&inside, &run.slow);
        let offset = self.text.with("mul", I64, &wide, scale as u64);
        let address = self.text.binary("add", I64, &self.scalar(run.node.args[0]), &offset);
        value!(self.text, "freeze i64 {address}")
    }

    /// Every lane, active or not, must be inside the arena.
    fn check_arena(&mut self, run: &Run, lowest: &str) {
        let fields = [offset_of!(Header, arena_start), offset_of!(Header, arena_limit)];
        let [start, limit] = fields.map(|field| self.text.invariant(I64, "%header", field));
        let offset = self.text.binary("sub", I64, lowest, &start);
        // Rotating moves any misaligned bits to the top, where they fail the same comparison.
        let shift = u64::from(run.size.ilog2());
        let rotated = self.text.overloaded("fshr", I64, &[&offset, &offset, &shift.to_string()]);
        let limit = self.text.with("lshr", I64, &limit, shift);
        let inside = self.text.binary("icmp ult", I64, &rotated, &limit);
        self.text.expect(&inside, &run.slow);
    }

    /// The active lanes must be aligned and start below `limit`. `certain` bytes are known to exist.
    fn check_offsets(&mut self, run: &Run, start: &str, certain: u32, limit: &str) {
        let facts = self.analysis.facts(run.node.index());
        let mut tests = Vec::new();
        if facts.lane_align() < run.size.ilog2() {
            let misalignment = self.text.with("and", I64, start, run.size - 1);
            tests.push(self.text.with("icmp eq", I64, &misalignment, 0));
        }
        if facts.high + run.size > certain.into() {
            let ends = if run.stride == 0 {
                vec!["0".into()]
            } else {
                vec![self.first_active_lane(), self.last_active_lane()]
            };
            for lane in ends {
                let lane = self.text.resize(I32, &lane, 64, false);
                let distance = self.text.with("mul", I64, &lane, run.stride as u64);
                let address = self.text.binary("add", I64, start, &distance);
                tests.push(self.text.binary("icmp ult", I64, &address, limit));
            }
        }
        if let Some(all) = tests.into_iter().reduce(|a, b| self.text.binary("and", I1, &a, &b)) {
            self.text.expect(&all, &run.slow);
        }
    }

    fn element_at(&mut self, run: &Run, pointer: &str, position: u32) -> Name {
        self.text.offset(pointer, position * run.element.bits / 8)
    }

    fn load_run(&mut self, run: &Run, pointer: &str) -> Vec<Name> {
        let (width, element, volatile) = (self.analysis.width, run.element, run.volatile());
        let (ty, bytes) = (element.times(width), u64::from(element.bits / 8));
        let load_one = |emitter: &mut Self, lane, number| {
            let at = emitter.element_at(run, pointer, run.position(lane, number, width));
            value!(emitter.text, "load {volatile} {element}, ptr {at}")
        };
        let outs = (0..).zip(&run.node.outs);
        if run.stride == 0 {
            let one = |(number, &out)| {
                let value = load_one(self, 0, number);
                self.text.splat(self.kept_as(out).0, &value)
            };
            return outs.map(one).collect();
        }
        if run.stride.unsigned_abs() <= run.size.max(WIDE_LOAD_STRIDE * bytes) {
            let wide = element.times(width * (run.stride.unsigned_abs() / bytes) as u32);
            let all = value!(self.text, "load {volatile} {wide}, ptr {pointer}, align {bytes}");
            let pick = |(number, _)| {
                self.text.shuffle(wide, [&all, "undef"], width, |n| run.position(n, number, width))
            };
            return outs.map(pick).collect();
        }
        let gather = |(number, _)| {
            (0..width).fold("undef".into(), |vector: Name, lane| {
                let value = load_one(self, lane, number);
                value!(self.text, "insertelement {ty} {vector}, {element} {value}, i32 {lane}")
            })
        };
        outs.map(gather).collect()
    }

    fn store_run(&mut self, run: &Run, pointer: &str) {
        let (width, element, volatile) = (self.analysis.width, run.element, run.volatile());
        let (data, mask) = (run.node.data(), self.mask.clone());
        let dense = run.stride.unsigned_abs() == run.size;
        // Writing back the old values of inactive lanes would race with other workers, except in shared memory.
        let blends = dense && run.access.space == Space::Shared && !self.full();
        if run.stride != 0 && !blends {
            let full = self.text.with("icmp eq", I32, &mask, self.all_lanes());
            self.text.expect(&full, &run.slow);
        }
        if !dense {
            // Where all lanes have one address, the last writes last.
            let lanes = if run.stride == 0 {
                vec![self.last_active_lane()]
            } else {
                (0..width).map(|n| n.to_string()).collect()
            };
            for (number, &var) in (0..).zip(data) {
                for (position, lane) in (0..).zip(&lanes) {
                    let value = self.in_lane(var, lane);
                    let at = self.element_at(run, pointer, run.position(position, number, width));
                    line!(self.text, "store {volatile} {element} {value}, ptr {at}");
                }
            }
            return;
        }
        let (count, bytes) = (data.len() as u32, element.bits / 8);
        let wide = element.times(width * count);
        let lane_at =
            |position: u32| if run.stride < 0 { width - 1 - position / count } else { position / count };
        let vectors = data.iter().map(|&var| self.vector(var)).collect();
        let joined = self.text.concatenate(element.times(width), vectors);
        let mut values =
            self.text.shuffle(wide, [&joined, "undef"], wide.lanes, |n| n % count * width + lane_at(n));
        if blends {
            let flags = self.expand(&mask, element.bits);
            let flags = self.text.shuffle(I1.times(width), [&flags, "undef"], wide.lanes, lane_at);
            let old = value!(self.text, "load {wide}, ptr {pointer}, align {bytes}");
            values = self.text.select(&flags, wide, &values, &old);
        }
        line!(self.text, "store {volatile} {wide} {values}, ptr {pointer}, align {bytes}");
    }
}
