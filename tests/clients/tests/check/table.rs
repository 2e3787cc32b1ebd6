//! The manual's table of bugs found is that of the test cases, each of which `cases` has `check` find, and of what
//! compute-sanitizer said about them.

use std::collections::BTreeSet;
use std::fs;

use anywarp_clients::file;

use crate::{MEMORY, RACES, STREAMS};

const ROWS: [(&str, &str); 13] = [
    (
        "Past an allocation or a variable, in global memory",
        "global_overrun global_underrun last_byte copy_overrun variable_overrun heap_overrun",
    ),
    ("Into another allocation", "other_allocation loaded_pointer"),
    (
        "Out of bounds in shared, local and constant memory",
        "shared_neighbour dynamic_shared local_overrun local_neighbour constant_overrun",
    ),
    ("Misaligned, null and host pointers", "misaligned null_pointer host_pointer"),
    (
        "Use after free or before allocation, double frees and leaks",
        "freed freed_and_reused freed_in_stream freed_in_graph freed_twice leak heap_freed freed_elsewhere \
         allocated_elsewhere cluster_exit",
    ),
    (
        "Unset global memory",
        "unset_global unset_after_copy unset_pitch unset_download unset_counter unset_field unset_tail",
    ),
    ("Unset shared memory", "unset_shared"),
    (
        "Races in shared memory",
        "between_warps within_warp wrong_barrier half_warp overwritten_early cluster_race named_barrier \
         unawaited_copy unawaited_mbarrier volatile_warp",
    ),
    (
        "Races in global memory",
        "between_blocks in_place many_readers one_byte atomic_and_plain grid_sync same_value",
    ),
    (
        "Missing or narrow fences and scopes",
        "narrow_atomic missing_fence narrow_fence missing_acquire relaxed_flag unfenced_lock last_block",
    ),
    (
        "Races between streams, copies and graph branches",
        "two_streams event_too_early legacy_stream copy_out copy_in memset_stream two_copies graph_branches \
         captured_fork",
    ),
    ("Wrong masks and shuffles", "caller_left_out absent_lane short_warp"),
    ("Deadlock", "deadlock"),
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
    let counted: Vec<_> = ROWS.iter().flat_map(|(_, cases)| cases.split(' ')).collect();
    assert_eq!(BTreeSet::from_iter(tried.iter().map(|row| &row[0])), BTreeSet::from_iter(&counted));
    assert_eq!(tried.len(), counted.len());
    let sources = [MEMORY, RACES, STREAMS].map(|name| read(&format!("programs/{name}"))).concat();
    for case in &counted {
        assert!(!case.starts_with("correct") && sources.contains(&format!("\nCASE({case})")), "{case}");
    }

    let found = |cases: &[&str]| {
        let spoke = |row: &&Vec<&str>| row[2..].iter().any(|said| !["-", "(hangs)"].contains(said));
        tried.iter().filter(|row| cases.contains(&row[0])).filter(spoke).count()
    };
    let row = |(name, cases): (&str, &str)| {
        let cases: Vec<_> = cases.split(' ').collect();
        format!("| {name} | {0} | {1} | {0} |\n", cases.len(), found(&cases))
    };
    let (all, theirs) = (counted.len(), found(&counted));
    let table =
        format!("|---|\n{}| **All** | **{all}** | **{theirs}** | **{all}** |\n", ROWS.map(row).concat());
    assert!(read("../../docs/checking.md").contains(&table), "{table}");
    let claim = format!("{all} of {all} that we planted. compute-sanitizer finds {theirs} ");
    assert!(read("../../README.md").contains(&claim), "{claim}");
}
