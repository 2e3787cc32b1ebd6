use std::sync::mpsc;
use std::thread;

use super::*;

#[test]
fn a_launch_returns_before_its_kernel_ends() {
    let bench = Bench::new();
    let (stream, cell) = (bench.stream(0), bench.cell());
    let gate = bench.gate(&stream);
    bench.append(&stream, cell, 1);
    stream.call(host_seven(cell)).unwrap();
    bench.append(&stream, cell, 2);
    assert_eq!((code(stream.query()), cell.get()), (CUDA_ERROR_NOT_READY, 0));
    drop(gate);
    stream.synchronize().unwrap();
    assert_eq!((code(stream.query()), cell.get()), (CUDA_SUCCESS, 172));
}

#[test]
fn kernels_on_many_streams_can_wait_for_each_other() {
    let bench = Bench::new();
    let cell = bench.cell();
    for turn in (0..6).rev() {
        let stream = bench.stream(0);
        stream.launch(bench.kernel("await", cell.0, turn)).unwrap();
        stream.launch(bench.kernel("add", cell.0, 1)).unwrap();
    }
    assert_eq!(bench.finished(cell), 6);
}

#[test]
fn the_legacy_stream_takes_turns_with_blocking_streams_only() {
    let bench = Bench::new();
    let (first, second, free, cell) = (
        bench.stream(0),
        Stream::per_thread(bench.context.clone()),
        bench.stream(CU_STREAM_NON_BLOCKING),
        bench.cell(),
    );
    let gate = bench.gate(&first);
    bench.append(&first, cell, 2);
    bench.append(&bench.legacy(), cell, 3);
    bench.append(&second, cell, 4);
    bench.append(&free, cell, 1);
    free.synchronize().unwrap();
    drop(gate);
    assert_eq!(bench.finished(cell), 1234);
}

#[test]
fn each_thread_has_a_default_stream_of_its_own() {
    let bench = Bench::new();
    let cell = bench.cell();
    let own = || Stream::per_thread(bench.context.clone());
    let gate = bench.gate(&own());
    bench.append(&own(), cell, 2);
    thread::scope(|scope| {
        scope.spawn(|| {
            bench.append(&own(), cell, 1);
            own().synchronize().unwrap();
        });
    });
    drop(gate);
    assert_eq!(bench.finished(cell), 12);
}

#[test]
fn a_wait_is_for_the_recording_that_the_event_had_then() {
    let bench = Bench::new();
    let [held, waiting, idle] = [(); 3].map(|()| bench.stream(CU_STREAM_NON_BLOCKING));
    let (event, cell) = (bench.event(), bench.cell());
    let gate = bench.gate(&held);
    bench.append(&held, cell, 1);
    event.record(&held, false).unwrap();
    assert_eq!(code(event.query()), CUDA_ERROR_NOT_READY);
    event.hold(&waiting, false).unwrap();
    bench.append(&waiting, cell, 2);
    event.record(&idle, false).unwrap();
    event.synchronize().unwrap();
    event.destroy();
    drop(gate);
    assert_eq!(bench.finished(cell), 12);
}

#[test]
fn events_are_stamped_when_their_stream_reaches_them() {
    let bench = Bench::new();
    let (held, idle) = (bench.stream(CU_STREAM_NON_BLOCKING), bench.stream(CU_STREAM_NON_BLOCKING));
    let (early, late) = (bench.event(), bench.event());
    let gate = bench.gate(&held);
    late.record(&held, false).unwrap();
    early.record(&idle, false).unwrap();
    assert_eq!(code(late.since(&early)), CUDA_ERROR_NOT_READY);
    drop(gate);
    late.synchronize().unwrap();
    assert!(late.since(&early).unwrap() > 0.0 && early.since(&late).unwrap() < 0.0);
}

#[test]
fn a_destroyed_stream_and_an_unloaded_module_finish_their_work() {
    let bench = Bench::new();
    let (stream, cell) = (bench.stream(CU_STREAM_NON_BLOCKING), bench.cell());
    let (gate, handle) = (bench.gate(&stream), stream.handle());
    bench.append(&stream, cell, 1);
    stream.destroy();
    drop(stream);
    bench.module.unload().unwrap();
    // Making a stream is when a context forgets the finished ones.
    bench.stream(0);
    assert_eq!(code(Stream::find(handle)), CUDA_ERROR_INVALID_HANDLE);
    assert_eq!(code(Function::find(bench.module.functions[0].handle)), CUDA_ERROR_INVALID_HANDLE);
    drop(gate);
    assert_eq!(bench.finished(cell), 1);
}

#[test]
fn launches_from_two_threads_never_overlap_on_streams_that_take_turns() {
    let bench = Bench::new();
    let free = bench.stream(CU_STREAM_NON_BLOCKING);
    for pair in [[free.clone(), free], [bench.legacy(), bench.stream(0)]] {
        let cell = bench.cell();
        let add = |stream: &Stream| {
            (0..20_000).for_each(|_| stream.launch(bench.kernel("add_unguarded", cell.0, 1)).unwrap())
        };
        thread::scope(|scope| pair.iter().for_each(|stream| _ = scope.spawn(|| add(stream))));
        assert_eq!(bench.finished(cell), 40_000);
    }
}

