//! Tasks that run in order on a thread of their own, and ways to wait for them.

use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use anywarp_sys::driver::*;
use parking_lot::{Condvar, Mutex};

use crate::Result;

/// How long a waiter polls before it sleeps. Most waits for a small kernel are shorter than a sleep and a wake.
const POLL: Duration = Duration::from_micros(50);
/// How long an idle queue keeps its thread.
const LINGER: Duration = Duration::from_millis(500);
/// Kernels and the program's callbacks run on a queue's thread.
const STACK: usize = 16 << 20;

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
    lock: Mutex<()>,
    wake: Condvar,
}

impl Default for Progress {
    fn default() -> Self {
        Self { value: 0.into(), wanted: u64::MAX.into(), lock: Mutex::new(()), wake: Condvar::new() }
    }
}

impl Progress {
    fn value(&self) -> u64 {
        self.value.load(SeqCst)
    }

    pub fn advance(&self) -> u64 {
        let value = self.value.fetch_add(1, SeqCst) + 1;
        if value >= self.wanted.load(SeqCst) {
            let _lock = self.lock.lock();
            self.wanted.store(u64::MAX, SeqCst);
            self.wake.notify_all();
        }
        value
    }

    /// Waits until the count reaches `target`. False if `patience` runs out first.
    pub fn wait(&self, target: u64, patience: Option<Duration>) -> bool {
        if self.value() >= target {
            return true;
        }
        let start = Instant::now();
        while start.elapsed() < POLL {
            for _ in 0..32 {
                if self.value() >= target {
                    return true;
                }
                std::hint::spin_loop();
            }
            // The thread that we wait for may need this core.
            thread::yield_now();
        }
        let mut lock = self.lock.lock();
        loop {
            self.wanted.fetch_min(target, SeqCst);
            match patience {
                _ if self.value() >= target => return true,
                None => self.wake.wait(&mut lock),
                Some(patience) if start.elapsed() >= patience => return false,
                Some(patience) => _ = self.wake.wait_until(&mut lock, start + patience),
            }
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

/// Runs tasks in order. It has a thread only while it has work.
#[derive(Default)]
pub(crate) struct Queue {
    state: Mutex<State>,
    submitted: Progress,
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
            let queue = self.clone();
            let builder = thread::Builder::new().name("anywarp-stream".into()).stack_size(STACK);
            if let Err(error) = builder.spawn(move || queue.work()) {
                refuse!(CUDA_ERROR_OUT_OF_MEMORY, "cannot start a thread for a stream: {error}");
            }
            state.has_thread = true;
        }
        state.tasks.push_back(task);
        let target = self.submitted.advance();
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
        let submitted = self.submitted.value();
        if submitted > self.completed.value() + Self::DEPTH && !on_queue_thread() {
            self.completed.wait(submitted - Self::DEPTH / 2, None);
        }
    }

    /// The point after the last task, unless it has been reached.
    pub fn pending(&self) -> Option<Marker> {
        let target = self.submitted.value();
        (self.completed.value() < target).then(|| self.marker(target))
    }

    fn marker(&self, target: u64) -> Marker {
        Marker { progress: self.completed.clone(), target }
    }

    fn work(&self) {
        ON_QUEUE.set(true);
        let mut batch = VecDeque::new();
        loop {
            self.submitted.wait(self.completed.value() + 1, Some(LINGER));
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
