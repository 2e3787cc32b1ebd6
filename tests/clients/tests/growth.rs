//! Four times the work takes about four times the instructions, as valgrind counts them.

use std::fs;
use std::process::Command;

use anywarp_clients::{Nvcc, Run, Runtime};

const JOBS: [&str; 10] = [
    "streams",
    "pairs",
    "pairs_of_many_sizes",
    "forked_pairs",
    "kept_allocations",
    "graph_edits",
    "user_objects",
    "functions",
    "binaries",
    "kernel_nodes",
];

/// A search of a tree costs a little more as the tree grows.
const MOST_GROWTH: f64 = 5.2;

#[test]
fn graphs_streams_and_modules_cost_no_more_for_each_part_as_they_grow() {
    if Command::new("valgrind").arg("--version").output().is_err() {
        return xtask::skip("counting instructions", "it needs valgrind");
    }
    let Some(program) = Nvcc { runtime: Runtime::Anywarp, ..Nvcc::new(&["growth.cu"]) }.build() else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let options =
        ["--tool=callgrind", "--toggle-collect=counted", "--dump-after=counted", "--callgrind-out-file=out"];
    let run = Run::new(&["--engine", "interp"], "valgrind").args(options).arg(program).arg("64").args(JOBS);
    run.inside(folder.path()).allow_minutes(10).finish().succeeded();
    let instructions = |part: usize| -> f64 {
        let text = fs::read_to_string(folder.path().join(format!("out.{part}"))).unwrap();
        text.lines().find_map(|line| line.strip_prefix("totals: ")).unwrap().parse().unwrap()
    };
    let growth =
        Vec::from_iter((1..).zip(JOBS).map(|(n, job)| (job, instructions(2 * n) / instructions(2 * n - 1))));
    println!("{growth:.2?}");
    assert!(growth.iter().all(|(_, times)| (3.0..MOST_GROWTH).contains(times)));
}
