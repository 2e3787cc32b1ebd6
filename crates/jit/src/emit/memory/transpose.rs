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
            columns.iter_mut().zip(self.transpose_halves(rows)).for_each(|(column, part)| column.push(part));
        }
        columns.into_iter().map(|parts| Value::Vector(self.text.concatenate(EIGHT, parts))).collect()
    }

    /// The operands of a store or an atomic as one vector, in the order that they have in memory.
    pub(super) fn pack(&mut self, shape: &Shape) -> Name {
        let (width, count) = (self.analysis.width, shape.count);
        let vectors: Vec<Name> = shape.node.data().iter().map(|&var| self.vector(var)).collect();
        if !self.by_hand(shape) {
            let (wide, joined) = (
                shape.element.times(width * count),
                self.text.concatenate(shape.element.times(width), vectors),
            );
            return self
                .text
                .shuffle(wide, [&joined, "undef"], wide.lanes, |n| n % count * width + n / count);
        }
        let mut parts = Vec::new();
        for first in (0..width).step_by(8) {
            let columns = [0, 1, 2, 3]
                .map(|n| self.text.shuffle(I32.times(width), [&vectors[n], "undef"], 8, |lane| first + lane));
            let rows = self.transpose_halves(columns);
            for (half, row) in [(0, 0), (0, 2), (4, 0), (4, 2)] {
                parts.push(
                    self.text.shuffle(EIGHT, [&rows[row], &rows[row + 1]], 8, |n| n / 4 * 8 + half + n % 4),
                );
            }
        }
        self.text.concatenate(EIGHT, parts)
    }

    /// Transposes the 4 by 4 matrix in the low halves of four vectors, and the one in their high halves.
    fn transpose_halves(&mut self, [a, b, c, d]: [Name; 4]) -> [Name; 4] {
        let mut mix = |x: &str, y: &str, picks: [u32; 4]| {
            self.text.shuffle(EIGHT, [x, y], 8, |n| n / 4 * 4 + picks[n as usize % 4])
        };
        let (low, high, front, back) = ([0, 8, 1, 9], [2, 10, 3, 11], [0, 1, 8, 9], [2, 3, 10, 11]);
        let [p, q, r, s] = [mix(&a, &b, low), mix(&c, &d, low), mix(&a, &b, high), mix(&c, &d, high)];
        [mix(&p, &q, front), mix(&p, &q, back), mix(&r, &s, front), mix(&r, &s, back)]
    }
}
