//! Code with no PTX of its own for the device either runs, or gives no results.

use anywarp_clients::{Nvcc, Outcome, Run, Runtime};

const MACHINE_CODE: &str = "-gencode=arch=compute_90,code=sm_90";

fn case(flags: &[&str], options: &[&str], name: &str) -> Option<Outcome> {
    let program = Nvcc { flags, runtime: Runtime::Static, ..Nvcc::new(&["lost_kernel.cu"]) }.build()?;
    Some(Run::new(options, program).arg(name).finish())
}

#[test]
fn ptx_for_a_later_gpu_runs_where_the_machine_code_would_and_gives_its_own_version() {
    let flags = [MACHINE_CODE, "-gencode=arch=compute_120,code=compute_120"];
    for options in [&[][..], &["--arch", "sm_90", "--engine", "interp"]] {
        let Some(outcome) = case(&flags, options, "launches") else { return };
        outcome.printed("error 0, value 1200\nversion 120, wait 0\npassed\n").said_nothing();
    }
    // That GPU has nothing to run either, and carries on.
    let outcome = case(&flags, &["--arch", "sm_80"], "launches").unwrap();
    outcome.printed("error 0, value 0\nversion 0, wait 0\npassed\n").said(&["no PTX", "sm_80"]);
}

#[test]
fn a_program_that_ignores_every_error_fails() {
    for options in [&[][..], &["--arch", "sm_90"], &["--quiet"]] {
        let Some(outcome) = case(&[MACHINE_CODE], options, "launches") else { return };
        assert_eq!(outcome.stdout, "error 209, value 0\nversion 0, wait 209\npassed\n");
        assert_eq!(outcome.status.code(), Some(125), "{outcome}");
    }
}

#[test]
fn an_error_that_a_library_drops_comes_with_the_results_until_it_is_reported() {
    let Some(outcome) = case(&[MACHINE_CODE], &[], "asks_first") else { return };
    outcome.printed("error 209, value 0\ncudaErrorNoKernelImageForDevice\nerror 0, value 0\npassed\n");
    outcome.said(&["`put(int*)`", "lost_kernel-cu-", "code=compute_90"]);
}

#[test]
fn a_program_that_takes_no_results_keeps_its_status() {
    case(&[MACHINE_CODE], &[], "only_asks").inspect(|outcome| _ = outcome.printed("version 0\npassed\n"));
}

#[test]
fn a_kernel_is_missed_when_only_other_files_of_the_program_have_ptx() {
    let other =
        Nvcc { flags: &["-dc", "-arch=sm_90"], runtime: Runtime::Static, ..Nvcc::new(&["linked_part.cu"]) };
    let Some(other) = other.build() else { return };
    // nvcc goes by a file's extension.
    let object = other.with_extension("o");
    std::fs::copy(other, &object).unwrap();
    let outcome = case(&["-rdc=true", MACHINE_CODE, object.to_str().unwrap()], &[], "launches").unwrap();
    assert_eq!(outcome.said(&["`put(int*)`", "compiled with PTX"]).status.code(), Some(125), "{outcome}");
}
