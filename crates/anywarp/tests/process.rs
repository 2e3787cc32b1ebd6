//! Behaviour that depends on, or spoils, a whole process. Each test runs again in a child of its own.

mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::process::Command;
use std::{env, thread};

use anywarp::{Buffer, Device, ErrorKind, Queue};
use support::*;

/// Whether this is the child. The parent starts it with `command`, and fails if it does.
fn in_child(command: impl FnOnce(&str) -> Command) -> bool {
    const MARK: &str = "ANYWARP_TEST_CHILD";
    if env::var_os(MARK).is_some() {
        return true;
    }
    let mut child = command(env::current_exe().unwrap().to_str().unwrap());
    let output = child.args([thread::current().name().unwrap(), "--exact"]).env(MARK, "1").output().unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success() && out.contains("1 passed"), "{out}{err}");
    false
}

fn in_child_with(variables: &[(&str, &str)]) -> bool {
    in_child(|program| {
        let mut child = Command::new(program);
        child.envs(variables.iter().copied());
        child
    })
}

#[test]
fn a_fault_is_an_error_from_then_on_and_everything_still_drops() {
    if !in_child_with(&[]) {
        return;
    }
    let (poke, stream) = (kernel::<(&mut Buffer<i32>, i64)>("poke"), device().stream().unwrap());
    let mut values = device().zeros(1).unwrap();
    stream.launch(&poke, shape(1, 1), (&mut values, 1 << 44)).unwrap();
    let place: &[&str] = if device().is_cpu() { &["poke", "thread (0, 0, 0)"] } else { &[] };
    assert_refused(values.to_vec(), ErrorKind::Fault, &[&["CUDA_ERROR_ILLEGAL_ADDRESS"], place].concat());
    assert_refused(stream.synchronize(), ErrorKind::Fault, &["a kernel has failed"]);
    assert_eq!(device().zeros::<u8>(1).unwrap_err().code(), Some(700));
}

#[test]
fn the_variable_overrides_the_choice_and_devices_do_not_mix() {
    if !in_child_with(&[("ANYWARP_DEVICE", "cpu:1"), ("ANYWARP_DEVICES", "2")]) {
        return;
    }
    let (second, first) = (device(), Device::cpu().unwrap());
    assert_eq!((second.is_cpu(), second.ordinal()), (true, 1));
    let (bounded, mut elsewhere) = (kernel::<(&mut Buffer<i32>,)>("bounded"), first.zeros(1).unwrap());
    let (here, there) = (second.stream().unwrap(), first.stream().unwrap());
    let refused = |result, what| assert_refused(result, ErrorKind::Argument, &[what, "cpu:0", "cpu:1"]);
    refused(here.launch(&bounded, shape(1, 1), (&mut elsewhere,)), "a buffer of");
    refused(here.clear(&mut elsewhere), "a buffer of");
    refused(there.launch(&bounded, shape(1, 1), (&mut elsewhere,)), "a kernel of");
    refused(there.replay(&second.record(|_| Ok(())).unwrap()), "a graph of");
    refused(there.wait(&here.event().unwrap()), "an event of");
}

#[test]
fn a_wrong_variable_is_named() {
    if in_child_with(&[("ANYWARP_DEVICE", "cuda")]) {
        assert_refused(Device::new(), ErrorKind::Argument, &["`cuda`", "ANYWARP_DEVICE"]);
    }
}

#[test]
fn cuda_source_compiles_with_nvrtc() {
    if !in_child_with(&[("CUDA_HOME", xtask::cuda_toolkit().to_str().unwrap())]) {
        return;
    }
    let source = "#include <cuda_fp16.h> // An old Mac ended this line.\r__global__ void put(float* out) { *out = __half2float(__half(VALUE)); }";
    let module =
        device().load(anywarp::compile_to_ptx("put.cu", source, &["-DVALUE=2.5f"]).unwrap()).unwrap();
    let (put, mut out) = (bind::<(&mut Buffer<f32>,)>(&module, "put").unwrap(), device().zeros(1).unwrap());
    device().stream().unwrap().launch(&put, shape(1, 1), (&mut out,)).unwrap();
    assert_eq!(out.to_vec().unwrap(), [2.5]);
    assert_refused(device().compile(source), ErrorKind::Image, &["kernel.cu(2)", "VALUE"]);
}

#[test]
fn the_absence_of_nvrtc_is_an_error_value() {
    if in_child_with(&[("ANYWARP_NVRTC", "/nowhere/libnvrtc.so")]) {
        assert_refused(device().compile(""), ErrorKind::Unavailable, &["ANYWARP_NVRTC", "/nowhere"]);
    }
}

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise is passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise is passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Under `anywarp run` the driver is a shared library with an allocator of its own, as a GPU's is. So
/// this also shows that the library is used in place of the device that is linked in.
#[test]
fn a_launch_allocates_nothing() {
    let under_run = |program: &str| {
        let mut anywarp = Command::new(xtask::anywarp());
        anywarp.args(["run", "--device", if device().is_cpu() { "cpu" } else { "gpu" }, "--", program]);
        anywarp
    };
    if !in_child(under_run) {
        return;
    }
    let (saxpy, stream) =
        (kernel::<(f32, &Buffer<f32>, &mut Buffer<f32>, u32)>("saxpy"), device().stream().unwrap());
    let (x, mut y) = (device().upload(&[1.0]).unwrap(), device().zeros(1).unwrap());
    let before = ALLOCATIONS.get();
    for _ in 0..100 {
        stream.launch(&saxpy, shape(1, 32).priority(-1), (2.0, &x, &mut y, 1)).unwrap();
    }
    assert_eq!(ALLOCATIONS.get(), before);
    assert_eq!(y.to_vec().unwrap(), [200.0]);
}
