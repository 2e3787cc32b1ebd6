//! Native work, as a library queues it through the driver's table.
#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "calls keep to the driver API, and work to its regions"
)]

use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

use anywarp_driver::native::{Access, Region};
use anywarp_driver::{Driver, Error};
use anywarp_sys::driver::*;
use anywarp_sys::interface::CTX_ISOLATED;

static CUDA: LazyLock<Driver> = LazyLock::new(|| unsafe { Driver::from_lookup(anywarp_libcuda::lookup) });

const STORE: &std::ffi::CStr = c".version 8.3\n.target sm_90\n.address_size 64
.visible .entry store(.param .u64 p) { .reg .b64 a; ld.param.u64 a, [p]; st.global.u32 [a], 7; ret; }";

/// What a call writes to its first argument.
fn made<T: Default>(call: impl FnOnce(*mut T) -> Result<(), Error>) -> T {
    let mut made = T::default();
    call(&mut made).unwrap();
    made
}

/// Makes a context for this thread, and gives a stream in it.
fn start() -> CUstream {
    unsafe { CUDA.cuInit(0) }.unwrap();
    made(|out| unsafe { CUDA.cuCtxCreate_v2(out, CTX_ISOLATED, 0) });
    stream()
}

fn start_checked() -> CUstream {
    let stream = start();
    let options = anywarp_findings::Options::default().encode();
    CUDA.start_checking(&std::ffi::CString::new(options).unwrap()).unwrap();
    stream
}

fn stream() -> CUstream {
    made(|out| unsafe { CUDA.cuStreamCreate(out, CU_STREAM_NON_BLOCKING) })
}

fn unset(words: usize) -> u64 {
    made(|out| unsafe { CUDA.cuMemAlloc_v2(out, 4 * words) })
}

fn upload(words: &[u32]) -> u64 {
    let address = unset(words.len());
    unsafe { CUDA.cuMemcpyHtoD_v2(address, words.as_ptr().cast(), size_of_val(words)) }.unwrap();
    unsafe { CUDA.cuCtxSynchronize() }.unwrap();
    address
}

fn download<const N: usize>(address: u64) -> [u32; N] {
    let mut words = [0; N];
    unsafe { CUDA.cuCtxSynchronize() }.unwrap();
    unsafe { CUDA.cuMemcpyDtoH_v2(words.as_mut_ptr().cast(), address, 4 * N) }.unwrap();
    words
}

/// Appends a digit to every other word, `count` times.
fn append(stream: CUstream, address: u64, count: usize, digit: u32) {
    let x = Region::new("x", Access::ReadWrite, address, 4).rows(count as u64, 8).aligned(4);
    let queued = CUDA.enqueue(stream, "libAppend", &[x], move |running| {
        running.parallel(count, |index| unsafe {
            let word = running.pointer::<u32>(0).add(2 * index);
            *word = *word * 10 + digit;
        });
        Ok(())
    });
    queued.unwrap();
}

fn touch(stream: CUstream, region: Region) {
    CUDA.enqueue(stream, "libTouch", &[region], |_| Ok(())).unwrap();
}

fn store_seven(stream: CUstream, mut address: u64) {
    let module = made(|out| unsafe { CUDA.cuModuleLoadData(out, STORE.as_ptr().cast()) });
    let kernel = made(|out| unsafe { CUDA.cuModuleGetFunction(out, module, c"store".as_ptr()) });
    let arguments = &mut (&raw mut address).cast();
    unsafe { CUDA.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, null_mut()) }.unwrap();
}

fn capture(stream: CUstream, work: impl FnOnce()) -> CUgraph {
    unsafe { CUDA.cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED) }.unwrap();
    work();
    made(|out| unsafe { CUDA.cuStreamEndCapture(stream, out) })
}

/// The lines of the findings so far, but for leaks.
fn findings() -> Vec<String> {
    let lines = CUDA.take_findings().unwrap();
    let is_wanted = |line: &&str| line.contains("\"message\"") && !line.contains("never freed");
    lines.lines().filter(is_wanted).map(Into::into).collect()
}

#[track_caller]
fn assert_finds(parts: &[&str]) {
    let found = findings();
    assert!(found.len() == 1 && parts.iter().all(|part| found[0].contains(part)), "{found:#?}");
}

#[test]
fn it_runs_in_its_turn_with_each_part_once() {
    let (stream, x) = (start(), upload(&[1; 5]));
    store_seven(stream, x);
    append(stream, x, 3, 2);
    unsafe { CUDA.cuMemsetD32Async(x + 16, 4, 1, stream) }.unwrap();
    append(stream, x, 3, 3);
    assert_eq!(download(x), [723, 1, 123, 1, 43]);
}

