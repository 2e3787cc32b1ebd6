//! Finds imports that go round in a circle among a crate's top modules.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// The text of a file, or of all in a folder.
fn text(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| text(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path).unwrap(),
    }
}

/// The words of each path that starts with `root`, and of the braces that it ends in.
fn paths<'a>(text: &'a str, root: &'a str) -> impl Iterator<Item = Vec<&'a str>> {
    let in_word = |c: char| c.is_alphanumeric() || c == '_';
    text.split(root).skip(1).map(move |rest| {
        let after = rest.trim_start_matches(|c| in_word(c) || c == ':');
        let braces = if after.starts_with('{') { after.find(';').unwrap() } else { 0 };
        let path = &rest[..rest.len() - after.len() + braces];
        path.split(|c| !in_word(c)).filter(|word| !word.is_empty()).collect()
    })
}

/// The modules that lie on a circle or between two, in the crate with this `src` folder.
pub fn problems(sources: &str) -> Vec<String> {
    let sources = xtask::workspace().join(sources);
    let read = |path: &Path| (path.file_stem().unwrap().to_str().unwrap().to_owned(), text(path));
    let mut modules = BTreeMap::from_iter(fs::read_dir(sources).unwrap().map(|it| read(&it.unwrap().path())));
    let root = modules.remove("lib").unwrap();
    // A name that the root imports stands for its module.
    let mut homes = BTreeMap::from_iter(modules.keys().map(|name| (&**name, &**name)));
    for path in paths(&root, "crate::") {
        path[1..].iter().for_each(|name| _ = homes.entry(name).or_insert(path[0]));
    }
    let mut imports = BTreeMap::new();
    for (name, text) in &modules {
        let used = paths(text, "crate::").flatten().filter_map(|word| homes.get(word).copied());
        imports.insert(&**name, BTreeSet::from_iter(used.filter(|home| home != name)));
    }
    assert!(imports.values().any(|used| !used.is_empty()), "no import was understood");
    let is_outside = |all: &BTreeMap<&str, BTreeSet<&str>>, name: &str| {
        all[name].iter().all(|used| !all.contains_key(used)) || all.values().all(|used| !used.contains(name))
    };
    while let Some(name) = imports.keys().copied().find(|name| is_outside(&imports, name)) {
        imports.remove(name);
    }
    imports.iter().map(|(name, used)| format!("`{name}` is in a circle, and imports {used:?}")).collect()
}
