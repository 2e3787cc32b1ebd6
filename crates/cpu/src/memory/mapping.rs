//! Virtual memory management: addresses and memory that are obtained apart, and then joined.

use std::fs::File;
use std::os::fd::{AsFd, FromRawFd};
use std::sync::Arc;

use anywarp_sys::driver::*;
use parking_lot::Mutex;

use super::arena::{Block, HUGE_PAGE};
use super::{Allocation, Kind, Memory};
use crate::handle::Table;
use crate::{Handle, Result, ensure};

static PHYSICAL: Table<Arc<Physical>> = Table::new();

/// Memory without an address. It is a file, so that several mappings of it show the same bytes.
pub struct Physical {
    /// Its handle.
    pub handle: Handle,
    /// The ordinal of its device.
    pub device: i32,
    file: File,
    references: Mutex<u64>,
    /// Never touched: it makes the memory count as used.
    charge: Block,
}

impl Physical {
    /// Sizes and addresses of mappings are multiples of this.
    pub const GRANULARITY: u64 = HUGE_PAGE;

    /// Makes `size` bytes.
    pub fn create(device: i32, size: u64) -> Result<Arc<Self>> {
        ensure(is_whole(size))?;
        let charge = Block::new(size)?;
        // SAFETY: the name is a C string, and a descriptor that comes back is ours alone.
        let file = unsafe {
            let fd = libc::memfd_create(c"anywarp".as_ptr(), libc::MFD_CLOEXEC);
            if fd < 0 { Err(std::io::Error::last_os_error()) } else { Ok(File::from_raw_fd(fd)) }
        };
        match file.and_then(|file| file.set_len(size).map(|()| file)) {
            Ok(file) => {
                Ok(Arc::new(Self { handle: Handle::fresh(), device, file, references: 0.into(), charge })
                    .retain())
            }
            Err(error) => refuse!(CUDA_ERROR_OUT_OF_MEMORY, "cannot create {size} bytes of memory: {error}"),
        }
    }

    /// The memory with this handle.
    pub fn find(handle: Handle) -> Result<Arc<Self>> {
        Ok(PHYSICAL.get(handle).ok_or(CUDA_ERROR_INVALID_VALUE)?)
    }

    /// Adds a reference to the handle.
    pub fn retain(self: &Arc<Self>) -> Arc<Self> {
        let mut references = self.references.lock();
        *references += 1;
        PHYSICAL.insert(self.handle, self.clone())
    }

    /// Drops one. The memory lasts while it is mapped.
    pub fn release(&self) {
        let mut references = self.references.lock();
        *references = references.saturating_sub(1);
        if *references == 0 {
            PHYSICAL.remove(self.handle);
        }
    }
}

fn is_whole(size: u64) -> bool {
    size > 0 && size.is_multiple_of(Physical::GRANULARITY)
}

impl Memory {
    /// Reserves addresses.
    pub fn reserve_addresses(&self, size: u64, align: u64) -> Result<u64> {
        ensure(is_whole(size) && align.count_ones() <= 1)?;
        let block =
            Block::addresses(size, align.max(Physical::GRANULARITY)).ok_or(CUDA_ERROR_OUT_OF_MEMORY)?;
        let address = block.address;
        self.reservations.lock().insert(address, block);
        Ok(address)
    }

    /// Gives back a whole reservation in which nothing is mapped.
    pub fn free_addresses(&self, address: u64, size: u64) -> Result {
        let mut reservations = self.reservations.lock();
        ensure(
            reservations.get(&address).is_some_and(|block| block.size == size)
                && self.is_vacant(address, size),
        )?;
        reservations.remove(&address);
        Ok(())
    }

    fn is_vacant(&self, address: u64, size: u64) -> bool {
        self.allocations
            .read()
            .range(..address + size)
            .next_back()
            .is_none_or(|(_, last)| last.end() <= address)
    }

    /// Puts all of `physical` at reserved addresses.
    pub fn map(&self, address: u64, size: u64, physical: Arc<Physical>) -> Result {
        ensure(is_whole(address) && is_whole(size) && size <= physical.charge.size)?;
        let reservations = self.reservations.lock();
        let (_, block) = reservations.range(..=address).next_back().ok_or(CUDA_ERROR_INVALID_VALUE)?;
        ensure(address.saturating_add(size) <= block.address + block.size && self.is_vacant(address, size))?;
        block.back(address..address + size, Some(physical.file.as_fd()))?;
        let device = physical.device;
        self.insert(Allocation::new(address, size, Kind::Mapped(physical), Handle::NULL, device));
        Ok(())
    }

    /// Ends the whole mappings that make up a range, once the work that might use them is done.
    pub fn unmap(&self, address: u64, size: u64) -> Result {
        for mapping in self.mappings(address, size)? {
            self.settle(&mapping)?;
            let reservations = self.reservations.lock();
            self.remove(mapping.address)?;
            if let Some((_, block)) = reservations.range(..=mapping.address).next_back() {
                block.back(mapping.address..mapping.end(), None)?;
            }
        }
        Ok(())
    }

    /// Records a device's `CUmemAccess_flags` for the whole mappings that make up a range.
    pub fn set_access(&self, address: u64, size: u64, device: i32, flags: CUmemAccess_flags) -> Result {
        for mapping in self.mappings(address, size)? {
            set_access(&mut mapping.access.lock(), device, flags)?;
        }
        Ok(())
    }

    /// Reads those flags back.
    pub fn access(&self, address: u64, device: i32) -> Result<CUmemAccess_flags> {
        let found = self.find(address).filter(|found| matches!(found.kind, Kind::Mapped(_)));
        Ok(access(*found.ok_or(CUDA_ERROR_INVALID_VALUE)?.access.lock(), device))
    }

    fn mappings(&self, address: u64, size: u64) -> Result<Vec<Arc<Allocation>>> {
        let (mut mappings, mut next) = (Vec::new(), address);
        while next - address < size {
            let found = self
                .find(next)
                .filter(|found| found.address == next && matches!(found.kind, Kind::Mapped(_)));
            let found = found.ok_or(CUDA_ERROR_INVALID_VALUE)?;
            next = found.end();
            mappings.push(found);
        }
        ensure(size > 0 && next - address == size)?;
        Ok(mappings)
    }
}

/// `masks` has a bit for each device that may read, and one for each that may write.
pub(super) fn set_access(masks: &mut [u64; 2], device: i32, flags: CUmemAccess_flags) -> Result {
    ensure(matches!(
        flags,
        CU_MEM_ACCESS_FLAGS_PROT_NONE | CU_MEM_ACCESS_FLAGS_PROT_READ | CU_MEM_ACCESS_FLAGS_PROT_READWRITE
    ))?;
    for (bit, mask) in masks.iter_mut().enumerate() {
        *mask = *mask & !(1 << device) | u64::from(flags >> bit & 1) << device;
    }
    Ok(())
}

pub(super) fn access([read, write]: [u64; 2], device: i32) -> CUmemAccess_flags {
    (read >> device & 1 | (write >> device & 1) << 1) as u32
}
