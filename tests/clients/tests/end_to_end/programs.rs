//! Programs that work on a GPU work here, unchanged.

use std::process::Command;

use anywarp_clients::{ENGINES, Nvcc, Run, Tool, cached, file};

const KERNELS: Nvcc = Nvcc::new(&["kernels.cu"]);
const FEATURES: Nvcc = Nvcc::new(&["features.cu"]);
const LINKED: Nvcc = Nvcc {
    flags: &["-arch=sm_80", "-rdc=true", "--default-stream=per-thread"],
    ..Nvcc::new(&["linked_main.cu", "linked_part.cu"])
};

/// Runs a case on both engines, and expects `output` and no message.
#[track_caller]
fn prints(program: Nvcc, options: &[&str], case: &str, output: &str) {
    let Some(program) = program.build() else { return };
    for engine in ENGINES {
        Run::new(&[&["--engine", engine], options].concat(), &program)
            .arg(case)
            .env("ANYWARP_PTXAS", Tool::Cuda13.root().join("bin/ptxas"))
            .finish()
            .printed(output)
            .said_nothing();
    }
}

macro_rules! passing {
    ($($test:ident: $program:expr, $case:literal;)*) => {$(
        #[test]
        fn $test() {
            prints($program, &[], $case, "passed\n");
        }
    )*};
}

passing! {
    saxpy_matches_the_host: KERNELS, "saxpy";
    a_tiled_matmul_matches_the_host: KERNELS, "tiled_matmul";
    a_shuffle_reduction_matches_the_host: KERNELS, "shuffle_reduction";
    mandelbrot_matches_the_host: KERNELS, "mandelbrot";
    threads_of_one_warp_take_a_spin_lock_in_turn: KERNELS, "spin_lock";
    kernels_reach_managed_pinned_and_registered_memory: KERNELS, "host_visible_memory";
    device_constant_and_managed_variables_are_shared_with_the_host: KERNELS, "variables";
    an_event_orders_two_streams: KERNELS, "streams_and_events";
    a_kernel_sees_a_flag_that_the_host_sets_after_the_launch: KERNELS, "flag_set_after_launch";
    many_host_threads_launch_at_once: KERNELS, "host_threads";
    every_thread_carries_on_after_a_reset: KERNELS, "reset";
    the_grid_that_occupancy_promises_can_synchronise: KERNELS, "largest_cooperative_grid";
    pitched_copies_and_fills_touch_only_their_box: FEATURES, "pitched_copies";
    allocations_follow_their_stream: FEATURES, "stream_ordered_allocation";
    a_graph_runs_every_type_of_node_in_order: FEATURES, "graph_node_types";
    memory_that_a_graph_freed_counts_until_it_is_trimmed: FEATURES, "graph_memory_footprint";
    generic_node_parameters_are_translated: FEATURES, "graph_generic_nodes";
    a_captured_graph_can_be_updated_cloned_and_drawn: FEATURES, "graph_capture_and_update";
    a_dependent_launch_sees_its_predecessors_writes: FEATURES, "programmatic_dependent_launch";
    a_launchs_arguments_may_launch_kernels: FEATURES, "nested_launch";
    relocatable_device_code_is_linked: LINKED, "across_files";
    the_default_stream_can_be_each_threads_own: LINKED, "default_stream_is_per_thread";
}

#[test]
fn device_printf_formats_as_c_does() {
    prints(KERNELS, &[], "print", "thread 2: text  3.14 0x10000000000 z%\npassed\n");
}

#[test]
fn machine_code_asked_of_nvrtc_runs_and_is_still_absent_for_a_virtual_architecture() {
    let program = Nvcc { flags: &["-l:libnvrtc.so.13"], ..Nvcc::new(&["compiled_at_run_time.cu"]) };
    let Some(program) = program.build() else { return };
    for case in ["cubin", "later_cubin", "no_cubin"] {
        let run = Run::new(&[], &program).env("LD_LIBRARY_PATH", Tool::Cuda13.root().join("lib"));
        run.arg(case).finish().printed("passed\n").said_nothing();
    }
}

#[test]
fn a_static_destructor_can_launch_kernels() {
    prints(KERNELS, &[], "static_destructor", "passed\ndestructor read 2\n");
}

#[test]
fn two_devices_copy_to_each_other_and_keep_their_own_variables() {
    prints(FEATURES, &["--devices", "2"], "peers", "passed\n");
}

#[test]
fn version_12_has_the_same_features() {
    for case in [
        "pitched_copies",
        "graph_node_types",
        "graph_generic_nodes",
        "graph_capture_and_update",
        "nested_launch",
    ] {
        prints(Nvcc { tool: Tool::Nvcc12, ..FEATURES }, &[], case, "passed\n");
    }
}

#[test]
fn libraries_of_both_versions_can_be_opened_and_closed_in_one_process() {
    let plugin = Nvcc { flags: &["-shared", "-Xcompiler=-fPIC"], ..Nvcc::new(&["plugin.cu"]) };
    let (Some(v13), Some(v12)) = (plugin.build(), Nvcc { tool: Tool::Nvcc12, ..plugin }.build()) else {
        return;
    };
    let host = cached(Tool::Cuda13, &["plugin_host.c"], (), |output| {
        let source = file("programs/plugin_host.c");
        xtask::run(Command::new("cc").arg(source).arg("-ldl").arg("-o").arg(output)).unwrap();
    });
    // Each opening starts from the variable's initial value, 40.
    Run::new(&[], host).arg(&v13).arg(&v12).arg(&v13).arg(&v12).finish().printed("41\n42\n43\n44\n");
}
