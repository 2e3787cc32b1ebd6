//! The little of `userfaultfd` that registered memory uses. Docker and gVisor refuse it.

use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

// From `linux/userfaultfd.h`.
const USER_MODE_ONLY: i32 = 1;
const VERSION: u64 = 0xaa;
const PROTECTS_ANONYMOUS_AND_SHARED: u64 = 1 | 1 << 12;
const API: u32 = 0xc018_aa3f;
const REGISTER: u32 = 0xc020_aa00;
const REGISTER_FOR_WRITES: u64 = 2;
const UNREGISTER: u32 = 0x8010_aa01;
const WAKE: u32 = 0x8010_aa02;
const WRITEPROTECT: u32 = 0xc018_aa06;

pub(super) struct Userfaults(OwnedFd);

impl Userfaults {
    pub fn open() -> Option<Self> {
        // SAFETY: the call takes only flags.
        let open =
            |flags: i32| Some(unsafe { libc::syscall(libc::SYS_userfaultfd, libc::O_CLOEXEC | flags) });
        let fd = [0, USER_MODE_ONLY].into_iter().find_map(|flags| open(flags).filter(|&fd| fd >= 0))?;
        // SAFETY: the descriptor is ours alone.
        let new = Self(unsafe { OwnedFd::from_raw_fd(fd as i32) });
        new.ask(API, [VERSION, PROTECTS_ANONYMOUS_AND_SHARED, 0, 0]).is_ok().then_some(new)
    }

    fn ask(&self, request: u32, mut words: [u64; 4]) -> io::Result<()> {
        // SAFETY: none of these requests takes more words.
        match unsafe { libc::ioctl(self.0.as_raw_fd(), request as _, words.as_mut_ptr()) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    fn ask_about(&self, request: u32, pages: &Range<u64>, mode: u64) -> io::Result<()> {
        self.ask(request, [pages.start, pages.end - pages.start, mode, 0])
    }

    /// Marks the mappings of some pages, so that they can be protected.
    pub fn mark(&self, pages: &Range<u64>) -> bool {
        self.ask_about(REGISTER, pages, REGISTER_FOR_WRITES).is_ok()
    }

    pub fn unmark(&self, pages: &Range<u64>) {
        let _ = self.ask_about(UNREGISTER, pages, 0);
    }

    /// Makes threads that write to the pages wait, or no longer. The error is `NotFound` if they are not marked.
    pub fn protect(&self, pages: &Range<u64>, on: bool) -> io::Result<()> {
        self.ask_about(WRITEPROTECT, pages, on.into())
    }

    /// Lets those threads try again.
    pub fn wake(&self, pages: &Range<u64>) {
        let _ = self.ask_about(WAKE, pages, 0);
    }
}
