//! Events: points in a stream that the host and other streams can wait for.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use anywarp_sys::driver::*;
use parking_lot::Mutex;

use crate::listener::Moment;
use crate::marker::{Marker, Progress};
use crate::{Context, Dependency, Handle, Operation, Result, Stream, capture, ensure, process, tell};

/// An event.
pub struct Event {
    /// Its handle.
    pub handle: Handle,
    pub(crate) context: Arc<Context>,
    pub(crate) timed: bool,
    last: Mutex<Recording>,
    /// That of the latest recording.
    pub(crate) moment: Mutex<Moment>,
}

/// What an event's latest recording stands for.
#[derive(Clone)]
enum Recording {
    None,
    Work { marker: Option<Marker>, time: Arc<OnceLock<Instant>> },
    Captured { capture: Handle, nodes: Vec<Dependency> },
}

/// A recording by a graph's node, which the node completes when it runs.
pub(crate) struct Promise {
    progress: Arc<Progress>,
    time: Arc<OnceLock<Instant>>,
}

impl Promise {
    pub fn keep(&self) {
        self.time.get_or_init(Instant::now);
        self.progress.advance();
    }
}

impl Event {
    /// Makes an event with these `CUevent_flags`.
    pub fn create(context: Arc<Context>, flags: u32) -> Result<Arc<Self>> {
        let timed = flags & CU_EVENT_DISABLE_TIMING == 0;
        ensure(flags < 2 * CU_EVENT_INTERPROCESS && !(timed && flags & CU_EVENT_INTERPROCESS != 0))?;
        let (last, moment) = (Recording::None.into(), Mutex::default());
        let event = Arc::new(Self { handle: Handle::fresh(), context, timed, last, moment });
        Ok(process().events.insert(event.handle, event))
    }

    /// The event with this handle, or its context's sticky error.
    pub fn find(handle: Handle) -> Result<Arc<Self>> {
        let event = process().events.get(handle).ok_or(CUDA_ERROR_INVALID_HANDLE)?;
        event.context.check()?;
        Ok(event)
    }

    /// Ends the handle.
    pub fn destroy(&self) {
        process().events.remove(self.handle);
    }

    /// Makes the event stand for the work now in `stream`. An `external` recording becomes a node of a capture.
    pub fn record(self: &Arc<Self>, stream: &Stream, external: bool) -> Result {
        self.record_port(stream, external, CU_GRAPH_KERNEL_NODE_PORT_DEFAULT as u8)
    }

    pub(crate) fn check_recordable(&self, stream: &Stream, external: bool) -> Result {
        if self.context.id != stream.context.id {
            refuse!(
                CUDA_ERROR_INVALID_HANDLE,
                "an event cannot be recorded in a stream of another context or device"
            );
        }
        only_in_capture(stream, external)
    }

    /// In a capture, edges that come from this recording leave its nodes by `port`.
    pub(crate) fn record_port(self: &Arc<Self>, stream: &Stream, external: bool, port: u8) -> Result {
        self.check_recordable(stream, external)?;
        if external {
            return stream.enqueue(Operation::Record(self.clone()));
        }
        let recording = match capture::frontier(stream, port)? {
            Some((capture, nodes)) => Recording::Captured { capture, nodes },
            None => {
                let moment = stream.moment();
                tell(|it| it.ordered_after(stream, &moment));
                *self.moment.lock() = moment;
                let time = Arc::new(OnceLock::new());
                let stamp = time.clone();
                Recording::Work { marker: stream.submit_quick(move || _ = stamp.set(Instant::now()))?, time }
            }
        };
        *self.last.lock() = recording;
        Ok(())
    }

    pub(crate) fn promise(&self) -> Promise {
        let promise = Promise { progress: Arc::default(), time: Arc::default() };
        let marker = Some(Marker { progress: promise.progress.clone(), target: 1 });
        *self.last.lock() = Recording::Work { marker, time: promise.time.clone() };
        promise
    }

    /// Makes `stream`'s later work wait for the event. An `external` wait becomes a node of a capture.
    pub fn hold(self: &Arc<Self>, stream: &Stream, external: bool) -> Result {
        only_in_capture(stream, external)?;
        if external {
            return stream.enqueue(Operation::Wait(self.clone()));
        }
        let recording = self.last.lock().clone();
        match recording {
            Recording::None => Ok(()),
            Recording::Captured { capture, nodes } => capture::join(stream, capture, &nodes),
            Recording::Work { marker, .. } => {
                capture::forbid_outside_dependency(stream)?;
                stream.follow(self.moment(), marker)
            }
        }
    }

    pub(crate) fn moment(&self) -> Moment {
        self.moment.lock().clone()
    }

    /// The point that the latest recording stands for, unless it has been reached.
    pub(crate) fn pending(&self) -> Option<Marker> {
        match &*self.last.lock() {
            Recording::Work { marker, .. } => marker.clone().filter(|marker| !marker.reached()),
            _ => None,
        }
    }

    fn observe(&self, action: &str) -> Result<Option<Marker>> {
        let recording = self.last.lock().clone();
        if let Recording::Captured { capture, .. } = recording {
            return Err(capture::observed(capture, action));
        }
        capture::forbid_unsafe(action)?;
        Ok(self.pending())
    }

    /// Waits for the event.
    pub fn synchronize(&self) -> Result {
        self.context.wait_until(self.moment(), self.observe("synchronising an event")?)?;
        crate::Platform::started().memory.trim_pools();
        Ok(())
    }

    /// `CUDA_ERROR_NOT_READY` until the event has happened.
    pub fn query(&self) -> Result {
        self.context.query(self.moment(), self.observe("querying an event")?.is_none())
    }

    /// The milliseconds from `start` to this event, negative if this one came first.
    pub fn since(&self, start: &Self) -> Result<f32> {
        let time = |event: &Self| match &*event.last.lock() {
            Recording::Work { time, .. } if event.timed && event.context.id == self.context.id => {
                Ok(time.get().copied())
            }
            _ => Err(CUDA_ERROR_INVALID_HANDLE),
        };
        let (start, end) = time(start)?.zip(time(self)?).ok_or(CUDA_ERROR_NOT_READY)?;
        Ok((1e3 * ((end - start).as_secs_f64() - (start - end).as_secs_f64())) as f32)
    }
}

fn only_in_capture(stream: &Stream, external: bool) -> Result {
    if external && !stream.is_capturing()? {
        refuse!(CUDA_ERROR_ILLEGAL_STATE, "an event's external flag needs a stream that is capturing");
    }
    Ok(())
}
