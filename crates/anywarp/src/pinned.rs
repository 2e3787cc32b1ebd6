//! Host memory that a stream can copy to and from while the host carries on.

use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;

use crate::buffer::byte_count;
use crate::context::{Handle, output};
use crate::resource::{Owned, Region, Resource};
use crate::{Device, Result, Value};

/// An array in page-locked host memory, for [`Stream::upload`](crate::Stream::upload) and
/// [`Stream::download`](crate::Stream::download). Looking at it waits for those copies.
///
/// ```
/// # let device = anywarp::Device::new()?;
/// let stream = device.stream()?;
/// let (mut from, mut to) = (device.pinned::<u32>(3)?, device.pinned::<u32>(3)?);
/// let mut buffer = device.zeros(3)?;
/// from.as_mut_slice()?.copy_from_slice(&[7, 8, 9]);
/// stream.upload(&from, &mut buffer)?;
/// stream.download(&buffer, &mut to)?;
/// assert_eq!(to.as_slice()?, [7, 8, 9]);
/// # Ok::<(), anywarp::Error>(())
/// ```
#[derive(Debug)]
pub struct Pinned<T> {
    resource: Arc<Resource>,
    start: Handle<*mut T>,
    len: usize,
}

impl Device {
    /// Pinned memory for `len` elements whose bytes are all zero.
    pub fn pinned<T: Value>(&self, len: usize) -> Result<Pinned<T>> {
        let bytes = byte_count::<T>(len)?;
        let (start, owned) = if bytes == 0 {
            (NonNull::dangling().as_ptr(), Owned::Nothing)
        } else {
            // SAFETY: the pointer is to a local, and the bytes that are cleared are the new allocation.
            let start = self.0.call(format_args!("pin {bytes} bytes of host memory"), |driver| unsafe {
                output(|out| driver.cuMemHostAlloc(out, bytes, 0))
                    .inspect(|start| start.write_bytes(0, bytes))
            })?;
            (start.cast(), Owned::PinnedMemory(Handle(start)))
        };
        Ok(Pinned { resource: Resource::new(self.0, owned), start: Handle(start), len })
    }
}

impl<T: Value> Pinned<T> {
    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The elements, once every download into them is complete.
    pub fn as_slice(&self) -> Result<&[T]> {
        self.region().host_wait(false)?;
        // SAFETY: no download is running, and starting one needs `&mut self`. Graphs cannot hold one.
        Ok(unsafe { slice::from_raw_parts(self.start.0, self.len) })
    }

    /// The elements, once every copy to or from them is complete.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        self.region().host_wait(true)?;
        // SAFETY: no copy is running, and starting one needs a borrow of `self`.
        Ok(unsafe { slice::from_raw_parts_mut(self.start.0, self.len) })
    }

    pub(crate) fn region(&self) -> Region<'_> {
        Region { resource: &self.resource, address: self.start.0 as u64, bytes: self.len * size_of::<T>() }
    }
}
