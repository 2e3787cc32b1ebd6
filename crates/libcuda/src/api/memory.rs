//! Allocating memory, mapping it, and asking about pointers.

use std::sync::atomic::Ordering::Relaxed;

use super::prelude::*;

fn allocation(address: u64) -> Result<Arc<Allocation>> {
    Ok(memory()?.find(address).ok_or(CUDA_ERROR_INVALID_VALUE)?)
}

/// A pointer attribute's value, in the width that C expects.
enum Answer {
    Narrow(u32),
    Wide(u64),
}

impl Answer {
    /// An address that CUDA does not know gets the values that `cuPointerGetAttributes` gives it.
    fn of(attribute: CUpointer_attribute, address: u64, found: Option<&Allocation>) -> Result<Self> {
        let narrow = |value: fn(&Allocation) -> u32| Self::Narrow(found.map_or(0, value));
        let wide = |value: fn(&Allocation) -> u64| Self::Wide(found.map_or(0, value));
        Ok(match attribute {
            CU_POINTER_ATTRIBUTE_CONTEXT => wide(|found| found.context.0),
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE => {
                narrow(|found| if found.is_host() { CU_MEMORYTYPE_HOST } else { CU_MEMORYTYPE_DEVICE })
            }
            CU_POINTER_ATTRIBUTE_DEVICE_POINTER => Self::Wide(found.map_or(0, |_| address)),
            CU_POINTER_ATTRIBUTE_HOST_POINTER => {
                Self::Wide(if found.is_none_or(|found| found.is_host() || found.is_managed()) {
                    address
                } else {
                    0
                })
            }
            CU_POINTER_ATTRIBUTE_SYNC_MEMOPS => narrow(|found| found.sync_memops.load(Relaxed).into()),
            CU_POINTER_ATTRIBUTE_BUFFER_ID | CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID => wide(|found| found.id.0),
            CU_POINTER_ATTRIBUTE_IS_MANAGED => narrow(|found| found.is_managed().into()),
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => {
                Self::Narrow(found.map_or(CU_DEVICE_INVALID, |found| found.device) as u32)
            }
            CU_POINTER_ATTRIBUTE_RANGE_START_ADDR | CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR => {
                wide(|found| found.address)
            }
            CU_POINTER_ATTRIBUTE_RANGE_SIZE | CU_POINTER_ATTRIBUTE_MAPPING_SIZE => wide(|found| found.size),
            CU_POINTER_ATTRIBUTE_MAPPED => narrow(|_| 1),
            CU_POINTER_ATTRIBUTE_ACCESS_FLAGS => narrow(|found| match found.is_read_only() {
                true => CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ,
                false => CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE,
            }),
            CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE => {
                wide(|found| if let Kind::Pooled(pool) = &found.kind { pool.handle.0 } else { 0 })
            }
            CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE
            | CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES
            | CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE
            | CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE => Self::Narrow(0),
            _ => return Err(CUDA_ERROR_INVALID_VALUE.into()),
        })
    }

    fn write(self, out: &Out<c_void>) -> Result {
        // SAFETY: the attribute decides the type that the caller's pointer points to.
        unsafe {
            match self {
                Self::Narrow(value) => out.cast().set(value),
                Self::Wide(value) => out.cast().set(value),
            }
        }
    }
}

