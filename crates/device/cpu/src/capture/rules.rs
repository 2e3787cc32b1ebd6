//! Refusing the calls that have no place in a capture.

use std::cell::Cell;

use anywarp_sys::driver::*;

use super::{Capture, Member, THREAD, active, ended, inside, spoil};
use crate::{Error, Handle, Result, Stream, process};

thread_local!(static MODE: Cell<CaptureMode> = const { Cell::new(CaptureMode::Global) });

/// Which threads are kept from calls that a graph cannot replay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaptureMode {
    /// All threads that have not chosen another mode.
    Global = 0,
    /// The capturing thread.
    ThreadLocal = 1,
    /// None.
    Relaxed = 2,
}

impl TryFrom<u32> for CaptureMode {
    type Error = Error;

    fn try_from(mode: u32) -> Result<Self> {
        let modes = [Self::Global, Self::ThreadLocal, Self::Relaxed];
        Ok(*modes.get(mode as usize).ok_or(CUDA_ERROR_INVALID_VALUE)?)
    }
}

impl CaptureMode {
    /// Makes this the calling thread's mode, and gives the one that it had.
    pub fn exchange(self) -> Self {
        MODE.replace(self)
    }
}

/// The error for asking the host about an event that was recorded in capture `id`.
pub(crate) fn observed(id: Handle, action: &str) -> Error {
    let why = || format!("{action} is not allowed when it was recorded in a capture");
    let spoilt =
        spoil(&mut process().captures.lock(), |capture| capture.id == id, CUDA_ERROR_CAPTURED_EVENT, &why);
    spoilt.err().unwrap_or_else(ended)
}

/// Refuses to let a capturing stream wait for work outside its capture.
pub(crate) fn forbid_outside_dependency(stream: &Stream) -> Result {
    let why = || {
        "a capturing stream cannot wait for an event from outside its capture without the external flag"
            .into()
    };
    let spoil = |capture: &mut Capture, _| {
        spoil(std::slice::from_mut(capture), |_| true, CUDA_ERROR_STREAM_CAPTURE_ISOLATION, &why)
    };
    inside(stream, spoil).map(drop)
}

/// Refuses `action` if it involves a capturing stream, as `involved` decides.
pub(crate) fn forbid(involved: impl Fn(&Member) -> bool, action: &str) -> Result {
    let Some(mut captures) = active() else { return Ok(()) };
    let why = || format!("{action} is not allowed during stream capture");
    let affected = |capture: &Capture| capture.members.iter().any(&involved);
    spoil(&mut captures, affected, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, &why)
}

/// Refuses `action` on a capturing stream.
pub(crate) fn forbid_on(stream: &Stream, action: &str) -> Result {
    inside(stream, |_, _| Ok(()))?
        .map_or(Ok(()), |()| forbid(|member| member.stream == stream.handle(), action))
}

/// Refuses an action that no graph replays, as the modes of this thread and of the captures decide.
pub(crate) fn forbid_unsafe(action: &str) -> Result {
    let Some(mut captures) = active() else { return Ok(()) };
    let (mode, thread) = (MODE.get(), THREAD.with(|thread| *thread));
    let affected = |capture: &Capture| match (mode, capture.mode) {
        (CaptureMode::Relaxed, _) | (_, CaptureMode::Relaxed) => false,
        (CaptureMode::Global, CaptureMode::Global) => true,
        _ => capture.thread == thread,
    };
    let why = || format!("{action} is not allowed during stream capture, except in the relaxed mode");
    spoil(&mut captures, affected, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, &why)
}
