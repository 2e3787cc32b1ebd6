//! The wheel. It has no Python code: pip puts the executable in the environment's `bin`.

use std::fmt::Write as _;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};
use xtask::{Tool, workspace};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::{Release, VERSION, read};

pub fn write(release: &Release, folder: &Path) -> Result<PathBuf> {
    ensure!(!VERSION.contains(['-', '+']), "Python spells the version {VERSION} differently");
    let name = format!("anywarp-{VERSION}");
    let tag = format!("py3-none-{}", release.platform.tag());
    let path = folder.join(format!("{name}-{tag}.whl"));

    let mut archive = ZipWriter::new(File::create(&path)?);
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Deflated);
    let mut record = String::new();
    let mut add = |file: &str, mode, bytes: &[u8]| -> Result<()> {
        let hash = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(bytes));
        writeln!(record, "{name}.{file},sha256={hash},{}", bytes.len())?;
        archive.start_file(format!("{name}.{file}"), options.unix_permissions(mode))?;
        Ok(archive.write_all(bytes)?)
    };
    add("data/scripts/anywarp", 0o755, &release.executable)?;
    for (file, bytes) in &release.share {
        add(&format!("data/data/share/{file}"), 0o644, bytes)?;
    }
    for (file, bytes) in &release.licences {
        add(&format!("dist-info/licenses/{file}"), 0o644, bytes)?;
    }
    add("dist-info/METADATA", 0o644, metadata(release)?.as_bytes())?;
    let wheel = format!("Wheel-Version: 1.0\nGenerator: anywarp-dist\nRoot-Is-Purelib: false\nTag: {tag}\n");
    add("dist-info/WHEEL", 0o644, wheel.as_bytes())?;

    let itself = format!("{name}.dist-info/RECORD");
    archive.start_file(&itself, options.unix_permissions(0o644))?;
    writeln!(archive, "{record}{itself},,")?;
    archive.finish()?;
    Ok(path)
}

fn metadata(release: &Release) -> Result<String> {
    let mut text = format!(
        "Metadata-Version: 2.4\nName: anywarp\nVersion: {VERSION}\n\
         Summary: Runs and checks CUDA programs with no GPU\nLicense-Expression: {}\n\
         Description-Content-Type: text/markdown\nProvides-Extra: cuda\n",
        env!("CARGO_PKG_LICENSE")
    );
    for (file, _) in &release.licences {
        writeln!(text, "License-File: {file}")?;
    }
    // The compiler that the tests use.
    for package in Tool::Cuda13.packages() {
        writeln!(text, "Requires-Dist: {package}; extra == \"cuda\"")?;
    }
    Ok(text + "\n" + &String::from_utf8(read(&workspace().join("README.md"))?)?)
}
