//! Builds a crate of the workspace as a static library.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::{run, variable};

/// Builds `package`, and has this script run again when any of its sources change.
pub fn static_library(package: &str, features: &str) -> PathBuf {
    let workspace = Path::new(&variable("CARGO_MANIFEST_DIR")).join("../..");
    let (target, profile, folder) = (variable("TARGET"), variable("PROFILE"), target_folder());
    run(Command::new(variable("CARGO"))
        .current_dir(&workspace)
        .args(["rustc", "--locked", "--lib", "--crate-type", "staticlib", "--package", package])
        .args(["--features", features, "--target", &target])
        .args((profile == "release").then_some("--release"))
        .arg("--target-dir")
        .arg(&folder)
        // The outer cargo holds the lock on its own build folder.
        .env("CARGO_BUILD_BUILD_DIR", &folder)
        .env_remove("CARGO_BUILD_DEP_INFO_BASEDIR")
        .stdout(Stdio::null()));

    let archive = folder.join(target).join(profile).join(format!("lib{}.a", package.replace('-', "_")));
    let sources = sources(&archive);
    let folders = sources.iter().flat_map(|source| source.ancestors());
    let manifests = BTreeSet::from_iter(folders.map(|it| it.join("Cargo.toml")).filter(|it| it.exists()));
    for path in sources.into_iter().chain(manifests).chain([workspace.join("Cargo.lock")]) {
        println!("cargo::rerun-if-changed={}", path.display());
    }
    archive
}

/// Beside the outer `build` folder, so that it is kept when cargo gives this script a new `OUT_DIR`.
fn target_folder() -> PathBuf {
    let out = PathBuf::from(variable("OUT_DIR"));
    let build = out.ancestors().take(4).find(|folder| folder.ends_with("build"));
    build.and_then(Path::parent).unwrap_or(&out).join("drop-in")
}

/// The files that cargo lists, in make's syntax, as the sources of `archive`.
fn sources(archive: &Path) -> Vec<PathBuf> {
    let rule = fs::read_to_string(archive.with_extension("d")).expect("cargo lists the sources");
    let rule = rule.replace("\\ ", "\0");
    rule.split_whitespace().skip(1).map(|path| path.replace('\0', " ").into()).collect()
}
