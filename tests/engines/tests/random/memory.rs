//! The memory accesses of a random kernel. Threads read one input, and write only their own part of the output.

use anywarp_ir::{Access, AtomicOp, Axis, Barrier, BinOp, Op, Order, Space, Special, Ty, Var};

use crate::generator::{Flavour, Generator, TYPES};

pub const INPUT_SIZE: usize = 1 << 16;
pub const LOCAL_SIZE: u64 = 64;
/// The bytes of shared memory for each thread.
pub const SHARED_ROW: u64 = 32;
/// The bytes of output for each thread. The output is made of columns, each with 32 bytes for every thread.
pub const ROW_SIZE: usize = 32 * COLUMNS as usize;
const COLUMNS: u64 = 16;

impl Generator {
    fn values(&mut self, ty: Ty, count: usize) -> Vec<Var> {
        (0..count).map(|_| self.expression(ty, 0)).collect()
    }

    fn scaled(&mut self, index: Var, scale: u64, offset: u64) -> Var {
        let product = self.b.binary_imm(BinOp::Mul, index, scale);
        self.b.binary_imm(BinOp::Add, product, offset)
    }

    /// The address `offset + index * scale` bytes into the buffer of a parameter.
    fn global(&mut self, param: u32, index: Var, scale: u64, offset: u64) -> Var {
        let base = self.b.value(Op::Param(param), Ty::B64, &[]);
        let wide = self.b.resize(index, Ty::B64, self.random.bool());
        let bytes = self.scaled(wide, scale, offset);
        self.b.binary(BinOp::Add, base, bytes)
    }

    /// The thread's place in a column. Each column has one layout, so no two threads ever share a byte.
    fn own_output(&mut self, column: u64, size: u64) -> Var {
        let block = self.b.special(Special::Block(Axis::X));
        let before = self.b.binary_imm(BinOp::Mul, block, self.threads);
        let index = self.b.binary(BinOp::Add, before, self.thread);
        let all = u64::from(crate::GRID) * self.threads;
        let pitch = column_pitch(column);
        assert!(size <= pitch);
        match column % 5 == 4 {
            true => self.global(8, index, pitch.wrapping_neg(), 32 * all * column + pitch * (all - 1)),
            false => self.global(8, index, pitch, 32 * all * column),
        }
    }

    fn column_for(&mut self, size: u64) -> u64 {
        let fitting: Vec<u64> =
            (1..COLUMNS).filter(|&column| [size, size * 2, 32].contains(&column_pitch(column))).collect();
        self.pick(&fitting)
    }

    /// Folds a variable into the output.
    pub fn record(&mut self, var: Var) {
        let (value, column) = (self.b.resize(var, Ty::B64, false), self.column_for(8));
        let (address, access) = (self.own_output(column, 8), Access::weak(Space::Global));
        let old = self.b.value(Op::Load(access), Ty::B64, &[address]);
        let mixed = self.b.binary_imm(BinOp::Mul, old, 31);
        let new = self.b.binary(BinOp::Add, mixed, value);
        self.b.inst(Op::Store(access), &[], &[address, new]);
    }

    pub fn clear_memory(&mut self) {
        let zeros = [self.b.constant(Ty::B64, 0); 8];
        let (local, shared) = (self.b.constant(Ty::B32, 0), self.scaled(self.thread, SHARED_ROW, 0));
        self.b.inst(Op::Store(Access::weak(Space::Local)), &[], &[&[local], &zeros[..]].concat());
        if matches!(self.flavour, Flavour::Converged | Flavour::BarriersAnywhere) {
            self.b.inst(Op::Store(Access::weak(Space::Shared)), &[], &[&[shared], &zeros[..4]].concat());
            self.barrier();
        }
    }

    /// An index that is at most `most`, and is often evenly spaced between lanes.
    fn index(&mut self, most: u64) -> Var {
        let step = self.pick(&[0, 1, 1, 1, 1, 2, 3, 9]);
        if self.random.bool() && step * self.threads + 70 <= most {
            let (ramp, shift) = (self.b.binary_imm(BinOp::Mul, self.thread, step), self.uniform());
            let mut index = self.b.binary(BinOp::Add, ramp, shift);
            if self.one_in(3) {
                // The same numbers, but not provably so.
                let (limit, start) = (self.b.constant(Ty::B32, most), index);
                index = self.b.binary(BinOp::MinU, start, limit);
            }
            return index;
        }
        let any = self.expression(Ty::B32, 1);
        self.b.binary_imm(BinOp::RemU, any, most + 1)
    }

    fn shape(&mut self) -> (Ty, usize, u64) {
        let (ty, count) = (self.pick(&TYPES), self.pick(&[1, 1, 1, 2, 4]));
        (ty, count, u64::from(ty.bytes()) * count as u64)
    }

