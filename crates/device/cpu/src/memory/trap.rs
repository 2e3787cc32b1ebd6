//! Under `anywarp check`, making a finding of the host's segmentation fault on one of the device's addresses.
//!
//! The signal then goes where it would have gone: to the handler that the program had, or else it ends the process.

use std::ffi::c_void;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;
use std::{mem, ptr, thread};

use anywarp_check::{Caller, Session};
use libc::{SA_SIGINFO, SIG_DFL, SIG_IGN, SIGSEGV, c_int, siginfo_t};

use crate::{Platform, watch};

/// The report may need a lock that the thread which faulted holds, so it is not awaited for ever.
const PATIENCE: Duration = Duration::from_secs(30);
/// What walking the stack needs of one.
const STACK_TO_WALK: usize = 16 << 10;

struct Trap {
    process: u32,
    session: Arc<Session>,
    before: libc::sigaction,
}

static TRAP: OnceLock<Trap> = OnceLock::new();

pub(crate) fn install(session: Arc<Session>) {
    // SAFETY: a zeroed `sigaction` is valid, and the handler has the form that `SA_SIGINFO` asks for.
    unsafe {
        let mut before: libc::sigaction = mem::zeroed();
        libc::sigaction(SIGSEGV, ptr::null(), &raw mut before);
        if TRAP.set(Trap { process: std::process::id(), session, before }).is_ok() {
            // With the same mask and flags, the program's handler runs just as it would have.
            let (sa_sigaction, sa_flags) = (handle as *const () as usize, before.sa_flags | SA_SIGINFO);
            libc::sigaction(SIGSEGV, &libc::sigaction { sa_sigaction, sa_flags, ..before }, ptr::null_mut());
        }
    }
}

/// The calls that led to the fault, unless this is a signal stack too small to find them on.
fn caller(context: &libc::ucontext_t) -> Caller {
    let depth = (&raw const context as usize).wrapping_sub(context.uc_stack.ss_sp as usize);
    #[cfg(target_arch = "x86_64")]
    let instruction = context.uc_mcontext.gregs[libc::REG_RIP as usize] as usize;
    #[cfg(target_arch = "aarch64")]
    let instruction = context.uc_mcontext.pc as usize;
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let instruction = 0;
    Caller::interrupted_at(instruction, depth >= STACK_TO_WALK)
}

/// The fault is in the program's own loads and stores, not in the allocator's, so this may allocate.
fn report(trap: &'static Trap, address: u64, caller: Caller) {
    let (done, finished) = mpsc::channel::<()>();
    let tell = move || {
        watch::checker().inspect(|checker| checker.host_faulted(&trap.session, address, &caller));
        drop(done);
    };
    if thread::Builder::new().name("anywarp-fault".into()).spawn(tell).is_ok() {
        let _ = finished.recv_timeout(PATIENCE);
    }
}

extern "C" fn handle(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let Some(trap) = TRAP.get() else { return };
    // SAFETY: the system passes both structures, and the program's handler has the form that its flags say.
    unsafe {
        let (is_fault, address) = ((*info).si_code > 0, (*info).si_addr() as u64);
        if is_fault
            && trap.process == std::process::id()
            && Platform::get().is_ok_and(|platform| platform.memory.is_ours(address))
        {
            report(trap, address, caller(&*context.cast()));
        }
        match trap.before.sa_sigaction {
            SIG_IGN if !is_fault => {}
            // The signal is delivered again, to end the process.
            SIG_DFL | SIG_IGN => {
                libc::signal(signal, SIG_DFL);
                if !is_fault {
                    libc::raise(signal);
                }
            }
            own if trap.before.sa_flags & SA_SIGINFO != 0 => mem::transmute::<
                usize,
                extern "C" fn(c_int, *mut siginfo_t, *mut c_void),
            >(own)(signal, info, context),
            own => mem::transmute::<usize, extern "C" fn(c_int)>(own)(signal),
        }
    }
}
