//! The graph memory attributes.

use anywarp_clients::{Run, file};

use crate::build;

#[test]
fn graphs_hold_as_much_memory_as_on_a_gpu() {
    let Some(program) = build(&["graph_memory.cu"]) else { return };
    Run::new(&[], program).arg(file("answers/graph_memory.txt")).finish().answered("graph_memory.txt");
}
