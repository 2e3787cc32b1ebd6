//! Runs that are cut short, under `check` and under `run`.

use std::os::unix::process::ExitStatusExt;

use anywarp_clients::{ENGINES, Outcome, Run};
use serde_json::Value;

use crate::{kinds, marked, reported, verdicts};

/// In the script, `$0` is the program.
fn script(text: &str) -> Option<(Value, Outcome)> {
    Some(reported("json", &[], &["sh", "-c", text, verdicts()?.to_str().unwrap()]))
}

#[track_caller]
fn assert_no_verdict((report, outcome): &(Value, Outcome), status: i32, why: &str) {
    outcome.said(&[why, "check has no verdict"]);
    assert!(!outcome.stderr.contains("no errors"), "{outcome}");
    assert_eq!((&report["verdict"], outcome.status.code()), (&"none".into(), Some(status)), "{outcome}");
}

#[test]
fn a_kernel_that_outlasts_its_process_leaves_no_verdict_and_shows_where_its_threads_were() {
    for (text, status) in [("exec $0 ctrl_c", 130), ("$0 killed; true", 125)] {
        let Some(run) = script(text) else { return };
        assert_no_verdict(&run, status, "had work left on the device");
        assert_eq!(kinds(&run.0), ["unfinished"]);
        let sites = run.0["findings"][0]["sites"].as_array().unwrap();
        let lines: Vec<_> = sites.iter().map(|site| &site["source"][0]["line"]).collect();
        assert_eq!(lines, [marked("spin"), marked("barrier")], "{}", run.1);
    }
    let (report, outcome) = script("exec $0 terminated_in_a_loop").unwrap();
    assert_eq!(report["findings"][0]["sites"][0]["source"][0]["line"], marked("loop"), "{outcome}");
    assert_eq!(script("exec $0 ctrl_c").unwrap().1.stdout, "spinning\n");
}

#[test]
fn a_command_that_crashes_or_is_interrupted_between_kernels_leaves_no_verdict() {
    let Some(run) = script("exec $0 crashed") else { return };
    assert_no_verdict(&run, 139, "the command ended with signal 11 (SIGSEGV)");
    assert_no_verdict(&script("$0 crashed; true").unwrap(), 0, "crashed, was killed");
    let handled = script("$0 plain; trap 'exit 0' TERM; kill -TERM $PPID; while :; do :; done").unwrap();
    assert_no_verdict(&handled, 0, "interrupted by signal 15");
    script("exec $0 quick_exit").unwrap().1.succeeded().said(&["found no errors"]);
}

#[test]
fn a_checker_that_runs_out_of_memory_leaves_no_verdict() {
    for kib in [60_000, 150_000, 250_000] {
        let Some((report, outcome)) = script(&format!("ulimit -v {kib}; $0 hungry; true")) else { return };
        assert!(report["verdict"] != "clean" && !outcome.status.success(), "{outcome}");
        assert!(
            outcome.stderr.contains("ran out of memory") || outcome.stderr.contains("`ulimit -v`"),
            "{outcome}"
        );
    }
}

#[test]
fn an_earlier_report_does_not_outlast_a_command_that_never_starts() {
    let (report, outcome) = reported("json", &[], &["./no-such-program"]);
    assert_eq!((&report["verdict"], outcome.status.code()), (&"none".into(), Some(127)));
}

#[test]
fn an_interrupted_run_keeps_its_output_and_says_where_its_threads_were() {
    let Some(program) = verdicts() else { return };
    let place = |comment| format!("(programs/verdicts.cu:{}: ", marked(comment));
    for engine in ENGINES {
        let run = |name| Run::new(&["--engine", engine], &program).arg(name).finish();
        let outcome = run("ctrl_c");
        outcome.said(&[
            "32 threads were spinning",
            &place("spin"),
            "32 threads were waiting at a barrier",
            &place("barrier"),
        ]);
        assert_eq!((outcome.status.signal(), &*outcome.stdout), (Some(2), "spinning\n"), "{outcome}");
        let outcome = run("terminated_in_a_loop");
        assert_eq!(
            outcome.said(&["`loops(int*)` was interrupted", &place("loop")]).status.signal(),
            Some(15)
        );
    }
}

#[test]
fn a_program_that_handles_a_signal_keeps_it() {
    let Some(program) = verdicts() else { return };
    for name in ["own_handler", "handler_that_chains"] {
        Run::new(&[], &program).arg(name).finish().printed("spinning\npassed\n").said_nothing();
    }
}
