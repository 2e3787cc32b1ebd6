//! The host memory behind a block: frames, shared and local memory. No global address reaches it.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::cell::Cell;
use std::ptr::NonNull;

/// Every part of a block's storage starts at a multiple of this.
pub(crate) const ALIGN: usize = 64;
/// Each thread keeps one buffer for its next launch, unless it is larger than this.
const KEPT: usize = 16 << 20;

/// Initialised bytes with unspecified contents.
pub(crate) struct Storage(Option<Buffer>);

struct Buffer {
    start: NonNull<u8>,
    layout: Layout,
}

thread_local!(static SPARE: Cell<Option<Buffer>> = const { Cell::new(None) });

impl Storage {
    pub(crate) fn new(size: usize) -> Option<Self> {
        // Aligning by hand lets the allocator hand out untouched pages for large sizes.
        let layout = Layout::from_size_align(size.checked_add(ALIGN)?, 1).ok()?;
        let spare =
            SPARE.try_with(Cell::take).ok().flatten().filter(|spare| spare.layout.size() >= layout.size());
        // SAFETY: the layout's size is not zero.
        let fresh = || NonNull::new(unsafe { alloc_zeroed(layout) }).map(|start| Buffer { start, layout });
        spare.or_else(fresh).map(|buffer| Self(Some(buffer)))
    }

    pub(crate) fn start(&self) -> *mut u8 {
        let start = self.0.as_ref().map_or(std::ptr::null_mut(), |buffer| buffer.start.as_ptr());
        start.map_addr(|address| address.next_multiple_of(ALIGN))
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        let buffer = self.0.take().filter(|buffer| buffer.layout.size() <= KEPT);
        // A thread that is ending has no use for a spare.
        let _ = SPARE.try_with(|spare| spare.set(buffer));
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout, and has one owner.
        unsafe { dealloc(self.start.as_ptr(), self.layout) }
    }
}
