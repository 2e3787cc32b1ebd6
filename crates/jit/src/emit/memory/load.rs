//! Loads. Neighbouring ones are checked together and ahead, which leaves the code that uses them free of branches.

use anywarp_ir::{Op, Order, Space, Var, WARP};

use super::check::MAX_SPAN;
use super::{BUFFER, Shape};
use crate::emit::Emitter;
use crate::emit::text::{Name, value};

/// How many pointers are checked together. Each takes a register until its last load.
const MAX_BUNDLES: usize = 6;
/// How many instructions ahead loads are looked for.
const LOOK_AHEAD: usize = 256;
/// Where on the stage the buffers of bundles start: past that of any other load, which may come between.
const BUNDLE_BUFFERS: usize = BUFFER + 64 * WARP;

/// Runs of one shape at known distances from the first, which share a check and a pointer.
struct Bundle<'n> {
    members: Vec<(Shape<'n>, i64)>,
    stride: i64,
    extent: [i64; 2],
}

impl Bundle<'_> {
    /// How far before lane 0 of the first member the lowest byte is, and how many bytes there are from there.
    fn reach(&self, width: u32) -> (usize, usize) {
        let ([below, above], lanes) = (self.extent, self.stride.abs() * i64::from(width));
        let size = self.members[0].0.size as i64;
        (
            (-below - self.stride.min(0) * i64::from(width - 1)) as usize,
            (above - below + lanes + size) as usize,
        )
    }
}

impl<'a> Emitter<'a> {
    pub(super) fn load(&mut self, shape: Shape<'a>, position: usize) {
        let key = shape.node.outs[0];
        if !self.located.contains_key(&key) {
            if self.is_run(&shape) {
                self.locate_runs(shape, position);
            } else if let fields @ [_, _, ..] = &self.fields_loaded(shape, position)[..] {
                self.locate_fields(fields);
            } else {
                let pointer = self.outline(&shape, |this| this.locate_lanes(&shape));
                self.located.insert(key, pointer);
            }
        }
        let pointer = self.located.remove(&key).unwrap_or_default();
        self.prefetch_in_loop(&shape, &pointer);
        let values = self.unpack(&shape, &pointer, shape.pitch());
        shape.node.outs.iter().zip(values).for_each(|(&out, value)| self.define(out, value));
    }

    /// Finds where to load from, for a load whose lanes may be anywhere.
    fn locate_lanes(&mut self, shape: &Shape) -> Name {
        let [scattered, slow, buffered, located] =
            ["scattered", "slow", "buffered", "located"].map(|s| self.text.fresh(s));
        let buffer = self.buffer(BUFFER, shape.size as usize * self.analysis.width as usize);
        let mut direct = String::new();
        if let Some(stride) = shape.run {
            let pointer = self.check_run(shape, stride, [0, 0], &scattered);
            direct = format!(", [{pointer}, %{}]", self.text.here);
            self.text.jump(&located);
            self.text.label(&scattered);
        }
        if self.can_scatter(shape) {
            let lanes = self.check_scattered(shape, &slow);
            self.gather(shape, &lanes, &[(0, buffer.clone())]);
            self.text.jump(&buffered);
            self.text.label(&slow);
        }
        self.access_in_rust(shape, BUFFER, shape.dense());
        for label in [&buffered, &located] {
            self.text.jump(label);
            self.text.label(label);
        }
        value!(self.text, "phi ptr [{buffer}, %{buffered}]{direct}")
    }

    /// Finds where to load from, for a run and for the others that can be checked now.
    fn locate_runs(&mut self, first: Shape<'a>, position: usize) {
        let bundles = self.bundles(first, position);
        let slow = self.retry.clone().unwrap_or_else(|| self.text.fresh("slow"));
        let check =
            |bundle: &Bundle| self.check_run(&bundle.members[0].0, bundle.stride, bundle.extent, &slow);
        let mut pointers: Vec<Name> = bundles.iter().map(check).collect();
        if self.retry.is_none() {
            pointers = self.fall_back_on_rust(&bundles, &pointers, &slow);
        }
        for (bundle, pointer) in bundles.iter().zip(pointers) {
            self.prefetch_along_row(&bundle.members[0].0, &pointer);
            for (shape, distance) in &bundle.members {
                let pointer = self.text.offset(&pointer, distance);
                self.located.insert(shape.node.outs[0], pointer);
            }
        }
    }