#[test]
fn many_threads_share_streams_events_and_memory() {
    let bench = Bench::new();
    let (common, cell) = (bench.stream(0), bench.cell());
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let (own, event) = (bench.stream(0), bench.event());
                for round in 0..200 {
                    let stream = [&own, &common, &bench.legacy()][round % 3].clone();
                    let scratch = bench.context.device.pool().allocate(&stream, 4096).unwrap();
                    stream.launch(bench.kernel("add", cell.0, 1)).unwrap();
                    stream.free(scratch).unwrap();
                    event.record(&stream, false).unwrap();
                    event.hold(&own, false).unwrap();
                    if round % 16 == 0 {
                        own.synchronize().unwrap();
                    }
                }
            });
        }
    });
    assert_eq!(bench.finished(cell), 1600);
}

#[test]
fn a_fault_stops_its_whole_context_and_no_other() {
    let (bench, other) = (Bench::new(), Bench::new());
    let (failing, spinning, cell) = (bench.stream(0), bench.stream(0), bench.cell());
    let (gate, _never_opened) = (bench.gate(&failing), bench.gate(&spinning));
    failing.launch(bench.kernel("add", 0, 1)).unwrap();
    bench.append(&failing, cell, 1);
    failing.call(host_seven(cell)).unwrap();
    let (sender, status) = mpsc::channel();
    failing.add_callback(move |result| sender.send(code(result)).unwrap()).unwrap();
    drop(gate);
    let error = bench.context.synchronize().unwrap_err();
    assert!(error.to_string().starts_with("kernel `add` failed"), "{error}");
    assert_eq!([error.code(), status.recv().unwrap()], [CUDA_ERROR_ILLEGAL_ADDRESS; 2]);
    assert_eq!(cell.get(), 0);
    other.append(&other.legacy(), cell, 2);
    assert_eq!(other.finished(cell), 2);
}

#[test]
fn a_callback_that_waits_for_its_own_stream_is_refused() {
    let bench = Bench::new();
    let (stream, (sender, status)) = (bench.stream(0), mpsc::channel());
    let (gate, own) = (bench.gate(&stream), stream.clone());
    stream.add_callback(move |_| sender.send(code(own.synchronize())).unwrap()).unwrap();
    drop(gate);
    assert_eq!(status.recv().unwrap(), CUDA_ERROR_NOT_PERMITTED);
}

#[test]
fn the_largest_cooperative_grid_meets_in_a_fresh_workspace_each_time() {
    let bench = Bench::new();
    let blocks = bench.module.function("gather").unwrap().occupancy(|on| on.resident_blocks(1, 0));
    let (mut config, cell) = (LaunchConfig::new(blocks, 1), bench.cell());
    config.attributes.cooperative = true;
    for _ in 0..2 {
        bench.legacy().launch(bench.shaped("gather", config, cell.0, blocks)).unwrap();
    }
    assert_eq!(bench.finished(cell), 2 * blocks * blocks);
}

#[test]
fn a_launch_records_its_programmatic_event() {
    let bench = Bench::new();
    let (first, second, cell) = (bench.stream(0), bench.stream(0), bench.cell());
    let event = Event::create(bench.context.clone(), CU_EVENT_DISABLE_TIMING).unwrap();
    let (gate, mut config) = (bench.gate(&first), LaunchConfig::new(1, 1));
    config.attributes.programmatic_event.handle = event.handle.0;
    first.launch(bench.shaped("append", config, cell.0, 1)).unwrap();
    event.hold(&second, false).unwrap();
    bench.append(&second, cell, 2);
    drop(gate);
    assert_eq!(bench.finished(cell), 12);
}

#[test]
fn a_stream_waits_for_a_word_that_another_writes() {
    let bench = Bench::new();
    let (waiting, writing, flag, cell) = (bench.stream(0), bench.stream(0), bench.cell(), bench.cell());
    let word = Word::new(flag.0, false).unwrap();
    waiting.wait_word(word, WordCondition::AtLeast, 3).unwrap();
    bench.append(&waiting, cell, 2);
    bench.append(&writing, cell, 1);
    writing.write_word(word, 4).unwrap();
    assert_eq!((bench.finished(cell), flag.get()), (12, 4));
}

#[test]
fn destroying_a_context_ends_what_it_owned() {
    let bench = Bench::new();
    let (stream, event) = (bench.stream(0), bench.event());
    let allocation = bench.memory.find(bench.memory.allocate(&bench.context, 8).unwrap()).unwrap();
    bench.context.destroy().unwrap();
    let found = [
        code(Stream::find(stream.handle())),
        code(Event::find(event.handle)),
        code(Module::find(bench.module.handle())),
    ];
    assert_eq!(found, [CUDA_ERROR_INVALID_HANDLE; 3]);
    assert!(bench.memory.find(allocation.address).is_none_or(|other| other.id != allocation.id));
    assert_eq!(code(Context::current()), CUDA_ERROR_INVALID_CONTEXT);
}
