//! The crate still has all that its last release had, whatever the two version numbers are.
//!
//! `released.txt` has a line for each item of that release. A release writes it anew, with `UPDATE_RELEASED_API=1`.

use std::collections::BTreeSet;
use std::fs;
use std::sync::LazyLock;

use serde_json::Value;

use crate::{CRATES, cargo, folder};

const RELEASED: &str = include_str!("released.txt");

/// What rustdoc says of a crate, as a line for each item.
fn listing(name: &str) -> Vec<String> {
    let path = folder().join("doc").join(name).with_extension("json");
    let api = public_api::Builder::from_rustdoc_json(&path).omit_blanket_impls(true).build();
    let api = api
        .unwrap_or_else(|why| panic!("{why}\n  help: use the `public-api` that reads this rustdoc's JSON"));
    // A trait's methods look alike in the list, whether or not an implementation must have them.
    let json: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let line = |item: &public_api::PublicItem| {
        let inner = |id: u32| &json["index"][id.to_string()]["inner"];
        let own = inner(item.id().0);
        let lacks_default = own["function"]["has_body"] == false
            || own.get("assoc_const").is_some_and(|it| it["value"].is_null())
            || own.get("assoc_type").is_some_and(|it| it["type"].is_null());
        let is_in_trait = item.parent_id().is_some_and(|parent| inner(parent.0).get("trait").is_some());
        let text = without_standard_paths(&item.to_string());
        let mark = match own["struct"]["kind"]["plain"]["has_stripped_fields"] == true {
            true if !text.contains("#[non_exhaustive]") => " { .. }",
            false if is_in_trait && lacks_default => " // required",
            _ => "",
        };
        text + mark
    };
    // The compiler's own marker traits come and go, and lacking a trait is no promise.
    let is_promise =
        |line: &String| ![" Freeze for", " UnsafeUnpin for", " !"].iter().any(|it| line.contains(it));
    api.items().map(line).filter(is_promise).collect()
}

/// Where the standard library keeps an item changes with the compiler.
fn without_standard_paths(line: &str) -> String {
    let words = line.split_inclusive(|c| !is_in_path(c));
    let is_standard = |word: &str| ["core::", "alloc::", "std::"].iter().any(|root| word.starts_with(root));
    words
        .map(|word| word.rsplit_once("::").filter(|_| is_standard(word)).map_or(word, |(_, name)| name))
        .collect()
}

fn is_in_path(c: char) -> bool {
    c.is_alphanumeric() || "_:".contains(c)
}

/// The first of our paths in a line, which is the item that it describes or that it implements a trait for.
fn subject(line: &str) -> &str {
    let line = line.split_once(" for ").map_or(line, |(_, implementer)| implementer);
    let path = &line[line.find("anywarp").unwrap_or(line.len())..];
    path[..path.find(|c| !is_in_path(c)).unwrap_or(path.len())].trim_end_matches(':')
}

fn is_within(path: &str, owner: &str) -> bool {
    path.strip_prefix(owner).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}

static CURRENT: LazyLock<String> = LazyLock::new(|| {
    xtask::run(cargo("doc").arg("--no-deps")).unwrap();
    let mut lines = BTreeSet::from_iter(listing("anywarp"));
    let exported = Vec::from_iter(
        lines.iter().filter_map(|line| Some(line.strip_prefix("pub use ")?.rsplit(':').next()?.to_owned())),
    );
    for name in CRATES[1..].iter().map(|name| name.replace('-', "_")) {
        let is_exported =
            |line: &String| exported.iter().any(|it| is_within(subject(line), &format!("{name}::{it}")));
        lines.extend(listing(&name).into_iter().filter(is_exported));
    }
    let output = xtask::cargo().args(["metadata", "--no-deps", "--format-version=1"]).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let package = metadata["packages"].as_array().unwrap().iter().find(|it| it["name"] == "anywarp").unwrap();
    lines.extend(package["features"].as_object().unwrap().keys().map(|name| format!("feature {name}")));
    lines.into_iter().map(|line| line + "\n").collect()
});

/// The lines that have gone, and the new ones that a program must then match, fill in or implement.
fn breaks<'a>(old: &'a str, new: &'a str) -> Vec<&'a str> {
    let (old, new) = (BTreeSet::from_iter(old.lines()), BTreeSet::from_iter(new.lines()));
    let is_breaking = |line: &&&str| {
        let Some((owner, _)) = subject(line).rsplit_once("::") else { return false };
        // The type, variant or trait that it is a member of, unless that is new too.
        let declares = |it: &&&str| subject(it) == owner && !it.starts_with("impl") && !it.contains(" fn ");
        let is_closed =
            |it: &&str| !it.contains("#[non_exhaustive]") && !it.ends_with(".. }") && !it.contains("(_");
        let is_data = line.trim_start_matches("#[non_exhaustive] ").starts_with("pub anywarp");
        old.iter().find(declares).is_some_and(|it| is_data && is_closed(it) || line.ends_with("// required"))
    };
    old.difference(&new).chain(new.difference(&old).filter(is_breaking)).copied().collect()
}

#[test]
fn nothing_that_was_released_is_broken() {
    if std::env::var_os("UPDATE_RELEASED_API").is_some() {
        return fs::write(xtask::workspace().join("tests/manual/tests/rust_api/released.txt"), &*CURRENT)
            .unwrap();
    }
    let breaks = breaks(RELEASED, &CURRENT).join("\n");
    let help =
        "if users gain by it, give the upgrade step in CHANGELOG.md and change these lines of released.txt";
    assert!(
        breaks.is_empty(),
        "these have gone, changed, or been added where that breaks programs:\n{breaks}\nhelp: {help}"
    );
}

#[test]
fn a_removed_item_is_a_break() {
    for item in [
        "anywarp::Device::upload",
        "anywarp::vulkan::Device::load",
        "anywarp_launch::Dim3::x",
        "anywarp_findings::Kind::OutOfBounds",
    ] {
        let (gone, kept): (Vec<_>, Vec<_>) = CURRENT.lines().partition(|line| subject(line) == item);
        assert!(!gone.is_empty(), "{item}");
        assert_eq!(breaks(RELEASED, &kept.join("\n")), gone);
    }
}

#[test]
fn a_new_member_is_a_break_only_where_programs_must_name_it() {
    for (line, is_break) in [
        ("pub anywarp_launch::Dim3::w: u32", true),
        ("pub fn anywarp::Queue::other(&self) // required", true),
        ("pub fn anywarp::Queue::other(&self)", false),
        ("pub anywarp::ErrorKind::Other", false),
        ("pub anywarp::Device::other: u32", false),
    ] {
        assert_eq!(breaks(RELEASED, &format!("{RELEASED}{line}")) == [line], is_break, "{line}");
    }
}