    /// Has Rust fill a buffer for each bundle at the label `slow`. Gives pointers to those, or else the `direct` ones.
    fn fall_back_on_rust(&mut self, bundles: &[Bundle], direct: &[Name], slow: &str) -> Vec<Name> {
        let (width, located, fast_end) =
            (self.analysis.width, self.text.fresh("located"), self.text.here.clone());
        self.text.jump(&located);

        self.text.label(slow);
        let mut buffers = Vec::new();
        let mut free = self.free_for_bundles();
        for bundle in bundles {
            let (before, size) = bundle.reach(width);
            buffers.push(self.buffer(free + before, size - before));
            for (shape, distance) in &bundle.members {
                self.access_in_rust(
                    shape,
                    (free + before).wrapping_add_signed(*distance as isize),
                    bundle.stride,
                );
            }
            free += size.next_multiple_of(64);
        }
        self.bundles_end = free;
        let slow_end = self.text.here.clone();
        self.text.jump(&located);

        self.text.label(&located);
        let merge = |(direct, buffer): (&Name, &Name)| {
            value!(self.text, "phi ptr [{direct}, %{fast_end}], [{buffer}, %{slow_end}]")
        };
        direct.iter().zip(&buffers).map(merge).collect()
    }

    /// Where on the stage the loads that were located ahead leave room for more buffers.
    pub(super) fn free_for_bundles(&self) -> usize {
        if self.located.is_empty() { BUNDLE_BUFFERS } else { self.bundles_end }
    }

    /// The later loads that may be located along with `first`. They end at anything that might write memory, or the
    /// part of the stage where their buffers will be.
    pub(super) fn loads_ahead(&self, first: &Shape, position: usize) -> Vec<Shape<'a>> {
        let movable = |op| matches!(op, Op::Load(it) if it.order == Order::Weak && it.space != Space::Local);
        let ahead = if first.access.order == Order::Weak { LOOK_AHEAD } else { 0 };
        let later =
            self.effects_after(position).take_while(|&(at, node)| at <= position + ahead && movable(node.op));
        later
            .filter(|(_, node)| !self.located.contains_key(&node.outs[0]))
            .map(|(_, node)| self.shape(node))
            .collect()
    }

    /// Sorts `first` and the runs after it into bundles, computing their addresses now.
    fn bundles(&mut self, first: Shape<'a>, position: usize) -> Vec<Bundle<'a>> {
        let start =
            |shape: Shape<'a>| Bundle { members: vec![(shape, 0)], stride: shape.pitch(), extent: [0, 0] };
        let mut bundles = vec![start(first)];
        for shape in self.loads_ahead(&first, position) {
            let node = shape.node;
            if shape.run.is_none() || !node.args.iter().all(|&arg| self.can_hoist(arg, 0)) {
                continue;
            }
            if !bundles.iter_mut().any(|bundle| self.admit(bundle, shape)) {
                if bundles.len() == MAX_BUNDLES {
                    break;
                }
                bundles.push(start(shape));
            }
            node.args.iter().for_each(|&arg| self.recompute(arg));
        }
        bundles
    }

    /// Whether a value is a scalar that is at hand, or follows from such by a few pure instructions.
    fn can_hoist(&self, var: Var, depth: u32) -> bool {
        let follows = |node: &crate::ssa::Node| {
            depth < 6
                && node.op.is_pure()
                && self.is_inline(node)
                && node.args.iter().all(|&arg| self.can_hoist(arg, depth + 1))
        };
        let at_hand = self.values.contains_key(&var) || self.analysis.function.constant(var).is_some();
        !self.analysis.varies(var) && (at_hand || self.analysis.node(var).is_some_and(follows))
    }

    /// Adds a run to a bundle, if it belongs there.
    fn admit(&self, bundle: &mut Bundle<'a>, shape: Shape<'a>) -> bool {
        let first = bundle.members[0].0;
        let Some(distance) = self.distance(&first, &shape) else { return false };
        // Runs that overlap share places in the buffer, which is wrong if an index wraps between their lanes.
        let fits =
            shape.run == first.run && shape.node.indexing.is_none() && distance.unsigned_abs() < MAX_SPAN;
        let (before, [below, above]) = (bundle.extent, bundle.extent);
        if fits {
            bundle.extent = [below.min(distance), above.max(distance)];
        }
        if !fits || bundle.reach(self.analysis.width).1 as u64 > MAX_SPAN {
            bundle.extent = before;
            return false;
        }
        bundle.members.push((shape, distance));
        true
    }
}
