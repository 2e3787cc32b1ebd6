//! Registered pages that are used where the host has them. Once it has taken one away, accesses to it are dropped.

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::io::ErrorKind;
use std::ops::Range;
use std::sync::LazyLock;

use parking_lot::Mutex;

use super::guarded;
use super::userfaults::Userfaults;
use crate::host::page_size;

/// Nothing is ever protected through this. A mark tells a page's mapping from a later one at the same address.
static MARKS: LazyLock<Option<Userfaults>> = LazyLock::new(Userfaults::open);

/// Those of one registration.
#[derive(Default)]
pub(super) struct Loose {
    marked: Vec<Range<u64>>,
    /// The pages that were found unmapped. Whatever is mapped there later is not the device's.
    gone: Mutex<BTreeSet<u64>>,
}

impl Loose {
    pub fn mark(&mut self, pages: Range<u64>) {
        if !pages.is_empty() && MARKS.as_ref().is_some_and(|marks| marks.mark(&pages)) {
            self.marked.push(pages);
        }
    }

    /// Takes the marks off those that no other registration has part of.
    pub fn unmark(&self, alone: &Range<u64>) {
        for pages in self.marked.iter().map(|it| it.start.max(alone.start)..it.end.min(alone.end)) {
            MARKS.iter().filter(|_| !pages.is_empty()).for_each(|marks| marks.unmark(&pages));
        }
    }

    fn is_there(&self, page: u64, write: bool) -> bool {
        let has_lost_its_mark = |marks: &Userfaults| {
            marks
                .protect(&(page..page + page_size()), false)
                .is_err_and(|it| it.kind() == ErrorKind::NotFound)
        };
        let is_marked = self.marked.iter().any(|pages| pages.contains(&page));
        let gone =
            self.gone.lock().contains(&page) || is_marked && MARKS.as_ref().is_some_and(has_lost_its_mark);
        let there = !gone && guarded::allows(page, write);
        // SAFETY: this writes nothing back, and fails if the page is not mapped.
        let is_mapped =
            || unsafe { libc::msync(page as *mut c_void, page_size() as usize, libc::MS_ASYNC) } == 0;
        if gone || !there && !is_mapped() {
            self.gone.lock().insert(page);
        }
        there
    }

    /// Shows `visit` some bytes of one page, at most a word at a time, with how many come before. With `write`, what it
    /// leaves there is stored atomically, and it may be shown the same word again.
    ///
    /// # Safety
    /// The registration must allow the access.
    pub unsafe fn access(&self, bytes: Range<u64>, write: bool, mut visit: impl FnMut(usize, &mut [u8])) {
        let there = self.is_there(bytes.start / page_size() * page_size(), write);
        for word in (bytes.start / 8 * 8..bytes.end).step_by(8) {
            let (start, end) = (word.max(bytes.start), bytes.end.min(word + 8));
            let pointer = if there { word as *mut u64 } else { guarded::SINK.as_ptr() };
            // SAFETY: the word lies in a page of the registration, and its other bytes are left as they are.
            let mut seen = unsafe { guarded::load(pointer) };
            loop {
                let (old, mut new) = (seen, seen.to_ne_bytes());
                visit(
                    (start - bytes.start) as usize,
                    &mut new[(start - word) as usize..(end - word) as usize],
                );
                if write && new != old.to_ne_bytes() {
                    // SAFETY: as above.
                    seen = unsafe { guarded::exchange(pointer, old, u64::from_ne_bytes(new)) };
                }
                if seen == old {
                    break;
                }
            }
        }
    }
}
