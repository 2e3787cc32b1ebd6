//! The pages of the store that no home has: finding some, and giving their memory back to the system.

use std::collections::VecDeque;
use std::ops::Range;

use super::ranges::FreeRanges;
use super::space::{PAGE, STRETCH, Space, View};

/// Freed pages keep their memory, which makes using them again quick, up to this much.
const IDLE_LIMIT: u64 = 64 << 20;

pub(super) struct Store {
    /// Where each zone starts, and its vacant pages. The zones are for the small and the large allocations of the host's
    /// view, and then of the others. So a stale or stray pointer seldom meets memory of another kind, as on a GPU.
    zones: [(u64, FreeRanges); 4],
    /// Whether there are addresses enough for that. If not, the last zone has them all.
    pub roomy: bool,
    /// The vacant pages that may have memory, the oldest first.
    idle: VecDeque<Range<u64>>,
}

impl Store {
    /// A store for about `memory` bytes.
    pub fn new(space: &Space, memory: u64) -> Self {
        let Range { start, end } = space.store;
        let roomy = end - start >= 4 * memory;
        let twelfth = if roomy { (end - start) / 12 / PAGE * PAGE } else { 0 };
        let bounds = [start, start + twelfth, start + 4 * twelfth, start + 5 * twelfth, end];
        let mut zones = std::array::from_fn(|zone| (bounds[zone], FreeRanges::default()));
        zones.iter_mut().zip(&bounds[1..]).for_each(|((start, vacant), &end)| _ = vacant.give(*start..end));
        Self { zones, roomy, idle: VecDeque::new() }
    }

    /// Finds `size` bytes. As on a GPU, small allocations go upwards, and large ones start a stretch and go downwards.
    pub fn take(&mut self, view: View, size: u64, align: u64) -> Option<Range<u64>> {
        let large = size >= STRETCH && self.roomy;
        let (align, downwards) =
            (align.max(if large { STRETCH } else { PAGE }), large && view != View::Pools);
        let zones = &mut self.zones[2 * usize::from(view != View::Host) + usize::from(large)..];
        let start = zones.iter_mut().find_map(|(_, vacant)| vacant.take_end(size, align, downwards))?;
        let rest =
            |idle: &Range<u64>| [idle.start..idle.end.min(start), idle.start.max(start + size)..idle.end];
        self.idle = self.idle.iter().flat_map(rest).filter(|idle| !idle.is_empty()).collect();
        Some(start..start + size)
    }

    /// Takes back pages that have no memory.
    pub fn give_empty(&mut self, pages: Range<u64>) {
        let mut end = pages.end;
        for (start, vacant) in self.zones.iter_mut().rev() {
            let start = pages.start.max(*start);
            if start < end {
                vacant.give(start..std::mem::replace(&mut end, start));
            }
        }
    }

    /// Takes back pages that have been used.
    pub fn give(&mut self, space: &Space, pages: Range<u64>) {
        self.give_empty(pages.clone());
        if pages.end - pages.start > IDLE_LIMIT {
            space.advise(pages, libc::MADV_DONTNEED);
        } else {
            self.idle.push_back(pages);
            self.shed(space, IDLE_LIMIT);
        }
    }

    /// Gives the system the memory of all but `keep` bytes of vacant pages.
    pub fn shed(&mut self, space: &Space, keep: u64) {
        let mut total: u64 = self.idle.iter().map(|idle| idle.end - idle.start).sum();
        while total > keep
            && let Some(oldest) = self.idle.pop_front()
        {
            total -= oldest.end - oldest.start;
            space.advise(oldest, libc::MADV_DONTNEED);
        }
    }
}
