//! Typed device memory.

use std::marker::PhantomData;
use std::sync::Arc;

use anywarp_sys::driver::*;

use crate::context::output;
use crate::resource::{Owned, Region, Resource};
use crate::value::Type;
use crate::{Device, Error, ErrorKind, Result, Value};

/// An array in a device's memory.
///
/// Work that uses it runs in the order in which it was submitted, on whichever streams. Dropping it waits
/// for that work, and a [`Graph`](crate::Graph) that uses it keeps the memory. An empty buffer reaches a
/// kernel as a null pointer.
///
/// ```
/// # let device = anywarp::Device::new()?;
/// let mut buffer = device.upload(&[1, 2, 3, 4])?;
/// buffer.slice_mut(2..)?.write(&[30, 40])?;
/// assert_eq!(buffer.to_vec()?, [1, 2, 30, 40]);
/// assert_eq!(buffer.slice(1..3)?.to_vec()?, [2, 30]);
/// # Ok::<(), anywarp::Error>(())
/// ```
#[derive(Debug)]
pub struct Buffer<T> {
    resource: Arc<Resource>,
    address: CUdeviceptr,
    bytes: usize,
    element: PhantomData<T>,
}

impl Device {
    /// A buffer of `len` elements whose bytes are all zero.
    pub fn zeros<T: Value>(&self, len: usize) -> Result<Buffer<T>> {
        let buffer = self.allocate(len)?;
        if buffer.bytes != 0 {
            // SAFETY: the bytes are the new allocation.
            self.0.transfer("clear a buffer", |driver, stream| unsafe {
                driver.cuMemsetD8Async(buffer.address, 0, buffer.bytes, stream)
            })?;
        }
        Ok(buffer)
    }

    /// A buffer that holds a copy of `data`.
    pub fn upload<T: Value>(&self, data: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.allocate(data.len())?;
        buffer.write(data)?;
        Ok(buffer)
    }

    fn allocate<T: Value>(&self, len: usize) -> Result<Buffer<T>> {
        let bytes = byte_count::<T>(len)?;
        if bytes == 0 {
            return Ok(Buffer::over(Resource::new(self.0, Owned::Nothing), 0, 0));
        }
        // SAFETY: the pointer is to a local.
        let address = self.0.call(format_args!("allocate {bytes} bytes on {self}"), |driver| unsafe {
            output(|out| driver.cuMemAlloc_v2(out, bytes))
        })?;
        Ok(Buffer::over(Resource::new(self.0, Owned::DeviceMemory(address)), address, bytes))
    }
}

/// The size of `len` elements. Every allocation is aligned to 256 bytes.
pub(crate) fn byte_count<T: Value>(len: usize) -> Result<usize> {
    const {
        assert!(
            size_of::<T>() > 0 && align_of::<T>() <= 256,
            "an element has a size, and aligns to 256 at most"
        )
    };
    len.checked_mul(size_of::<T>()).filter(|bytes| isize::try_from(*bytes).is_ok()).ok_or_else(|| {
        let message =
            format!("{len} elements of {} are more bytes than an address can count", Type::of::<T>());
        Error::new(ErrorKind::OutOfMemory, message)
    })
}

impl<T: Value> Buffer<T> {
    pub(crate) fn over(resource: Arc<Resource>, address: CUdeviceptr, bytes: usize) -> Self {
        Self { resource, address, bytes, element: PhantomData }
    }

    /// Wraps `len` elements that another library allocated. Dropping the buffer waits for its work and
    /// frees nothing. An address that is not aligned, or not all in one allocation of the device, is refused.
    ///
    /// # Safety
    /// The memory must stay allocated until the buffer, and every [`Graph`](crate::Graph) that uses it,
    /// is dropped. Until then, other code may use it only in order with this buffer's work: on the same
    /// stream, or after waiting for it.
    pub unsafe fn from_raw(device: &Device, address: u64, len: usize) -> Result<Self> {
        let bytes = byte_count::<T>(len)?;
        let refuse = |why: String| {
            Error::new(ErrorKind::Argument, format_args!("cannot wrap {bytes} bytes at {address:#x}: {why}"))
        };
        if !address.is_multiple_of(align_of::<T>() as u64) {
            return Err(refuse(format!("{} needs an alignment of {}", Type::of::<T>(), align_of::<T>())));
        }
        if bytes != 0 {
            let (mut base, mut size) = (0, 0);
            let found = device.0.call("find an allocation", |driver| {
                // SAFETY: the pointers are to locals, and the driver only looks the address up.
                match unsafe { driver.cuMemGetAddressRange_v2(&raw mut base, &raw mut size, address) } {
                    Err(e) if matches!(e.code(), CUDA_ERROR_NOT_FOUND | CUDA_ERROR_INVALID_VALUE) => {
                        Ok(false)
                    }
                    answer => answer.map(|()| true),
                }
            })?;
            if !found {
                return Err(refuse(format!("it is host memory or freed, and no memory of {device}"))
                    .help("copy host data to the device with Device::upload"));
            }
            let room = base + size as u64 - address;
            if bytes as u64 > room {
                return Err(refuse(format!("the allocation ends after {room}")));
            }
        }
        Ok(Self::over(Resource::new(device.0, Owned::Nothing), address, bytes))
    }

    pub(crate) fn region(&self) -> Region<'_> {
        Region { resource: &self.resource, address: self.address, bytes: self.bytes }
    }
}
