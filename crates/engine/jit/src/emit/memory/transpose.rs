//! Between memory, where a lane's values lie together, and registers, which each hold one value of every lane.

use anywarp_ir::Ty;

use crate::emit::{Emitter, Form};
use crate::passes::memory::Shape;
use crate::text::{I32, Value};

/// LLVM finds poor code for the general shuffle of four words a lane, so eight lanes of those are done by hand.
fn by_hand(e: &Emitter, shape: &Shape) -> bool {
    (shape.count, shape.element) == (4, Ty::B32) && e.width >= 8 && !e.blueprint.host.mask_registers
}

/// Loads the values of an access, given where lane 0's are and the bytes between lanes.
pub(super) fn unpack<'a>(e: &Emitter<'a>, shape: &Shape, lane_zero: Value<'a>, pitch: i64) -> Vec<Form<'a>> {
    let (width, element, bytes) = (e.width, shape.ty(), shape.element.bytes());
    let place = |offset: i64, ty| lane_zero.offset(offset).holding(ty).volatile(shape.is_volatile());
    if pitch == 0 || width == 1 {
        return (0..shape.count)
            .map(|number| Form::Scalar(place((number * bytes).into(), element).get()))
            .collect();
    }
    if by_hand(e, shape) && pitch == shape.dense() {
        let quad = |lane: u32| place((16 * lane).into(), I32.times(4)).aligned(4).get();
        let eight = |first| {
            transpose_quads(
                [0, 1, 2, 3].map(|row| Value::concatenate([first + row, first + row + 4].map(quad))),
            )
        };
        let eights: Vec<[Value; 4]> = (0..width).step_by(8).map(eight).collect();
        return (0..4)
            .map(|column| Form::Vector(Value::concatenate(eights.iter().map(|it| it[column]))))
            .collect();
    }
    let step = pitch.unsigned_abs() as u32 / bytes;
    let all = place(pitch.min(0) * i64::from(width - 1), element.times(width * step)).aligned(bytes).get();
    let start = |lane| step * if pitch < 0 { width - 1 - lane } else { lane };
    (0..shape.count).map(|number| Form::Vector(all.pick(width, |lane| start(lane) + number))).collect()
}

/// The operands of a store or an atomic as one vector, in the order that they have in memory.
pub(super) fn pack<'a>(e: &Emitter<'a>, shape: &Shape) -> Value<'a> {
    let (width, count) = (e.width, shape.count);
    let vectors: Vec<Value> = shape.node.data().iter().map(|&var| e.vector(var)).collect();
    if !matches!(count, 1 | 2 | 4) {
        return weave(&vectors, e.blueprint.host.registers.words * 32);
    }
    if !by_hand(e, shape) {
        return Value::concatenate(vectors).pick(width * count, |n| n % count * width + n / count);
    }
    Value::concatenate((0..width).step_by(8).flat_map(|first| {
        let rows = transpose_quads([0, 1, 2, 3].map(|n| vectors[n].pick(8, |lane| first + lane)));
        [(0, 0), (0, 2), (4, 0), (4, 2)]
            .map(|(half, row)| rows[row].shuffle(rows[row + 1], 8, |n| n / 4 * 8 + half + n % 4))
    }))
}

/// Interleaves any number of vectors, a register at a time. As one shuffle, LLVM would move each element alone.
fn weave<'a>(vectors: &[Value<'a>], register_bits: u32) -> Value<'a> {
    let (count, ty) = (vectors.len() as u32, vectors[0].ty);
    let lanes = ty.lanes.min(register_bits / ty.bits);
    let nothing = vectors[0].text.undefined(ty.times(lanes));
    let woven = |first: u32| {
        (0..).zip(vectors).fold(nothing, |others, (number, vector)| {
            let placed = vector.pick(lanes, |n| (first + n) / count);
            others.shuffle(placed, lanes, |n| if (first + n) % count == number { lanes + n } else { n })
        })
    };
    let mut parts: Vec<Value> = (0..count * ty.lanes).step_by(lanes as usize).map(woven).collect();
    parts.resize(parts.len().next_power_of_two(), nothing);
    Value::concatenate(parts).pick(count * ty.lanes, |n| n)
}

/// Transposes the 4 by 4 matrix in the first four elements of four vectors, the one in the next four, and so on.
pub(super) fn transpose_quads<'a>([a, b, c, d]: [Value<'a>; 4]) -> [Value<'a>; 4] {
    let y = a.ty.lanes;
    let mix = |first: Value<'a>, second, picks: [u32; 4]| {
        first.shuffle(second, y, |n| n / 4 * 4 + picks[n as usize % 4])
    };
    let (low, high) = ([0, y, 1, y + 1], [2, y + 2, 3, y + 3]);
    let (front, back) = ([0, 1, y, y + 1], [2, 3, y + 2, y + 3]);
    let [p, q, r, s] = [mix(a, b, low), mix(c, d, low), mix(a, b, high), mix(c, d, high)];
    [mix(p, q, front), mix(p, q, back), mix(r, s, front), mix(r, s, back)]
}
