//! Keeping other threads from writing to pages while those are copied and exchanged.

use std::fs;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use crate::host::page_size;
use crate::host::threads::with_signals_blocked;

/// From `linux/userfaultfd.h`.
mod uffd {
    pub const USER_MODE_ONLY: i32 = 1;
    pub const VERSION: u64 = 0xaa;
    pub const PROTECTS_ANONYMOUS_AND_SHARED: u64 = 1 | 1 << 12;
    pub const API: u32 = 0xc018_aa3f;
    pub const REGISTER: u32 = 0xc020_aa00;
    pub const REGISTER_FOR_WRITES: u64 = 2;
    pub const WAKE: u32 = 0x8010_aa02;
    pub const WRITEPROTECT: u32 = 0xc018_aa06;
    pub const PROTECT: u64 = 1;
}

/// The names of the process's other threads, if the system says.
fn other_threads() -> Option<impl Iterator<Item = Vec<u8>>> {
    // SAFETY: this only reads the thread's number.
    let own = unsafe { libc::syscall(libc::SYS_gettid) }.to_string();
    let others = fs::read_dir("/proc/self/task").ok()?.flatten().filter(move |task| task.file_name() != *own);
    Some(others.map(|task| fs::read(task.path().join("comm")).unwrap_or_default()))
}

/// Threads that wait to write to some pages.
struct Held(OwnedFd, [u64; 2]);

impl Drop for Held {
    /// Closing the descriptor would not wake them if a child that was forked meanwhile has it too.
    fn drop(&mut self) {
        // SAFETY: the request takes a start and a size.
        unsafe { libc::ioctl(self.0.as_raw_fd(), uffd::WAKE as _, self.1.as_ptr()) };
    }
}

/// Makes any thread that writes to the pages wait until the result is dropped, if the system offers that.
fn hold_writers(pages: &Range<u64>) -> Option<Held> {
    let size = pages.end - pages.start;
    // SAFETY: a descriptor that comes back is ours alone, each request has the words that its number says, and the pages
    // are readable.
    unsafe {
        let open = |flags: i32| {
            Some(libc::syscall(libc::SYS_userfaultfd, libc::O_CLOEXEC | flags)).filter(|&fd| fd >= 0)
        };
        let fd = OwnedFd::from_raw_fd(open(0).or_else(|| open(uffd::USER_MODE_ONLY))? as i32);
        let ask = |request: u32, words: &mut [u64]| {
            libc::ioctl(fd.as_raw_fd(), request as _, words.as_mut_ptr()) == 0
        };
        let registered = ask(uffd::API, &mut [uffd::VERSION, uffd::PROTECTS_ANONYMOUS_AND_SHARED, 0])
            && ask(uffd::REGISTER, &mut [pages.start, size, uffd::REGISTER_FOR_WRITES, 0]);
        if registered {
            // Only a page that has been touched can be protected.
            pages
                .clone()
                .step_by(page_size() as usize)
                .for_each(|page| _ = (page as *const u8).read_volatile());
        }
        (registered && ask(uffd::WRITEPROTECT, &mut [pages.start, size, uffd::PROTECT]))
            .then_some(Held(fd, [pages.start, size]))
    }
}

/// Calls `exchange` while nothing can write to `pages`, which have this protection. `None` if that cannot be had.
///
/// It must not allocate, since the allocator may have come by the pages and would wait for ever.
pub(super) fn while_still<T>(pages: &Range<u64>, protection: i32, exchange: impl FnOnce() -> T) -> Option<T> {
    let writable = libc::PROT_READ | libc::PROT_WRITE;
    let needless =
        protection & writable != writable || other_threads().is_some_and(|mut it| it.next().is_none());
    with_signals_blocked(|| {
        let held = if needless { None } else { hold_writers(pages) };
        // The device's own threads write only to memory that is registered already.
        let only_ours =
            || other_threads().is_some_and(|mut names| names.all(|name| name.starts_with(b"anywarp-")));
        (needless || held.is_some() || only_ours()).then(exchange)
    })
}
