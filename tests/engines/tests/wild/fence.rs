//! Makes a stray access near a block's own storage crash, and makes a crash say which launch it was.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use anywarp_engine_tests::fenced;

/// Gives each large allocation of bytes, which a block's storage is, inaccessible neighbours.
struct Fencing;

#[global_allocator]
static ALLOCATOR: Fencing = Fencing;

const PAGE: usize = 4096;

fn is_fenced(layout: Layout) -> bool {
    layout.align() == 1 && layout.size() >= 2 * PAGE
}

// SAFETY: a fenced allocation is the end of a mapping of its own, and every other is the system's.
unsafe impl GlobalAlloc for Fencing {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !is_fenced(layout) {
            // SAFETY: the caller's promise.
            return unsafe { System.alloc(layout) };
        }
        let size = layout.size().next_multiple_of(PAGE);
        let start = fenced::map(size);
        if start.is_null() { start } else { start.wrapping_add(size - layout.size()) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: this undoes what `alloc` did for the same layout.
        unsafe {
            match is_fenced(layout) {
                true => {
                    fenced::unmap(start.map_addr(|at| at / PAGE * PAGE), layout.size().next_multiple_of(PAGE))
                }
                false => System.dealloc(start, layout),
            }
        }
    }
}

thread_local!(static NOTE: Cell<*const str> = const { Cell::new("") });

extern "C" fn crashed(_: i32) {
    let note = NOTE.get() as *const [u8];
    // SAFETY: the note outlives `noting`, and both calls are allowed in a signal handler.
    unsafe {
        libc::write(2, note.cast(), note.len());
        libc::abort();
    }
}

/// Leaves bytes that are no valid address or index where the next calls will have their frames.
#[inline(never)]
fn soil_stack() {
    std::hint::black_box(&mut [0xa5_u8; 1 << 15]);
}

/// Calls `run`, and prints `note` if it crashes.
///
/// It has a new thread, because a thread keeps a block's storage for its next launch, and only new storage ends right at its
/// fence. A thread's stack may be one that another test has used, so it is filled first, to make a seed mean one run.
pub fn noting<T: Send>(note: &str, run: impl FnOnce() -> T + Send) -> T {
    // SAFETY: the handler only writes and aborts.
    unsafe { libc::signal(libc::SIGSEGV, crashed as *const () as usize) };
    let noted = || {
        NOTE.set(note);
        soil_stack();
        run()
    };
    std::thread::scope(|scope| scope.spawn(noted).join().unwrap())
}
