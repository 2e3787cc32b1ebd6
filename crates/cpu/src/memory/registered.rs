//! The host's own memory, while kernels may use it.

use std::ops::Range;
use std::sync::Arc;

use anywarp_sys::driver::*;

use super::{Allocation, Kind, Memory};
use crate::{Context, Result, capture, ensure, host, watch};

impl Memory {
    /// Lets kernels use the host's own memory.
    ///
    /// # Safety
    /// Until it is unregistered the memory must stay mapped, and kernels must be free to do anything with it.
    pub unsafe fn register(&self, context: &Context, address: u64, size: u64, flags: u32) -> Result {
        capture::forbid_unsafe("registering memory")?;
        let end = address.checked_add(size).ok_or(CUDA_ERROR_INVALID_VALUE)?;
        ensure(address != 0 && size > 0 && flags < 2 * CU_MEMHOSTREGISTER_READ_ONLY)?;
        ensure(end <= self.mapped().start || self.mapped().end <= address)?;
        let new =
            Allocation::new(address, size, Kind::Registered(flags), context.handle, context.device.ordinal);
        if host::accessible(address..end, !new.is_read_only()) == Some(false) {
            refuse!(
                CUDA_ERROR_INVALID_VALUE,
                "cannot register {size} bytes at {address:#x}: they are unmapped or read-only"
            );
        }
        let mut allocations = self.allocations.write();
        if allocations.range(..end).next_back().is_some_and(|(_, other)| other.end() > address) {
            return Err(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED.into());
        }
        let new = allocations.entry(address).or_insert(Arc::new(new)).clone();
        // A checked kernel looks at this table while it holds the checker's lock.
        drop(allocations);
        watch::allocated(&new);
        Ok(())
    }

    /// Undoes [`Self::register`], once all work that might use the memory is done.
    pub fn unregister(&self, address: u64) -> Result {
        let found = self.find(address).ok_or(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED)?;
        ensure(found.address == address && matches!(found.kind, Kind::Registered(_)))?;
        capture::forbid_unsafe("unregistering memory")?;
        self.settle(&found)?;
        self.remove(address).map(drop)
    }

    /// The registered host memory that holds `address`, if it allows the access.
    pub(crate) fn registered(&self, address: u64, write: bool) -> Option<Range<u64>> {
        let allocations = self.allocations.read();
        let (_, found) = allocations.range(..=address).next_back()?;
        let allowed = matches!(found.kind, Kind::Registered(_)) && !(write && found.is_read_only());
        (allowed && address < found.end()).then(|| found.address..found.end())
    }
}
