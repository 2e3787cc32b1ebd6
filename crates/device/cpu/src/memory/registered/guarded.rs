//! Using words of the host's memory that it may take away at any moment.

use std::sync::atomic::AtomicU64;

use libc::{FUTEX_CMP_REQUEUE, FUTEX_OP, FUTEX_OP_CMP_EQ, FUTEX_OP_OR, FUTEX_PRIVATE_FLAG, FUTEX_WAKE_OP};

/// Stands in for a word that is gone.
pub(super) static SINK: AtomicU64 = AtomicU64::new(0);

/// Has the system touch a word without changing it, which gives an error where we would get a signal.
pub(super) fn allows(word: u64, write: bool) -> bool {
    let mut other = 0_u32;
    // SAFETY: one call ORs 0 into the word, atomically, and the other compares it. Waiters allow for spurious wakes.
    let result = unsafe {
        if write {
            let or_zero = FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0x7a5);
            libc::syscall(
                libc::SYS_futex,
                &raw mut other,
                FUTEX_WAKE_OP | FUTEX_PRIVATE_FLAG,
                0,
                0_usize,
                word,
                or_zero,
            )
        } else {
            libc::syscall(
                libc::SYS_futex,
                word,
                FUTEX_CMP_REQUEUE | FUTEX_PRIVATE_FLAG,
                0,
                0_usize,
                &raw mut other,
                0,
            )
        }
    };
    result >= 0 || std::io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT)
}

pub(super) use processor::{exchange, load, recover};

#[cfg(target_arch = "x86_64")]
mod processor {
    use std::arch::naked_asm;

    /// # Safety
    /// The word is aligned, and the device may read it if it is there.
    #[unsafe(naked)]
    pub unsafe extern "sysv64" fn load(word: *mut u64) -> u64 {
        naked_asm!("mov rax, [rdi]", "ret")
    }

    /// Stores `new` if the word holds `old`, and gives what it held.
    ///
    /// # Safety
    /// The word is aligned, and the device may write it if it is there.
    #[unsafe(naked)]
    pub unsafe extern "sysv64" fn exchange(word: *mut u64, old: u64, new: u64) -> u64 {
        naked_asm!("mov rax, rsi", "lock cmpxchg [rdi], rdx", "ret")
    }

    /// If one of those two has faulted, aims it at the sink.
    pub fn recover(context: &mut libc::ucontext_t) -> bool {
        let (at, starts) =
            (crate::host::faults::instruction(context), [load as *const (), exchange as *const ()]);
        let is_ours = starts.iter().any(|&start| at.wrapping_sub(start as usize) < 4);
        if is_ours {
            context.uc_mcontext.gregs[libc::REG_RDI as usize] = super::SINK.as_ptr() as i64;
        }
        is_ours
    }
}

/// Here only [`allows`] guards an access.
#[cfg(not(target_arch = "x86_64"))]
mod processor {
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

    pub unsafe fn load(word: *mut u64) -> u64 {
        // SAFETY: the caller's promise, as above.
        unsafe { AtomicU64::from_ptr(word) }.load(SeqCst)
    }

    pub unsafe fn exchange(word: *mut u64, old: u64, new: u64) -> u64 {
        // SAFETY: the caller's promise, as above.
        unsafe { AtomicU64::from_ptr(word) }
            .compare_exchange(old, new, SeqCst, SeqCst)
            .unwrap_or_else(|held| held)
    }

    pub fn recover(_: &mut libc::ucontext_t) -> bool {
        false
    }
}
