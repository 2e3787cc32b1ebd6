//! The generated files are what the headers give.

use std::process::Command;

use xtask::Tool;

#[test]
fn the_generated_bindings_are_current() {
    if [Tool::Cuda12, Tool::Cuda13, Tool::Clang, Tool::LibClang].into_iter().all(anywarp_clients::have) {
        xtask::run(Command::new(env!("CARGO_BIN_EXE_anywarp-sys-gen")).arg("--check")).unwrap();
    }
}
