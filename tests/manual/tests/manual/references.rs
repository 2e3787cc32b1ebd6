//! Links, paths, variables and flags that a page names, also where it does not run them.

use std::process::Command;

use xtask::workspace;

use crate::page::{Page, Role};

/// The pages that the README has no link to.
pub fn unlisted(pages: &[Page]) -> impl Iterator<Item = String> {
    let (readme, others) = pages.split_first().expect("the README is first");
    let unlisted = others.iter().filter(|page| !readme.links.contains(&page.name));
    unlisted.map(|page| format!("the README's table lacks {}", page.name))
}

/// What `page` names that does not exist.
pub fn broken(page: &Page) -> Vec<String> {
    let links = page.links.iter().filter(|link| !link.contains("://") && !leads_somewhere(page, link));
    let paths = page.spans.iter().filter(|span| is_path(span) && !workspace().join(span).exists());
    let words = page.text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let variables = words.filter(|word| word.starts_with("ANYWARP_") && !is_in_the_source(word));
    let skipped = page.blocks.iter().filter(|block| matches!(block.role(), Ok(Role::Skipped)));
    let commands = skipped.flat_map(|block| block.text.lines()).chain(page.spans.iter().map(String::as_str));
    let missing =
        links.chain(paths).map(String::as_str).chain(variables).chain(commands.filter(|it| !is_known(it)));
    missing.map(|name| format!("{} names `{name}`, which does not exist", page.name)).collect()
}

fn leads_somewhere(page: &Page, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').map_or((link, None), |(file, anchor)| (file, Some(anchor)));
    let path = if file.is_empty() { page.path.clone() } else { page.path.parent().unwrap().join(file) };
    path.exists() && anchor.is_none_or(|anchor| Page::read(&path).anchors.iter().any(|it| it == anchor))
}

fn is_path(span: &str) -> bool {
    ["benches/", "crates/", "docs/", "tests/", "tools/"].iter().any(|folder| span.starts_with(folder))
        && span.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "/._-".contains(c))
}

fn is_in_the_source(variable: &str) -> bool {
    let mut grep = Command::new("grep");
    grep.args(["-rqF", "--exclude=*.md", variable, "crates", "tests", "tools", "benches"])
        .current_dir(workspace());
    grep.status().expect("grep starts").success()
}

/// Whether the subcommand and the long flags of an `anywarp` command are in its help. Any other line passes.
fn is_known(line: &str) -> bool {
    let mut words = line.split_whitespace().take_while(|word| !["--", "#", "|", "&&"].contains(word));
    let (Some("anywarp"), Some(subcommand)) = (words.next(), words.next()) else { return true };
    let output =
        Command::new(xtask::anywarp()).args([subcommand, "--help"]).output().expect("anywarp starts");
    let help = String::from_utf8_lossy(&output.stdout);
    let known = Vec::from_iter(help.split([' ', ',', '\n', '[', '=']));
    output.status.success() && words.filter(|word| word.starts_with("--")).all(|flag| known.contains(&flag))
}
