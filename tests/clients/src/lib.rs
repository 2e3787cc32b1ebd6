//! The harness of the end-to-end tests: it compiles the CUDA programs in `programs/` with real compilers,
//! and runs them under the built `anywarp run`. It uses `xtask`, and nothing of anywarp but the executable.
//!
//! `answers/` holds what some of them printed on an H100. `NAME.12.tsv` and `NAME.13.tsv` are `NAME.cu`, built
//! by nvcc 12.9 and 13.0 and run with NVIDIA's own runtime of that version. `registers.*.tsv` are the cases of
//! `register_limits.cu`, built by nvcc 13.0 as its tests say.
#![warn(unreachable_pub)]

mod build;
mod libraries;
mod run;

use std::path::{Path, PathBuf};

pub use build::{Nvcc, Runtime, cached};
pub use libraries::with_libraries;
pub use run::{Outcome, Run, lib_dir};
pub use xtask::Tool;

/// The values of `anywarp run --engine`.
pub const ENGINES: [&str; 2] = ["interp", "jit"];

/// The path of a file of this crate, such as `programs/kernels.cu`.
pub fn file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

/// Whether `tool` is installed, or now has been. If not, the test should return: that has been said loudly.
///
/// # Panics
/// In CI, where a missing tool is a failure.
pub fn have(tool: Tool) -> bool {
    let installed = match tool.missing_program() {
        Some(program) => Err(std::io::Error::other(format!("it needs `{program}`"))),
        None => tool.install(),
    };
    let Err(error) = installed else { return true };
    let because = format!("{} cannot be installed here: {error}", tool.name());
    xtask::skip(std::thread::current().name().unwrap_or("a test"), because);
    false
}
