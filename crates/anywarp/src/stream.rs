//! Streams, which run work.

use std::ffi::c_void;
use std::sync::Arc;
use std::{fmt, ptr};

use anywarp_driver::Driver;
use anywarp_sys::driver::*;
use smallvec::SmallVec;

use crate::arguments::Packed;
use crate::context::{Answer, Context, Handle, output};
use crate::function::Function;
use crate::order::Touch;
use crate::queue::sealed::Submit;
use crate::queue::{Transfer, on_device};
use crate::resource::Access;
use crate::view::same_length;
use crate::{Destination, Device, Error, ErrorKind, Pinned, Queue, Result, Shape, Source, Value};

/// A queue of work that the device runs in order, while the host carries on. [`Queue`] has its methods
/// for launching, copying and clearing.
///
/// Streams overlap unless they share memory that one of them writes. Then the one that came later waits
/// for all that the other has been given so far. Dropping a stream waits for it.
#[derive(Debug)]
pub struct Stream {
    pub(crate) context: &'static Context,
    pub(crate) raw: Handle<CUstream>,
    number: usize,
    owned: bool,
}

impl Device {
    /// A new stream. It does not wait for CUDA's default stream.
    pub fn stream(&self) -> Result<Stream> {
        self.stream_with_priority(0)
    }

    /// A new stream whose kernels run ahead of those with a higher number. The default is 0, and the
    /// device clamps the number to its range.
    pub fn stream_with_priority(&self, priority: i32) -> Result<Stream> {
        // SAFETY: the pointer is to a local.
        let raw = self.0.call("create a stream", |driver| unsafe {
            output(|out| driver.cuStreamCreateWithPriority(out, CU_STREAM_NON_BLOCKING, priority))
        })?;
        Ok(Stream::over(self.0, raw, true))
    }
}

impl Stream {
    fn over(context: &'static Context, raw: CUstream, owned: bool) -> Self {
        Self { context, raw: Handle(raw), number: context.tracker.lock().open_stream(raw), owned }
    }

    /// Wraps a `CUstream` of another library, or the legacy default stream if `raw` is null. Dropping the
    /// wrapper waits for the stream and does not destroy it. A stream of another context is refused, and so
    /// is the per-thread default stream, which is a different stream on each thread.
    ///
    /// # Safety
    /// `raw` must be a stream of the device's driver. It must outlive the wrapper, and must not be put into
    /// capture mode meanwhile.
    pub unsafe fn from_raw(device: &Device, raw: *mut c_void) -> Result<Self> {
        const PER_THREAD: usize = 2;
        // SAFETY: the caller vouches for the stream.
        let owner = device.0.call("wrap a stream", |driver| unsafe {
            output(|out| driver.cuStreamGetCtx(raw.cast(), out))
        })?;
        if owner != device.0.raw.0 || raw.addr() == PER_THREAD {
            let message = format!("{raw:?} is not one stream of the primary context of {device}");
            return Err(Error::new(ErrorKind::Argument, message));
        }
        Ok(Self::over(device.0, raw.cast(), false))
    }

    /// The `CUstream`.
    pub fn as_raw(&self) -> *mut c_void {
        self.raw.0.cast()
    }

    /// Lets other code put work that uses `memory` on this stream. `work` gets the `CUstream` and the
    /// `CUdeviceptr`, and what it queues is kept in order as if this crate had queued it.
    pub fn lend<T: Value, R>(
        &self,
        memory: impl Destination<T>,
        work: impl FnOnce(*mut c_void, u64) -> R,
    ) -> Result<R> {
        let region = memory.memory();
        let note = || self.enqueue("lend a buffer", &[region.access(true)], |_, _| Ok(()));
        note()?;
        let result = work(self.as_raw(), region.address);
        // Another thread may have waited for the stream in between, and taken the first note for complete.
        note().map(|()| result)
    }

    /// Copies from pinned host memory to the device, without waiting.
    pub fn upload<T: Value>(&self, from: &Pinned<T>, to: impl Destination<T>) -> Result<()> {
        self.copy_pinned::<T>([from.region().access(false), to.memory().access(true)])
    }

