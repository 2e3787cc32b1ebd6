//! Native work: a closure that the CPU device queues, captures, traces and checks as it does a kernel.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, PoisonError};

use anywarp_sys::driver::CUstream;
pub use anywarp_sys::interface::Access;
use anywarp_sys::interface::{self, Name, NativeWork, SYMBOL, Services, Strided};

use crate::{Driver, Error, table};

/// Memory that native work uses, which must be such as a kernel could reach. All sizes are in bytes.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Region(interface::Region);

// SAFETY: its one pointer is to a static string.
unsafe impl Send for Region {}
// SAFETY: likewise.
unsafe impl Sync for Region {}

fn name_of(text: &str) -> Name {
    Name { start: text.as_ptr(), size: text.len() }
}

impl Region {
    /// One row at a device address. Findings and faults use the name.
    pub fn new(name: &'static str, access: Access, address: u64, width: u64) -> Self {
        Self(interface::Region {
            name: name_of(name),
            bytes: Strided::linear(address, width),
            access,
            alignment: 1,
        })
    }

    /// With this many rows. A pitch may be 0, or a negative number that is cast.
    pub fn rows(mut self, count: u64, pitch: u64) -> Self {
        (self.0.bytes.rows, self.0.bytes.pitch) = (count, pitch);
        self
    }

    /// With this many layers of those rows.
    pub fn layers(mut self, count: u64, pitch: u64) -> Self {
        (self.0.bytes.layers, self.0.bytes.layer_pitch) = (count, pitch);
        self
    }

    /// With each row wider by `step` than the one before, as in a triangle.
    pub fn tapered(mut self, step: i64) -> Self {
        self.0.bytes.taper = step;
        self
    }

    /// The work faults unless each row starts at a multiple of this.
    pub fn aligned(mut self, bytes: u32) -> Self {
        self.0.alignment = bytes;
        self
    }
}

/// The work has asked for memory that it may not use. The device has reported that, and the work is to stop.
#[derive(Debug)]
pub struct Faulted(());

/// One run of native work. A pointer from it is good until the run ends, for its region's bytes and access.
pub struct Running<'a> {
    pointers: &'a [*mut u8],
    device: &'a Services,
}

// SAFETY: the pointers are only handed out, and the device's functions are for any thread.
unsafe impl Sync for Running<'_> {}

impl Running<'_> {
    /// Where the address of the region with this index is for the host. The pitches are the same.
    pub fn pointer<T>(&self, index: usize) -> *mut T {
        self.pointers[index].cast()
    }

    /// The same for a region that is known only now.
    pub fn reach<T>(&self, region: Region) -> Result<*mut T, Faulted> {
        // SAFETY: the run has not ended, and the region's name is static.
        let pointer = unsafe { (self.device.reach)(self.device.run, &region.0) };
        if pointer.is_null() { Err(Faulted(())) } else { Ok(pointer.cast()) }
    }

    /// How many threads the device has.
    pub fn threads(&self) -> usize {
        self.device.threads
    }

    /// Calls `part` with each index below `parts`, on this thread and on those of the device that are free. So a
    /// part must not wait for another. If any panics, this does once all have ended.
    pub fn parallel(&self, parts: usize, part: impl Fn(usize) + Sync) {
        type Erased<'a> = &'a (dyn Fn(usize) + Sync);
        unsafe extern "C" fn call(part: *const c_void, index: usize) {
            // SAFETY: it is `guarded` below, which outlives the parts.
            unsafe { (*part.cast::<Erased<'_>>())(index) }
        }
        let panic = Mutex::new(None);
        let guarded: Erased<'_> = &|index| {
            if let Err(payload) = catch_unwind(AssertUnwindSafe(|| part(index))) {
                *panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(payload);
            }
        };
        // SAFETY: the run has not ended, and `call` is given what it expects.
        unsafe { (self.device.parallel)(self.device.run, parts, call, (&raw const guarded).cast()) };
        if let Ok(Some(payload)) = panic.into_inner() {
            resume_unwind(payload);
        }
    }
}

impl Driver {
    /// Makes `run` work on a stream of the CPU device, under the name of the call that it stands for.
    ///
    /// As with a kernel, a bad region does not fail this call: the work faults in its turn, and `run` is not called.
    /// A panic in it is a fault too. A graph may call it many times, and on several threads at once. Neither it nor
    /// its destructor may call CUDA.
    #[expect(clippy::not_unsafe_ptr_arg_deref, reason = "a stream's handle is a number")]
    pub fn enqueue<F>(&self, stream: CUstream, name: &str, regions: &[Region], run: F) -> Result<(), Error>
    where
        F: Fn(&Running<'_>) -> Result<(), Faulted> + Send + Sync + 'static,
    {
        unsafe extern "C" fn call<F>(data: *mut c_void, pointers: *const *mut u8, device: &Services) -> bool
        where
            F: Fn(&Running<'_>) -> Result<(), Faulted>,
        {
            // SAFETY: `data` is the box below, which has not been released.
            let (run, count) = unsafe { &*data.cast::<(F, usize)>() };
            // SAFETY: the device gives a pointer for each region.
            let pointers = unsafe { std::slice::from_raw_parts(pointers, *count) };
            catch_unwind(AssertUnwindSafe(|| run(&Running { pointers, device }))).is_ok()
        }
        unsafe extern "C" fn release<F>(data: *mut c_void) {
            // SAFETY: `data` is the box below, and this is its last use.
            let _ =
                catch_unwind(AssertUnwindSafe(|| drop(unsafe { Box::from_raw(data.cast::<(F, usize)>()) })));
        }
        let enqueue = self.interface.ok_or(Error::Missing(SYMBOL))?.enqueue;
        let work = NativeWork {
            name: name_of(name),
            regions: regions.as_ptr().cast(),
            count: regions.len(),
            run: call::<F>,
            release: release::<F>,
            data: Box::into_raw(Box::new((run, regions.len()))).cast(),
        };
        // SAFETY: the functions suit the data, which may go to any thread. A stream's handle is only looked up.
        table::check(unsafe { enqueue(stream, &work) })
    }
}
