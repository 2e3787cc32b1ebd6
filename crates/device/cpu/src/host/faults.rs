//! Seeing the host's segmentation faults before the program does.
//!
//! A signal that no hook has dealt with goes where it would have gone: to the handler that the program had, or else it
//! ends the process. The program may put its own handler over ours and call ours from it, so each of ours keeps its own
//! record of what it replaced.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::{mem, ptr};

use libc::{SA_NODEFER, SA_RESETHAND, SA_SIGINFO, SIG_DFL, SIG_IGN, SIGSEGV, c_int, siginfo_t, ucontext_t};

/// Is given the address of a fault and the thread's state. Says whether to try the instruction again.
pub(crate) type Hook = fn(u64, &mut ucontext_t) -> bool;

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

const HANDLERS: [Handler; 8] =
    [handle::<0>, handle::<1>, handle::<2>, handle::<3>, handle::<4>, handle::<5>, handle::<6>, handle::<7>];
/// For each handler that has been used, its hook and the action that it replaced.
static LAYERS: [OnceLock<(Hook, libc::sigaction)>; HANDLERS.len()] = [const { OnceLock::new() }; _];

/// Has `hook` see each fault first. False if the program has changed its handler too often for that.
pub(crate) fn intercept(hook: Hook) -> bool {
    // SAFETY: a zeroed `sigaction` is valid, and the call only fills it.
    let now = unsafe {
        let mut now: libc::sigaction = mem::zeroed();
        libc::sigaction(SIGSEGV, ptr::null(), &raw mut now);
        now
    };
    for (layer, handler) in LAYERS.iter().zip(HANDLERS.map(|it| it as usize)) {
        let &(own, before) = layer.get_or_init(|| (hook, now));
        if ptr::fn_addr_eq(own, hook) && [handler, before.sa_sigaction].contains(&now.sa_sigaction) {
            // A thread that waits in a hook must not seem to block faults.
            let sa_flags = (before.sa_flags | SA_SIGINFO | SA_NODEFER) & !SA_RESETHAND;
            let mut action = libc::sigaction { sa_sigaction: handler, sa_flags, ..before };
            // SAFETY: the mask is valid, and the handler has the form that `SA_SIGINFO` asks for.
            return unsafe {
                libc::sigdelset(&raw mut action.sa_mask, SIGSEGV);
                libc::sigaction(SIGSEGV, &action, ptr::null_mut()) == 0
            };
        }
    }
    false
}

/// The address of the instruction that faulted, or 0 on an unknown processor.
pub(crate) fn instruction(context: &ucontext_t) -> usize {
    #[cfg(target_arch = "x86_64")]
    return context.uc_mcontext.gregs[libc::REG_RIP as usize] as usize;
    #[cfg(target_arch = "aarch64")]
    return context.uc_mcontext.pc as usize;
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    return 0;
}

extern "C" fn handle<const LAYER: usize>(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    /// The fault's code when a protection key forbids the access, which is never our doing.
    const KEY: c_int = 4;
    let Some((hook, before)) = LAYERS[LAYER].get() else { return };
    // SAFETY: the system passes both structures, and the program's handler has the form that its flags say.
    unsafe {
        let (is_fault, errno) = ((*info).si_code > 0, *libc::__errno_location());
        let again =
            is_fault && (*info).si_code != KEY && hook((*info).si_addr() as u64, &mut *context.cast());
        *libc::__errno_location() = errno;
        match before.sa_sigaction {
            _ if again => {}
            SIG_IGN if !is_fault => {}
            // The signal is delivered again, to end the process.
            SIG_DFL | SIG_IGN => {
                libc::signal(signal, SIG_DFL);
                if !is_fault {
                    libc::raise(signal);
                }
            }
            // The program's handler runs just as it would have.
            own => {
                let mut blocked = before.sa_mask;
                if before.sa_flags & SA_NODEFER == 0 {
                    libc::sigaddset(&raw mut blocked, signal);
                }
                libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, ptr::null_mut());
                if before.sa_flags & SA_RESETHAND != 0 {
                    libc::signal(signal, SIG_DFL);
                }
                match before.sa_flags & SA_SIGINFO {
                    0 => mem::transmute::<usize, extern "C" fn(c_int)>(own)(signal),
                    _ => mem::transmute::<usize, Handler>(own)(signal, info, context),
                }
            }
        }
    }
}
