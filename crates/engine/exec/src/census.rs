//! Asking a running launch where its threads are.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use anywarp_ir::Op;
use anywarp_launch::Dim3;

/// Threads of one warp that are at an instruction that waits.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    /// The instruction.
    pub op: Op,
    /// Its PTX line.
    pub line: u32,
    /// Their block.
    pub block: Dim3,
    /// The first of them.
    pub thread: Dim3,
    /// How many they are.
    pub count: u32,
}

/// A question that each worker answers once, when its threads next yield. Threads that never do give no answer.
#[derive(Default)]
pub struct Census {
    asked: AtomicBool,
    answers: Mutex<Vec<Position>>,
}

impl Census {
    /// Asks, and gives the answers so far.
    pub fn ask(&self) -> Vec<Position> {
        self.asked.store(true, Relaxed);
        self.answers.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn is_asked(&self) -> bool {
        self.asked.load(Relaxed)
    }

    pub(crate) fn answer(&self, positions: impl Iterator<Item = Position>) {
        self.answers.lock().unwrap_or_else(PoisonError::into_inner).extend(positions);
    }
}
