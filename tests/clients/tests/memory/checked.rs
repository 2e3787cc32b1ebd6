//! What `anywarp check` makes of these faults.

use std::fs;

use anywarp_clients::{Nvcc, Outcome, Run, file};
use serde_json::{Value, json};

const HOST_FAULTS: Nvcc = Nvcc { flags: &["-arch=compute_90", "-g"], ..Nvcc::new(&["host_faults.cu"]) };

/// The findings, with the program's own exit status.
fn check(program: Nvcc, arguments: &[&str]) -> Option<(Vec<Value>, Outcome)> {
    let report = tempfile::NamedTempFile::new().unwrap();
    let options = ["--format", "json", "--error-exitcode", "0", "--output", report.path().to_str().unwrap()];
    let outcome = Run::subcommand("check", &options, program.build()?).args(arguments).finish();
    let report: Value = serde_json::from_str(&fs::read_to_string(report.path()).unwrap()).unwrap();
    Some((report["findings"].as_array().unwrap().clone(), outcome))
}

#[test]
fn the_hosts_fault_is_a_finding_with_its_allocation_and_line() {
    let source = fs::read_to_string(file("programs/host_faults.cu")).unwrap();
    for (case, status, kind, name, size) in [
        ("device", 139, "invalid-address", "device allocation 2", 400),
        ("in_libc", 139, "invalid-address", "device allocation 1", 5000),
        ("variable", 139, "invalid-address", "variable `counter`", 4),
        ("freed", 139, "use-after-free", "managed allocation 1", 400),
        ("handled", 7, "invalid-address", "device allocation 1", 400),
    ] {
        let Some((findings, outcome)) = check(HOST_FAULTS, &[case]) else { return };
        let line = source.lines().position(|line| line.ends_with(&format!("// {case}"))).unwrap() + 1;
        let summary = |it: &Value| {
            json!([
                it["kind"],
                it["memory"]["name"],
                it["memory"]["size"],
                it["sites"][0]["source"][0]["line"]
            ])
        };
        assert_eq!(
            Vec::from_iter(findings.iter().map(summary)),
            [json!([kind, name, size, line])],
            "{outcome}"
        );
        assert_eq!(outcome.status.code(), Some(status), "{outcome}");
    }
}

#[test]
fn any_other_fault_is_the_programs_own() {
    let Some((findings, outcome)) = check(HOST_FAULTS, &["null_handled"]) else { return };
    assert_eq!((findings.len(), outcome.status.code()), (0, Some(8)), "{outcome}");
}

#[test]
fn a_plain_run_has_no_handler() {
    let Some(program) = HOST_FAULTS.build() else { return };
    Run::new(&[], program).arg("has_no_handler").finish().printed("passed\n");
}

#[test]
fn a_store_to_a_read_only_mapping_is_a_finding() {
    let Some((findings, outcome)) = check(crate::with_both_apis(&["read_only_mapping.cu"]), &[]) else {
        return;
    };
    assert_eq!(Vec::from_iter(findings.iter().map(|it| &it["kind"])), ["invalid-address"], "{outcome}");
    outcome.printed("0\n700\n");
}
