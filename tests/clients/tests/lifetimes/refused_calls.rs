//! The calls that a GPU refuses because of when they come.

use anywarp_clients::Run;

use crate::{answers, build};

#[test]
fn calls_fail_while_exiting_in_host_functions_and_after_a_fault_as_on_a_gpu() {
    let Some(program) = build(&["refused_calls.cu"]) else { return };
    answers("refused_calls.txt", || Run::new(&[], &program));
}

#[test]
fn such_refusals_are_explained() {
    let Some(program) = build(&["refused_calls.cu"]) else { return };
    for (case, reason) in [
        ("host_function", "a host function or a callback cannot use CUDA"),
        ("reset_after_a_fault", "as on a GPU a reset does not clear that"),
        ("limits", "the size of printf's memory cannot change"),
    ] {
        Run::new(&[], &program).arg(case).finish().said(&[reason]);
    }
}
