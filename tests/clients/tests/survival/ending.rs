//! Signals, `exit` and `fork`.

use std::os::unix::process::ExitStatusExt;

use anywarp_clients::{ENGINES, Run};

use crate::{through_both_apis, with_both_apis};

/// A kernel that waits, on each engine, and one that never looks up from its loop.
const ENDLESS: [(&str, &str); 3] = [("true", "interp"), ("true", "jit"), ("export FOREVER=1", "jit")];

#[test]
fn ctrl_c_ends_a_program_whose_kernel_spins() {
    for (setup, engine) in ENDLESS {
        through_both_apis(setup, &["--engine", engine, "--quiet"], "interrupted", |run| {
            let outcome = run.finish();
            assert_eq!(outcome.said_nothing().status.signal(), Some(2), "{outcome}");
        });
    }
}

#[test]
fn a_handler_of_ctrl_c_can_exit_and_destructors_then_wait_for_nothing() {
    for (setup, engine) in &ENDLESS[1..] {
        through_both_apis(setup, &["--engine", engine], "interrupted_into_exit", |run| {
            let outcome = run.finish();
            outcome.said(&["still working"]);
            assert_eq!((outcome.status.code(), &*outcome.stdout), (Some(3), "free gave 4\n"), "{outcome}");
        });
    }
}

#[test]
fn the_devices_threads_leave_signals_to_the_program() {
    through_both_apis("true", &[], "interrupt_awaited", |run| _ = run.finish().printed("passed\n"));
}

#[test]
fn work_queued_before_or_during_exit_is_finished() {
    through_both_apis("true", &[], "exit_with_work_queued", |run| {
        run.finish().printed("kernel 1\nkernel 2\n").said_nothing();
    });
}

#[test]
fn endless_work_is_abandoned_at_exit_and_its_waiters_are_released() {
    for (setup, engine) in ENDLESS {
        through_both_apis(setup, &["--engine", engine], "exit_with_endless_work", |run| {
            let outcome = run.finish();
            outcome.printed("waiting gave 4\n").said(&["still working"]);
            assert_eq!(outcome.stderr.matches("anywarp:").count(), 1, "{outcome}");
        });
    }
}

#[test]
fn a_host_function_can_exit() {
    through_both_apis("true", &[], "exit_from_a_host_function", |run| {
        let outcome = run.finish();
        assert_eq!(outcome.status.code(), Some(3), "{outcome}");
    });
}

#[test]
fn a_program_can_exit_while_another_thread_compiles() {
    for delay in ["-10", "-40", "0", "30", "400"] {
        through_both_apis("true", &["--engine", "jit"], "exit_during_compiles", |run| {
            run.env("DELAY_MS", delay).finish().printed("");
        });
    }
}

#[test]
fn destructors_and_exit_handlers_can_compile_and_launch_until_the_driver_shuts_down() {
    let expected = "thread\nthread's variable\npassed\nmain thread's variable\nlate handler\nstatic\nearly handler gave 4\nglobal gave 4\n";
    for engine in ENGINES {
        through_both_apis("true", &["--engine", engine], "calls_while_exiting", |run| {
            run.finish().printed(expected).said_nothing();
        });
        through_both_apis("true", &["--engine", engine], "first_call_while_exiting", |run| {
            run.finish().printed("passed\nglobal\n").said_nothing();
        });
    }
}

#[test]
fn a_child_forked_among_busy_threads_is_refused_without_hanging() {
    through_both_apis("true", &[], "fork_among_threads", |run| {
        run.finish().printed("passed\n").said(&["forked after"]);
    });
}

#[test]
fn a_forked_child_gets_a_gpus_answers() {
    let Some(program) = with_both_apis(&["forked.cu"]).build() else { return };
    Run::new(&[], program).finish().answered("forked.tsv");
}