#[test]
fn it_reaches_memory_that_other_memory_points_to() {
    let (stream, x) = (start_checked(), upload(&[0]));
    let table = upload(&[x as u32, (x >> 32) as u32]);
    let follow = |width| {
        let queued = CUDA.enqueue(
            stream,
            "libBatched",
            &[Region::new("table", Access::Read, table, 8)],
            move |running| {
                let target = Region::new("table[0]", Access::Write, unsafe { *running.pointer(0) }, width);
                unsafe { *running.reach::<u32>(target)? = width as u32 };
                Ok(())
            },
        );
        queued.unwrap();
    };
    follow(4);
    assert_eq!((download(x), findings()), ([4], vec![]));
    follow(5);
    assert_finds(&["out-of-bounds", "`table[0]` of libBatched"]);
    assert_eq!(download(x), [4]);
}

#[test]
fn bad_memory_and_panics_fault_in_their_turn() {
    let fault = |work: fn(CUstream), code, words: &str| {
        let stream = start();
        work(stream);
        assert_eq!(unsafe { CUDA.cuStreamSynchronize(stream) }, Err(Error::Code(code)));
        let message = CUDA.last_error().unwrap();
        assert!(message.contains(words), "{message}");
        assert_eq!(CUDA.enqueue(stream, "libLate", &[], |_| Ok(())), Err(Error::Code(code)));
    };
    const ILLEGAL: CUresult = CUDA_ERROR_ILLEGAL_ADDRESS;
    fault(
        |stream| append(stream, 0, 1, 1),
        ILLEGAL,
        "libAppend failed: cannot write `x` at 0x0: it is a null",
    );
    fault(
        |stream| append(stream, STORE.as_ptr() as u64 & !3, 1, 1),
        ILLEGAL,
        "not memory that CUDA allocated",
    );
    fault(|stream| append(stream, unset(4) + 2, 1, 1), CUDA_ERROR_MISALIGNED_ADDRESS, "`x` at");
    let wild = |stream| touch(stream, Region::new("A", Access::Read, unset(1), 4).rows(u64::MAX, 1 << 44));
    fault(wild, ILLEGAL, "cannot read `A`");
    let endless = |stream| touch(stream, Region::new("A", Access::Read, unset(1), u64::MAX));
    fault(endless, ILLEGAL, "an allocation of 4 bytes");
    let panics = |stream| {
        let queued = CUDA.enqueue(stream, "libBug", &[], |running| {
            running.parallel(4, |index| assert!(index != 2));
            Ok(())
        });
        queued.unwrap();
    };
    fault(panics, CUDA_ERROR_UNKNOWN, "stopped libBug");
}

#[test]
fn a_graph_takes_it_for_a_kernel() {
    let (stream, x) = (start(), upload(&[0]));
    let graph = capture(stream, || append(stream, x, 1, 1));
    let node = made(|out| unsafe { CUDA.cuGraphGetNodes(graph, out, &mut 1) });
    assert_eq!(made(|out| unsafe { CUDA.cuGraphNodeGetType(node, out) }), CU_GRAPH_NODE_TYPE_KERNEL);
    let (id, mut value) = (CU_LAUNCH_ATTRIBUTE_PRIORITY, CUlaunchAttributeValue::default());
    value.priority = -2;
    unsafe { CUDA.cuGraphKernelNodeSetAttribute(node, id, &value) }.unwrap();
    let params = made(|out| unsafe { CUDA.cuGraphKernelNodeGetParams_v2(node, out) });
    unsafe { CUDA.cuGraphKernelNodeSetParams_v2(node, &params) }.unwrap();
    assert_eq!(unsafe { made(|out| CUDA.cuGraphKernelNodeGetAttribute(node, id, out)).priority }, -2);

    let executable = made(|out| unsafe { CUDA.cuGraphInstantiateWithFlags(out, graph, 0) });
    let launch = || unsafe { CUDA.cuGraphLaunch(executable, stream) }.unwrap();
    let update = |graph| unsafe { CUDA.cuGraphExecUpdate_v2(executable, graph, &mut Default::default()) };
    assert_eq!(download(x), [0]);
    update(capture(stream, || store_seven(stream, x))).unwrap();
    launch();
    update(capture(stream, || append(stream, x, 1, 2))).unwrap();
    launch();
    launch();
    unsafe { CUDA.cuGraphNodeSetEnabled(executable, node, 0) }.unwrap();
    launch();
    unsafe { CUDA.cuGraphNodeSetEnabled(executable, node, 1) }.unwrap();
    unsafe { CUDA.cuGraphExecKernelNodeSetParams_v2(executable, node, &params) }.unwrap();
    launch();
    assert_eq!(download(x), [7221]);
    assert!(update(capture(stream, || unsafe { CUDA.cuMemsetD32Async(x, 0, 1, stream) }.unwrap())).is_err());
}

