//! Loading from addresses that have been checked but form no run.
//!
//! Each lane is a load of its own, since hardware gathers are no faster on many processors. Fields that lie close together
//! share that load, and are then transposed.

use super::Shape;
use super::check::Scattered;
use crate::emit::Emitter;
use crate::emit::text::{I32, Name, Type, line, value};

/// A field's distance from the checked address, and the buffer that its lanes go to, with no gaps.
pub(super) type Destination = (u64, Name);

impl Emitter<'_> {
    /// Fills each field's buffer. The fields are in order of distance, and all have the shape's size. Up to 15 bytes past
    /// the last are read too.
    pub(super) fn gather(&mut self, shape: &Shape, scattered: &Scattered, fields: &[Destination]) {
        let (ty, mut indices) = (scattered.ty, scattered.indices.clone());
        if !self.full() {
            indices = self.blend(ty, &self.mask.clone(), &indices, &ty.all(0));
        }
        self.stage_indices(scattered, &indices);
        // A chunk is stored as whole registers, so the load of the result need not wait for it.
        let chunk =
            (self.host.registers.words.max(8) * 8 / shape.size.max(8) as u32).min(self.analysis.width);
        let widest = if shape.size < 4 { 8 } else { shape.size.max(16) };
        self.each_chunk(chunk, |this, first| {
            let (places, mut left) = (this.places(scattered, first, chunk), fields);
            while let Some(&(start, _)) = left.first() {
                let together;
                (together, left) = left.split_at(left.partition_point(|field| field.0 < start + widest));
                let offsets: Vec<u64> = together.iter().map(|field| field.0 - start).collect();
                let (ty, columns) = this.columns(shape, &places, start, &offsets);
                for ((_, buffer), column) in together.iter().zip(columns) {
                    let at = this.item(buffer, shape.size, first);
                    line!(this.text, "store {ty} {column}, ptr {at}, align 1");
                }
            }
        });
    }

    /// Loads once from `start` bytes past each place, and gives a vector for the field at each offset from there.
    fn columns(&mut self, shape: &Shape, places: &[Name], start: u64, offsets: &[u64]) -> (Type, Vec<Name>) {
        let (lanes, size) =
            (places.len() as u32, (offsets[offsets.len() - 1] + shape.size).next_power_of_two() as u32);
        let item = if size <= 8 { I32.with_bits(8 * size) } else { I32.times(size / 4) };
        let load = |place: &Name| {
            let at = self.text.offset(place, start);
            value!(self.text, "load {} {item}, ptr {at}, align 1", shape.volatile())
        };
        let items: Vec<Name> = places.iter().map(load).collect();
        if (size, shape.size) == (16, 4) && lanes >= 4 {
            let rows = [0, 1, 2, 3]
                .map(|row| self.text.concatenate(item, items.iter().skip(row).step_by(4).cloned().collect()));
            let columns = self.transpose_quads(I32.times(lanes), rows);
            return (
                I32.times(lanes),
                offsets.iter().map(|offset| columns[*offset as usize / 4].clone()).collect(),
            );
        }
        let joined = item.times(item.lanes.max(1) * lanes);
        let all = match item.lanes {
            0 => (0..).zip(items).fold("undef".into(), |all: Name, (n, one)| {
                value!(self.text, "insertelement {joined} {all}, {item} {one}, i32 {n}")
            }),
            _ => self.text.concatenate(item, items),
        };
        if offsets.len() == 1 {
            return (joined, vec![all]);
        }
        let (element, step) = (I32.with_bits(8 * shape.size as u32), size / shape.size as u32);
        let all = self.text.cast("bitcast", joined, &all, element.times(lanes * step));
        let column = |offset: &u64| {
            let pick = |lane| lane * step + (offset / shape.size) as u32;
            self.text.shuffle(element.times(lanes * step), [&all, "undef"], lanes, pick)
        };
        (element.times(lanes), offsets.iter().map(column).collect())
    }
}
