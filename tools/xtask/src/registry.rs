//! The sources of third-party crates, for running their kernels and tests.

use std::path::PathBuf;
use std::{fs, io};

use crate::{cargo, run, target_dir};

/// Unpacks one version of a crate under `target/tools`, unless it is there, and returns its folder.
pub fn crate_source(name: &str, version: &str) -> io::Result<PathBuf> {
    let tools = target_dir().join("tools");
    let folder = tools.join(format!("{name}-{version}"));
    if !folder.exists() {
        fs::create_dir_all(&tools)?;
        let scratch = tempfile::tempdir_in(tools)?;
        let manifest = scratch.path().join("Cargo.toml");
        let package =
            "[package]\nname = \"fetch\"\nedition = \"2021\"\n[lib]\npath = \"lib.rs\"\n[workspace]";
        fs::write(
            &manifest,
            format!(
                "{package}\n[dependencies]\n{name} = {{ version = \"={version}\", default-features = false }}\n"
            ),
        )?;
        let vendor = scratch.path().join("vendor");
        run(cargo()
            .args(["vendor", "--quiet", "--respect-source-config", "--manifest-path"])
            .args([&manifest, &vendor]))?;
        fs::rename(vendor.join(name), &folder)?;
    }
    Ok(folder)
}
