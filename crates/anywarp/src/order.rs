//! Keeps work on different streams in the order in which it was submitted, wherever it shares memory.
//!
//! Submitting only notes the time on a clock. An event is recorded later, and only when another stream
//! or the host turns out to need one, so work that stays on one stream pays for none.

use anywarp_driver::Driver;
use anywarp_sys::driver::{CU_EVENT_DISABLE_TIMING, CUevent, CUstream};
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::context::{Answer, Handle, output};

/// A range of addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub start: u64,
    pub end: u64,
}

impl Span {
    pub(crate) const NONE: Self = Self { start: u64::MAX, end: 0 };
    pub(crate) const ALL: Self = Self { start: 0, end: u64::MAX };

    #[inline]
    pub(crate) fn new(start: u64, bytes: usize) -> Self {
        if bytes == 0 { Self::NONE } else { Self { start, end: start + bytes as u64 } }
    }

    pub(crate) fn len(self) -> usize {
        self.end.saturating_sub(self.start) as usize
    }

    #[inline]
    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    #[inline]
    pub(crate) fn covers(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    #[inline]
    pub(crate) fn hull(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }
}

/// A read or a write of part of a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Touch {
    pub resource: usize,
    pub span: Span,
    pub writes: bool,
}

/// All the reads, or all the writes, that one stream may still have to do on one resource.
struct Use {
    number: usize,
    span: Span,
    writes: bool,
    latest: u64,
}

/// A stream. Its number is given to another once it has closed.
#[derive(Default)]
struct StreamState {
    stream: Option<Handle<CUstream>>,
    /// What was submitted up to this time is known to be complete.
    finished: u64,
    /// For each other stream, the time up to which this one already comes after it.
    after: Vec<u64>,
}

#[derive(Default)]
pub(crate) struct Tracker {
    clock: u64,
    streams: Vec<StreamState>,
    uses: Vec<SmallVec<[Use; 2]>>,
    vacant: Vec<usize>,
}

impl Tracker {
    pub(crate) fn now(&self) -> u64 {
        self.clock
    }

    pub(crate) fn add_resource(&mut self) -> usize {
        self.vacant.pop().unwrap_or_else(|| {
            self.uses.push(SmallVec::new());
            self.uses.len() - 1
        })
    }

    pub(crate) fn remove_resource(&mut self, resource: usize) {
        self.uses[resource].clear();
        self.vacant.push(resource);
    }

    pub(crate) fn open_stream(&mut self, stream: CUstream) -> usize {
        let number = self.streams.iter().position(|it| it.stream.is_none()).unwrap_or_else(|| {
            self.streams.push(StreamState::default());
            self.streams.len() - 1
        });
        self.streams[number].stream = Some(Handle(stream));
        number
    }

    /// The stream must be idle.
    pub(crate) fn close_stream(&mut self, number: usize) {
        self.streams[number] = StreamState { finished: self.clock, ..StreamState::default() };
    }

    pub(crate) fn finish(&mut self, number: usize, time: u64) {
        let finished = &mut self.streams[number].finished;
        *finished = time.max(*finished);
    }

    /// Makes a stream wait for whatever conflicts with `touches`, and notes them as its own. The caller
    /// submits the work before it unlocks the tracker.
    #[inline]
    pub(crate) fn order(
        &mut self,
        driver: &Driver,
        number: usize,
        mut touches: impl Iterator<Item = Touch>,
    ) -> Answer {
        self.clock += 1;
        touches.try_for_each(|touch| self.order_one(driver, number, touch))
    }

    #[inline]
    fn order_one(&mut self, driver: &Driver, number: usize, touch: Touch) -> Answer {
        while let Some(other) = self.ahead_of(number, touch) {
            self.wait(driver, number, other)?;
        }
        let uses = &mut self.uses[touch.resource];
        let new = Use { number, span: touch.span, writes: touch.writes, latest: self.clock };
        match uses.iter_mut().find(|old| old.number == number && old.writes == touch.writes) {
            Some(old) if old.latest <= self.streams[number].finished => *old = new,
            Some(old) => *old = Use { span: old.span.hull(new.span), ..new },
            None => uses.push(new),
        }
        Ok(())
    }

    #[inline]
    fn ahead_of(&self, number: usize, touch: Touch) -> Option<usize> {
        let unordered = |old: &&Use| {
            old.number != number
                && self.is_pending(old)
                && conflict(old, touch)
                && old.latest > self.streams[number].after.get(old.number).copied().unwrap_or(0)
        };
        self.uses[touch.resource].iter().find(unordered).map(|old| old.number)
    }

    fn is_pending(&self, old: &Use) -> bool {
        old.latest > self.streams[old.number].finished
    }

    #[cold]
    fn wait(&mut self, driver: &Driver, number: usize, other: usize) -> Answer {
        let marker = self.mark(driver, other)?;
        // SAFETY: the stream is open.
        unsafe { driver.cuStreamWaitEvent(self.stream(number), marker.event, 0) }?;
        let after = &mut self.streams[number].after;
        after.resize(after.len().max(other + 1), 0);
        after[other] = self.clock;
        Ok(())
    }

    fn stream(&self, number: usize) -> CUstream {
        self.streams[number].stream.expect("a closed stream has no pending work, and gets none").0
    }

    fn mark<'a>(&self, driver: &'a Driver, number: usize) -> Answer<Marker<'a>> {
        // SAFETY: the pointer is to a local, and the stream lives.
        unsafe {
            let event = output(|out| driver.cuEventCreate(out, CU_EVENT_DISABLE_TIMING))?;
            let marker = Marker { driver, event, number };
            driver.cuEventRecord(event, self.stream(number)).map(|()| marker)
        }
    }

    /// Blocks until the host may do `touch`, or with no span, until nothing at all uses the resource.
    pub(crate) fn host_wait(
        tracker: &Mutex<Self>,
        driver: &Driver,
        resource: usize,
        touch: Option<(Span, bool)>,
    ) -> Answer {
        let locked = tracker.lock();
        let blocks = |old: &&Use| {
            locked.is_pending(old)
                && touch.is_none_or(|(span, writes)| conflict(old, Touch { resource, span, writes }))
        };
        let markers = locked.uses[resource].iter().filter(blocks).map(|old| locked.mark(driver, old.number));
        let (markers, time) = (markers.collect::<Answer<Vec<_>>>()?, locked.clock);
        drop(locked);
        for marker in markers {
            // SAFETY: the marker keeps the event alive.
            unsafe { driver.cuEventSynchronize(marker.event) }?;
            tracker.lock().finish(marker.number, time);
        }
        Ok(())
    }
}

fn conflict(old: &Use, touch: Touch) -> bool {
    (old.writes || touch.writes) && old.span.overlaps(touch.span)
}

/// An event at what is now the end of a stream.
struct Marker<'a> {
    driver: &'a Driver,
    event: CUevent,
    number: usize,
}

impl Drop for Marker<'_> {
    fn drop(&mut self) {
        // SAFETY: the event is ours. A wait that is already queued outlives it.
        let _ = unsafe { self.driver.cuEventDestroy_v2(self.event) };
    }
}
