//! What lasts through a reset, a fault or `exit`, and what memory graphs hold. The answers are an H100's.

mod exiting;
mod graph_memory;
mod managed;
mod refused_calls;

use std::path::PathBuf;

use anywarp_clients::{Nvcc, Run, Runtime};

fn build(sources: &'static [&'static str]) -> Option<PathBuf> {
    Nvcc { runtime: Runtime::Anywarp, ..Nvcc::new(sources) }.build()
}

/// Runs each case that a file in `answers/` names after `# `, and expects the lines below that.
fn answers(file: &str, start: impl Fn() -> Run) {
    let text = std::fs::read_to_string(anywarp_clients::file("answers").join(file)).unwrap();
    let cases: Vec<_> = text.split("# ").skip(1).map(|case| case.split_once('\n').unwrap()).collect();
    assert!(!cases.is_empty());
    for (arguments, expected) in cases {
        start().args(arguments.split(' ')).finish().printed(expected);
    }
}
