//! Holds the crates to the table in `docs/architecture.md`.
//!
//! A row names only rows above it, so there can be no cycle. A crate uses each crate that its row names, and may
//! also use what those build on. A crate without a row is a test or a tool, and no row builds on it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::Value;

type Names = BTreeSet<String>;

/// Each row's crate, and the crates in its last column.
fn table() -> Vec<(String, Names)> {
    let page = fs::read_to_string(xtask::workspace().join("docs/architecture.md")).unwrap();
    let lines = page.lines().skip_while(|line| !line.starts_with("| Crate |")).skip(2);
    let names = |cell: &str| Names::from_iter(cell.split('`').skip(1).step_by(2).map(String::from));
    let row = |line: &str| {
        let cells = Vec::from_iter(line.split('|'));
        (names(cells[1]).pop_first().expect("a row starts with its crate"), names(cells[cells.len() - 2]))
    };
    lines.take_while(|line| line.starts_with('|')).map(row).collect()
}

/// Each crate that users get, and the crates of ours that it is built from.
fn products() -> BTreeMap<String, Names> {
    let output = xtask::cargo().args(["metadata", "--no-deps", "--format-version=1"]).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let name = |it: &Value| it["name"].as_str().unwrap().trim_start_matches("anywarp-").to_owned();
    let product = |package: &Value| {
        let dependencies = package["dependencies"].as_array().unwrap().iter();
        (
            name(package),
            dependencies.filter(|it| it["kind"] != "dev" && it["path"].is_string()).map(name).collect(),
        )
    };
    let is_shipped =
        |it: &&Value| name(it) == "cli" || it["publish"].as_array().is_none_or(|to| !to.is_empty());
    metadata["packages"].as_array().unwrap().iter().filter(is_shipped).map(product).collect()
}

pub fn problems() -> Vec<String> {
    let (mut products, mut problems) = (products(), Vec::new());
    let mut beneath = BTreeMap::<String, Names>::new();
    for (name, named) in table() {
        let mut allowed = named.clone();
        for base in &named {
            match beneath.get(base) {
                Some(more) => allowed.extend(more.iter().cloned()),
                None => problems.push(format!("`{name}` builds on `{base}`, which is not a row above it")),
            }
        }
        if let Some(used) = products.remove(&name) {
            problems
                .extend(used.difference(&allowed).map(|it| format!("`{name}` uses `{it}`, against its row")));
            problems.extend(named.difference(&used).map(|it| format!("`{name}` does not use `{it}`")));
        } else {
            problems.push(format!("`{name}` has a row too many"));
        }
        beneath.insert(name, allowed);
    }
    problems.extend(products.keys().map(|name| format!("`{name}` has no row")));
    problems
}
