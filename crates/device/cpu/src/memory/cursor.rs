//! Following one end of a copy or a fill, through whatever memory it has.

use std::ops::Range;

use anywarp_exec::Mapping;

use super::Reach;
use crate::host::page_size;

pub(super) struct Cursor<'a> {
    reach: &'a Reach,
    write: bool,
    last: Option<Mapping>,
    /// Stands in for a registered page that has no mapping, and the addresses that are still to be stored from it.
    page: Vec<u64>,
    unstored: Range<u64>,
}

impl<'a> Cursor<'a> {
    /// With `pageable`, the addresses are the host's own.
    pub fn new(reach: &'a Reach, write: bool, pageable: bool) -> Self {
        let last = pageable.then_some(Mapping { addresses: 0..u64::MAX, host: 0 });
        Self { reach, write, last, page: Vec::new(), unstored: 0..0 }
    }

    /// Where the byte with this address is until the next call, and how many of the `wanted` are there. A writer must
    /// write them all.
    pub fn at(&mut self, address: u64, wanted: u64) -> Option<(*mut u8, u64)> {
        self.store();
        if !self.last.as_ref().is_some_and(|last| last.addresses.contains(&address)) {
            self.last = self.reach.mapping(None, address, self.write);
        }
        if let Some(Mapping { addresses, host }) = &self.last {
            return Some((
                (host + (address - addresses.start)) as *mut u8,
                wanted.min(addresses.end - address),
            ));
        }
        let (registration, write) = (self.reach.registration(address, self.write)?, self.write);
        let end = (address + 1).next_multiple_of(page_size()).min(registration.allowed(write).end);
        let addresses = address..address + wanted.min(end - address);
        self.unstored = if write { addresses.clone() } else { 0..0 };
        let bytes = self.bytes(&addresses);
        if !write {
            registration.access(addresses, false, |at, word| bytes[at..][..word.len()].copy_from_slice(word));
        }
        Some((bytes.as_mut_ptr(), bytes.len() as u64))
    }

    fn bytes(&mut self, addresses: &Range<u64>) -> &mut [u8] {
        self.page.resize(page_size() as usize / 8, 0);
        let (start, size) = (addresses.start % page_size(), addresses.end - addresses.start);
        &mut bytemuck::cast_slice_mut(&mut self.page)[start as usize..][..size as usize]
    }

    fn store(&mut self) {
        let addresses = std::mem::take(&mut self.unstored);
        if !addresses.is_empty()
            && let Some(registration) = self.reach.registration(addresses.start, true)
        {
            let bytes = self.bytes(&addresses);
            registration.access(addresses, true, |at, word| word.copy_from_slice(&bytes[at..][..word.len()]));
        }
    }
}

impl Drop for Cursor<'_> {
    fn drop(&mut self) {
        self.store();
    }
}
