//! The manual's table of bugs found is that of the test cases, each of which `cases` has `check` find, and of what
//! compute-sanitizer said about them.

use std::collections::BTreeSet;
use std::fs;

use anywarp_clients::file;
use regex::Regex;

/// Each row's name, and a pattern for its programs and cases.
const ROWS: [(&str, &str); 21] = [
    (
        "Past an allocation or a variable, in global memory",
        "memory/(global_.*|last_byte|(copy|variable|heap)_overrun)|values/(wrapped_.*|hashed)",
    ),
    ("Into another allocation", "memory/(other_allocation|loaded_pointer)"),
    (
        "Out of bounds in shared, local and constant memory",
        "memory/(shared_.*|dynamic_shared|local_.*|constant_.*)",
    ),
    ("Misaligned, null and host pointers", "memory/(misaligned|null_pointer|host_pointer)"),
    (
        "Use after free or before allocation, double frees and leaks",
        "memory/(.*freed.*|leak)|streams/.*_elsewhere|races/cluster_exit",
    ),
    ("Overruns and stale pieces in a pool", "pools/.*"),
    ("Unset global memory", "memory/unset_(global|after_copy|pitch|download|counter|field|tail)"),
    (
        "Unset shared and local memory, and registers",
        "memory/unset_shared|values/(local_.*|register_.*|shared_scan|accumulator)",
    ),
    (
        "Races in shared memory",
        "races/(between_warps|within_warp|wrong_barrier|half_warp|overwritten_early|cluster_race|named_barrier|\
         unawaited_.*|volatile_warp)|values/unrolled",
    ),
    (
        "Races in global memory",
        "races/(between_blocks|in_place|many_readers|one_byte|atomic_and_plain|grid_sync|same_value)",
    ),
    (
        "Missing or narrow fences and scopes",
        "races/(narrow_.*|missing_.*|relaxed_flag|unfenced_.*|last_block)",
    ),
    (
        "Races between streams, copies and graph branches",
        "streams/(two_.*|event_too_early|legacy_stream|copy_.*|memset_stream|graph_branches|captured_fork)",
    ),
    ("Races with the host", "host/.*"),
    ("Missing waits and fences for asynchronous copies and `wgmma`", "copies/.*"),
    ("Early accesses by a dependent launch", "dependents/.*"),
    ("In work that kernels start", "nested/.*"),
    ("Through textures and surfaces", "values/(texture|surface)_.*"),
    ("Barriers that threads reach differently", "barriers/.*"),
    ("Wrong masks and shuffles", "races/(caller_left_out|absent_lane|short_warp)"),
    ("Deadlock", "races/deadlock"),
    ("NaNs and infinities, with `--checks nan`", "values/nan_.*"),
];

fn read(path: &str) -> String {
    fs::read_to_string(file(path)).unwrap()
}

#[test]
fn the_table_counts_the_cases_that_both_tools_were_given() {
    let answers = read("answers/compute_sanitizer.tsv");
    let rows = answers.lines().filter(|line| !line.starts_with('#')).skip(1);
    let tried: Vec<Vec<_>> =
        rows.map(|row| row.split('\t').collect()).filter(|row: &Vec<_>| row.len() > 2).collect();
    for row in &tried {
        let (program, case) = row[0].split_once('/').unwrap();
        let source = read(&format!("programs/check_{program}.cu"));
        assert!(!case.starts_with("correct") && source.contains(&format!("\nCASE({case})")), "{case}");
    }

    let (mut table, mut counted, mut theirs) = ("|---|\n".to_owned(), BTreeSet::new(), 0);
    for (name, pattern) in ROWS {
        let pattern = Regex::new(&format!("^({pattern})$")).unwrap();
        let cases = Vec::from_iter(tried.iter().filter(|row| pattern.is_match(row[0])));
        assert!(cases.iter().all(|row| counted.insert(row[0])), "{name}");
        let spoke = |row: &[&str]| row[2..].iter().any(|said| !["-", "(hangs)"].contains(said));
        let found = cases.iter().filter(|row| spoke(row)).count();
        table += &format!("| {name} | {0} | {found} | {0} |\n", cases.len());
        theirs += found;
    }
    let all = tried.len();
    assert_eq!(counted.len(), all);
    table += &format!("| **All** | **{all}** | **{theirs}** | **{all}** |\n");
    assert!(read("../../docs/checking.md").contains(&table), "{table}");
    let claim = format!("{all} of {all} that we planted. compute-sanitizer finds {theirs} ");
    assert!(read("../../README.md").contains(&claim), "{claim}");
}
