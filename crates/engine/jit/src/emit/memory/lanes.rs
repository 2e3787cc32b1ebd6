//! Loops over the lanes of an access whose addresses have been checked but form no run.
//!
//! They are loops, not straight code, to keep compile time down. Hardware gathers are no faster on many processors.

use std::mem::offset_of;

use anywarp_exec::Header;
use anywarp_ir::{AtomicOp, BinOp, Op, Space};

use super::check::Scattered;
use crate::emit::{Emitter, arithmetic, float};
use crate::passes::memory::{BUFFER, Shape, locked_instruction};
use crate::passes::methods::Method;
use crate::text::{I32, Value, instruction, line};

/// How many lanes one iteration of a scatter visits.
const CHUNK: u32 = 8;

/// Repeats `body`, which takes a state and gives the next, until the state is `last`.
fn repeat<'a>(first: Value<'a>, last: u32, body: impl FnOnce(Value<'a>) -> Value<'a>) {
    let text = first.text;
    let ([head, tail, after], before, again) =
        (text.labels(["lanes", "again", "visited"]), text.here(), text.reserve(first.ty));
    text.fall_into(head);
    let next = body(text.merge([(first, before), (again, tail)]));
    text.fall_into(tail);
    line!(text, "{} = add {next}, 0", again.bare());
    next.equals(last).branch(after, head);
    text.start(after);
}

/// Calls `body` with the first lane of each chunk of this many.
pub(super) fn each_chunk<'a>(e: &Emitter<'a>, chunk: u32, body: impl FnOnce(Value<'a>)) {
    if chunk == e.width {
        return body(e.mask.like(0));
    }
    repeat(e.mask.like(0), e.width, |first| {
        body(first);
        first + chunk
    });
}

impl<'a> Scattered<'a> {
    /// Puts the indices where [`places`](Self::places) finds them.
    pub(super) fn stage(&self, e: &Emitter<'a>, indices: Value<'a>) {
        if self.even.is_none() {
            e.pointer("stage").holding(indices.ty).aligned(8).set(indices);
        }
    }

    /// Where the bytes of `count` lanes are, from lane `first` on.
    pub(super) fn places(&self, e: &Emitter<'a>, first: Value<'a>, count: u32) -> Vec<Value<'a>> {
        let (ty, first) = (self.indices.ty.element(), first.resize(64));
        let place = |lane: Value<'a>| {
            let index = match self.even {
                Some((start, step)) => start.resize(64) + lane * step,
                None => e.pointer("stage").item((ty.bits / 8).into(), lane).holding(ty).get().resize(64),
            };
            self.base.offset(index * self.scale)
        };
        (0..count).map(|n| place(first + n)).collect()
    }
}

/// Stores each active lane's values from the buffer, or applies its atomic and leaves the old value there.
pub(super) fn scatter<'a>(e: &Emitter<'a>, shape: &Shape, scattered: &Scattered<'a>) {
    if !e.full() && shape.access.space != Space::Shared {
        scattered.stage(e, scattered.indices);
        return repeat(e.mask, 0, |left| {
            let lane = left.count_zeros("cttz");
            put(e, shape, lane, scattered.places(e, lane, 1)[0]);
            left & (left - 1)
        });
    }
    // Any inactive lanes write to the padding after shared memory.
    let end = e.pointer("header").invariant(I32, offset_of!(Header, shared_size));
    scattered
        .stage(e, e.blend(e.mask, scattered.indices, end.resize(scattered.indices.ty.bits).splat(e.width)));
    let chunk = CHUNK.min(e.width);
    each_chunk(e, chunk, |first| {
        // Where a processor does not guess that a load misses earlier stores, it must know their addresses first.
        (0..chunk)
            .zip(scattered.places(e, first, chunk))
            .for_each(|(n, place)| put(e, shape, first + n, place));
    });
}

fn put<'a>(e: &Emitter<'a>, shape: &Shape, lane: Value<'a>, place: Value<'a>) {
    let (element, own) = (shape.ty(), e.stage(BUFFER, 0).item(shape.dense() as u64, lane));
    let mut new = match shape.node.data() {
        &[only] if e.analysis.facts(only).is_uniform() => e.scalar(only),
        _ => {
            own.holding(if shape.count == 1 { element } else { element.times(shape.count) }).aligned(1).get()
        }
    };
    if let Op::Atomic(op, access) = shape.node.op {
        let locked = locked_instruction(op).filter(|_| access.space != Space::Shared);
        let old = match locked {
            Some(name) => instruction!(e.text, element, "atomicrmw {name} {place}, {new} seq_cst"),
            None => place.holding(element).get(),
        };
        if !shape.node.outs.is_empty() {
            own.holding(element).set(old);
        }
        new = match op {
            _ if locked.is_some() => return,
            AtomicOp::Cas => {
                let [expected, new] = [0, 1].map(|n| new.lane(n));
                old.equals(expected).select(new, old)
            }
            AtomicOp::Binary(op @ BinOp::FAdd) => {
                float::compute(Op::Binary(op), &[old, new], element, &Method::Usual)
            }
            AtomicOp::Binary(op) => arithmetic::integer(op, old, new, &Method::Usual),
            AtomicOp::Exchange | AtomicOp::Apply(_) => new,
        };
    }
    place.holding(new.ty).aligned(1).volatile(shape.is_volatile()).set(new);
}
