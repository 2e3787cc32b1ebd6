//! Parts of buffers, and what a buffer and its parts have in common.

use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use crate::resource::Region;
use crate::{Buffer, Error, ErrorKind, Result, Value};

/// Part of a [`Buffer`], to be read. It goes wherever a `&Buffer` does.
#[derive(Clone, Copy, Debug)]
pub struct View<'a, T>(pub(crate) Region<'a>, PhantomData<T>);

/// Part of a [`Buffer`], to be written. It goes wherever a `&mut Buffer` does.
#[derive(Debug)]
pub struct ViewMut<'a, T>(pub(crate) Region<'a>, PhantomData<T>);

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
