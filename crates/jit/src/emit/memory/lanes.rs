//! Loops over the lanes of an access whose addresses have been checked but form no run.
//!
//! They are loops, not straight code, to keep compile time down. Hardware gathers are no faster on many processors.

use std::mem::offset_of;

use anywarp_exec::Header;
use anywarp_ir::{AtomicOp, BinOp, Op, Space};

use super::check::Scattered;
use super::{BUFFER, Shape};
use crate::emit::Emitter;
use crate::emit::text::{I32, I64, Name, line, value};

/// How many lanes one iteration of a scatter visits.
const CHUNK: u32 = 8;

impl Emitter<'_> {
    /// Repeats `body`, which takes an `i32` state and gives the next, until the state is `last`.
    fn repeat(&mut self, first: &str, last: u64, body: impl FnOnce(&mut Self, &str) -> Name) {
        let [head, tail, after] = ["lanes", "again", "visited"].map(|stem| self.text.fresh(stem));
        let before = self.text.here.clone();
        self.text.jump(&head);
        self.text.label(&head);
        let state = value!(self.text, "phi i32 [{first}, %{before}], [%{tail}.next, %{tail}]");
        let next = body(self, &state);
        self.text.jump(&tail);
        self.text.label(&tail);
        line!(self.text, "%{tail}.next = add i32 {next}, 0");
        let finished = self.text.with("icmp eq", I32, &next, last);
        self.text.branch(&finished, &after, &head);
        self.text.label(&after);
    }

    /// Calls `body` with the first lane of each chunk of this many.
    pub(super) fn each_chunk(&mut self, chunk: u32, body: impl FnOnce(&mut Self, &str)) {
        if chunk == self.analysis.width {
            return body(self, "0");
        }
        self.repeat("0", self.analysis.width.into(), |this, first| {
            body(this, first);
            this.text.with("add", I32, first, chunk.into())
        });
    }

    /// A lane's item in an array whose items have this size.
    pub(super) fn item(&mut self, array: &str, size: u64, lane: &str) -> Name {
        value!(self.text, "getelementptr [{size} x i8], ptr {array}, i32 {lane}")
    }

    /// Puts the indices where [`places`](Self::places) finds them.
    pub(super) fn stage_indices(&mut self, scattered: &Scattered, indices: &str) {
        if scattered.even.is_none() {
            line!(self.text, "store {} {indices}, ptr %stage, align 8", scattered.ty);
        }
    }

    /// Where the bytes of `count` lanes are, from lane `first` on.
    pub(super) fn places(&mut self, scattered: &Scattered, first: &str, count: u32) -> Vec<Name> {
        let (ty, text) = (scattered.ty.element(), &mut self.text);
        let first = text.resize(I32, first, 64, false);
        let mut place = |n: u32| {
            let lane = text.with("add", I64, &first, n.into());
            let index = if let Some((start, step)) = &scattered.even {
                let (start, distance) =
                    (text.resize(ty, start, 64, false), text.with("mul", I64, &lane, *step as u64));
                text.binary("add", I64, &start, &distance)
            } else {
                let at = value!(text, "getelementptr {ty}, ptr %stage, i64 {lane}");
                let index = text.load(ty, &at);
                text.resize(ty, &index, 64, false)
            };
            let offset = text.with("mul", I64, &index, scattered.scale);
            text.offset(&scattered.base, offset)
        };
        (0..count).map(&mut place).collect()
    }

    /// Whether [`scatter`](Self::scatter) can do this store or atomic. Only this thread uses the block's shared
    /// memory, so any atomic there is a plain load and store.
    pub(super) fn scatters(&self, shape: &Shape) -> bool {
        self.can_scatter(shape)
            && match shape.node.op {
                Op::Atomic(AtomicOp::Apply(_), _) => false,
                Op::Atomic(AtomicOp::Binary(op), _) if op.is_float() && op != BinOp::FAdd => false,
                // Rust merges the lanes that update one address, which matters most when all of them do.
                Op::Atomic(op, access) if access.space != Space::Shared => {
                    native(op).is_some() && !self.analysis.facts(shape.node.index()).is_uniform()
                }
                _ => true,
            }
    }

    /// Stores each active lane's values from the buffer, or applies its atomic and leaves the old value there.
    pub(super) fn scatter(&mut self, shape: &Shape, scattered: &Scattered) {
        let (ty, width, mask) = (scattered.ty, self.analysis.width, self.mask.clone());
        if !self.full() && shape.access.space != Space::Shared {
            self.stage_indices(scattered, &scattered.indices);
            return self.repeat(&mask, 0, |this, left| {
                let lane = this.text.count_zeros("cttz", I32, left);
                let place = this.places(scattered, &lane, 1);
                this.put(shape, &lane, &place[0]);
                let below = this.text.with("sub", I32, left, 1);
                this.text.binary("and", I32, left, &below)
            });
        }
        // Any inactive lanes write to the padding after shared memory.
        let end = self.text.invariant(I32, "%header", offset_of!(Header, shared_size));
        let end = self.text.resize(I32, &end, ty.bits, false);
        let padding = self.text.splat(ty, &end);
        let indices = self.blend(ty, &mask, &scattered.indices, &padding);
        self.stage_indices(scattered, &indices);
        let chunk = CHUNK.min(width);
        self.each_chunk(chunk, |this, first| {
            // Where a processor does not guess that a load misses earlier stores, it must know their addresses first.
            for (n, place) in (0..).zip(this.places(scattered, first, chunk)) {
                let lane = this.text.with("add", I32, first, n);
                this.put(shape, &lane, &place);
            }
        });
    }

    fn put(&mut self, shape: &Shape, lane: &str, place: &str) {
        let (buffer, element, data) = (self.text.offset("%stage", BUFFER), shape.element, shape.node.data());
        let mut ty = if shape.count == 1 { element } else { element.times(shape.count) };
        let at = self.item(&buffer, shape.dense() as u64, lane);
        let mut new = match data {
            &[only] if self.analysis.facts(only).is_uniform() => self.scalar(only),
            _ => value!(self.text, "load {ty}, ptr {at}, align 1"),
        };
        if let Op::Atomic(op, access) = shape.node.op {
            let locked = native(op).filter(|_| access.space != Space::Shared);
            let old = match locked {
                Some(name) => value!(self.text, "atomicrmw {name} ptr {place}, {element} {new} seq_cst"),
                None => self.text.load(element, place),
            };
            if !shape.node.outs.is_empty() {
                self.text.store(element, &old, &at);
            }
            if locked.is_some() {
                return;
            }
            (ty, new) = (element, self.updated(shape, op, &old, &new));
        }
        line!(self.text, "store {} {ty} {new}, ptr {place}, align 1", shape.volatile());
    }

    fn updated(&mut self, shape: &Shape, op: AtomicOp, old: &str, operands: &str) -> Name {
        let ty = shape.element;
        match op {
            AtomicOp::Cas => {
                let [expected, new] = ["0", "1"].map(|n| self.text.extract(ty.times(2), operands, n));
                let equal = self.text.binary("icmp eq", ty, old, &expected);
                self.text.select(&equal, ty, &new, old)
            }
            AtomicOp::Binary(BinOp::FAdd) => {
                let [a, b] = [old, operands].map(|bits| self.text.cast("bitcast", ty, bits, ty.float()));
                let sum = self.text.binary("fadd", ty.float(), &a, &b);
                self.text.cast("bitcast", ty.float(), &sum, ty)
            }
            AtomicOp::Binary(op) => self.integer(op, ty, old, operands, shape.node.data()[0]),
            AtomicOp::Exchange | AtomicOp::Apply(_) => operands.into(),
        }
    }
}

/// LLVM's name for an atomic that processors have as one instruction.
fn native(op: AtomicOp) -> Option<&'static str> {
    Some(match op {
        AtomicOp::Exchange => "xchg",
        AtomicOp::Binary(BinOp::Add) => "add",
        AtomicOp::Binary(BinOp::And) => "and",
        AtomicOp::Binary(BinOp::Or) => "or",
        AtomicOp::Binary(BinOp::Xor) => "xor",
        _ => return None,
    })
}
