//! The program's own time: the clock, stopped while the device reads or compiles code. A GPU's driver mostly has
//! that code ready, so this is how long a GPU would have had for the program's work.

use std::time::{Duration, Instant};

use crate::process;

#[derive(Default)]
pub(crate) struct Clock {
    read: Duration,
    /// When it read that.
    since: Option<Instant>,
    pauses: u32,
}

/// Reads the clock, and changes how many pauses there are.
fn advance(pauses: i32) -> Duration {
    let (clock, now) = (&mut *process().clock.lock(), Instant::now());
    let since = clock.since.replace(now).filter(|_| clock.pauses == 0);
    clock.read += since.map_or(Duration::ZERO, |since| now - since);
    clock.pauses = clock.pauses.wrapping_add_signed(pauses);
    clock.read
}

pub(crate) fn now() -> Duration {
    advance(0)
}

/// Stops the clock until it is dropped.
pub(crate) struct Pause(());

impl Pause {
    pub fn new() -> Self {
        advance(1);
        Self(())
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        advance(-1);
    }
}
