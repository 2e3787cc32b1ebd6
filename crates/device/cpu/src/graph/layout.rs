//! Where a GPU would put the allocations of one graph, which is what the graph memory attributes count.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::frees::{Free, Past};
use crate::Handle;
use crate::memory::Piece;

/// A GPU gives graphs memory in pieces of this size.
pub(super) const CHUNK: u64 = 32 << 20;
/// How many of a chain's holes an allocation looks at, before it gives up on that chain.
const LOOKS: usize = 16;

/// An allocation's place, and the size of its graph's layout once it had been added. All count chunks.
#[derive(Clone)]
pub(super) struct Place {
    pub layout: Handle,
    pub chunks: Range<u64>,
    pub used: u64,
    pub reserved: u64,
}

/// The allocations of one graph on one device. Each takes the smallest hole that its ancestors left, or goes at the end.
pub(super) struct Layout {
    id: Handle,
    end: u64,
    reserved: u64,
    /// By start: the size of each, and the last node that freed a part of it.
    holes: BTreeMap<u64, (u64, Free)>,
    /// The chain of that node, the size and the start.
    by_size: BTreeSet<(u32, u64, u64)>,
}

impl Default for Layout {
    fn default() -> Self {
        Self { id: Handle::fresh(), end: 0, reserved: 0, holes: BTreeMap::new(), by_size: BTreeSet::new() }
    }
}

impl Layout {
    /// Gives the bytes that a new allocation takes, and its place.
    pub fn allocate(&mut self, size: u64, past: &Past) -> (Range<u64>, Place) {
        let size = size.next_multiple_of(Piece::ALIGN);
        let best = past.latest().filter_map(|Free { chain, number }| {
            let mut large = self.by_size.range((chain, size, 0)..(chain + 1, 0, 0)).take(LOOKS);
            large.find(|(.., start)| self.holes[start].1.number <= number)
        });
        let start = match best.map(|&(_, size, start)| (size, start)).min() {
            Some((_, start)) => {
                let (room, free) = self.fill(start);
                self.dig(start + size..start + room, free);
                start
            }
            None => {
                self.end += size;
                if self.end > self.reserved * CHUNK {
                    self.reserved += size.div_ceil(CHUNK);
                }
                self.end - size
            }
        };
        let (chunks, used) = (start / CHUNK..(start + size).div_ceil(CHUNK), self.end.div_ceil(CHUNK));
        (start..start + size, Place { layout: self.id, chunks, used, reserved: self.reserved })
    }

    /// Makes a hole, which takes in its neighbours if they were freed earlier in `past`.
    pub fn free(&mut self, mut bytes: Range<u64>, by: Free, past: &Past) {
        if let Some((&start, &(size, free))) = self.holes.range(..bytes.start).next_back()
            && start + size == bytes.start
            && past.has(free)
        {
            bytes.start -= self.fill(start).0;
        }
        if self.holes.get(&bytes.end).is_some_and(|(_, free)| past.has(*free)) {
            bytes.end += self.fill(bytes.end).0;
        }
        self.dig(bytes, by);
    }

    fn dig(&mut self, bytes: Range<u64>, by: Free) {
        if !bytes.is_empty() {
            self.holes.insert(bytes.start, (bytes.end - bytes.start, by));
            self.by_size.insert((by.chain, bytes.end - bytes.start, bytes.start));
        }
    }

    fn fill(&mut self, start: u64) -> (u64, Free) {
        let (size, free) = self.holes.remove(&start).expect("the hole has just been found");
        self.by_size.remove(&(free.chain, size, start));
        (size, free)
    }
}
