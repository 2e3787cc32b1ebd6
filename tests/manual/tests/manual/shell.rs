//! Runs a page's commands in order, as a reader would who started in a copy of `docs/examples`.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use xtask::{Tool, workspace};

use crate::page::{Block, Page, Role};

pub fn run(page: &Page) -> Result<(), String> {
    let shell = Shell::new(page).map_err(|error| format!("cannot prepare a folder: {error}"))?;
    for block in &page.blocks {
        let role = block.role()?;
        let outcome = match role {
            _ if lacking(block) => Ok(()),
            Role::Script => shell.succeeds(&["-euo", "pipefail"], &block.text),
            Role::Skipped => shell.succeeds(&["-n"], &block.text),
            Role::Session { status } => shell.prints(&block.text, status),
            Role::Rust if !include_str!("../../src/lib.rs").contains(&page.name) => {
                Err("add this page to tests/manual/src/lib.rs, so that its Rust is compiled".into())
            }
            Role::Rust | Role::Listing => Ok(()),
        };
        outcome.map_err(|problem| format!("{}:\n{}{problem}", block.place, block.text))?;
    }
    Ok(())
}

/// Whether this machine lacks something that `block` needs. That is said loudly.
fn lacking(block: &Block) -> bool {
    let is_here = |name: &&str| match *name {
        "lavapipe" => fs::read_dir("/usr/share/vulkan/icd.d").is_ok_and(|drivers| {
            drivers.flatten().any(|driver| driver.file_name().to_string_lossy().starts_with("lvp"))
        }),
        program => env::split_paths(&path()).any(|folder| folder.join(program).is_file()),
    };
    let name = block.needs().find(|name| !is_here(name));
    name.inspect(|name| xtask::skip(&block.place, format_args!("this machine lacks {name}"))).is_some()
}

/// The programs that the manual takes for granted, ahead of this machine's.
fn path() -> OsString {
    let ours = [xtask::anywarp().parent().unwrap().into(), xtask::cuda_toolkit().join("bin")];
    let theirs = env::var_os("PATH").unwrap_or_default();
    env::join_paths(ours.into_iter().chain(env::split_paths(&theirs))).unwrap()
}

/// A page's own folder, which holds `work/` for the commands, `cache/`, `bin/` and `lib/`.
struct Shell(PathBuf);

impl Shell {
    fn new(page: &Page) -> io::Result<Self> {
        // Inside the checkout, where cargo finds the workspace.
        let home = workspace().join("target/manual").join(page.path.file_stem().unwrap_or_default());
        if home.exists() {
            fs::remove_dir_all(&home)?;
        }
        fs::create_dir_all(home.join("bin"))?;
        xtask::run(
            Command::new("cp").arg("-R").arg(workspace().join("docs/examples")).arg(home.join("work")),
        )?;
        for folder in ["benches", "crates"] {
            symlink(workspace().join(folder), home.join("work").join(folder))?;
        }
        let python = env::split_paths(&path()).map(|it| it.join("python3")).find(|it| it.is_file());
        symlink(python.ok_or(io::Error::other("there is no python3"))?, home.join("bin/python"))?;
        // A whole toolkit has this name for its runtime, and PyPI's does not.
        fs::create_dir(home.join("lib"))?;
        symlink(xtask::cuda_toolkit().join("lib/libcudart.so.13"), home.join("lib/libcudart.so"))?;
        Ok(Self(home))
    }

    /// The exit status of `script`, and all that it printed.
    fn bash(&self, options: &[&str], script: &str) -> (Option<i32>, String) {
        let mut bash = Command::new("timeout");
        bash.args(["--signal=KILL", "900", "bash"])
            .args(options)
            .arg("-c")
            .arg(format!("exec 2>&1; {script}"));
        for (name, _) in xtask::cargo().get_envs().filter(|(_, value)| value.is_none()) {
            bash.env_remove(name);
        }
        for (name, _) in
            env::vars().filter(|(name, _)| name.starts_with("ANYWARP_") && name != "ANYWARP_LLVM")
        {
            bash.env_remove(name);
        }
        let list = |folders: &[&Path]| env::join_paths(folders).unwrap();
        let libraries = xtask::cuda_toolkit().join("lib");
        bash.current_dir(self.0.join("work"))
            .env("PATH", [self.0.join("bin").into_os_string(), path()].join(":".as_ref()))
            .env("LIBRARY_PATH", list(&[&self.0.join("lib"), &libraries]))
            .env("PYTHONPATH", Tool::Python.root())
            .env("CARGO_TARGET_DIR", xtask::target_dir())
            .env("ANYWARP_CACHE_DIR", self.0.join("cache"))
            .env("ANYWARP_DEVICE", "cpu");
        let output = bash.stdin(Stdio::null()).output().expect("bash starts");
        (output.status.code(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
    }

    fn succeeds(&self, options: &[&str], script: &str) -> Result<(), String> {
        let (status, printed) = self.bash(options, script);
        (status == Some(0)).then_some(()).ok_or_else(|| format!("--- failed, and printed\n{printed}"))
    }

    fn prints(&self, session: &str, last_status: i32) -> Result<(), String> {
        let session = session.replace("\\\n", "");
        let session = session.strip_prefix("$ ").ok_or("--- does not start with `$ `")?;
        let mut exchanges = session.split("\n$ ").peekable();
        while let Some(exchange) = exchanges.next() {
            let (command, expected) = exchange.split_once('\n').unwrap_or((exchange, ""));
            let (status, printed) = self.bash(&[], command);
            let wanted = if exchanges.peek().is_none() { last_status } else { 0 };
            if status != Some(wanted) || !fits(expected.trim_end(), printed.trim_end()) {
                return Err(format!(
                    "--- `{command}` should exit with {wanted}, gave {status:?}, and printed\n{printed}"
                ));
            }
        }
        Ok(())
    }
}

/// Whether `text` is `pattern`, with anything in place of each `...`.
fn fits(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once("...") else { return pattern == text };
    text.strip_prefix(head).is_some_and(|rest| {
        (0..=rest.len()).filter_map(|start| rest.get(start..)).any(|rest| fits(tail, rest))
    })
}
