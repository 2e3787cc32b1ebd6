//! Managed memory. The host and the device share it as it is, so advice and prefetches are only checked and kept.

use super::prelude::*;

/// A device's ordinal, or `CU_DEVICE_CPU`.
fn place(location: CUmemLocation) -> Result<i32> {
    match location.r#type {
        CU_MEM_LOCATION_TYPE_DEVICE => Ok(Platform::get()?.device(location.id)?.ordinal),
        CU_MEM_LOCATION_TYPE_HOST..=CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT => Ok(CU_DEVICE_CPU),
        _ => Err(CUDA_ERROR_INVALID_VALUE.into()),
    }
}

impl Api {
    pub fn cuMemAllocManaged(self, address: Out<u64>, size: u64, flags: c_uint) -> Result {
        ensure(matches!(flags, CU_MEM_ATTACH_GLOBAL | CU_MEM_ATTACH_HOST))?;
        address.set(memory()?.allocate_managed(&*Context::working()?, size)?)
    }

    pub fn cuStreamAttachMemAsync(self, stream: Stream, address: u64, size: u64, flags: c_uint) -> Result {
        let found = memory()?.managed(address, size)?;
        ensure(found.address == address && (size == 0 || size == found.size))?;
        ensure(
            matches!(flags, CU_MEM_ATTACH_GLOBAL | CU_MEM_ATTACH_HOST)
                || flags == CU_MEM_ATTACH_SINGLE && !stream.is_legacy(),
        )
    }

    pub fn cuMemPrefetchAsync(self, address: u64, size: u64, device: CUdevice, stream: Stream) -> Result {
        self.cuMemPrefetchAsync_v2(address, size, location_of(device), 0, stream)
    }

    pub fn cuMemPrefetchAsync_v2(
        self,
        address: u64,
        size: u64,
        location: CUmemLocation,
        flags: c_uint,
        _: Stream,
    ) -> Result {
        ensure(flags == 0)?;
        let place = place(location)?;
        memory()?.advise(address, size, |hints| hints.prefetched = Some(place))
    }

    pub fn cuMemAdvise(self, address: u64, size: u64, advice: CUmem_advise, device: CUdevice) -> Result {
        self.cuMemAdvise_v2(address, size, advice, location_of(device))
    }

    pub fn cuMemAdvise_v2(
        self,
        address: u64,
        size: u64,
        advice: CUmem_advise,
        location: CUmemLocation,
    ) -> Result {
        let (place, change): (i32, fn(&mut Hints, i32)) = match advice {
            CU_MEM_ADVISE_SET_READ_MOSTLY => (0, |hints, _| hints.read_mostly = true),
            CU_MEM_ADVISE_UNSET_READ_MOSTLY => (0, |hints, _| hints.read_mostly = false),
            CU_MEM_ADVISE_SET_PREFERRED_LOCATION => {
                (place(location)?, |hints, place| hints.preferred = Some(place))
            }
            CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION => (0, |hints, _| hints.preferred = None),
            CU_MEM_ADVISE_SET_ACCESSED_BY => {
                (place(location)?, |hints, place| hints.accessed_by |= 1 << (place + 1))
            }
            CU_MEM_ADVISE_UNSET_ACCESSED_BY => {
                (place(location)?, |hints, place| hints.accessed_by &= !(1 << (place + 1)))
            }
            _ => return ensure(false),
        };
        memory()?.advise(address, size, |hints| change(hints, place))
    }

    pub fn cuMemRangeGetAttribute(
        self,
        data: *mut c_void,
        data_size: usize,
        attribute: CUmem_range_attribute,
        address: u64,
        size: u64,
    ) -> Result {
        let hints = memory()?.hints(address, size)?;
        let id = |place: Option<i32>| place.unwrap_or(CU_DEVICE_INVALID);
        let kind = |place: Option<i32>| {
            place.map_or(CU_MEM_LOCATION_TYPE_INVALID, |id| location_of(id).r#type) as i32
        };
        let values = match attribute {
            CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY => {
                (-1..63).filter(|place| hints.accessed_by >> (place + 1) & 1 == 1).collect()
            }
            _ if data_size != 4 => return ensure(false),
            CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY => vec![hints.read_mostly.into()],
            CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION | CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID => {
                vec![id(hints.preferred)]
            }
            CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION
            | CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID => {
                vec![id(hints.prefetched)]
            }
            CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE => vec![kind(hints.preferred)],
            CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE => vec![kind(hints.prefetched)],
            _ => return ensure(false),
        };
        ensure(!data.is_null() && data_size > 0 && data_size.is_multiple_of(4))?;
        // SAFETY: every one of these attributes is an array of 32-bit integers, of `data_size` bytes.
        let data = unsafe { List::new(data.cast::<i32>()) };
        data.write(values.into_iter().chain(std::iter::repeat(CU_DEVICE_INVALID)).take(data_size / 4))
    }

    pub fn cuMemRangeGetAttributes(
        self,
        data: List<*mut c_void>,
        sizes: List<usize>,
        attributes: List<CUmem_range_attribute>,
        count: usize,
        address: u64,
        size: u64,
    ) -> Result {
        ensure(count > 0)?;
        let mut wanted = data.read(count)?.zip(sizes.read(count)?).zip(attributes.read(count)?);
        wanted.try_for_each(|((data, bytes), attribute)| {
            self.cuMemRangeGetAttribute(data, bytes, attribute, address, size)
        })
    }
}
