//! `anywarp check` on real CUDA programs.

mod cases;
mod command;

use std::path::PathBuf;

use anywarp_clients::{Nvcc, Outcome, Run};

const MEMORY: &str = "check_memory.cu";
const RACES: &str = "check_races.cu";
const STREAMS: &str = "check_streams.cu";

type Program = PathBuf;

fn program(source: &str, flags: &[&str]) -> Option<Program> {
    Nvcc { flags: &[&["-arch=compute_90"], flags].concat(), ..Nvcc::new(&[source]) }.build()
}

/// With no case, the program lists its cases.
fn check(options: &[&str], program: &Program, case: &str, bug: bool) -> Outcome {
    let run = Run::subcommand("check", options, program);
    let run = if case.is_empty() { run } else { run.arg(case) };
    if bug { run.env("BUG", "1") } else { run }.finish()
}
