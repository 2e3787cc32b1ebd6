//! Typed device memory, and views of parts of it.

use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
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

/// Part of a [`Buffer`], to be read. It goes wherever a `&Buffer` does.
#[derive(Clone, Copy, Debug)]
pub struct View<'a, T>(pub(crate) Region<'a>, PhantomData<T>);

/// Part of a [`Buffer`], to be written. It goes wherever a `&mut Buffer` does.
#[derive(Debug)]
pub struct ViewMut<'a, T>(pub(crate) Region<'a>, PhantomData<T>);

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

    fn region(&self) -> Region<'_> {
        Region { resource: &self.resource, address: self.address, bytes: self.bytes }
    }
}

impl<'a, T> View<'a, T> {
    fn region(&self) -> Region<'a> {
        self.0
    }
}

impl<T> ViewMut<'_, T> {
    fn region(&self) -> Region<'_> {
        self.0
    }
}

impl<'a, T: Value> From<&'a Buffer<T>> for View<'a, T> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        Self(buffer.region(), PhantomData)
    }
}

impl<'a, T: Value> From<&'a mut Buffer<T>> for ViewMut<'a, T> {
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        Self(buffer.region(), PhantomData)
    }
}

fn part<T>(whole: Region<'_>, range: impl RangeBounds<usize>) -> Result<Region<'_>> {
    let len = whole.bytes / size_of::<T>();
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    if start > end || end > len {
        let message = format!("cannot take elements {start}..{end} of a buffer of {len}");
        return Err(Error::new(ErrorKind::Argument, message));
    }
    let address = whole.address + (start * size_of::<T>()) as u64;
    Ok(Region { address, bytes: (end - start) * size_of::<T>(), ..whole })
}

/// Refuses a copy between different numbers of bytes.
pub(crate) fn same_length<T>(from: usize, to: usize) -> Result<()> {
    if from == to {
        return Ok(());
    }
    let (from, to) = (from / size_of::<T>(), to / size_of::<T>());
    Err(Error::new(ErrorKind::Argument, format_args!("cannot copy {from} elements into {to}"))
        .help("slice the longer one to the length of the other"))
}

fn read<T: Value>(from: Region, to: &mut [T]) -> Result<()> {
    same_length::<T>(from.bytes, size_of_val(to))?;
    if to.is_empty() {
        return Ok(());
    }
    from.host_wait(false)?;
    // SAFETY: both sides have this many bytes, any bytes are a `T`, and the copy ends within `transfer`.
    from.resource.context.transfer("read a buffer", |driver, stream| unsafe {
        driver.cuMemcpyDtoHAsync_v2(to.as_mut_ptr().cast(), from.address, from.bytes, stream)
    })
}

fn write<T: Value>(from: &[T], to: Region) -> Result<()> {
    same_length::<T>(size_of_val(from), to.bytes)?;
    if from.is_empty() {
        return Ok(());
    }
    to.host_wait(true)?;
    // SAFETY: both sides have this many bytes, and the copy ends within `transfer`.
    to.resource.context.transfer("write a buffer", |driver, stream| unsafe {
        driver.cuMemcpyHtoDAsync_v2(to.address, from.as_ptr().cast(), to.bytes, stream)
    })
}

macro_rules! reading {
    ($($type:ty => $life:lifetime),*) => {$(
        #[allow(clippy::extra_unused_lifetimes, clippy::needless_lifetimes)]
        impl<'a, T: Value> $type {
            /// How many elements it has.
            pub fn len(&self) -> usize {
                self.region().bytes / size_of::<T>()
            }

            /// Whether it has no elements.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// The elements in `range`, which is refused if it goes past the end.
            pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<View<$life, T>> {
                Ok(View(part::<T>(self.region(), range)?, PhantomData))
            }

            /// Waits for work that writes it, then copies it into `host`, which must be as long.
            pub fn read(&self, host: &mut [T]) -> Result<()> {
                read(self.region(), host)
            }

            /// Waits for work that writes it, then copies it to the host.
            pub fn to_vec(&self) -> Result<Vec<T>> {
                let mut host = vec![T::zeroed(); self.len()];
                self.read(&mut host).map(|()| host)
            }

            /// The `CUdeviceptr` of its first element. Work that uses the address is not kept in order:
            /// [`Stream::lend`](crate::Stream::lend) does that.
            pub fn as_raw(&self) -> u64 {
                self.region().address
            }
        }
    )*};
}

reading!(Buffer<T> => '_, View<'a, T> => 'a, ViewMut<'a, T> => '_);

macro_rules! writing {
    ($($type:ty),*) => {$(
        impl<T: Value> $type {
            /// The elements in `range`, to be written. It is refused if it goes past the end.
            pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
                Ok(ViewMut(part::<T>(self.region(), range)?, PhantomData))
            }

            /// The elements before `index`, and the rest. Work on one does not wait for work on the other.
            pub fn split_at_mut(&mut self, index: usize) -> Result<(ViewMut<'_, T>, ViewMut<'_, T>)> {
                let (head, tail) = (part::<T>(self.region(), ..index)?, part::<T>(self.region(), index..)?);
                Ok((ViewMut(head, PhantomData), ViewMut(tail, PhantomData)))
            }

            /// Waits for work that uses it, then overwrites it with `host`, which must be as long.
            pub fn write(&mut self, host: &[T]) -> Result<()> {
                write(host, self.region())
            }
        }
    )*};
}

writing!(Buffer<T>, ViewMut<'_, T>);

/// Device memory that work may read: a `&Buffer` or a [`View`], or their mutable forms.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not device memory that holds `{T}`",
    note = "pass `&buffer` or a view of one; `Device::upload` copies host data to the device"
)]
pub trait Source<T>: sealed::Memory {}

/// Device memory that work may write: a `&mut Buffer` or a [`ViewMut`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not writable device memory that holds `{T}`",
    note = "pass `&mut buffer` or a mutable view of one"
)]
pub trait Destination<T>: Source<T> {}

pub(crate) mod sealed {
    pub trait Memory {
        fn memory(&self) -> super::Region<'_>;
    }
}

macro_rules! memory {
    ($($type:ty $(: $also:ident)?),*) => {$(
        impl<T: Value> sealed::Memory for $type {
            #[inline]
            fn memory(&self) -> Region<'_> {
                self.region()
            }
        }
        impl<T: Value> Source<T> for $type {}
        $(impl<T: Value> $also<T> for $type {})?
    )*};
}

memory! {
    &Buffer<T>, View<'_, T>, &View<'_, T>, &ViewMut<'_, T>,
    &mut Buffer<T>: Destination, ViewMut<'_, T>: Destination, &mut ViewMut<'_, T>: Destination
}
