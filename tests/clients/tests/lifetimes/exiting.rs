//! Work that is queued when the program ends.

use anywarp_clients::{ENGINES, Nvcc, Outcome, Run};

use crate::{answers, build};

/// With one thread for kernels, the wide one outlasts the time that work may go without advancing.
fn exiting() -> Option<impl Fn(&str) -> Run + Sync> {
    let ptx = Nvcc { flags: &["-arch=compute_90", "-ptx"], ..Nvcc::new(&["exiting.cu"]) };
    let (program, ptx) = build(&["exiting.cu"]).zip(ptx.build())?;
    Some(move |engine: &str| {
        Run::new(&["--engine", engine], &program).env("DRIVER_PTX", &ptx).env("ANYWARP_THREADS", "1")
    })
}

#[test]
fn work_that_a_gpu_would_have_finished_is_finished_and_endless_work_is_left() {
    let Some(run) = exiting() else { return };
    answers("exiting.txt", || run("jit"));
}

/// A busy machine may hold a program up between its launch and its exit, and a GPU would then print too.
fn prompt(run: impl Fn() -> Run) -> Outcome {
    let mut outcomes = (0..20).map(|_| run().finish());
    outcomes.find(|outcome| !outcome.stdout.contains("kernel")).expect("one run is prompt")
}

#[test]
fn a_host_function_that_a_gpu_would_not_reach_is_not_called() {
    let Some(run) = exiting() else { return };
    let outcome = prompt(|| run("interp").args(["runtime", "long", "return"]));
    outcome.succeeded().said(&["would not call its host functions"]);
    assert!(outcome.stdout.starts_with("status 0"), "{outcome}");
}

#[test]
fn output_that_a_gpu_would_lose_goes_to_standard_error() {
    let Some(run) = exiting() else { return };
    for (engine, api) in ENGINES.into_iter().zip(["runtime", "primary"]) {
        let outcome = prompt(|| run(engine).args([api, "short", "return"]));
        outcome.printed("status 0, page 1\n").said(&["on a GPU they would not print", "\nkernel\n"]);
    }
}
