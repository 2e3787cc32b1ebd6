//! Advice about managed memory. It moves nothing here, and is kept so that it can be read back.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use anywarp_sys::driver::*;

use super::{Allocation, Memory};
use crate::Result;

const PAGE: u64 = 4096;

/// What has been said about some pages. A location is a device's ordinal, or `CU_DEVICE_CPU`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hints {
    /// Whether they are mostly read.
    pub read_mostly: bool,
    /// Where they should stay.
    pub preferred: Option<i32>,
    /// Where they were last prefetched to.
    pub prefetched: Option<i32>,
    /// Bit `n + 1` is set if location `n` accesses them.
    pub accessed_by: u64,
}

impl Memory {
    /// The managed allocation that holds all of these bytes.
    pub fn managed(&self, address: u64, size: u64) -> Result<Arc<Allocation>> {
        let found = self.find(address).filter(|found| found.is_managed() && size <= found.end() - address);
        Ok(found.ok_or(CUDA_ERROR_INVALID_VALUE)?)
    }

    /// Changes the hints of the pages that hold these bytes.
    pub fn advise(&self, address: u64, size: u64, change: impl Fn(&mut Hints)) -> Result {
        let allocation = self.managed(address, size)?;
        let (mut runs, pages) = (allocation.hints.lock(), pages(address, size)?);
        for boundary in [pages.start, pages.end] {
            let hints = at(&runs, boundary);
            runs.insert(boundary, hints);
        }
        runs.range_mut(pages).for_each(|(_, hints)| change(hints));
        Ok(())
    }

    /// What holds for all pages that hold these bytes.
    pub fn hints(&self, address: u64, size: u64) -> Result<Hints> {
        let allocation = self.managed(address, size)?;
        let (runs, pages) = (allocation.hints.lock(), pages(address, size)?);
        Ok(runs.range(pages.clone()).fold(at(&runs, pages.start), |all, (_, run)| Hints {
            read_mostly: all.read_mostly && run.read_mostly,
            preferred: all.preferred.filter(|_| all.preferred == run.preferred),
            prefetched: all.prefetched.filter(|_| all.prefetched == run.prefetched),
            accessed_by: all.accessed_by & run.accessed_by,
        }))
    }
}

fn pages(address: u64, size: u64) -> Result<Range<u64>> {
    crate::ensure(size > 0)?;
    Ok(address / PAGE..(address + size).div_ceil(PAGE))
}

/// Each entry of `runs` holds from its page up to the next entry's.
fn at(runs: &BTreeMap<u64, Hints>, page: u64) -> Hints {
    runs.range(..=page).next_back().map(|(_, hints)| *hints).unwrap_or_default()
}
