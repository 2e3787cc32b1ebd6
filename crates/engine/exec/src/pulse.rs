//! A sign that some work in the process has advanced, which tells slow work from endless work.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static BEATEN: AtomicBool = AtomicBool::new(false);

/// Notes that a block, or some other piece of work, has ended. It writes only after [`take`], so it costs a load.
#[inline]
pub fn beat() {
    if !BEATEN.load(Relaxed) {
        BEATEN.store(true, Relaxed);
    }
}

/// Whether there has been a beat since the last call.
pub fn take() -> bool {
    BEATEN.swap(false, Relaxed)
}
