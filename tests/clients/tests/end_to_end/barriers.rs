//! Barriers that the threads of a block do not reach together.
//!
//! `answers/barriers.tsv` has each kernel, its threads, how many go one way, and what an H100 did with an optimised
//! and a debug build.

use std::fs;

use anywarp_clients::{ENGINES, Nvcc, Run, file};

const OPTIMISED: Nvcc = Nvcc { flags: &["-arch=compute_90", "-lineinfo"], ..Nvcc::new(&["barriers.cu"]) };
const DEBUG: Nvcc = Nvcc { flags: &["-arch=compute_90", "-G"], ..OPTIMISED };

fn does_as_a_gpu(build: Nvcc, column: usize) {
    let Some(program) = build.build() else { return };
    for row in fs::read_to_string(file("answers/barriers.tsv")).unwrap().lines() {
        let cells: Vec<&str> = row.split('\t').collect();
        for engine in ENGINES {
            let run = Run::new(&["--engine", engine], &program).args(&cells[..3]).finish();
            run.printed(&format!("{}\n", cells[column]));
            _ = if cells[column] == "hangs" { run.said(&["deadlock"]) } else { run.said_nothing() };
        }
    }
}

#[test]
fn optimised_kernels_end_with_an_error_exactly_where_a_gpu_hangs() {
    does_as_a_gpu(OPTIMISED, 3);
}

#[test]
fn debug_kernels_end_with_an_error_exactly_where_a_gpu_hangs() {
    does_as_a_gpu(DEBUG, 4);
}

#[test]
fn both_barriers_of_a_split_warp_are_shown() {
    let Some(program) = Nvcc { sources: &["divergent_barrier.cu"], ..OPTIMISED }.build() else { return };
    let lines = ["divergent_barrier.cu:7", "divergent_barrier.cu:11"];
    for engine in ENGINES {
        Run::new(&["--engine", engine], &program).arg("1").finish().said(&["a warp is split"]).said(&lines);
        Run::new(&["--engine", engine], &program).arg("0").finish().said_nothing();
    }
    let checked = Run::subcommand("check", &[], &program).arg("1").finish();
    assert_eq!(checked.said(&["error[deadlock]"]).said(&lines).status.code(), Some(86));
}

#[test]
fn lanes_that_take_turns_by_ballot_finish() {
    let Some(program) = Nvcc::new(&["take_turns.cu"]).build() else { return };
    for engine in ENGINES {
        Run::new(&["--engine", engine], &program).finish().printed("10\n").said_nothing();
    }
}
