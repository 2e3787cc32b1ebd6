//! Events, which mark places in streams.

use std::ffi::c_void;
use std::time::Duration;

use anywarp_sys::driver::*;

use crate::context::{Context, Handle, output};
use crate::{Result, Stream};

/// A place in a stream, from [`Stream::event`].
///
/// ```
/// use anywarp::Queue;
/// # let device = anywarp::Device::new()?;
/// let (stream, mut buffer) = (device.stream()?, device.zeros::<u8>(1 << 20)?);
/// let start = stream.event()?;
/// stream.clear(&mut buffer)?;
/// println!("clearing took {:?}", stream.event()?.since(&start)?);
/// assert!(start.has_happened()?);
/// # Ok::<(), anywarp::Error>(())
/// ```
#[derive(Debug)]
pub struct Event {
    context: &'static Context,
    raw: Handle<CUevent>,
}

impl Event {
    /// Waits for it.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the event lives.
        self.context.call("wait for an event", |driver| unsafe { driver.cuEventSynchronize(self.raw.0) })
    }

    /// Whether the work ahead of it is complete. It does not wait.
    pub fn has_happened(&self) -> Result<bool> {
        // SAFETY: the event lives.
        self.context.call("query an event", |driver| match unsafe { driver.cuEventQuery(self.raw.0) } {
            Err(error) if error.code() == CUDA_ERROR_NOT_READY => Ok(false),
            answer => answer.map(|()| true),
        })
    }

    /// Waits for both events, and gives the device's time from `start` to this one, or zero if `start`
    /// came later.
    pub fn since(&self, start: &Self) -> Result<Duration> {
        self.context.same_as(start.context, "an event")?;
        start.synchronize().and_then(|()| self.synchronize())?;
        // SAFETY: the pointer is to a local, and both events live.
        let milliseconds = self.context.call("time two events", |driver| unsafe {
            output(|out| driver.cuEventElapsedTime(out, start.raw.0, self.raw.0))
        })?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }

    /// The `CUevent`.
    pub fn as_raw(&self) -> *mut c_void {
        self.raw.0.cast()
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours. A wait that is already queued outlives it.
        let _ = self.context.call("release", |driver| unsafe { driver.cuEventDestroy_v2(self.raw.0) });
    }
}

impl Stream {
    /// An event that happens once all that the stream has been given so far is complete.
    pub fn event(&self) -> Result<Event> {
        // SAFETY: the pointer is to a local, and the stream lives.
        self.context.call("record an event", |driver| unsafe {
            let raw = output(|out| driver.cuEventCreate(out, CU_EVENT_DEFAULT))?;
            let event = Event { context: self.context, raw: Handle(raw) };
            driver.cuEventRecord(raw, self.raw.0).map(|()| event)
        })
    }

    /// Holds later work on this stream back until `event`. Shared buffers need no such call.
    pub fn wait(&self, event: &Event) -> Result<()> {
        self.context.same_as(event.context, "an event")?;
        // SAFETY: both live, and belong to this context.
        self.context.call("wait for an event", |driver| unsafe {
            driver.cuStreamWaitEvent(self.raw.0, event.raw.0, 0)
        })
    }
}