    /// Sometimes makes the access generic or volatile, and in a hostile kernel sometimes moves it.
    fn vary(&mut self, mut space: Space, mut address: Var) -> (Access, Var) {
        if self.flavour == Flavour::Hostile && self.one_in(3) {
            let (ty, shift) = (self.b.ty(address), self.pick(&[0, 2, 5, 5, 9, 12, 26]));
            let base = if self.random.bool() { self.uniform() } else { self.thread };
            let distance = self.b.resize(base, ty, false);
            let (distance, op) =
                (self.b.binary_imm(BinOp::Shl, distance, shift), self.pick(&[BinOp::Add, BinOp::Sub]));
            address = self.b.binary(op, address, distance);
        }
        if self.one_in(6) {
            let wide = self.b.resize(address, Ty::B64, false);
            (space, address) = (Space::Generic, self.b.binary_imm(BinOp::Add, wide, space.window()));
        }
        let order = if self.one_in(12) && space == Space::Global { Order::Volatile } else { Order::Weak };
        (Access { order, ..Access::weak(space) }, address)
    }

    fn load(&mut self, space: Space, address: Var, ty: Ty, count: usize) {
        let (access, address) = self.vary(space, address);
        let outs: Vec<Var> = (0..count).map(|_| self.b.var(ty)).collect();
        self.b.inst(Op::Load(access), &outs, &[address]);
        // What a hostile kernel reads may be left over from anything, so it must not decide what happens next.
        if self.flavour == Flavour::Hostile {
            return self.record(outs[0]);
        }
        for out in outs {
            let var = self.variable(ty);
            self.b.assign(var, out);
        }
    }

    fn store(&mut self, space: Space, address: Var, ty: Ty, count: usize) {
        let ((access, address), values) = (self.vary(space, address), self.values(ty, count));
        self.b.inst(Op::Store(access), &[], &[&[address], &values[..]].concat());
    }

    pub fn access(&mut self) {
        let (ty, count, size) = self.shape();
        let hostile = self.flavour == Flavour::Hostile;
        match self.random.u8(..9) {
            0..=2 => {
                let index = self.index(INPUT_SIZE as u64 / size - 1);
                let address = match self.one_in(5) {
                    true => self.global(0, index, size.wrapping_neg(), INPUT_SIZE as u64 - size),
                    false => self.global(0, index, size, 0),
                };
                self.load(Space::Global, address, ty, count);
            }
            3 | 4 => {
                let column = self.column_for(size);
                let address = self.own_output(column, size);
                self.store(Space::Global, address, ty, count);
            }
            5 => {
                let (index, amount) = (self.index(15), self.expression(Ty::B32, 0));
                let (address, op) = (self.global(8, index, 4, 0), AtomicOp::Binary(BinOp::Add));
                let (access, address) = self.vary(Space::Global, address);
                self.b.inst(Op::Atomic(op, access), &[], &[address, amount]);
            }
            choice => {
                let space = if hostile && self.random.bool() { Space::Shared } else { Space::Local };
                let index =
                    if space == Space::Shared { self.thread } else { self.index(LOCAL_SIZE / size - 1) };
                let address = self.scaled(index, size, 0);
                [Self::load, Self::store][usize::from(choice % 2)](self, space, address, ty, count);
            }
        }
    }

    fn barrier(&mut self) {
        let zero = self.b.constant(Ty::B32, 0);
        if self.one_in(4) {
            let (out, vote) = (self.variable(Ty::B32), self.condition(0));
            return self.b.inst(Op::Barrier(Barrier::Count, None), &[out], &[zero, zero, vote]);
        }
        self.b.inst(Op::Barrier(Barrier::Sync, None), &[], &[zero, zero]);
    }

    /// Threads write shared memory between one pair of barriers and read it between the next, wherever they are.
    pub fn exchange(&mut self) {
        // Threads in different exchanges write at the same time, so unless all are together each keeps to its row.
        let (ty, count, size) = self.shape();
        let address =
            self.scaled(self.thread, if self.flavour == Flavour::Converged { size } else { SHARED_ROW }, 0);
        let (condition, write, after) = (self.condition(0), self.b.block(), self.b.block());
        self.b.branch(condition, write, after);
        self.b.enter(write);
        self.store(Space::Shared, address, ty, count);
        self.b.fall_into(after);
        self.barrier();
        let (ty, count, size) = self.shape();
        let index = self.index(SHARED_ROW * self.threads / size - 1);
        let address = self.scaled(index, size, 0);
        self.load(Space::Shared, address, ty, count);
        self.barrier();
    }
}

/// The bytes between neighbouring threads. Column 0 holds the counters of the atomics.
fn column_pitch(column: u64) -> u64 {
    [32, 1, 2, 4, 4, 8, 8, 8, 8, 8, 8, 16, 16, 32, 32, 32][column as usize]
}
