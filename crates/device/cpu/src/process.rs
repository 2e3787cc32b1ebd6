//! What becomes of the device when the process forks or exits.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use anywarp_sys::driver::*;

use crate::{Error, Platform, Result, exit, report, watch};

/// The process that started the device, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);
static FORKED: AtomicBool = AtomicBool::new(false);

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

/// `cuInit` registers this, as NVIDIA's does. So it runs after the handlers and destructors from later on.
extern "C" fn at_exit() {
    if !FORKED.load(Relaxed) {
        exit::shut_down();
    }
}

/// This runs after the program's own exit handlers and destructors, one of which may have started the device.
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
