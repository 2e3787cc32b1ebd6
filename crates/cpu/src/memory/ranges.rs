//! A set of free addresses.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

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
        let fits = |&&(length, start): &&(u64, u64)| start.next_multiple_of(align) - start <= length - size;
        let &(length, start) = self.by_size.range((size, 0)..).find(fits)?;
        let address = start.next_multiple_of(align);
        self.remove(start..start + length);
        self.insert(start..address);
        self.insert(address + size..start + length);
        Some(address)
    }

    pub fn give(&mut self, mut range: Range<u64>) {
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
        self.insert(range);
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
