//! The device's page table: which of its addresses are mapped, and who may read and write them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use anywarp_sys::driver::*;
use parking_lot::RwLock;

use crate::{Context, Handle, Result, ensure};

/// Who may use some memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rights {
    /// A bit for each device that may read, and one for each that may write.
    devices: [u64; 2],
    /// The context whose peers may do both, or null.
    owner: Handle,
}

impl Rights {
    pub const NONE: Self = Self { devices: [0; 2], owner: Handle::NULL };
    pub const ALL: Self = Self { devices: [u64::MAX; 2], owner: Handle::NULL };

    /// Those of a device, and of the peers of `owner`.
    pub fn of(device: i32, owner: Handle) -> Self {
        Self { devices: [1 << device; 2], owner }
    }

    /// A device's `CUmemAccess_flags`.
    pub fn flags(self, device: i32) -> CUmemAccess_flags {
        let [read, write] = self.devices.map(|mask| mask >> device & 1);
        (read | write << 1) as u32
    }

    /// The same with other flags for one device.
    pub fn with(mut self, device: i32, flags: CUmemAccess_flags) -> Result<Self> {
        ensure(matches!(
            flags,
            CU_MEM_ACCESS_FLAGS_PROT_NONE
                | CU_MEM_ACCESS_FLAGS_PROT_READ
                | CU_MEM_ACCESS_FLAGS_PROT_READWRITE
        ))?;
        for (bit, mask) in self.devices.iter_mut().enumerate() {
            *mask = *mask & !(1 << device) | u64::from(flags >> bit & 1) << device;
        }
        Ok(self)
    }

    /// Whether a context's kernels may make an access. With no context, whether a copy may, which any device can do.
    pub fn allow(self, context: Option<&Context>, write: bool) -> bool {
        let devices = self.devices[usize::from(write)];
        context.map_or(devices != 0, |context| {
            devices >> context.device.ordinal & 1 != 0 || context.has_peer(self.owner)
        })
    }
}

/// Mapped addresses, as the longest spans with equal rights.
#[derive(Default)]
pub(super) struct Spans {
    /// From start to end.
    map: RwLock<BTreeMap<u64, (u64, Rights)>>,
    withdrawals: AtomicU64,
}

impl Spans {
    pub fn find(&self, address: u64) -> Option<(Range<u64>, Rights)> {
        let map = self.map.read();
        let (&start, &(end, rights)) = map.range(..=address).next_back()?;
        (address < end).then_some((start..end, rights))
    }

    /// Maps addresses with these rights, or with none unmaps them.
    pub fn set(&self, mut range: Range<u64>, rights: Option<Rights>) {
        let mut map = self.map.write();
        let mut withdrawn = false;
        while let Some((&start, &(end, old))) = map.range(..range.end).next_back()
            && end > range.start
        {
            map.remove(&start);
            let rest = [start..range.start, range.end..end].into_iter().filter(|part| !part.is_empty());
            map.extend(rest.map(|part| (part.start, (part.end, old))));
            withdrawn = true;
        }
        if let Some(rights) = rights {
            if let Some((&start, &below)) = map.range(..range.start).next_back()
                && below == (range.start, rights)
            {
                range.start = start;
            }
            if let Some(&(end, _)) = map.get(&range.end).filter(|above| above.1 == rights) {
                map.remove(&range.end);
                range.end = end;
            }
            map.insert(range.start, (range.end, rights));
        }
        if withdrawn {
            self.withdraw();
        }
    }

    /// Tells running kernels that something they could use may be gone.
    pub fn withdraw(&self) {
        self.withdrawals.fetch_add(1, Ordering::Release);
    }

    pub fn withdrawals(&self) -> u64 {
        self.withdrawals.load(Ordering::Acquire)
    }
}

#[cfg(test)]
mod tests {
    use super::{Rights, Spans};

    #[test]
    fn spans_merge_with_their_like_and_split_at_holes() {
        let spans = Spans::default();
        for range in [0..10, 20..30, 10..20] {
            spans.set(range, Some(Rights::ALL));
        }
        assert_eq!((spans.find(15), spans.withdrawals()), (Some((0..30, Rights::ALL)), 0));
        spans.set(5..8, None);
        spans.set(25..40, Some(Rights::NONE));
        let found = [4, 5, 8, 25, 40].map(|address| spans.find(address).map(|span| span.0));
        assert_eq!((found, spans.withdrawals()), ([Some(0..5), None, Some(8..25), Some(25..40), None], 2));
    }
}
