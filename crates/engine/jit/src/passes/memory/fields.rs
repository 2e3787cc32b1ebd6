//! Fields: accesses that form no run, at constant distances from each other in every lane.
//!
//! A struct has them, and so has an unrolled loop along a row. They share one check, and one visit to each lane.

use anywarp_ir::{Op, Space};

use super::{BUFFER, Part, Pending, Shape};
use crate::analysis::Analysis;
use crate::passes::steps::{Draft, Step};
use crate::ssa::Node;

/// How many loads are taken together, and how far from the first they may be.
const MAX_LOADS: usize = 16;
const MAX_DISTANCE: u64 = 128;
/// How many stores are taken together.
const MAX_STORES: usize = 8;

/// An access, and its distance from another.
type Field = (Shape, i64);

fn as_field(analysis: &Analysis, first: &Shape, other: Shape) -> Option<Field> {
    let may_be = |shape: &Shape| {
        (shape.is_global() || shape.access.space == Space::Shared)
            && !(shape.is_atomic() || shape.is_volatile() || shape.is_run)
            && shape.count == 1
            && shape.can_scatter()
    };
    let distance =
        first.distance_to(&other, analysis).filter(|distance| distance.unsigned_abs() <= MAX_DISTANCE)?;
    (may_be(first) && may_be(&other)).then_some((other, distance))
}

fn alone(shape: Shape) -> (Shape, Vec<Part>) {
    (shape.clone(), vec![Part { shape, distance: 0, buffer: BUFFER }])
}

/// Computes the fields' operands now. Gives the lowest field, and all with their distances from that.
fn prepare(
    draft: &mut Draft,
    fields: Vec<Field>,
    mut buffer: impl FnMut(i64) -> usize,
) -> (Shape, Vec<Part>) {
    draft.compute(fields.iter().flat_map(|field| field.0.node.args.iter().copied()));
    let (lowest, least) = fields.iter().min_by_key(|field| field.1).expect("there are fields").clone();
    draft.steps.push(Step::Freeze(lowest.node.index()));
    let part = |(shape, distance): Field| Part {
        shape,
        distance: distance - least,
        buffer: buffer(distance - least),
    };
    (lowest, fields.into_iter().map(part).collect())
}

/// A load with those among the loads `ahead` that go with it: what they cover, and each in the program's order.
pub(super) fn loaded(
    analysis: &Analysis,
    draft: &mut Draft,
    pending: &mut Pending,
    first: Shape,
    ahead: Vec<Shape>,
) -> (Shape, Vec<Part>) {
    let others = ahead.into_iter().filter_map(|other| as_field(analysis, &first, other));
    let fields: Vec<Field> = [(first.clone(), 0)].into_iter().chain(others).take(MAX_LOADS).collect();
    if fields.len() == 1 {
        return alone(first);
    }
    let (lowest, parts) =
        prepare(draft, fields, |_| pending.buffer(first.size as usize * analysis.width as usize));
    let size = parts.iter().map(|part| part.distance as u64).max().unwrap_or(0) + lowest.size;
    (Shape { size, ..lowest }, parts)
}

/// The store at this position with those straight after it, as far as they leave no gap and do not overlap. They are
/// stored as one vector would be, but with the alignment of one field.
pub(super) fn stored(
    analysis: &Analysis,
    draft: &mut Draft,
    first: Shape,
    position: usize,
) -> (Shape, Vec<Part>) {
    let as_store = |node: &Node| match node.op {
        Op::Store(_) => as_field(analysis, &first, Shape::new(analysis, node)),
        _ => None,
    };
    let later = draft.effects_after(position, usize::MAX).map_while(as_store);
    let mut fields: Vec<Field> = [(first.clone(), 0)].into_iter().chain(later).take(MAX_STORES).collect();
    let tile = |fields: &[Field]| {
        let least = fields.iter().map(|field| field.1).min().unwrap_or(0);
        (0..fields.len() as i64).all(|n| fields.iter().any(|field| field.1 == least + n * first.size as i64))
    };
    while !tile(&fields) {
        fields.pop();
    }
    if fields.len() == 1 {
        return alone(first);
    }
    let (Shape { mut node, align, .. }, parts) =
        prepare(draft, fields, |distance| BUFFER + distance as usize);
    let mut in_memory: Vec<&Part> = parts.iter().collect();
    in_memory.sort_by_key(|part| part.distance);
    node.args.insert_many(2, in_memory[1..].iter().map(|part| part.shape.node.data()[0]));
    (Shape { align, ..Shape::new(analysis, &node) }, parts)
}
