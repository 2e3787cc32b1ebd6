//! A set of free addresses.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// How many ranges that may be too short once aligned are tried, before one that is sure to do.
const TRIES: usize = 8;

/// Hands out the smallest free range that fits, and merges neighbours as they come back.
#[derive(Default)]
pub(super) struct FreeRanges {
    /// From start to end.
    by_address: BTreeMap<u64, u64>,
    /// Size, then start.
    by_size: BTreeSet<(u64, u64)>,
}

impl FreeRanges {
    pub fn take(&mut self, size: u64, align: u64) -> Option<u64> {
        self.take_end(size, align, false)
    }

    /// Takes from the start of a range, or with `top` from its end.
    pub fn take_end(&mut self, size: u64, align: u64, top: bool) -> Option<u64> {
        let fits = |&&(length, start): &&(u64, u64)| start.next_multiple_of(align) - start <= length - size;
        let from = |least| self.by_size.range((least, 0)..);
        let sure = from(size.saturating_add(align - 1)).next();
        let tries = if sure.is_some() { TRIES } else { usize::MAX };
        let &(length, start) = from(size).take(tries).find(fits).or(sure)?;
        let address =
            if top { (start + length - size) / align * align } else { start.next_multiple_of(align) };
        self.cut(address..address + size);
        Some(address)
    }

    /// Takes out whatever it has of `range`.
    pub fn cut(&mut self, range: Range<u64>) {
        while let Some((&start, &end)) = self.by_address.range(..range.end).next_back()
            && end > range.start
        {
            self.remove(start..end);
            self.insert(start..range.start);
            self.insert(range.end..end);
        }
    }

    /// What it has of `range`.
    pub fn within(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let below = self.by_address.range(..range.end).rev().take_while(move |(_, end)| **end > range.start);
        below.map(move |(&start, &end)| start.max(range.start)..end.min(range.end))
    }

    /// Returns the whole range that it is then part of.
    pub fn give(&mut self, mut range: Range<u64>) -> Range<u64> {
        if let Some((&start, &end)) = self.by_address.range(..range.start).next_back()
            && end == range.start
        {
            self.remove(start..end);
            range.start = start;
        }
        if let Some(&end) = self.by_address.get(&range.end) {
            self.remove(range.end..end);
            range.end = end;
        }
        self.insert(range.clone());
        range
    }

    pub fn at_least(&self, size: u64) -> impl Iterator<Item = Range<u64>> {
        self.by_size.range((size, 0)..).map(|&(length, start)| start..start + length)
    }

    fn insert(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            self.by_address.insert(range.start, range.end);
            self.by_size.insert((range.end - range.start, range.start));
        }
    }

    fn remove(&mut self, range: Range<u64>) {
        self.by_address.remove(&range.start);
        self.by_size.remove(&(range.end - range.start, range.start));
    }
}

#[cfg(test)]
mod tests {
    use super::FreeRanges;

    #[test]
    fn ranges_are_aligned_reused_and_merged() {
        let mut free = FreeRanges::default();
        free.give(16..1040);
        let taken = [free.take(100, 16), free.take(256, 256), free.take(100, 4), free.take(1024, 1)];
        assert_eq!(taken, [Some(16), Some(256), Some(116), None]);
        for range in [256..512, 16..116, 116..216] {
            free.give(range);
        }
        assert_eq!(free.take(1024, 16), Some(16));
    }
}
