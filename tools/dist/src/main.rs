//! `cargo xtask dist`: makes a release build, packs it into `target/dist`, and prints the files' paths.

use anyhow::Result;
use xtask::{cargo, run, target_dir};

fn main() -> Result<()> {
    let build = ["build", "--locked", "--release", "--package", "anywarp-cli"];
    // The builder's own flags, such as `target-cpu=native`, could tie the result to this machine.
    run(cargo().args(build).env("CARGO_ENCODED_RUSTFLAGS", ""))?;
    let release = anywarp_dist::Release::of(&target_dir().join("release/anywarp"))?;
    let folder = target_dir().join("dist");
    if folder.exists() {
        // An older wheel would match the same `anywarp-*.whl`.
        std::fs::remove_dir_all(&folder)?;
    }
    std::fs::create_dir_all(&folder)?;
    println!("{}\n{}", release.tarball(&folder)?.display(), release.wheel(&folder)?.display());
    Ok(())
}
