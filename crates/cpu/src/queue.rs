//! Tasks that run in order on a thread of their own, and ways to wait for them.

use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Condvar, PoisonError};
use std::time::{Duration, Instant};

use anywarp_sys::driver::*;
use parking_lot::Mutex;

use crate::Result;
use crate::host::threads;

/// How long a call waits for another queue to be done with its thread, where no more can be started.
const THREAD_PATIENCE: Duration = Duration::from_secs(5);

thread_local!(static ON_QUEUE: Cell<bool> = const { Cell::new(false) });

/// Whether this thread is a queue's, as it is inside a host function.
pub(crate) fn on_queue_thread() -> bool {
    ON_QUEUE.get()
}

/// A count that only rises.
pub(crate) struct Progress {
    value: AtomicU64,
    /// The lowest value that a sleeper waits for, so that the steps before it wake nobody.
    wanted: AtomicU64,
    /// Not `parking_lot`'s, in which a thread cannot wait again from a signal's handler, as one that exits does.
    lock: std::sync::Mutex<()>,
    wake: Condvar,
}

impl Default for Progress {
    fn default() -> Self {
        Self { value: 0.into(), wanted: u64::MAX.into(), lock: ().into(), wake: Condvar::new() }
    }
}

impl Progress {
    fn value(&self) -> u64 {
        self.value.load(SeqCst)
    }

    pub fn advance(&self) -> u64 {
        self.add(1)
    }

    /// Goes past every value that anyone could wait for.
    pub fn pass_everything(&self) {
        self.add(1 << 60);
    }

    fn add(&self, steps: u64) -> u64 {
        let value = self.value.fetch_add(steps, SeqCst) + steps;
        if value >= self.wanted.load(SeqCst) {
            let _lock = self.lock.lock();
            self.wanted.store(u64::MAX, SeqCst);
            self.wake.notify_all();
        }
        value
    }

    /// Waits until the count reaches `target`. False if `patience` runs out first.
    pub fn wait(&self, target: u64, patience: Option<Duration>) -> bool {
        if threads::poll(|| self.value() >= target) {
            return true;
        }
        let (start, mut lock) = (Instant::now(), self.lock.lock().unwrap_or_else(PoisonError::into_inner));
        loop {
            self.wanted.fetch_min(target, SeqCst);
            lock = match patience.map(|patience| patience.checked_sub(start.elapsed())) {
                _ if self.value() >= target => return true,
                None => self.wake.wait(lock).unwrap_or_else(PoisonError::into_inner),
                Some(None) => return false,
                Some(Some(left)) => {
                    self.wake.wait_timeout(lock, left).unwrap_or_else(PoisonError::into_inner).0
                }
            };
        }
    }
}

/// A point in some work.
#[derive(Clone)]
pub(crate) struct Marker {
    pub progress: Arc<Progress>,
    pub target: u64,
}

impl Marker {
    pub fn reached(&self) -> bool {
        self.progress.value() >= self.target
    }

    pub fn wait(&self) {
        self.progress.wait(self.target, None);
    }
}

type Task = Box<dyn FnOnce() + Send>;

/// Runs tasks in order. It borrows a thread only while it has work.
#[derive(Default)]
pub(crate) struct Queue {
    state: Mutex<State>,
    submitted: AtomicU64,
    completed: Arc<Progress>,
}

#[derive(Default)]
struct State {
    tasks: VecDeque<Task>,
    has_thread: bool,
}

impl Queue {
    /// As on a GPU, a program that runs this far ahead of the device is made to wait.
    const DEPTH: u64 = 1 << 14;

    /// Adds a task, and gives the point just after it.
    pub fn push(self: &Arc<Self>, task: impl FnOnce() + Send + 'static) -> Result<Marker> {
        let task = Box::new(task);
        let mut state = self.state.lock();
        if !state.has_thread {
            let (queue, patience) =
                (self.clone(), if on_queue_thread() { Duration::ZERO } else { THREAD_PATIENCE });
            if let Err(why) = threads::lend(move || queue.work(), patience) {
                refuse!(CUDA_ERROR_OUT_OF_MEMORY, "cannot start a thread for a stream: {why}");
            }
            state.has_thread = true;
        }
        state.tasks.push_back(task);
        let target = self.submitted.fetch_add(1, SeqCst) + 1;
        drop(state);
        Ok(self.marker(target))
    }

    /// Runs a task on this thread if the queue has none, and keeps others out meanwhile. Says whether it did.
    pub fn run_if_idle(&self, task: impl FnOnce()) -> bool {
        let _state = self.state.lock();
        self.pending().is_none().then(task).is_some()
    }

    /// Waits while the queue is full.
    pub fn throttle(&self) {
        let submitted = self.submitted.load(SeqCst);
        if submitted > self.completed.value() + Self::DEPTH && !on_queue_thread() {
            self.completed.wait(submitted - Self::DEPTH / 2, None);
        }
    }

    /// The point after the last task, unless it has been reached.
    pub fn pending(&self) -> Option<Marker> {
        let target = self.submitted.load(SeqCst);
        (self.completed.value() < target).then(|| self.marker(target))
    }

    fn marker(&self, target: u64) -> Marker {
        Marker { progress: self.completed.clone(), target }
    }

    fn work(&self) {
        ON_QUEUE.set(true);
        let mut batch = VecDeque::new();
        loop {
            threads::poll(|| self.submitted.load(SeqCst) > self.completed.value());
            let mut state = self.state.lock();
            if state.tasks.is_empty() {
                state.has_thread = false;
                return;
            }
            std::mem::swap(&mut state.tasks, &mut batch);
            drop(state);
            for task in batch.drain(..) {
                // The panic has printed itself, and those who wait must still be released.
                let _ = catch_unwind(AssertUnwindSafe(task));
                self.completed.advance();
            }
        }
    }
}
