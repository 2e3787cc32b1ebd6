//! The program's own time: the clock, stopped while the device reads or compiles code. A GPU's driver mostly has
//! that code ready, so this is how long a GPU would have had for the program's work.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

struct Clock {
    /// What it read at `started`.
    read: Duration,
    started: Instant,
    pauses: u32,
}

static CLOCK: LazyLock<Mutex<Clock>> =
    LazyLock::new(|| Mutex::new(Clock { read: Duration::ZERO, started: Instant::now(), pauses: 0 }));

impl Clock {
    fn now(&self) -> Duration {
        if self.pauses == 0 { self.read + self.started.elapsed() } else { self.read }
    }

    fn count_pauses(&mut self, change: i32) {
        *self = Self {
            read: self.now(),
            started: Instant::now(),
            pauses: self.pauses.wrapping_add_signed(change),
        };
    }
}

pub(crate) fn now() -> Duration {
    CLOCK.lock().now()
}

/// Stops the clock until it is dropped.
pub(crate) struct Pause(());

impl Pause {
    pub fn new() -> Self {
        CLOCK.lock().count_pauses(1);
        Self(())
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        CLOCK.lock().count_pauses(-1);
    }
}