    /// Copies from the device to pinned host memory, without waiting.
    pub fn download<T: Value>(&self, from: impl Source<T>, to: &mut Pinned<T>) -> Result<()> {
        self.copy_pinned::<T>([from.memory().access(false), to.region().access(true)])
    }

    fn copy_pinned<T>(&self, accesses: [Access; 2]) -> Result<()> {
        let [from, to] = accesses.map(|access| access.touch.span);
        same_length::<T>(from.len(), to.len())?;
        self.enqueue("copy pinned memory", &accesses, |driver, stream| match to.len() {
            0 => Ok(()),
            // SAFETY: both sides have this many bytes, and outlive the copy. Addresses are unified.
            bytes => unsafe { driver.cuMemcpyAsync(to.start, from.start, bytes, stream) },
        })
    }

    /// Waits for all that the stream has been given, and reports a kernel that failed.
    pub fn synchronize(&self) -> Result<()> {
        let time = self.context.tracker.lock().now();
        // SAFETY: the stream lives.
        self.context.call("wait for a stream", |driver| unsafe { driver.cuStreamSynchronize(self.raw.0) })?;
        self.context.tracker.lock().finish(self.number, time);
        Ok(())
    }

    fn enqueue(
        &self,
        what: &str,
        accesses: &[Access],
        work: impl FnOnce(&Driver, CUstream) -> Answer,
    ) -> Result<()> {
        on_device(self.context, accesses.iter().copied())?;
        self.in_order(what, accesses.iter().map(|access| access.touch), work)
    }

    /// Has `work` submit something to the stream, behind whatever conflicts with `touches`.
    #[inline]
    pub(crate) fn in_order(
        &self,
        what: impl fmt::Display,
        touches: impl Iterator<Item = Touch>,
        work: impl FnOnce(&Driver, CUstream) -> Answer,
    ) -> Result<()> {
        self.context.call(what, |driver| {
            let mut tracker = self.context.tracker.lock();
            tracker.order(driver, self.number, touches)?;
            work(driver, self.raw.0)
        })
    }
}

impl Queue for Stream {}

impl Submit for Stream {
    #[inline]
    fn device(&self) -> Device {
        Device(self.context)
    }

    #[inline]
    fn submit_launch(&self, function: &Arc<Function>, shape: &Shape, packed: Packed) -> Result<()> {
        let mut attributes = SmallVec::new();
        shape.attributes(&mut attributes);
        let (grid, block) = (shape.grid().size(), shape.block().size());
        let config = CUlaunchConfig {
            gridDimX: grid.x,
            gridDimY: grid.y,
            gridDimZ: grid.z,
            blockDimX: block.x,
            blockDimY: block.y,
            blockDimZ: block.z,
            sharedMemBytes: shape.shared,
            hStream: self.raw.0,
            attrs: if attributes.is_empty() { ptr::null_mut() } else { attributes.as_mut_ptr() },
            numAttrs: attributes.len() as u32,
        };
        let touches = function.accesses(packed).map(|access| access.touch);
        // SAFETY: there is a pointer for each parameter, and whoever bound the kernel vouched for it.
        self.in_order(format_args!("launch `{}`", function.declaration), touches, |driver, _| unsafe {
            driver.cuLaunchKernelEx(
                &config,
                function.raw.0,
                packed.pointers.as_ptr().cast_mut(),
                ptr::null_mut(),
            )
        })
    }

    fn submit_transfer(&self, transfer: Transfer, accesses: &[Access]) -> Result<()> {
        // SAFETY: the bytes lie in buffers that outlive the work.
        self.enqueue("queue a transfer", accesses, |driver, stream| unsafe {
            match transfer {
                Transfer::Copy { from, to, bytes } => driver.cuMemcpyDtoDAsync_v2(to, from, bytes, stream),
                Transfer::Clear { to, bytes } => driver.cuMemsetD8Async(to, 0, bytes, stream),
            }
        })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // Waiting fails only after a fault, which has stopped all work.
        let _ = self.synchronize();
        self.context.tracker.lock().close_stream(self.number);
        if self.owned {
            // SAFETY: the stream is ours, and the tracker has forgotten it.
            let _ = self.context.call("release", |driver| unsafe { driver.cuStreamDestroy_v2(self.raw.0) });
        }
    }
}
