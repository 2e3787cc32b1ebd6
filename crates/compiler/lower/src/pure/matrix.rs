//! Matrices spread over the registers of a warp, and their product.
//!
//! A matrix is cut into tiles of eight rows. Each group of four lanes holds one row of every tile.

use std::array::from_fn;

use anywarp_ir::{Helper, HelperBody, Lanes, Rounding, WARP};
use anywarp_ptx::syntax::Type::{self, B1, Bf16, E4m3, E5m2, F16, F32, F64, S4, S8, S32, Tf32, U4, U8};

use super::dot::{self, Term};

/// `(4 words) -> 1, 2 or 4 tiles`: lane `8t + r` gives row `r` of tile `t`.
pub(crate) static ROWS_TO_TILES: Helper = Helper {
    name: "ldmatrix",
    body: HelperBody::Warp(|words, tiles| {
        for (index, tile) in tiles.iter_mut().enumerate() {
            *tile = from_fn(|lane| words[lane % 4][8 * index + lane / 4]);
        }
    }),
};

/// The inverse of [`ROWS_TO_TILES`].
pub(crate) static TILES_TO_ROWS: Helper = Helper {
    name: "stmatrix",
    body: HelperBody::Warp(|tiles, words| {
        for (index, word) in words.iter_mut().enumerate() {
            *word = from_fn(|lane| tiles.get(lane / 8).map_or(0, |tile| tile[lane % 8 * 4 + index]));
        }
    }),
};

/// `(tiles of 16-bit elements) -> their transposes`.
pub(crate) static TRANSPOSE: Helper = Helper {
    name: "movmatrix",
    body: HelperBody::Warp(|tiles, turned| {
        for (tile, turned) in tiles.iter().zip(turned) {
            let element =
                |row: usize, column: usize| tile[row * 4 + column / 2] >> (column % 2 * 16) & 0xffff;
            *turned =
                from_fn(|lane| element(lane % 4 * 2, lane / 4) | element(lane % 4 * 2 + 1, lane / 4) << 16);
        }
    }),
};

/// `(packed Product, registers of A, of B, of C) -> registers of D`.
pub(crate) static MULTIPLY: Helper = Helper {
    name: "mma",
    body: HelperBody::Warp(|args, outs| {
        Product::unpack(args[0].into_iter().max().unwrap_or(0)).run(&args[1..], outs)
    }),
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    A,
    /// B is held as its transpose, so that the rows of both multiplicands run along K.
    B,
    /// C or D.
    Sum,
}

/// How one operand of a product is spread over a warp.
#[derive(Clone, Copy)]
pub(crate) struct Fragment {
    role: Role,
    pub rows: usize,
    pub columns: usize,
    pub ty: Type,
    /// For the f16 `m8n8k4`, which does four products stacked here as 32 rows: whether lanes hold rows.
    stacked: Option<bool>,
}

impl Fragment {
    pub fn new(role: Role, [m, n, k]: [usize; 3], ty: Type) -> Self {
        let (rows, columns) = match role {
            Role::A => (m, k),
            Role::B => (n, k),
            Role::Sum => (m, n),
        };
        Self { role, rows, columns, ty, stacked: None }
    }

    pub fn per_register(self) -> usize {
        (32 / self.ty.bits() as usize).max(1)
    }

    /// How many neighbours in a row one lane holds.
    pub fn run(self) -> usize {
        if self.role == Role::Sum { 2 } else { self.per_register() }
    }

    pub fn registers(self) -> usize {
        self.rows * self.columns / WARP / self.per_register()
    }

    /// The row and column of a lane's element.
    pub fn position(self, lane: usize, element: usize) -> (usize, usize) {
        if let Some(holds_rows) = self.stacked {
            let top = lane / 4 % 4 * 8 + lane / 16 * 4;
            return match self.ty {
                F32 => (top + (lane & 1) + (element & 2), (element & 5) + (lane & 2)),
                _ if holds_rows => (top + lane % 4, element),
                _ => (top + element, lane % 4),
            };
        }
        // Every size is a power of two.
        let run = self.run();
        let (tile, down, across) = (element >> run.ilog2(), self.rows / 8, self.columns >> (4 * run).ilog2());
        let (row, column) = match self.role {
            Role::B => (tile >> across.ilog2(), tile & (across - 1)),
            _ => (tile & (down - 1), tile >> down.ilog2()),
        };
        (row * 8 + lane / 4, (column * 4 + lane % 4) * run + (element & (run - 1)))
    }

    /// Calls `visit` with the register, lane, first bit and row-major index of each element.
    fn each(self, mut visit: impl FnMut(usize, usize, u32, usize)) {
        let per_register = self.per_register();
        for element in 0..self.registers() * per_register {
            let (register, shift) =
                (element / per_register, (element % per_register) as u32 * self.ty.bits());
            for lane in 0..WARP {
                let (row, column) = self.position(lane, element);
                visit(register, lane, shift, row * self.columns + column);
            }
        }
    }

