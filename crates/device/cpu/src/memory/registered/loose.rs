//! Registered pages that are used where the host has them.

use std::collections::BTreeSet;
use std::ffi::c_void;

use libc::{FUTEX_CMP_REQUEUE, FUTEX_OP, FUTEX_OP_CMP_EQ, FUTEX_OP_OR, FUTEX_PRIVATE_FLAG, FUTEX_WAKE_OP};
use parking_lot::Mutex;

use crate::host::page_size;

/// As large as any system's page.
#[repr(align(65536))]
struct Page(#[expect(dead_code, reason = "kernels use it by its address")] [u8; 65536]);

/// Takes the accesses to pages that the host has taken away.
static mut SINK: Page = Page([0; _]);

/// The pages of one registration that were found unmapped. Whatever is mapped there later is not the device's.
#[derive(Default)]
pub(super) struct Loose(Mutex<BTreeSet<u64>>);

/// Has the system touch a page's first word without changing it, which gives an error where we would get a signal.
fn allows(page: u64, write: bool) -> bool {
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
                page,
                or_zero,
            )
        } else {
            libc::syscall(
                libc::SYS_futex,
                page,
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

impl Loose {
    /// Where the next access to a page is to go.
    pub fn locate(&self, page: u64, write: bool) -> u64 {
        if !self.0.lock().contains(&page) && allows(page, write) {
            return page;
        }
        // SAFETY: this writes nothing back, and fails if the page is not mapped.
        if unsafe { libc::msync(page as *mut c_void, page_size() as usize, libc::MS_ASYNC) } != 0 {
            self.0.lock().insert(page);
        }
        &raw mut SINK as u64
    }
}