#[test]
fn the_closure_lasts_as_long_as_something_may_run_it() {
    let (stream, runs) = (start(), Arc::new(AtomicU32::new(0)));
    let enqueue = |stream| {
        let runs = runs.clone();
        CUDA.enqueue(stream, "libCount", &[], move |_| Ok(_ = runs.fetch_add(1, SeqCst)))
    };
    assert_eq!(
        enqueue(null::<u64>().wrapping_add(9) as CUstream),
        Err(Error::Code(CUDA_ERROR_INVALID_HANDLE))
    );
    enqueue(null_mut()).unwrap();
    let graph = capture(stream, || enqueue(stream).unwrap());
    unsafe { CUDA.cuCtxSynchronize() }.unwrap();
    assert_eq!((runs.load(SeqCst), Arc::strong_count(&runs)), (1, 2));
    unsafe { CUDA.cuGraphDestroy(graph) }.unwrap();
    assert_eq!(Arc::strong_count(&runs), 1);
}

#[test]
fn the_checker_holds_it_to_its_allocation() {
    let (stream, x) = (start_checked(), upload(&[1; 5]));
    append(stream, x, 3, 2);
    touch(stream, Region::new("back", Access::Read, x + 16, 4).layers(5, -4_i64 as u64));
    touch(stream, Region::new("empty", Access::Read, 0, 4).rows(0, 4));
    assert_eq!(findings(), [""; 0]);
    append(stream, x, 4, 3);
    assert_finds(&["out-of-bounds", "`x` of libAppend does not fit", "\"offset\":24,\"size\":20"]);
    assert_eq!(download(x), [12, 1, 12, 1, 12]);
    touch(stream, Region::new("A", Access::Read, 0, 4));
    assert_finds(&["invalid-address", "`A` of libTouch is a null pointer"]);
    let freed = made(|out| unsafe { CUDA.cuMemAllocAsync(out, 4, stream) });
    unsafe { CUDA.cuMemFreeAsync(freed, stream) }.unwrap();
    touch(stream, Region::new("B", Access::Write, freed, 4));
    assert_finds(&["use-after-free", "write of `B` by libTouch"]);
}

#[test]
fn the_checker_knows_exactly_which_bytes_it_sets_and_reads() {
    let (stream, a) = (start_checked(), unset(9));
    let upper = |access| Region::new("upper", access, a, 4).rows(3, 12).tapered(4);
    touch(stream, upper(Access::Write));
    touch(stream, upper(Access::ReadWrite));
    touch(stream, Region::new("diagonal", Access::Read, a, 4).rows(3, 16));
    assert_eq!(findings(), [""; 0]);
    let lower = Region::new("lower", Access::Read, a, 12).rows(3, 16).tapered(-4);
    CUDA.enqueue(stream, "libInPlace", &[Region::new("out", Access::Write, a, 36), lower], |_| Ok(()))
        .unwrap();
    assert_finds(&["unset-read", "`lower` of libInPlace", "\"offset\":4"]);
}

#[test]
fn the_checker_finds_its_races_with_kernels_and_copies() {
    let (one, other, x) = (start_checked(), stream(), upload(&[1; 4]));
    append(one, x, 2, 1);
    append(other, x + 4, 2, 1);
    assert_eq!(findings(), [""; 0]);
    append(one, x, 2, 1);
    store_seven(other, x + 8);
    assert_finds(&["stream-race", "write of `x` by libAppend", "store"]);
    touch(one, Region::new("A", Access::Read, x, 4));
    unsafe { CUDA.cuMemcpyDtoDAsync_v2(x, x + 4, 4, other) }.unwrap();
    assert_finds(&["stream-race", "read of `A` by libTouch", "write by a copy"]);
}

#[test]
fn the_timeline_has_its_name() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    child.arg("it_runs_in_its_turn").env(anywarp_cpu::trace::VARIABLE, log.path());
    assert!(child.output().unwrap().status.success());
    assert_eq!(
        std::fs::read_to_string(log).unwrap().matches(r#"{"Native":{"name":"libAppend"}}"#).count(),
        2
    );
}

#[test]
fn it_uses_registered_memory_whose_ends_share_their_pages() {
    let (stream, mut words) = (start(), vec![7_u32; 5006]);
    let buffer = words[3..].as_mut_ptr();
    unsafe { CUDA.cuMemHostRegister_v2(buffer.cast(), 4 * 5000, 0) }.unwrap();
    append(stream, buffer as u64, 2500, 1);
    unsafe { CUDA.cuMemHostUnregister(buffer.cast()) }.unwrap();
    let expected = (0..5006).map(|index| if (3..5003).contains(&index) && index % 2 == 1 { 71 } else { 7 });
    assert!(words.into_iter().eq(expected));
}
