//! What becomes of the device when the process forks or exits.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anywarp_sys::driver::*;

use crate::{Context, Error, Platform, Result, report, watch};

/// How long an exiting program waits for its kernels, so that their faults and output are not lost.
const PATIENCE: Duration = Duration::from_secs(2);
/// The same where kernels are checked, and so are far slower.
const CHECKED_PATIENCE: Duration = Duration::from_secs(60);
/// How long it then waits for them to stop, before its destructors take away memory that they may be using.
const GRACE: Duration = Duration::from_millis(500);

/// The process that started the device, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);
static FORKED: AtomicBool = AtomicBool::new(false);
static EXITING: AtomicBool = AtomicBool::new(false);

/// Makes the device this process's, unless a parent had begun to start it.
pub(crate) fn claim() -> Result {
    let own = std::process::id();
    match OWNER.compare_exchange(0, own, Relaxed, Relaxed) {
        // SAFETY: both handlers are plain functions that touch only this crate's statics.
        Ok(_) => unsafe {
            libc::pthread_atfork(None, None, Some(after_fork));
            libc::atexit(at_exit);
        },
        Err(owner) if owner != own => after_fork(),
        Err(_) => {}
    }
    check_not_forked()
}

extern "C" fn after_fork() {
    FORKED.store(true, Relaxed);
}

/// A child has none of the device's threads, and any of its locks may be held for good.
pub(crate) fn check_not_forked() -> Result {
    static SAID: AtomicBool = AtomicBool::new(false);
    if !FORKED.load(Relaxed) {
        return Ok(());
    }
    let message =
        "CUDA cannot be used in a process forked after cuInit\n  help: fork first, or start a new program";
    if !SAID.swap(true, Relaxed) {
        report::say_without_locks(message);
    }
    Err(Error::explained(CUDA_ERROR_NOT_INITIALIZED, message).silenced())
}

/// Whether the program has begun to exit, after which its callbacks may refer to what it has torn down.
pub(crate) fn exiting() -> bool {
    EXITING.load(Relaxed)
}

extern "C" fn at_exit() {
    if FORKED.load(Relaxed) {
        return;
    }
    let gave_up = EXITING.swap(true, Relaxed);
    let deadline = Instant::now() + if watch::checker().is_some() { CHECKED_PATIENCE } else { PATIENCE };
    let mut busy = Context::all();
    busy.retain(|context| !context.drain(deadline));
    if busy.is_empty() {
        // Exit handlers that run after this one may queue callbacks of their own.
        return EXITING.store(gave_up, Relaxed);
    }
    report::say(
        "the program exited while the device was still working\n  help: call cudaDeviceSynchronize before exiting",
    );
    busy.iter().for_each(|context| context.fail(|| CUDA_ERROR_DEINITIALIZED.into()));
    let deadline = Instant::now() + GRACE;
    for context in busy.iter().filter(|context| !context.drain(deadline)) {
        context.release_waiters();
    }
}

/// This runs after the program's own exit handlers and destructors, which may queue work and free memory.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_END: extern "C" fn() = {
    extern "C" fn at_end() {
        if !FORKED.load(Relaxed) && Platform::get().is_ok() {
            at_exit();
            watch::finish();
        }
    }
    at_end
};
