//! The generated files are what the headers give.

use std::process::Command;

use xtask::Tool;

#[test]
fn the_generated_bindings_are_current() {
    let headers = [Tool::Cuda12, Tool::Cuda13, Tool::Libraries12, Tool::Libraries13, Tool::Nvml];
    if headers.into_iter().chain([Tool::Clang, Tool::LibClang]).all(anywarp_clients::have) {
        xtask::run(Command::new(env!("CARGO_BIN_EXE_anywarp-sys-gen")).arg("--check")).unwrap();
    }
}
