//! Fields: accesses that form no run, at constant distances from each other in every lane.
//!
//! A struct has them, and so has an unrolled loop along a row. They share one check, and one visit to each lane.

use anywarp_ir::{Op, Order, Space};

use super::Shape;
use super::gather::Destination;
use crate::emit::Emitter;
use crate::emit::text::{Name, value};
use crate::ssa::Node;

/// How many loads are taken together, and how far from the first they may be.
const MAX_LOADS: usize = 16;
const MAX_DISTANCE: u64 = 128;
/// How many stores are taken together.
const MAX_STORES: usize = 8;

/// An access, and its distance from the lowest of its fields.
pub(super) type Field<'n> = (Shape<'n>, u64);

fn from_lowest(accesses: Vec<(Shape<'_>, i64)>) -> Vec<Field<'_>> {
    let lowest = accesses.iter().map(|access| access.1).min().unwrap_or(0);
    accesses.into_iter().map(|(shape, distance)| (shape, distance.abs_diff(lowest))).collect()
}

impl<'a> Emitter<'a> {
    /// The nodes after this position in the block, other than plain arithmetic, with their positions.
    pub(super) fn effects_after(&self, position: usize) -> impl Iterator<Item = (usize, &'a Node)> {
        let nodes = self.analysis.function.blocks[self.block].nodes.iter().enumerate().skip(position + 1);
        nodes.filter(|(_, node)| !(node.op.is_pure() && self.is_inline(node)))
    }

    /// How far `other` is past `first` in every lane, if they are alike and that is a known multiple of their size.
    pub(super) fn distance(&self, first: &Shape, other: &Shape) -> Option<i64> {
        let [(root, offset), (other_root, other_offset)] =
            [first, other].map(|it| self.analysis.peel(it.node.args[0]));
        let kind = |it: &Shape| (it.access, it.size, it.node.indexing.map(|how| (how, it.node.index())));
        let distance = self.analysis.function.ty(root).signed(other_offset.wrapping_sub(offset));
        (root == other_root && kind(first) == kind(other) && distance % first.size as i64 == 0)
            .then_some(distance)
    }

    fn may_be_field(&self, shape: &Shape) -> bool {
        !matches!(shape.node.op, Op::Atomic(..))
            && !matches!(shape.access.space, Space::Local | Space::Param)
            && (shape.access.order, shape.count) == (Order::Weak, 1)
            && !self.is_run(shape)
            && self.can_scatter(shape)
    }

    fn as_field(&self, first: &Shape, other: Shape<'a>) -> Option<(Shape<'a>, i64)> {
        let near = self.distance(first, &other).filter(|distance| distance.unsigned_abs() <= MAX_DISTANCE);
        Some((other, near.filter(|_| self.may_be_field(&other))?))
    }

    /// The load at this position and the later ones that go with it, in the program's order.
    pub(super) fn fields_loaded(&self, first: Shape<'a>, position: usize) -> Vec<Field<'a>> {
        if !self.may_be_field(&first) {
            return Vec::new();
        }
        let all = [first].into_iter().chain(self.loads_ahead(&first, position));
        from_lowest(all.filter_map(|other| self.as_field(&first, other)).take(MAX_LOADS).collect())
    }

    /// The store at this position and those straight after it, as far as they leave no gap and do not overlap.
    pub(super) fn fields_stored(&mut self, first: Shape<'a>, position: usize) -> Vec<Field<'a>> {
        if !self.may_be_field(&first) {
            return Vec::new();
        }
        let as_store = |(at, node): (usize, &'a Node)| match node.op {
            Op::Store(_) => Some((at, self.as_field(&first, self.shape(node))?)),
            _ => None,
        };
        let later = self.effects_after(position).map_while(as_store);
        let (positions, stores): (Vec<_>, Vec<_>) =
            [(position, (first, 0))].into_iter().chain(later).take(MAX_STORES).unzip();
        let tiles = |fields: &Vec<Field>| {
            (0..fields.len() as u64).all(|n| fields.iter().any(|field| field.1 == n * first.size))
        };
        let prefixes = (1..=stores.len()).rev().map(|count| from_lowest(stores[..count].to_vec()));
        let fields = prefixes.into_iter().find(tiles).unwrap_or_default();
        self.stored_until = positions[fields.len() - 1] + 1;
        fields
    }

    /// Computes the fields' operands now, and gives the lowest field.
    fn prepare(&mut self, fields: &[Field<'a>]) -> Shape<'a> {
        fields.iter().flat_map(|field| &field.0.node.args).for_each(|&arg| self.recompute(arg));
        let lowest = fields.iter().find(|field| field.1 == 0).expect("distances are from the lowest").0;
        self.freeze_index(&lowest);
        lowest
    }

    /// Finds where to load each field from.
    pub(super) fn locate_fields(&mut self, fields: &[Field<'a>]) {
        let one = self.prepare(fields);
        let all = Shape { size: fields.iter().map(|field| field.1).max().unwrap_or(0) + one.size, ..one };
        let (free, room) =
            (self.free_for_bundles(), (one.size * u64::from(self.analysis.width)).next_multiple_of(64));
        let places: Vec<usize> = (free..).step_by(room as usize).take(fields.len()).collect();
        self.bundles_end = free + fields.len() * room as usize;
        let buffers: Vec<Name> = places.iter().map(|&at| self.buffer(at, room as usize)).collect();

        let [scattered, slow, buffered, located] =
            ["scattered", "slow", "buffered", "located"].map(|stem| self.text.fresh(stem));
        let mut direct = vec![String::new(); fields.len()];
        if let Some(stride) = one.run {
            let pointer = self.check_run(&all, stride, [0, 0], &scattered);
            for (direct, (_, distance)) in direct.iter_mut().zip(fields) {
                *direct = format!(", [{}, %{}]", self.text.offset(&pointer, distance), self.text.here);
            }
            self.text.jump(&located);
            self.text.label(&scattered);
        }
        let lanes = self.check_scattered(&all, &slow);
        let mut destinations: Vec<Destination> =
            fields.iter().map(|field| field.1).zip(buffers.clone()).collect();
        destinations.sort();
        self.gather(&one, &lanes, &destinations);
        self.text.jump(&buffered);
        self.text.label(&slow);
        fields.iter().zip(places).for_each(|((shape, _), at)| self.access_in_rust(shape, at, shape.dense()));
        for label in [&buffered, &located] {
            self.text.jump(label);
            self.text.label(label);
        }
        for (((shape, _), buffer), direct) in fields.iter().zip(buffers).zip(direct) {
            let pointer = value!(self.text, "phi ptr [{buffer}, %{buffered}]{direct}");
            self.located.insert(shape.node.outs[0], pointer);
        }
    }

    /// Stores the fields as one vector would be, but with the alignment of one field.
    pub(super) fn store_fields(&mut self, fields: &[Field<'a>]) {
        let lowest = self.prepare(fields);
        let mut in_memory = fields.to_vec();
        in_memory.sort_by_key(|field| field.1);
        let mut node = lowest.node.clone();
        node.args.insert_many(2, in_memory[1..].iter().map(|field| field.0.node.data()[0]));
        self.write(&Shape { align: lowest.align, ..self.shape(&node) }, fields);
    }
}
