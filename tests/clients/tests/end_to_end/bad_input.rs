//! A bad kernel, launch or build gets CUDA's error code and a message, and the process lives.

use anywarp_clients::{ENGINES, Nvcc, Outcome, Run, Runtime, lib_dir};

const FAULTS: Nvcc = Nvcc::new(&["faults.cu"]);
const SMALLEST: Nvcc = Nvcc { flags: &[], ..Nvcc::new(&["plugin.cu"]) };

/// The outcome of a case on each engine.
fn outcomes(case: &str) -> Vec<Outcome> {
    let Some(program) = FAULTS.build() else { return Vec::new() };
    ENGINES.iter().map(|engine| Run::new(&["--engine", engine], &program).arg(case).finish()).collect()
}

#[track_caller]
fn sticks(case: &str, error: &str, message: &[&str]) {
    for outcome in outcomes(case) {
        outcome.printed(&format!("{error}\n{error}\npassed\n")).said(message);
    }
}

const POKE: &str = "`poke(int*, int*)`";
const BLOCK: &str = "block (2, 0, 0)";
const THREAD: &str = "thread (37, 0, 0)";

#[test]
fn a_null_pointer_is_reported_with_its_thread() {
    sticks("null_pointer", "cudaErrorIllegalAddress", &[POKE, BLOCK, THREAD, "0x0"]);
}

#[test]
fn a_wild_pointer_is_reported_with_its_address() {
    sticks("wild_pointer", "cudaErrorIllegalAddress", &[POKE, BLOCK, THREAD, "0x123456789000"]);
}

#[test]
fn a_misaligned_pointer_is_reported_as_such() {
    sticks("misaligned_pointer", "cudaErrorMisalignedAddress", &[POKE, BLOCK, THREAD, "aligned"]);
}

#[test]
fn a_host_pointer_is_traced_to_its_parameter() {
    sticks("host_pointer", "cudaErrorIllegalAddress", &[POKE, "parameter 2", "host memory"]);
}

#[test]
fn a_failed_assert_is_printed_as_on_a_gpu() {
    sticks(
        "failed_assert",
        "cudaErrorAssert",
        &["faults.cu:", "thread: [5,0,0]", "Assertion `threadIdx.x != limit` failed"],
    );
}

#[test]
fn a_barrier_that_cannot_complete_is_a_deadlock() {
    sticks("deadlock", "cudaErrorLaunchFailure", &["`stuck()`", "deadlock"]);
}

#[test]
fn a_failure_is_reported_though_the_program_never_checks() {
    for outcome in outcomes("never_checked") {
        outcome.printed("passed\n").said(&[POKE, THREAD]);
    }
}

#[test]
fn a_blocking_launch_returns_its_kernels_fault() {
    let Some(program) = FAULTS.build() else { return };
    let run = Run::new(&[], program).arg("checked_at_once").env("CUDA_LAUNCH_BLOCKING", "1");
    run.finish().printed("cudaErrorIllegalAddress\npassed\n");
}

#[test]
fn null_pointers_and_stale_handles_get_error_codes() {
    for outcome in outcomes("stale_handles") {
        let stale = "cudaErrorInvalidResourceHandle\n".repeat(3);
        outcome.printed(&format!("cudaErrorInvalidValue\n{stale}passed\n"));
    }
}

#[test]
fn an_unsupported_instruction_stops_only_its_kernel() {
    for outcome in outcomes("unsupported_instruction") {
        outcome.printed("passed\n").said(&["`multicast(int*)`", "multimem", "line"]);
    }
}

#[test]
fn each_refusal_names_the_kernel_the_value_the_limit_and_the_fix() {
    let expected: [&[&str]; 6] = [
        &["`blur(float*, int)`", "grid.y", "65536", "65535", "grid.x"],
        &["`blur(float*, int)`", "1500", "1024"],
        &["`bounded()`", "256", "128", "__launch_bounds__"],
        &["`tiled(int*)`", "65536", "49152", "cudaFuncSetAttribute"],
        &["`tiled(int*)`", "1000000", "resident"],
        &["`bounded()`", "6", "4", "cluster"],
    ];
    for outcome in outcomes("refusals") {
        let messages: Vec<_> = outcome.succeeded().stderr.split("anywarp: ").skip(1).collect();
        assert_eq!(messages.len(), expected.len(), "{outcome}");
        for (message, parts) in messages.iter().zip(expected) {
            assert!(
                parts.iter().chain(&["help: "]).all(|part| message.contains(part)),
                "{parts:?} in {message}"
            );
        }
    }
}

