//! `anywarp build-step`: adjusts a run of a build tool inside `anywarp run`, so that the CPU can run what it makes.
//!
//! Only `build/hook.c` calls it. Build systems see the tools that they asked for, and so keep nothing of anywarp's.

mod clang;
mod cubin;
mod linker;
mod nvcc;
mod nvlink;
mod runtime;
mod targets;

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

pub use nvcc::names_a_target;
pub use runtime::runtime_in;

use crate::{DeviceChoice, child};

/// The first argument of `anywarp` that asks for this.
pub const COMMAND: &str = "build-step";
/// Tells the hook where `anywarp` is. Without it the hook does nothing.
pub const EXECUTABLE: &str = "ANYWARP_BUILD_STEP";
/// Tells the hook that this run of the tool has been adjusted.
const DONE: &str = "ANYWARP_BUILD_STEP_DONE";

/// A tool as the build started it.
struct Tool<'a> {
    file: &'a OsStr,
    /// What it was called as, which some linkers go by.
    name: &'a OsStr,
    arguments: &'a [OsString],
}

impl Tool<'_> {
    fn with(&self, arguments: &[OsString]) -> Command {
        let mut command = Command::new(self.file);
        command.arg0(self.name).args(arguments).env(DONE, "1");
        command
    }

    /// Becomes the tool. Returns only if it cannot start.
    fn exec(&self, arguments: &[OsString]) -> ExitCode {
        self.cannot_start(&self.with(arguments).exec())
    }

    /// Runs the tool, and then `finish` if it succeeded.
    fn run_then(&self, arguments: &[OsString], finish: impl FnOnce() -> io::Result<()>) -> ExitCode {
        let status = match child::wait_for(&mut self.with(arguments)) {
            Ok(status) => status,
            Err(error) => return self.cannot_start(&error),
        };
        if let Some(Err(error)) = status.success().then(finish) {
            warn(&format!("cannot keep PTX with the output of `{}`: {error}", self.name.display()));
        }
        child::exit_code(status)
    }

    fn cannot_start(&self, error: &io::Error) -> ExitCode {
        let _ = writeln!(io::stderr(), "anywarp: cannot run `{}`: {error}", self.file.display());
        ExitCode::from(126)
    }
}

/// `words` are the kind of tool, its file, its name and its arguments.
pub fn run(words: &[OsString]) -> ExitCode {
    let [kind, file, name, arguments @ ..] = words else {
        eprintln!("anywarp: `{COMMAND}` is only for `anywarp run` to call");
        return ExitCode::from(2);
    };
    let tool = Tool { file, name, arguments };
    match kind.to_str() {
        Some("nvcc") => nvcc::run(&tool),
        Some("ptxas") => cubin::ptxas(&tool),
        Some("nvlink") => nvlink::run(&tool),
        Some("fatbinary") => clang::fatbinary(&tool),
        _ => linker::run(&tool),
    }
}

fn is_for_the_cpu() -> bool {
    DeviceChoice::or_from_environment(None).is_ok_and(|choice| choice == DeviceChoice::Cpu)
}

/// The words of a list of options, with its quoting undone.
fn split(text: &OsStr) -> Vec<OsString> {
    shlex::bytes::Shlex::new(text.as_bytes()).map(OsString::from_vec).collect()
}

/// The words in a file of options, unless it is `depth` files down, which only one that names itself is.
fn read_options(path: &Path, depth: u32) -> Option<Vec<OsString>> {
    const MAX_DEPTH: u32 = 8;
    // Reading a pipe would leave nothing for the tool.
    let text = (depth < MAX_DEPTH && path.is_file()).then(|| std::fs::read(path).ok())??;
    Some(split(OsStr::from_bytes(&text)))
}

fn warn(message: &str) {
    if !anywarp_launch::is_quiet() {
        let _ = writeln!(io::stderr(), "anywarp: warning: {message}");
    }
}
