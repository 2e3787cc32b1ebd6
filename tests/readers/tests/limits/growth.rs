//! Work grows in proportion to the input, in each of its dimensions.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use anywarp_reader_tests::shapes;

use crate::{capped, read};

thread_local! {
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: each call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + size);
        // SAFETY: the caller's promise.
        unsafe { System.realloc(old, layout, size) }
    }

    unsafe fn dealloc(&self, old: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(old, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The count of allocated bytes is the same on any machine. The cap on CPU time catches a search that allocates nothing.
#[test]
fn each_shape_costs_in_proportion_to_its_size() {
    capped(shapes::ALL.len(), |number| {
        let (name, shape) = shapes::ALL[number];
        let [small, large] = [1 << 12, 1 << 18].map(|count| {
            let (text, before) = (shape(count), ALLOCATED.get());
            read(text).unwrap_or_else(|error| panic!("{name}: {error}"));
            (ALLOCATED.get() - before) / count
        });
        assert!(large <= 2 * small, "{name}: {large} bytes for each of many, and {small} for each of a few");
    });
}