#[test]
fn repeats_are_folded_and_quiet_silences_them() {
    let Some(program) = FAULTS.build() else { return };
    let outcome = Run::new(&[], &program).arg("repeated_refusal").finish();
    assert_eq!(outcome.stderr.matches("help: ").count(), 1, "{outcome}");
    assert!(outcome.stderr.lines().count() < 10, "{outcome}");
    for case in ["repeated_refusal", "unimplemented_call"] {
        Run::new(&["--quiet"], &program).arg(case).finish().succeeded().said_nothing();
    }
}

#[test]
fn tail_padding_in_packed_arguments_is_named_as_the_cause() {
    for outcome in outcomes("padded_arguments") {
        outcome.printed("cudaErrorInvalidValue\npassed\n").said(&[
            "`pair(int*, short)`",
            "16",
            "10",
            "padding",
        ]);
    }
}

#[test]
fn short_packed_arguments_are_accepted_with_a_warning() {
    for outcome in outcomes("short_arguments") {
        outcome.printed("cudaSuccess\npassed\n").said(&["`pair(int*, short)`", "8", "10"]);
    }
}

#[test]
fn an_unimplemented_call_fails_and_says_its_name_once() {
    for outcome in outcomes("unimplemented_call") {
        outcome.printed("cudaErrorNotSupported\ncudaErrorNotSupported\npassed\n");
        assert_eq!(outcome.stderr.matches("cudaGraphicsUnregisterResource").count(), 1, "{outcome}");
    }
}

#[track_caller]
fn fails_saying(run: Run, message: &[&str]) {
    let outcome = run.finish();
    assert!(outcome.said(message).status.code().is_some_and(|code| code != 0), "{outcome}");
}

#[test]
fn a_stripped_program_with_the_static_runtime_is_told_the_flag_to_add() {
    let Some(program) = (Nvcc { flags: &["-Xlinker=-s"], runtime: Runtime::Static, ..SMALLEST }).build()
    else {
        return;
    };
    fails_saying(Run::new(&[], &program), &["-cudart shared"]);
    fails_saying(Run::new(&[], "env").arg(&program), &["-cudart shared"]);
}

#[test]
fn a_program_without_ptx_is_told_the_gencode_to_add() {
    let Some(program) = (Nvcc { flags: &["-gencode=arch=compute_90,code=sm_90"], ..SMALLEST }).build() else {
        return;
    };
    fails_saying(Run::new(&[], program), &["-gencode", "code=compute_90"]);
}

#[test]
fn without_llvm_a_forced_jit_fails_and_the_default_interprets() {
    let Some(program) = SMALLEST.build() else { return };
    let empty_cache = tempfile::tempdir().unwrap();
    let run = |options| {
        Run::new(options, &program)
            .env("ANYWARP_LLVM", "/absent/libLLVM.so")
            .env("ANYWARP_CACHE_DIR", empty_cache.path())
    };
    fails_saying(run(&["--engine", "jit"]), &["LLVM"]);
    run(&[]).finish().succeeded();
}

/// Runs a case with `--device gpu`, over a copy of the CPU driver that passes for NVIDIA's.
fn over_a_foreign_driver(case: &str) -> Option<Outcome> {
    let (program, folder) = (FAULTS.build()?, tempfile::tempdir().unwrap());
    let (mut driver, mark) =
        (std::fs::read(lib_dir().join("libcuda.so.1")).unwrap(), b"anywarpGetInterface\0");
    let in_dynamic_symbols = driver.windows(mark.len()).position(|bytes| bytes == mark).unwrap();
    driver[in_dynamic_symbols] = b'_';
    std::fs::write(folder.path().join("libcuda.so.1"), driver).unwrap();
    Some(Run::new(&["--device", "gpu"], program).arg(case).env("LD_LIBRARY_PATH", folder.path()).finish())
}

#[test]
fn over_nvidias_driver_the_runtime_gives_the_reasons_that_ours_does() {
    for case in ["refusals", "padded_arguments", "short_arguments"] {
        let Some(outcome) = over_a_foreign_driver(case) else { return };
        // The stand-in still speaks for itself, so each message comes from it and then from the runtime.
        let messages: Vec<_> =
            outcome.succeeded().said(&["help: "]).stderr.split("anywarp: ").skip(1).collect();
        assert!(messages.chunks(2).all(|pair| pair.len() == 2 && pair[0] == pair[1]), "{outcome}");
    }
}

#[test]
fn over_nvidias_driver_the_runtime_reports_a_fault_once() {
    let Some(outcome) = over_a_foreign_driver("null_pointer") else { return };
    outcome.said(&[&format!("the last launch was of {POKE}")]);
    assert_eq!(outcome.stderr.matches("a kernel failed on the GPU").count(), 1, "{outcome}");
}
