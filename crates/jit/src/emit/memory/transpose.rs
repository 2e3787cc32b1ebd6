//! Between memory, where a lane's values lie together, and registers, which each hold one value of every lane.

use super::Shape;
use crate::emit::Emitter;
use crate::emit::text::{I32, Name, Type, value};
use crate::emit::values::Value;

/// LLVM finds poor code for the general shuffle of four words a lane, so eight lanes of those are done by hand.
const EIGHT: Type = I32.times(8);

impl Emitter<'_> {
    fn by_hand(&self, shape: &Shape) -> bool {
        (shape.count, shape.element.bits) == (4, 32) && self.analysis.width >= 8 && !self.host.mask_registers
    }

    /// Loads the values of an access, given where lane 0's are and the bytes between lanes.
    pub(super) fn unpack(&mut self, shape: &Shape, lane_zero: &str, pitch: i64) -> Vec<Value> {
        let (width, element, volatile) = (self.analysis.width, shape.element, shape.volatile());
        let bytes = element.bits / 8;
        if pitch == 0 || width == 1 {
            let one = |number| {
                let at = self.text.offset(lane_zero, number * bytes);
                Value::Scalar(value!(self.text, "load {volatile} {element}, ptr {at}"))
            };
            return (0..shape.count).map(one).collect();
        }
        if self.by_hand(shape) && pitch == shape.dense() {
            return self.unpack_quads(shape, lane_zero);
        }
        let step = pitch.unsigned_abs() as u32 / bytes;
        let (wide, lowest) =
            (element.times(width * step), self.text.offset(lane_zero, pitch.min(0) * i64::from(width - 1)));
        let all = value!(self.text, "load {volatile} {wide}, ptr {lowest}, align {bytes}");
        let place = |lane| step * if pitch < 0 { width - 1 - lane } else { lane };
        let pick = |number| {
            Value::Vector(self.text.shuffle(wide, [&all, "undef"], width, |lane| place(lane) + number))
        };
        (0..shape.count).map(pick).collect()
    }

    fn unpack_quads(&mut self, shape: &Shape, lane_zero: &str) -> Vec<Value> {
        let mut columns: [Vec<Name>; 4] = Default::default();
        for first in (0..self.analysis.width).step_by(8) {
            let rows = [0, 1, 2, 3].map(|row| {
                let halves = [row, row + 4].map(|lane| {
                    let at = self.text.offset(lane_zero, 16 * (first + lane));
                    value!(self.text, "load {} <4 x i32>, ptr {at}, align 4", shape.volatile())
                });
                self.text.concatenate(I32.times(4), halves.into())
            });
            columns
                .iter_mut()
                .zip(self.transpose_quads(EIGHT, rows))
                .for_each(|(column, part)| column.push(part));
        }
        columns.into_iter().map(|parts| Value::Vector(self.text.concatenate(EIGHT, parts))).collect()
    }

    /// The operands of a store or an atomic as one vector, in the order that they have in memory.
    pub(super) fn pack(&mut self, shape: &Shape) -> Name {
        let (width, count) = (self.analysis.width, shape.count);
        let vectors: Vec<Name> = shape.node.data().iter().map(|&var| self.vector(var)).collect();
        let ty = shape.element.times(width);
        if !matches!(count, 1 | 2 | 4) {
            return self.weave(ty, &vectors);
        }
        if !self.by_hand(shape) {
            let (wide, joined) = (ty.times(width * count), self.text.concatenate(ty, vectors));
            return self
                .text
                .shuffle(wide, [&joined, "undef"], wide.lanes, |n| n % count * width + n / count);
        }
        let mut parts = Vec::new();
        for first in (0..width).step_by(8) {
            let columns = [0, 1, 2, 3]
                .map(|n| self.text.shuffle(I32.times(width), [&vectors[n], "undef"], 8, |lane| first + lane));
            let rows = self.transpose_quads(EIGHT, columns);
            for (half, row) in [(0, 0), (0, 2), (4, 0), (4, 2)] {
                parts.push(
                    self.text.shuffle(EIGHT, [&rows[row], &rows[row + 1]], 8, |n| n / 4 * 8 + half + n % 4),
                );
            }
        }
        self.text.concatenate(EIGHT, parts)
    }

    /// Interleaves any number of vectors, a register at a time. As one shuffle, LLVM would move each element alone.
    fn weave(&mut self, ty: Type, vectors: &[Name]) -> Name {
        let (count, part) =
            (vectors.len() as u32, ty.times(ty.lanes.min(self.host.registers.words * 32 / ty.bits)));
        let woven = |first: u32| {
            (0..).zip(vectors).fold("undef".into(), |others: Name, (number, vector)| {
                let placed = self.text.shuffle(ty, [vector, "undef"], part.lanes, |n| (first + n) / count);
                let pick = |n| if (first + n) % count == number { part.lanes + n } else { n };
                self.text.shuffle(part, [&others, &placed], part.lanes, pick)
            })
        };
        let mut parts: Vec<Name> = (0..count * ty.lanes).step_by(part.lanes as usize).map(woven).collect();
        parts.resize(parts.len().next_power_of_two(), "undef".into());
        let padded = part.times(part.lanes * parts.len() as u32);
        let all = self.text.concatenate(part, parts);
        self.text.shuffle(padded, [&all, "undef"], count * ty.lanes, |n| n)
    }

    /// Transposes the 4 by 4 matrix in the first four elements of four vectors, the one in the next four, and so on.
    pub(super) fn transpose_quads(&mut self, ty: Type, [a, b, c, d]: [Name; 4]) -> [Name; 4] {
        let mut mix = |x: &str, y: &str, picks: [u32; 4]| {
            self.text.shuffle(ty, [x, y], ty.lanes, |n| n / 4 * 4 + picks[n as usize % 4])
        };
        let y = ty.lanes;
        let (low, high) = ([0, y, 1, y + 1], [2, y + 2, 3, y + 3]);
        let (front, back) = ([0, 1, y, y + 1], [2, 3, y + 2, y + 3]);
        let [p, q, r, s] = [mix(&a, &b, low), mix(&c, &d, low), mix(&a, &b, high), mix(&c, &d, high)];
        [mix(&p, &q, front), mix(&p, &q, back), mix(&r, &s, front), mix(&r, &s, back)]
    }
}
