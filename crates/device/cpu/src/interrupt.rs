//! A last word when Ctrl-C or `SIGTERM` ends the process during a long launch.
//!
//! The handler is there only while such a launch runs, and only for a signal that would end the process anyway. It ends
//! the process by the same signal. So a program that handles, ignores or blocks a signal sees no difference.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::Duration;
use std::{mem, ptr, thread};

use libc::{SIG_DFL, SIGINT, SIGTERM, c_int, sighandler_t};

const SIGNALS: [c_int; 2] = [SIGINT, SIGTERM];
/// The handler waits in this many steps, since the thread that it stopped may hold a lock that the answer needs.
const STEPS: u32 = 200;
const STEP: Duration = Duration::from_millis(10);

/// The process that has someone to answer. A child that it forks has not.
static LISTENER: AtomicU32 = AtomicU32::new(0);
static ASKED: AtomicBool = AtomicBool::new(false);
static ANSWERED: AtomicBool = AtomicBool::new(false);

fn ours() -> sighandler_t {
    handle as *const () as sighandler_t
}

fn disposition(signal: c_int) -> sighandler_t {
    // SAFETY: a zeroed `sigaction` is valid, and this call only fills it.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &raw mut action);
        action.sa_sigaction
    }
}

/// Leaves a signal alone unless its handler is `old`.
fn replace(signal: c_int, old: sighandler_t, new: sighandler_t) {
    if disposition(signal) != old {
        return;
    }
    // SAFETY: a zeroed `sigaction` is valid, and each handler that is set is ours, the default or the program's own.
    unsafe {
        let (mut action, mut found): (libc::sigaction, libc::sigaction) = mem::zeroed();
        action.sa_sigaction = new;
        libc::sigaction(signal, &raw const action, &raw mut found);
        // Another thread has just set its own.
        if found.sa_sigaction != old {
            libc::sigaction(signal, &raw const found, ptr::null_mut());
        }
    }
}

/// The caller must call [`answer`] now and then, from a thread that blocks signals.
pub(crate) fn listen() {
    LISTENER.store(std::process::id(), SeqCst);
    SIGNALS.into_iter().for_each(|signal| replace(signal, SIG_DFL, ours()));
}

pub(crate) fn stop_listening() {
    SIGNALS.into_iter().for_each(|signal| replace(signal, ours(), SIG_DFL));
    LISTENER.store(0, SeqCst);
}

/// Calls `speak` if a signal is about to end the process.
pub(crate) fn answer(speak: impl FnOnce()) {
    if ASKED.load(SeqCst) && !ANSWERED.load(SeqCst) {
        speak();
        ANSWERED.store(true, SeqCst);
    }
}

extern "C" fn handle(signal: c_int) {
    // The program's own handler may call the one that it replaced.
    if ![ours(), SIG_DFL].contains(&disposition(signal)) {
        return;
    }
    if LISTENER.load(SeqCst) == std::process::id() {
        ASKED.store(true, SeqCst);
        (0..STEPS).take_while(|_| !ANSWERED.load(SeqCst)).for_each(|_| thread::sleep(STEP));
    }
    // SAFETY: both may be called from a handler. The signal is blocked until this returns, and then ends the process.
    unsafe {
        libc::signal(signal, SIG_DFL);
        libc::raise(signal);
    }
}
