//! Keeping out of LLVM once the process exits. Its static destructors run then, while other threads may be compiling,
//! and before those of the program, which may launch new kernels.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use crate::Error;

static CLOSED: AtomicBool = AtomicBool::new(false);
/// How many threads are in LLVM, and their process. A forked child has the count and not the threads.
static VISITORS: AtomicU32 = AtomicU32::new(0);
static PROCESS: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static INSIDE: Cell<bool> = const { Cell::new(false) };
    static MAIN_THREAD: Closer = const { Closer };
}

/// Calls `visit`, which uses LLVM, and holds up the process's exit until it returns.
pub(super) fn guarded<T>(visit: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    struct Visit;
    impl Drop for Visit {
        fn drop(&mut self) {
            VISITORS.fetch_sub(1, SeqCst);
            INSIDE.set(false);
        }
    }

    PROCESS.store(std::process::id(), SeqCst);
    INSIDE.set(true);
    VISITORS.fetch_add(1, SeqCst);
    let _visit = Visit;
    if CLOSED.load(SeqCst) {
        return Err(Error::Exiting);
    }
    let result = visit();
    // For an exit from another thread than the main one. It precedes the destructors that LLVM has registered so far.
    // SAFETY: the handler touches only this module's statics.
    unsafe { libc::atexit(close) };
    result
}

extern "C" fn close() {
    CLOSED.store(true, SeqCst);
    // A signal's handler may exit from a thread that is inside.
    while VISITORS.load(SeqCst) > u32::from(INSIDE.get()) && PROCESS.load(SeqCst) == std::process::id() {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// `exit` drops its thread's variables before it calls any handler, even one that LLVM is only now registering.
struct Closer;

impl Drop for Closer {
    fn drop(&mut self) {
        close();
    }
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        // SAFETY: the call takes nothing and cannot fail.
        if unsafe { libc::syscall(libc::SYS_gettid) } == std::process::id().into() {
            MAIN_THREAD.with(|_| {});
        }
    }
    at_load
};
