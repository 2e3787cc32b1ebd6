//! Loading from addresses that have been checked but form no run.
//!
//! Each lane is a load of its own, since hardware gathers are no faster on many processors. Fields that lie close together
//! share that load, and are then transposed.

use super::check::Scattered;
use super::lanes::each_chunk;
use super::transpose::transpose_quads;
use crate::emit::Emitter;
use crate::passes::memory::Shape;
use crate::text::{I32, Value};

/// Fills a buffer for each field, with no gaps between lanes. The fields are in order of their distance from the checked
/// address, and all have the shape's size. Up to 15 bytes past the last are read too.
pub(super) fn gather<'a>(
    e: &Emitter<'a>,
    shape: &Shape,
    scattered: &Scattered<'a>,
    fields: &[(u64, Value<'a>)],
) {
    scattered.stage(e, if e.full() { scattered.indices } else { e.blend(e.mask, scattered.indices, 0) });
    // A chunk is stored as whole registers, so the load of the result need not wait for it.
    let chunk = (e.blueprint.host.registers.words.max(8) * 8 / shape.size.max(8) as u32).min(e.width);
    let widest = if shape.size < 4 { 8 } else { shape.size.max(16) };
    each_chunk(e, chunk, |first| {
        let (places, mut left) = (scattered.places(e, first, chunk), fields);
        while let Some(&(start, _)) = left.first() {
            let together;
            (together, left) = left.split_at(left.partition_point(|field| field.0 < start + widest));
            let offsets: Vec<u64> = together.iter().map(|field| field.0 - start).collect();
            for ((_, buffer), column) in together.iter().zip(columns(shape, &places, start, &offsets)) {
                buffer.item(shape.size, first).holding(column.ty).aligned(1).set(column);
            }
        }
    });
}

/// Loads once from `start` bytes past each place, and gives a vector for the field at each offset from there.
fn columns<'a>(shape: &Shape, places: &[Value<'a>], start: u64, offsets: &[u64]) -> Vec<Value<'a>> {
    let (lanes, size) =
        (places.len() as u32, (offsets[offsets.len() - 1] + shape.size).next_power_of_two() as u32);
    let item = if size <= 8 { I32.with_bits(8 * size) } else { I32.times(size / 4) };
    let load =
        |place: &Value<'a>| place.offset(start).holding(item).aligned(1).volatile(shape.is_volatile()).get();
    let items: Vec<Value> = places.iter().map(load).collect();
    if (size, shape.size) == (16, 4) && lanes >= 4 {
        let columns = transpose_quads(
            [0, 1, 2, 3].map(|row| Value::concatenate(items.iter().skip(row).step_by(4).copied())),
        );
        return offsets.iter().map(|offset| columns[*offset as usize / 4]).collect();
    }
    let all = match item.lanes {
        0 => (0..)
            .zip(items)
            .fold(places[0].text.undefined(item.times(lanes)), |all, (n, one)| all.insert(one, n)),
        _ => Value::concatenate(items),
    };
    if offsets.len() == 1 {
        return vec![all];
    }
    let step = size / shape.size as u32;
    let all = all.bitcast(I32.with_bits(8 * shape.size as u32).times(lanes * step));
    offsets.iter().map(|offset| all.pick(lanes, |lane| lane * step + (offset / shape.size) as u32)).collect()
}
