//! Local memory, in which each 32-bit word is a row, with a column for each lane.

use anywarp_ir::{Op, Space};

use super::{BUFFER, Shape};
use crate::emit::Emitter;
use crate::emit::text::{I32, I64, Name, line, value};
use crate::emit::values::Value;

impl Emitter<'_> {
    /// Whether [`local`](Self::local) takes this access. Single words at many addresses are gathered like any others.
    pub(super) fn is_interleaved(&self, shape: &Shape) -> bool {
        shape.access.space == Space::Local
            && self.analysis.width > 1
            && !matches!(shape.node.op, Op::Atomic(..))
            && (shape.run.is_some() || !self.can_scatter(shape))
    }

    /// Where each lane's address is, counted in bytes from the group's local memory.
    pub(super) fn interleave(&mut self, addresses: &str) -> Name {
        let ty = I32.times(self.analysis.width);
        let (word, byte) =
            (self.text.with("and", ty, addresses, !3), self.text.with("and", ty, addresses, 3));
        let row = self.text.with("mul", ty, &word, ty.lanes.into());
        let column = self.text.binary("or", ty, &byte, &ty.literal(|lane| 4 * u64::from(lane)));
        self.text.binary("or", ty, &row, &column)
    }

    /// A load or a store, in a group of several lanes.
    pub(super) fn local(&mut self, shape: &Shape) {
        let [slow, done] = ["slow", "done"].map(|stem| self.text.fresh(stem));
        let (width, is_load) = (self.analysis.width, matches!(shape.node.op, Op::Load(_)));
        let mut inline = None;
        if shape.run.is_some() {
            self.check_run(shape, 0, [0, 0], &slow);
            let start = self.scalar(shape.node.args[0]);
            let start = self.text.resize(I32, &start, 64, false);
            inline = Some((self.interleaved(shape, &start), self.text.here.clone()));
            self.text.jump(&done);
            self.text.label(&slow);
        }
        let buffer = self.buffer(BUFFER, shape.size as usize * width as usize);
        if !is_load {
            let packed = self.pack(shape);
            line!(
                self.text,
                "store {} {packed}, ptr {buffer}, align 8",
                shape.element.times(width * shape.count)
            );
        }
        self.access_in_rust(shape, BUFFER, shape.dense());
        let mut values = if is_load { self.unpack(shape, &buffer, shape.dense()) } else { Vec::new() };
        if let Some((fast, fast_end)) = inline {
            let (slow_end, ty) = (self.text.here.clone(), shape.element.times(width));
            self.text.jump(&done);
            self.text.label(&done);
            for (value, fast) in values.iter_mut().zip(fast) {
                *value = Value::Vector(value!(
                    self.text,
                    "phi {ty} [{fast}, %{fast_end}], [{}, %{slow_end}]",
                    value.name()
                ));
            }
        }
        shape.node.outs.iter().zip(values).for_each(|(&out, value)| self.define(out, value));
    }

    /// Performs the access at `start`, which has been checked.
    fn interleaved(&mut self, shape: &Shape, start: &str) -> Vec<Name> {
        let offsets = (0..shape.size).step_by(shape.element.bits as usize / 8);
        let addresses: Vec<Name> = offsets.map(|offset| self.text.with("add", I64, start, offset)).collect();
        if matches!(shape.node.op, Op::Load(_)) {
            return addresses.iter().map(|address| self.load_element(shape, address)).collect();
        }
        for (address, &var) in addresses.iter().zip(shape.node.data()) {
            let values = self.vector(var);
            self.store_element(shape, address, &values);
        }
        Vec::new()
    }

    /// The row that holds the word this many after the one at `address`.
    fn row(&mut self, address: &str, word: u64) -> Name {
        let first = self.text.with("lshr", I64, address, 2);
        let row = self.text.with("add", I64, &first, word);
        let offset = self.text.with("mul", I64, &row, 4 * u64::from(self.analysis.width));
        self.text.offset(&self.own("%local"), offset)
    }

    fn load_row(&mut self, row: &str) -> Name {
        value!(self.text, "load {}, ptr {row}, align 4", I32.times(self.analysis.width))
    }

    /// How many bits into its word `address` is, in every lane.
    fn shift(&mut self, address: &str) -> Name {
        let byte = self.text.with("and", I64, address, 3);
        let bits = self.text.with("shl", I64, &byte, 3);
        let bits = self.text.resize(I64, &bits, 32, false);
        self.text.splat(I32.times(self.analysis.width), &bits)
    }

    fn load_element(&mut self, shape: &Shape, address: &str) -> Name {
        let (width, row) = (self.analysis.width, self.row(address, 0));
        let (words, low) = (I32.times(width), self.load_row(&row));
        match shape.element.bits {
            32 => low,
            64 => {
                let row = self.row(address, 1);
                let high = self.load_row(&row);
                let pairs = self.text.shuffle(words, [&low, &high], 2 * width, |n| n % 2 * width + n / 2);
                self.text.cast("bitcast", I32.times(2 * width), &pairs, I64.times(width))
            }
            bits => {
                let shift = self.shift(address);
                let lowered = self.text.binary("lshr", words, &low, &shift);
                self.text.resize(words, &lowered, bits, false)
            }
        }
    }

    fn store_element(&mut self, shape: &Shape, address: &str, values: &str) {
        let width = self.analysis.width;
        let (words, ty) = (I32.times(width), shape.element.times(width));
        for word in 0..ty.bits.div_ceil(32) {
            let row = self.row(address, word.into());
            let (old, part) = (self.load_row(&row), self.text.with("lshr", ty, values, (32 * word).into()));
            let mut new = self.text.resize(ty, &part, 32, false);
            if ty.bits < 32 {
                let shift = self.shift(address);
                let field = self.text.binary("shl", words, &words.all((1 << ty.bits) - 1), &shift);
                let (placed, cleared) = (
                    self.text.binary("shl", words, &new, &shift),
                    self.text.binary("and", words, &old, &field),
                );
                let rest = self.text.binary("xor", words, &old, &cleared);
                new = self.text.binary("or", words, &rest, &placed);
            }
            if !self.analysis.converged(self.block) {
                new = self.blend(words, &self.mask.clone(), &new, &old);
            }
            line!(self.text, "store {words} {new}, ptr {row}, align 4");
        }
    }
}