fn device_of(properties: &CUmemAllocationProp) -> Result<i32> {
    ensure(properties.r#type == CU_MEM_ALLOCATION_TYPE_PINNED)?;
    forbid_sharing(properties.requestedHandleTypes)?;
    device_at(properties.location)
}

pub(super) fn forbid_sharing(handle_types: CUmemAllocationHandleType) -> Result {
    if handle_types != CU_MEM_HANDLE_TYPE_NONE {
        refuse!(CUDA_ERROR_NOT_SUPPORTED, "the CPU device cannot share memory with other processes");
    }
    Ok(())
}

impl Api {
    pub fn cuMemGetInfo_v2(self, free: Option<Out<usize>>, total: Option<Out<usize>>) -> Result {
        Context::working()?;
        let info = memory()?.info();
        free.set(info.0 as usize).and(total.set(info.1 as usize))
    }

    pub fn cuMemAlloc_v2(self, address: Out<u64>, size: u64) -> Result {
        address.set(memory()?.allocate(&*Context::working()?, size)?)
    }

    pub fn cuMemAllocPitch_v2(
        self,
        address: Out<u64>,
        pitch: Out<usize>,
        width: u64,
        height: u64,
        element: c_uint,
    ) -> Result {
        ensure(matches!(element, 4 | 8 | 16))?;
        let rows = memory()?.allocate_rows(&*Context::working()?, width, height)?;
        address.set(rows.0).and(pitch.set(rows.1 as usize))
    }

    pub fn cuMemFree_v2(self, address: u64) -> Result {
        Context::working()?;
        memory()?.free(address)
    }

    pub fn cuMemGetAddressRange_v2(
        self,
        base: Option<Out<u64>>,
        size: Option<Out<usize>>,
        address: u64,
    ) -> Result {
        let found = memory()?.find(address).ok_or(CUDA_ERROR_NOT_FOUND)?;
        base.set(found.address).and(size.set(found.size as usize))
    }

    pub fn cuMemAllocHost_v2(self, address: Out<*mut c_void>, size: u64) -> Result {
        self.cuMemHostAlloc(address, size, 0)
    }

    pub fn cuMemHostAlloc(self, address: Out<*mut c_void>, size: u64, flags: c_uint) -> Result {
        address.set(memory()?.allocate_pinned(&*Context::working()?, size, flags)? as *mut c_void)
    }

    pub fn cuMemFreeHost(self, address: u64) -> Result {
        memory()?.free_pinned(address)
    }

    pub fn cuMemHostGetDevicePointer_v2(self, out: Out<u64>, address: u64, flags: c_uint) -> Result {
        ensure(flags == 0 && allocation(address)?.is_host())?;
        out.set(address)
    }

    pub fn cuMemHostGetFlags(self, flags: Out<c_uint>, address: u64) -> Result {
        let given = match allocation(address)?.kind {
            Kind::Pinned(given) => given,
            Kind::Registered(given) => given & CU_MEMHOSTREGISTER_PORTABLE,
            Kind::Managed => 0,
            _ => return ensure(false),
        };
        flags.set(given | CU_MEMHOSTALLOC_DEVICEMAP)
    }

    pub fn cuMemHostRegister_v2(self, address: u64, size: u64, flags: c_uint) -> Result {
        // SAFETY: these are the terms on which CUDA lets a program register memory.
        unsafe { memory()?.register(&*Context::working()?, address, size, flags) }
    }

    pub fn cuMemHostRegister(self, address: u64, size: u64, flags: c_uint) -> Result {
        self.cuMemHostRegister_v2(address, size, flags)
    }

    pub fn cuMemHostUnregister(self, address: u64) -> Result {
        memory()?.unregister(address)
    }

    pub fn cuPointerGetAttribute(
        self,
        value: Out<c_void>,
        attribute: CUpointer_attribute,
        address: u64,
    ) -> Result {
        match Answer::of(attribute, address, Some(&*allocation(address)?))? {
            Answer::Wide(0) if attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER => ensure(false),
            answer => answer.write(&value),
        }
    }

    pub fn cuPointerGetAttributes(
        self,
        count: c_uint,
        attributes: List<CUpointer_attribute>,
        values: List<*mut c_void>,
        address: u64,
    ) -> Result {
        let found = memory()?.find(address);
        attributes.read(count as usize)?.zip(values.read(count as usize)?).try_for_each(
            |(attribute, value)| {
                // SAFETY: each element points to where its attribute's value goes.
                Answer::of(attribute, address, found.as_deref())?.write(&unsafe { Out::from_c(value, self) }?)
            },
        )
    }

    pub fn cuPointerSetAttribute(
        self,
        value: *const c_void,
        attribute: CUpointer_attribute,
        address: u64,
    ) -> Result {
        ensure(attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS)?;
        // SAFETY: the value is a boolean, and its first byte is enough whichever width the caller gave it.
        let In::<u8>(value) = unsafe { In::from_c(value.cast::<u8>(), self) }?;
        allocation(address).map(|found| found.sync_memops.store(value != 0, Relaxed))
    }

    pub fn cuMemGetAllocationGranularity(
        self,
        granularity: Out<usize>,
        In(properties): In<CUmemAllocationProp>,
        option: CUmemAllocationGranularity_flags,
    ) -> Result {
        device_at(properties.location)?;
        ensure(option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED)?;
        granularity.set(Physical::GRANULARITY as usize)
    }

    /// The address asked for is only a wish, and is not granted.
    pub fn cuMemAddressReserve(self, address: Out<u64>, size: u64, align: u64, _: u64, flags: u64) -> Result {
        ensure(flags == 0)?;
        address.set(memory()?.reserve_addresses(size, align)?)
    }

    pub fn cuMemAddressFree(self, address: u64, size: u64) -> Result {
        memory()?.free_addresses(address, size)
    }

    pub fn cuMemCreate(
        self,
        physical: Out<u64>,
        size: u64,
        In(properties): In<CUmemAllocationProp>,
        flags: u64,
    ) -> Result {
        ensure(flags == 0)?;
        physical.set(Physical::create(device_of(&properties)?, size)?.handle.0)
    }

    pub fn cuMemRelease(self, physical: Arc<Physical>) -> Result {
        physical.release();
        Ok(())
    }

    pub fn cuMemRetainAllocationHandle(self, out: Out<u64>, address: u64) -> Result {
        let Kind::Mapped(physical) = &allocation(address)?.kind else { return ensure(false) };
        out.set(physical.retain().handle.0)
    }

    pub fn cuMemGetAllocationPropertiesFromHandle(
        self,
        out: Out<CUmemAllocationProp>,
        physical: Arc<Physical>,
    ) -> Result {
        let location = location_of(physical.device);
        out.set(CUmemAllocationProp { r#type: CU_MEM_ALLOCATION_TYPE_PINNED, location, ..Default::default() })
    }

    pub fn cuMemMap(
        self,
        address: u64,
        size: u64,
        offset: u64,
        physical: Arc<Physical>,
        flags: u64,
    ) -> Result {
        ensure(offset == 0 && flags == 0)?;
        memory()?.map(address, size, physical)
    }

    pub fn cuMemUnmap(self, address: u64, size: u64) -> Result {
        memory()?.unmap(address, size)
    }

    pub fn cuMemSetAccess(
        self,
        address: u64,
        size: u64,
        grants: List<CUmemAccessDesc>,
        count: usize,
    ) -> Result {
        ensure(count > 0)?;
        grants.read(count)?.try_for_each(|grant| {
            memory()?.set_access(address, size, device_at(grant.location)?, grant.flags)
        })
    }

    pub fn cuMemGetAccess(self, flags: Out<u64>, In(location): In<CUmemLocation>, address: u64) -> Result {
        flags.set(memory()?.access(address, device_at(location)?)?.into())
    }
}
