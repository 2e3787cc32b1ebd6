//! The device's threads: starting them, lending them to streams, and how they wait.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::{Addresses, CORES};

/// Generated code keeps spilled vectors on the stack, and the program's callbacks run there too.
const STACK: usize = 16 << 20;
/// The addresses that a thread takes: its stack, and the heap that glibc may reserve for it.
const COST: u64 = STACK as u64 + (64 << 20);
/// How long a thread polls before it sleeps. Waking one takes about this long.
const POLL: Duration = Duration::from_micros(50);
/// How long a thread that can be lent waits for that.
const LINGER: Duration = Duration::from_millis(500);

/// Polls `done` for a moment, and gives its last answer. Under a quota it asks once, since kernels need that time.
pub(crate) fn poll(done: impl Fn() -> bool) -> bool {
    if !CORES.rationed && !done() {
        let start = Instant::now();
        while !(0..32).inspect(|_| std::hint::spin_loop()).any(|_| done()) {
            // The thread that we wait for may need this core.
            thread::yield_now();
            if start.elapsed() >= POLL {
                break;
            }
        }
    }
    done()
}

/// The addresses that a thread must spare if the device can do without it.
pub(crate) fn optional(limit: u64) -> u64 {
    limit / 4 + Addresses::FOR_COMPILING
}

/// Starts a thread, unless that would leave fewer addresses than `spare` gives for the process's limit.
pub(crate) fn spawn(
    name: &str,
    spare: impl FnOnce(u64) -> u64,
    body: impl FnOnce() + Send + 'static,
) -> Result<(), String> {
    let left = Addresses::require("a thread", |limit| COST + spare(limit))?;
    let (running, started) = mpsc::channel::<()>();
    let builder = thread::Builder::new().name(name.into()).stack_size(STACK);
    let spawned = with_signals_blocked(|| {
        builder.spawn(move || {
            drop((std::hint::black_box(Box::new(0)), running));
            body();
        })
    });
    // The next thread must be able to see what this one's first allocation reserves.
    left.inspect(|_| _ = started.recv());
    spawned
        .map(drop)
        .map_err(|error| format!("{error}\n  help: raise `ulimit -u`, or the container's limit on processes"))
}

/// A thread that is started meanwhile leaves the process's signals to the program, whose handlers may call CUDA or
/// `exit`, and which may be waiting for a signal that it has blocked.
pub(crate) fn with_signals_blocked<T>(start: impl FnOnce() -> T) -> T {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGPIPE, SIGPROF, SIGSEGV, SIGSYS, SIGTRAP};
    // SAFETY: both sets are plain bits, and the thread's own mask is put back.
    unsafe {
        let (mut blocked, mut before) = std::mem::zeroed();
        libc::sigfillset(&mut blocked);
        for own in [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGPIPE, SIGPROF, SIGSEGV, SIGSYS, SIGTRAP] {
            libc::sigdelset(&mut blocked, own);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
        let result = start();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        result
    }
}

/// The threads that can be lent. The last to return is the first to go out, so that those not needed end.
static IDLE: Mutex<Vec<Arc<Lendable>>> = Mutex::new(Vec::new());
static RETURNED: Condvar = Condvar::new();
/// How many there are, idle or not.
static LENDABLE: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
struct Lendable {
    job: Mutex<Option<Box<dyn FnOnce() + Send>>>,
    given: Condvar,
}

/// Has `job`, which must not panic, run on a thread of its own. If none can be started, it waits for one to be free.
pub(crate) fn lend(job: impl FnOnce() + Send + 'static, patience: Duration) -> Result<(), String> {
    let idle = IDLE.lock().pop();
    let thread = idle.map_or_else(Lendable::start, Ok).or_else(|why| {
        let mut idle = IDLE.lock();
        RETURNED.wait_while_for(&mut idle, |idle| idle.is_empty(), patience);
        idle.pop().ok_or(why)
    })?;
    *thread.job.lock() = Some(Box::new(job));
    thread.given.notify_one();
    Ok(())
}

impl Lendable {
    fn start() -> Result<Arc<Self>, String> {
        let thread = Arc::<Self>::default();
        // The device cannot do without the first.
        let (own, first) = (thread.clone(), LENDABLE.load(Relaxed) == 0);
        spawn("anywarp-stream", |limit| if first { 0 } else { limit / 8 }, move || own.serve())?;
        LENDABLE.fetch_add(1, Relaxed);
        Ok(thread)
    }

    fn serve(self: Arc<Self>) {
        loop {
            let mut slot = self.job.lock();
            self.given.wait_while_for(&mut slot, |slot| slot.is_none(), LINGER);
            let job = slot.take();
            drop(slot);
            if let Some(job) = job {
                job();
                IDLE.lock().push(self.clone());
                RETURNED.notify_one();
                continue;
            }
            // If it is not listed, a job is on its way.
            let mut idle = IDLE.lock();
            if let Some(position) = idle.iter().position(|other| Arc::ptr_eq(other, &self)) {
                idle.remove(position);
                LENDABLE.fetch_sub(1, Relaxed);
                return;
            }
        }
    }
}
