//! The heap of a context's kernels.

use std::collections::HashMap;

use super::ranges::FreeRanges;
use super::{Home, Piece};
use crate::{Context, Result};

/// From each of these sizes, an H100 takes at least this much of its heap for a block.
const CLASSES: [(u64, u64); 3] = [(256, 320), (512, 640), (1024, 1920)];
/// What it keeps for itself of a heap of 8 MiB, if that has one block or else many. A smaller heap loses less.
const KEPT: [u64; 2] = [698 << 10, 1_134_848];

/// How much of a GPU's heap a block takes, at the least.
fn cost(size: u64) -> u64 {
    let class = CLASSES.iter().rfind(|class| size >= class.0).map_or(0, |class| class.1);
    class.max((size + 16).next_multiple_of(80))
}

/// What `malloc` in a kernel draws on. Its records are where no kernel can damage them.
pub(crate) struct Heap {
    _piece: Piece,
    size: u64,
    /// The cost of its blocks.
    used: u64,
    free: FreeRanges,
    sizes: HashMap<u64, u64>,
}

impl Heap {
    pub fn new(context: &Context, size: u64) -> Result<Self> {
        let (piece, mut free) = (Piece::new(Home::module(context), size)?, FreeRanges::default());
        free.give(piece.address..piece.address + size);
        Ok(Self { _piece: piece, size, used: 0, free, sizes: HashMap::new() })
    }

    pub fn allocate(&mut self, size: u64) -> Option<u64> {
        const MEASURED: u64 = 8 << 20;
        let kept = KEPT[usize::from(self.used > 0)] * self.size.min(MEASURED) / MEASURED;
        if size > self.size || self.used + cost(size) > self.size - kept {
            return None;
        }
        let address = self.free.take(room(size), 16)?;
        self.used += cost(size);
        self.sizes.insert(address, size);
        Some(address)
    }

    pub fn free(&mut self, address: u64) -> bool {
        let Some(size) = self.sizes.remove(&address) else { return false };
        self.used -= cost(size);
        self.free.give(address..address + room(size));
        true
    }
}

fn room(size: u64) -> u64 {
    size.max(1).next_multiple_of(16)
}
