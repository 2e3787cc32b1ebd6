//! Stores and atomics.

use anywarp_ir::Space;

use super::fields::Field;
use super::{BUFFER, Shape};
use crate::emit::Emitter;
use crate::emit::text::{I1, I32, Name, line, value};

impl<'a> Emitter<'a> {
    pub(super) fn store(&mut self, shape: Shape<'a>, position: usize) {
        if let (Some(retry), Some(0)) = (self.retry.clone(), shape.run) {
            let pointer = self.check_run(&shape, 0, [0, 0], &retry);
            return self.store_last(&shape, &pointer);
        }
        if let fields @ [_, _, ..] = &self.fields_stored(shape, position)[..] {
            return self.store_fields(fields);
        }
        let buffer = self.outline(&shape, |this| this.write(&shape, &[(shape, 0)]));
        if let Some(&old) = shape.node.outs.first() {
            let value = self.unpack(&shape, &buffer, shape.dense()).swap_remove(0);
            self.define(old, value);
        }
    }

    /// Gives the buffer, where an atomic's results are. Rust is given the `parts` that the access is made of.
    pub(super) fn write(&mut self, shape: &Shape, parts: &[Field]) -> Name {
        let [scattered, slow, stored] = ["scattered", "slow", "stored"].map(|stem| self.text.fresh(stem));
        let width = self.analysis.width;
        let (wide, packed) = (shape.element.times(width * shape.count), self.pack(shape));
        if let Some(stride) = shape.run {
            let pointer = self.check_run(shape, stride, [0, 0], &scattered);
            match stride {
                0 => self.store_last(shape, &pointer),
                _ => self.store_run(shape, stride, &pointer, packed.clone(), &scattered),
            }
            self.text.jump(&stored);
            self.text.label(&scattered);
        }
        let buffer = self.buffer(BUFFER, (wide.lanes * wide.bits / 8) as usize);
        line!(self.text, "store {wide} {packed}, ptr {buffer}, align 8");
        if self.scatters(shape) && parts.iter().any(|(part, _)| !self.is_run(part)) {
            let lanes = self.check_scattered(shape, &slow);
            self.scatter(shape, &lanes);
            self.text.jump(&stored);
            self.text.label(&slow);
        }
        parts
            .iter()
            .for_each(|(part, offset)| self.access_in_rust(part, BUFFER + *offset as usize, shape.dense()));
        self.text.jump(&stored);
        self.text.label(&stored);
        self.text.offset("%stage", BUFFER)
    }

    /// Where all lanes have one address, the last writes last.
    fn store_last(&mut self, shape: &Shape, pointer: &str) {
        let (lane, element) = (self.last_active_lane(), shape.element);
        for (number, &var) in (0..).zip(shape.node.data()) {
            let (value, at) =
                (self.in_lane(var, &lane), self.text.offset(pointer, number * element.bits / 8));
            line!(self.text, "store {} {element} {value}, ptr {at}", shape.volatile());
        }
    }

    fn store_run(&mut self, shape: &Shape, stride: i64, lane_zero: &str, mut values: Name, otherwise: &str) {
        let (width, count, mask) = (self.analysis.width, shape.count, self.mask.clone());
        let (wide, bytes) = (shape.element.times(width * count), shape.element.bits / 8);
        let pointer = self.text.offset(lane_zero, stride.min(0) * i64::from(width - 1));
        let lane_at =
            |position: u32| if stride < 0 { width - 1 - position / count } else { position / count };
        values = self.text.shuffle(wide, [&values, "undef"], wide.lanes, |n| lane_at(n) * count + n % count);
        let flags = |this: &mut Self| {
            let flags = this.expand(&mask, wide.bits);
            this.text.shuffle(I1.times(width), [&flags, "undef"], wide.lanes, lane_at)
        };
        // Writing back the old values of inactive lanes would race with other workers, except in shared memory.
        if shape.access.space == Space::Shared && !self.full() {
            let (flags, old) = (flags(self), value!(self.text, "load {wide}, ptr {pointer}, align {bytes}"));
            values = self.text.select(&flags, wide, &values, &old);
        } else if !self.full() {
            let full = self.text.with("icmp eq", I32, &mask, self.all_lanes());
            let masked = self.host.mask_registers && count.is_power_of_two()
                || self.host.avx2 && bytes >= 4 && count == 1;
            if masked && shape.volatile().is_empty() {
                let [whole, part, after] = ["whole", "part", "after"].map(|stem| self.text.fresh(stem));
                self.text.branch(&full, &whole, &part);
                self.text.label(&part);
                let flags = flags(self);
                self.text.masked_store(wide, &values, &pointer, &flags);
                self.text.jump(&after);
                self.text.label(&whole);
                line!(self.text, "store {wide} {values}, ptr {pointer}, align {bytes}");
                self.text.jump(&after);
                return self.text.label(&after);
            }
            self.text.expect(&full, otherwise);
        }
        line!(self.text, "store {} {wide} {values}, ptr {pointer}, align {bytes}", shape.volatile());
    }
}
