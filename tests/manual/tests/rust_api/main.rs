//! Holds the `anywarp` crate to what the manual promises of it at compile time.

mod misuse;
mod released;

use std::path::PathBuf;
use std::process::Command;

/// The crate itself, and those whose types it exports.
const CRATES: [&str; 3] = ["anywarp", "anywarp-findings", "anywarp-launch"];

/// A target folder of these tests' own, since their settings would make cargo rebuild the usual one.
fn folder() -> PathBuf {
    xtask::target_dir().join("rust-api")
}

/// The feature `cpu` adds no item, and is most of the work of building.
fn cargo(command: &str) -> Command {
    let mut cargo = xtask::cargo();
    cargo.args([command, "--quiet", "--locked", "--no-default-features", "--features=anywarp/vulkan"]);
    cargo.args(CRATES.map(|name| format!("--package={name}"))).arg("--target-dir").arg(folder());
    // Only a nightly rustdoc writes JSON otherwise.
    cargo.env("RUSTC_BOOTSTRAP", "1").env("RUSTDOCFLAGS", "-Zunstable-options --output-format=json");
    cargo
}
