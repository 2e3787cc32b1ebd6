//! The checker's memory does not grow with what is over, and all of it goes with the checker.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use anywarp_check::{Caller, CheckedKernel, Checker, Moment, Session, Source, Usage};
use anywarp_exec::{Device, Job, Mapping};
use anywarp_launch::Dim3;
use anywarp_sys::interface::Strided;

thread_local!(static HELD: Cell<isize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it passes each call on.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.set(HELD.get() + layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.set(HELD.get() - layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

struct NoMemory;

// SAFETY: it gives no memory.
unsafe impl Device for NoMemory {
    fn mapping(&self, _: u64, _: bool) -> Option<Mapping> {
        None
    }

    fn access(&self, _: u64, _: u32, _: Option<&dyn Fn(u64) -> u64>) -> Option<u64> {
        None
    }

    fn withdrawals(&self) -> u64 {
        0
    }

    fn print(&self, _: &[u8]) {}

    fn malloc(&self, _: u64) -> u64 {
        0
    }

    fn free(&self, _: u64) -> bool {
        false
    }

    fn cancelled(&self) -> bool {
        false
    }
}

/// The bytes that a new checker holds after it has seen an allocation, a stream, a memset and a launch come and go
/// this many times, and once it is dropped.
fn held_after(rounds: u32) -> [isize; 2] {
    const ADDRESS: u64 = 1 << 40;
    let text = ".version 8.3\n.target sm_90\n.address_size 64\n.visible .entry idle() { ret; }";
    let job = Job {
        grid: Dim3::ONE,
        cluster: None,
        dynamic_shared: 0,
        params: &[],
        module_base: 0,
        managed_shift: 0,
        grid_workspace: 0,
        grid_id: 1,
        multiprocessors: 1,
        resident_blocks: 1,
        finished_blocks: None,
        device: &NoMemory,
    };
    let (module, before) = (anywarp_ptx::Module::parse(text).unwrap(), HELD.get());
    let code = CheckedKernel::new(&module, &anywarp_lower::Globals::new(&module), "idle", 1024).unwrap();
    let (checker, session) = (Checker::default(), Session::new(Default::default(), None));
    for round in 0..rounds {
        checker.allocated(ADDRESS..ADDRESS + 64, Source::Device, None);
        let stream = format!("stream {round}").into();
        let memset = checker.issue(&session, &Moment::default(), &stream, Caller::default());
        checker.touched(&memset, "a memset", &[(Strided::linear(ADDRESS, 64), Usage::Set)]);
        let launch = checker.issue(&session, &memset.end(), &stream, Caller::default());
        checker.launch(&launch, &code, Dim3::ONE, &job).unwrap();
        checker.host_saw(&launch.end());
        checker.freed(ADDRESS);
    }
    let held = HELD.get() - before;
    drop((checker, session, code));
    [held, HELD.get() - before]
}

#[test]
fn what_is_over_is_forgotten_and_a_dropped_checker_leaves_nothing() {
    // The first makes what the process keeps for good.
    held_after(2);
    let ([few, left], [many, also_left]) = (held_after(6_000), held_after(30_000));
    assert!(many < few + (64 << 10), "{few} bytes, and then {many}");
    assert_eq!([left, also_left], [0, 0]);
}
