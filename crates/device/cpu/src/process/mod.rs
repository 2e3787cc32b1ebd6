//! The one owner of the process's state, and what becomes of that when the process forks or exits.
//!
//! Nothing is dropped at exit, since the program's threads and destructors may still call. [`leave`] is called instead:
//!
//! - By a handler that `cuInit` registers, as NVIDIA's does. So it comes after the handlers and destructors from later
//!   on, which may use CUDA, and before the earlier ones, which find CUDA shut down.
//! - Again among this library's own destructors, which follow all the program's. One of those may have started the
//!   device or used an isolated context, and only now can nothing more be freed.
//!
//! Other crates have handlers that need another place in that order. The JIT's precedes the destructors that LLVM
//! registers as it goes, `libcuda`'s may change the status, and `libcudart`'s also serves NVIDIA's driver.

mod exit;
mod inventory;
mod platform;
mod state;

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use anywarp_sys::driver::*;

pub(crate) use self::exit::may_call_back;
pub use self::platform::Platform;
pub(crate) use self::state::process;
use crate::{Error, Result, report, watch};

/// Its flags need no lock, so a forked child can read them.
pub(crate) struct Process {
    platform: OnceLock<Result<Platform>>,
    /// The process that started the device, or 0.
    owner: AtomicU32,
    forked: AtomicBool,
    told_of_fork: AtomicBool,
    shut_down: AtomicBool,
    gave_up: AtomicBool,
}

static PROCESS: Process = Process {
    platform: OnceLock::new(),
    owner: AtomicU32::new(0),
    forked: AtomicBool::new(false),
    told_of_fork: AtomicBool::new(false),
    shut_down: AtomicBool::new(false),
    gave_up: AtomicBool::new(false),
};

/// Whether the driver's own exit handler has begun.
pub(crate) fn is_shut_down() -> bool {
    PROCESS.shut_down.load(Relaxed)
}

/// Whether work has been abandoned, after which the program's callbacks may refer to what it has torn down.
pub(crate) fn gave_up() -> bool {
    PROCESS.gave_up.load(Relaxed)
}

/// Makes the device this process's, unless a parent had begun to start it.
fn claim() -> Result {
    extern "C" fn after_fork() {
        PROCESS.forked.store(true, Relaxed);
    }
    let own = std::process::id();
    match PROCESS.owner.compare_exchange(0, own, Relaxed, Relaxed) {
        Ok(_) => {
            // SAFETY: the handler only sets a flag.
            unsafe { libc::pthread_atfork(None, None, Some(after_fork)) };
            register();
        }
        Err(owner) if owner != own => after_fork(),
        Err(_) => {}
    }
    check_not_forked()
}

/// A child has none of the device's threads, and any of its locks may be held for good.
fn check_not_forked() -> Result {
    if !PROCESS.forked.load(Relaxed) {
        return Ok(());
    }
    let message =
        "CUDA cannot be used in a process forked after cuInit\n  help: fork first, or start a new program";
    if !PROCESS.told_of_fork.swap(true, Relaxed) {
        report::say_without_locks(message);
    }
    Err(Error::explained(CUDA_ERROR_NOT_INITIALIZED, message).silenced())
}

/// Makes sure that the exit is seen, even if `cuInit` is never called.
pub(crate) fn expect_exit() {
    if PROCESS.owner.load(Relaxed) == 0 {
        register();
    }
}

/// Only `on_exit` gives the status, which `anywarp check` needs. Only `atexit` is safe if the library may be unloaded.
fn register() {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), data: *mut c_void) -> c_int;
    }
    extern "C" fn checked(status: c_int, _: *mut c_void) {
        watch::exiting(status);
        leave();
    }
    // SAFETY: both are safe functions, and under `anywarp check` this library is never unloaded.
    unsafe {
        if watch::journal_path().is_some() {
            on_exit(checked, std::ptr::null_mut())
        } else {
            libc::atexit(leave)
        }
    };
}

extern "C" fn leave() {
    if PROCESS.owner.load(Relaxed) != 0 && !PROCESS.forked.load(Relaxed) {
        exit::shut_down();
    }
}

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_END: extern "C" fn() = {
    extern "C" fn at_end() {
        if Platform::own().is_some() {
            leave();
            watch::finish();
        }
    }
    at_end
};