    fn gather<T: Copy + Default>(self, registers: &[Lanes], decode: impl Fn(u64, Type) -> T) -> Vec<T> {
        let mut matrix = vec![T::default(); self.rows * self.columns];
        let mask = u64::MAX >> (64 - self.ty.bits());
        self.each(|register, lane, shift, index| {
            matrix[index] = decode(registers[register][lane] >> shift & mask, self.ty)
        });
        matrix
    }
}

const TYPES: [Type; 13] = [F16, Bf16, Tf32, F32, F64, E4m3, E5m2, S8, U8, S4, U4, B1, S32];
const ROUNDINGS: [Rounding; 4] = [Rounding::Nearest, Rounding::Zero, Rounding::Down, Rounding::Up];

/// `D = A * B + C`.
#[derive(Clone, Copy)]
pub(crate) struct Product {
    /// M, N and K, each a power of two.
    pub shape: [usize; 3],
    /// Those of D, A, B and C.
    pub types: [Type; 4],
    /// Whether A and B are `.row`.
    pub by_rows: [bool; 2],
    pub saturates: bool,
    /// Whether single bits are combined by exclusive or, instead of multiplied.
    pub xor: bool,
    pub rounding: Rounding,
}

impl Product {
    /// Four bits for each field. `None` if a type has no number.
    pub fn pack(self) -> Option<u64> {
        let sizes = self.shape.map(|size| Some(size.ilog2() as usize));
        let types = self.types.map(|ty| TYPES.iter().position(|&known| known == ty));
        let flags =
            [self.by_rows[0], self.by_rows[1], self.saturates, self.xor].map(|flag| Some(flag.into()));
        let rounding = ROUNDINGS.iter().position(|&known| known == self.rounding);
        let fields = sizes.into_iter().chain(types).chain(flags).chain([rounding]);
        fields.rev().try_fold(0, |packed, field| Some(packed << 4 | field? as u64))
    }

    fn unpack(packed: u64) -> Self {
        let field = |index: usize| (packed >> (4 * index) & 15) as usize;
        Self {
            shape: from_fn(|index| 1 << field(index)),
            types: from_fn(|index| TYPES[field(3 + index)]),
            by_rows: [field(7) == 1, field(8) == 1],
            saturates: field(9) == 1,
            xor: field(10) == 1,
            rounding: ROUNDINGS[field(11)],
        }
    }

    fn is_stacked(self) -> bool {
        self.shape == [8, 8, 4] && self.types[1] == F16
    }

    /// Those of D, A, B and C.
    pub fn fragments(self) -> [Fragment; 4] {
        let roles =
            [(Role::Sum, true), (Role::A, self.by_rows[0]), (Role::B, !self.by_rows[1]), (Role::Sum, true)];
        from_fn(|index| {
            let (role, holds_rows) = roles[index];
            let fragment = Fragment::new(role, self.shape, self.types[index]);
            if self.is_stacked() {
                Fragment { rows: WARP, stacked: Some(holds_rows), ..fragment }
            } else {
                fragment
            }
        })
    }

    fn run(self, args: &[Lanes], outs: &mut [Lanes]) {
        match self.types[0] {
            S32 => self.run_with(args, outs, dot::integer, |a, b, c| {
                dot::of_integers(a, b, c, self.xor, self.saturates)
            }),
            F64 => self.run_with(
                args,
                outs,
                |bits, _| f64::from_bits(bits),
                |a, b, c| dot::of_doubles(a, b, c, self.rounding),
            ),
            ty => self.run_with(args, outs, Term::new, |a, b, c| match (self.types[1], self.shape) {
                _ if self.is_stacked() => dot::in_single_precision(a, b, c, ty),
                (E4m3 | E5m2, _) => dot::of_bytes(a, b, c, ty),
                (Tf32, [16, 16, 8]) => dot::of_floats(a, b, c, 4, ty),
                _ => dot::of_floats(a, b, c, 16, ty),
            }),
        }
    }

    fn run_with<T: Copy + Default>(
        self,
        args: &[Lanes],
        outs: &mut [Lanes],
        decode: impl Fn(u64, Type) -> T + Copy,
        dot: impl Fn(&[T], &[T], T) -> u64,
    ) {
        let [d, sources @ ..] = self.fragments();
        outs.fill([0; WARP]);
        let mut rest = args;
        let [a, b, c] = sources.map(|fragment| {
            let own;
            (own, rest) = rest.split_at(fragment.registers());
            fragment.gather(own, decode)
        });
        let [_, n, k] = self.shape;
        d.each(|register, lane, shift, index| {
            let (row, column) = (index >> n.ilog2(), index & (n - 1));
            let column = if self.is_stacked() { row / 8 * 8 + column } else { column };
            outs[register][lane] |= dot(&a[row * k..][..k], &b[column * k..][..k], c[index]) << shift;
        });
    }
}
