//! `cargo xtask test-install` and `cargo xtask package`: what leaves the checkout works without it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use xtask::{EXECUTABLE_VARIABLE, cargo, run, workspace};

/// Installs the last commit from a git URL, removes every trace of the build, and hands the executable to the tests
/// of `anywarp-dist`. They pack that same executable, so one release build serves all three ways to install.
pub fn test() -> io::Result<()> {
    let prefix = tempfile::tempdir()?;
    let (clone, target) = (tempfile::Builder::new().prefix("anywarp-").tempdir()?, tempfile::tempdir()?);
    run(Command::new("git").args(["clone", "--quiet"]).args([workspace(), clone.path()]))?;
    let installed = run(cargo()
        .current_dir(&prefix)
        .args(["install", "--locked", "--git", &format!("file://{}", clone.path().display()), "anywarp-cli"])
        .arg("--root")
        .arg(prefix.path())
        .env("CARGO_TARGET_DIR", target.path()));
    let copies = remove_cargos_copies(clone.path().file_name().unwrap_or_default());
    installed?;
    if copies? == 0 {
        return Err(io::Error::other("cannot find cargo's own checkout, to remove it"));
    }
    clone.close()?;
    target.close()?;
    run(cargo()
        .args(["test", "--test", "installs", "--", "--ignored"])
        .env(EXECUTABLE_VARIABLE, prefix.path().join("bin/anywarp")))
}

/// Cargo builds from a checkout of its own, which it names after the repository's folder, and keeps.
fn remove_cargos_copies(repository: &OsStr) -> io::Result<usize> {
    let home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")));
    let start = format!("{}-", repository.display()).to_lowercase();
    let mut removed = 0;
    for folder in ["git/checkouts", "git/db"] {
        for entry in fs::read_dir(home.clone().unwrap_or_default().join(folder))? {
            let entry = entry?;
            if entry.file_name().to_string_lossy().to_lowercase().starts_with(&start) {
                fs::remove_dir_all(entry.path())?;
                removed += 1;
            }
        }
    }
    Ok(removed)
}

/// Packages each crate that may be published, and builds it from the packages alone.
pub fn package() -> io::Result<()> {
    // In a folder that it has used before, cargo may take an earlier package of the same version for this one.
    let target = tempfile::tempdir()?;
    let mut package = cargo();
    package
        .args(["package", "--locked", "--allow-dirty", "--all-features", "--target-dir"])
        .arg(target.path());
    package.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
    for folder in crates_under(&workspace().join("crates"))? {
        let manifest = fs::read_to_string(folder.join("Cargo.toml"))?;
        if manifest.lines().any(|line| line == "publish = false") {
            continue;
        }
        // Cargo would only warn.
        let has_licences = ["LICENSE-APACHE", "LICENSE-MIT"].iter().all(|name| folder.join(name).is_file());
        let name = manifest.lines().find_map(|line| line.strip_prefix("name = \"")?.strip_suffix('"'));
        match name.filter(|_| has_licences && manifest.contains("\ndescription = ")) {
            Some(name) => package.args(["--package", name]),
            None => {
                let needs = "needs a description and links to both licences, or else `publish = false`";
                return Err(io::Error::other(format!("{} {needs}", folder.display())));
            }
        };
    }
    run(&mut package)
}

fn crates_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    if folder.join("Cargo.toml").exists() {
        return Ok(vec![folder.to_owned()]);
    }
    let below = fs::read_dir(folder)?.map(|entry| crates_under(&entry?.path()));
    Ok(below.collect::<io::Result<Vec<_>>>()?.concat())
}
