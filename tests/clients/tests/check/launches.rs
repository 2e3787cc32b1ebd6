//! Kernels that fail or never run, and the count of launches.

use anywarp_clients::{ENGINES, Nvcc, Outcome, Run, Runtime, Tool};
use serde_json::Value;

use crate::{kinds, marked, reported, verdicts};

fn case(name: &str, options: &[&str]) -> Option<(Value, Outcome)> {
    Some(reported("json", options, &[verdicts()?.to_str().unwrap(), name]))
}

#[track_caller]
fn assert_finds((report, outcome): &(Value, Outcome), kind: &str) {
    assert_eq!((kinds(report), outcome.status.code()), (vec![kind], Some(86)), "{outcome}");
    assert_eq!(report["verdict"], "errors");
}

#[test]
fn launches_are_counted_over_all_processes_and_a_run_with_none_says_so() {
    let Some(program) = verdicts() else { return };
    let (report, outcome) =
        reported("json", &[], &["sh", "-c", "$0 plain; $0 plain", program.to_str().unwrap()]);
    outcome.succeeded().said(&["check saw 6 launches\nanywarp: check found no errors\n"]);
    assert_eq!((&report["launches"], &report["verdict"]), (&6.into(), &"clean".into()));

    let (report, outcome) = case("no_launch", &[]).unwrap();
    outcome
        .succeeded()
        .said(&["check saw no launches, so no kernel was checked\nanywarp: check has no verdict\n"]);
    assert_eq!((&report["launches"], &report["verdict"]), (&0.into(), &"none".into()));
}

#[test]
fn a_fault_is_one_finding_at_its_line_whichever_checks_are_chosen() {
    for (name, kind) in [("assertion", "assertion"), ("trap", "trap"), ("store", "fault")] {
        let Some(run) = case(name, &["--checks", "races"]) else { return };
        assert_finds(&run, kind);
        assert_eq!(run.0["findings"][0]["sites"][0]["source"][0]["line"], marked(name), "{}", run.1);
    }
    assert_finds(&case("memset_of_what_became_read_only", &[]).unwrap(), "fault");
    case("assertion", &[]).unwrap().1.said(&["assertion `threadIdx.x < n` failed\n", "by thread (20,0,0)"]);
    case("store", &["--suppress", "invalid-address"])
        .unwrap()
        .1
        .succeeded()
        .said(&["no errors, 1 suppressed"]);
}

#[test]
fn a_fault_under_run_has_its_source_line() {
    let Some(program) = verdicts() else { return };
    for engine in ENGINES {
        for (name, text) in [("trap", "__trap();"), ("store", "*p = 1;"), ("assertion", "assert(")] {
            let place = format!(" (programs/verdicts.cu:{}: `{text}", marked(name));
            Run::new(&["--engine", engine], &program).arg(name).finish().said(&[&place]);
        }
    }
}

#[test]
fn a_refusal_that_the_program_does_not_read_and_go_on_from_is_a_finding() {
    let names = "unread overwritten read_by_another_thread read_only_once given_up destroyed_stream \
                 ignored_by_runtime ignored_by_driver ignored_node ignored_graph forked unsupported";
    for name in names.split(' ') {
        let Some(run) = case(name, &[]) else { return };
        assert_finds(&run, "refused-launch");
        assert_eq!(run.0["findings"][0]["count"], 1, "{}", run.1);
    }
    let site = &case("unread", &[]).unwrap().0["findings"][0]["sites"][0];
    assert_eq!((&site["kernel"], &site["source"][0]["line"]), (&"fine()".into(), &marked("unread").into()));
    case("unread", &["--suppress", "refused-launch:fine"]).unwrap().1.succeeded();
}

#[test]
fn a_refusal_that_the_program_reads_and_goes_on_from_is_only_counted() {
    let names =
        ["tuned_downwards", "tuned_by_runtime", "tuned_by_driver", "named_by_driver", "captured_again"];
    let once = names.map(|name| (name, "1 launch; the program went on from 1 refusal\n"));
    for (name, seen) in
        once.into_iter().chain([("tuned_upwards", "3 launches; the program went on from 3 refusals\n")])
    {
        let Some((_, outcome)) = case(name, &[]) else { return };
        outcome.printed("passed\n").said(&[seen, "check found no errors\n"]);
    }
}

#[test]
fn a_refusal_that_may_hide_a_bug_leaves_no_verdict() {
    for (name, why) in
        [("perhaps_read", "may not have read"), ("unsupported_with_fallback", "a GPU would have run it")]
    {
        let Some((report, outcome)) = case(name, &[]) else { return };
        outcome.succeeded().said(&[why, "check has no verdict\n"]);
        assert_eq!(report["unchecked"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn a_program_whose_kernels_cannot_reach_the_device_is_a_finding() {
    let plain = Nvcc::new(&["unchecked_launch.cu"]);
    let builds = [
        (Nvcc { flags: &["-gencode=arch=compute_90,code=sm_90"], ..plain }, "cannot load device code"),
        (Nvcc { flags: &["-Xlinker=-s"], runtime: Runtime::Static, ..plain }, "static CUDA runtime"),
        // CUDA 12 launches through another function, and has an error of its own for a block that is too large.
        (Nvcc { tool: Tool::Nvcc12, ..plain }, "2000"),
    ];
    for (build, why) in builds {
        let Some(program) = build.build() else { continue };
        let run = reported("json", &[], &["sh", "-c", "$0", program.to_str().unwrap()]);
        assert_finds(&run, "refused-launch");
        assert!(run.0["findings"][0]["message"].as_str().unwrap().contains(why), "{}", run.1);
    }
}

#[test]
fn findings_on_the_host_have_their_lines_in_sarif() {
    let Some(program) = verdicts() else { return };
    let (log, outcome) = reported("sarif", &["--leaks"], &[program.to_str().unwrap(), "host_lines"]);
    let place = |result: &Value| {
        let place = &result["locations"][0]["physicalLocation"];
        assert_eq!(place["artifactLocation"]["uri"], "programs/verdicts.cu", "{outcome}");
        place["region"]["startLine"].as_u64().unwrap() as usize
    };
    let lines: Vec<_> = log["runs"][0]["results"].as_array().unwrap().iter().map(place).collect();
    assert_eq!(lines, ["download", "overrun", "second free", "leak"].map(marked));
}

#[test]
fn the_memory_of_unloaded_modules_comes_back() {
    let Some((_, outcome)) = case("reloads", &[]) else { return };
    let kept: i64 = outcome.succeeded().stdout.lines().next().unwrap().parse().unwrap();
    assert!(kept < 1024, "{kept} bytes stay for each module");
}
