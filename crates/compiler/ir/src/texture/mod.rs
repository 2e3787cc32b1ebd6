//! Texture and surface objects, as kernels see them.
//!
//! An object's handle is the global address of its [`Descriptor`]. A kernel can forge or overwrite one, so the helpers
//! trust none of it, and reach it and the texels only through checked accesses.

mod format;
mod sample;
mod surface;

pub use format::{Format, Number};
pub use sample::SAMPLE;
pub use surface::{LOAD, STORE};

use crate::{Helper, HelperBody, Space, Stop, Thread, Ty};

/// What a coordinate outside a texture gives, in the order of `CUaddress_mode`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Edge {
    /// The texture repeats.
    #[default]
    Wrap,
    /// The nearest texel.
    Clamp,
    /// The texture repeats, and every other copy is reflected.
    Mirror,
    /// The border colour.
    Border,
}

impl Edge {
    /// Each of them, by its number.
    pub const ALL: [Self; 4] = [Self::Wrap, Self::Clamp, Self::Mirror, Self::Border];
}

/// Where an object's texels are, and how they are read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Descriptor {
    /// The address of the first texel.
    pub address: u64,
    /// The bytes from one row to the next.
    pub pitch: u64,
    /// The width, the height and the number of slices, which are depths, layers or faces. A missing dimension is 0.
    pub size: [u32; 3],
    /// Whether each six slices are a cube's faces.
    pub cube: bool,
    /// The layout of a texel.
    pub format: Format,
    /// The rule for each dimension.
    pub edges: [Edge; 3],
    /// Whether neighbouring texels are blended.
    pub linear: bool,
    /// Whether coordinates run from 0 to 1.
    pub normalized: bool,
    /// The border's channels, encoded as a texel's are.
    pub border: [u32; 4],
}

/// Tells a live descriptor from other memory.
const MARK: u64 = 0x7e87_0b1e_c7de_5c21;

impl Descriptor {
    /// Its bytes in memory.
    pub fn encode(&self) -> Vec<u8> {
        let Self { address, pitch, size, cube, format, edges, linear, normalized, border } = *self;
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let flags = u8::from(cube) | u8::from(linear) << 1 | u8::from(normalized) << 2;
        let [x, y, z] = edges.map(|edge| edge as u8);
        let modes =
            u64::from_le_bytes([flags, x, y, z, format.number as u8, format.bytes, format.channels, 0]);
        let (plane, colour) =
            (pair(size[0], size[1]), [pair(border[0], border[1]), pair(border[2], border[3])]);
        [MARK, address, pitch, plane, size[2].into(), modes, colour[0], colour[1]]
            .map(u64::to_le_bytes)
            .concat()
    }

    fn read(thread: &mut dyn Thread, handle: u64) -> Result<Self, Stop> {
        let mut words = [0; 8];
        for (word, index) in words.iter_mut().zip(0..) {
            *word = thread.load(Space::Global, handle.wrapping_add(8 * index), Ty::B64).unwrap_or(0);
        }
        let [MARK, address, pitch, plane, slices, modes, red_green, blue_alpha] = words else {
            return Err(Stop::IllegalInstruction(format!(
                "{handle:#x} is not a live texture or surface object"
            )));
        };
        let [flags, x, y, z, number, bytes, channels, _] = modes.to_le_bytes();
        let number = Number::ALL[usize::from(number) % Number::ALL.len()];
        Ok(Self {
            address,
            pitch,
            size: [plane, plane >> 32, slices].map(|size| size as u32),
            cube: flags & 1 != 0,
            format: Format { number, bytes: bytes.clamp(1, 4), channels: channels.clamp(1, 4) },
            edges: [x, y, z].map(|edge| Edge::ALL[usize::from(edge & 3)]),
            linear: flags & 2 != 0,
            normalized: flags & 4 != 0,
            border: [red_green, red_green >> 32, blue_alpha, blue_alpha >> 32].map(|bits| bits as u32),
        })
    }

    /// The number of texels along each axis. Only the width can be 0.
    fn extent(&self) -> [i64; 3] {
        [self.size[0], self.size[1].max(1), self.size[2].max(1)].map(i64::from)
    }

    /// The address of a byte of a row of a slice.
    fn locate(&self, place: [i64; 3]) -> u64 {
        let [byte, row, slice] = place.map(|at| at as u64);
        let row = slice.wrapping_mul(self.extent()[1] as u64).wrapping_add(row);
        self.address.wrapping_add(row.wrapping_mul(self.pitch)).wrapping_add(byte)
    }
}

/// The bits of [`SAMPLE`]'s second operand.
pub mod request {
    /// The third coordinate is a depth.
    pub const SOLID: u64 = 1;
    /// The coordinates are a direction from the centre of a cube.
    pub const CUBE: u64 = 2;
    /// The coordinates are integers.
    pub const WHOLE: u64 = 4;
    /// The result is one channel of each of four texels.
    pub const GATHER: u64 = 8;
    /// There is no second coordinate. A plain 1D fetch has one of 0, and so a GPU blends it with the border above.
    pub const ROW: u64 = 16;
    /// The number of the channel to gather is above this bit.
    pub const CHANNEL_SHIFT: u64 = 5;
}

/// The values of the second operand of [`LOAD`] and [`STORE`], apart from `.trap`'s 0.
pub mod outside {
    /// The nearest texel is used.
    pub const CLAMP: u64 = 1;
    /// A load gives zero, and a store does nothing.
    pub const ZERO: u64 = 2;
}

/// `(B64 handle) -> (B32 width, B32 height, B32 depth)`.
pub static QUERY: Helper = Helper {
    name: "txq",
    body: HelperBody::Thread(|thread, args, outs| {
        let Descriptor { size: [width, height, slices], cube, .. } = Descriptor::read(thread, args[0])?;
        let depth = match (cube, slices) {
            (true, 6) => 0,
            (true, _) => slices / 6,
            _ => slices,
        };
        outs.copy_from_slice(&[width, height, depth].map(u64::from));
        Ok(())
    }),
};
