//! The licences of other people's crates in the executable, which must travel with copies of it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;
use xtask::cargo;

use crate::output;

/// The executable, and the libraries that it carries and does not also link.
const SHIPPED: [&str; 4] = ["anywarp-cli", "anywarp-libraries", "anywarp-libcudart", "anywarp-vulkan-layer"];

/// Each distinct text once, under the names of the crates that have it.
pub fn gather() -> Result<String> {
    let mut tree = cargo();
    tree.args(["tree", "--locked", "--edges", "normal,no-proc-macro", "--prefix", "none"]);
    let tree = output(tree.args(SHIPPED.map(|name| format!("--package={name}"))))?;
    let linked: BTreeSet<_> = tree.lines().map(|line| line.trim_end_matches(" (*)")).collect();

    let metadata = output(cargo().args(["metadata", "--locked", "--format-version", "1"]))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let mut texts = BTreeMap::<String, Vec<String>>::new();
    for package in metadata["packages"].as_array().context("cargo lists no packages")? {
        let field =
            |name: &str| package[name].as_str().with_context(|| format!("{} has no {name}", package["id"]));
        // The tree puts a path after each of our own.
        let name = format!("{} v{}", field("name")?, field("version")?);
        if !linked.contains(name.as_str()) {
            continue;
        }
        let mut found = licence_files(&Path::new(field("manifest_path")?).with_file_name(""))?;
        if found.is_empty() {
            found.push(format!("Under the licence {}.", field("license")?));
        }
        for text in found {
            texts.entry(text).or_default().push(name.clone());
        }
    }

    let mut notices =
        String::from("anywarp contains Rust's standard library (MIT OR Apache-2.0) and these crates.\n");
    for (text, names) in texts {
        write!(notices, "\n{}\n{}\n\n{text}\n", "=".repeat(80), names.join("\n"))?;
    }
    Ok(notices)
}

fn licence_files(folder: &Path) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_uppercase();
        if entry.path().is_file() && ["LICEN", "COPY", "NOTICE"].iter().any(|start| name.starts_with(start)) {
            texts.push(String::from_utf8_lossy(&fs::read(entry.path())?).trim_end().to_owned());
        }
    }
    Ok(texts)
}
