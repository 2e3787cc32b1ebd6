//! Runs the C preprocessor, and keeps what came from CUDA's headers and ours.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Result;

pub(crate) struct Source {
    pub tokens: Vec<String>,
    /// Macros without parameters, each with the tokens of its body.
    pub macros: Vec<(String, Vec<String>)>,
}

pub(crate) fn preprocess(header: &str, includes: &[PathBuf], defines: &[&str]) -> Result<Source> {
    let ours = Path::new(env!("CARGO_MANIFEST_DIR")).join("c");
    let mut command = Command::new("cc");
    command.args(["-E", "-dD", "-x", "c", "-std=c11", "-I"]).arg(ours.join("foreign"));
    for include in includes {
        command.arg("-I").arg(include);
    }
    let output =
        command.args(defines.iter().map(|name| format!("-D{name}"))).arg(ours.join(header)).output()?;
    if !output.status.success() {
        return Err(
            format!("cannot preprocess {header}:\n{}", String::from_utf8_lossy(&output.stderr)).into()
        );
    }

    let mut source = Source { tokens: Vec::new(), macros: Vec::new() };
    let mut wanted = false;
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        if let Some(marker) = line.strip_prefix("# ") {
            let file = Path::new(marker.split('"').nth(1).unwrap_or_default());
            wanted = includes.iter().chain([&ours]).any(|folder| file.starts_with(folder));
        } else if let Some(define) = line.strip_prefix("#define ").filter(|_| wanted) {
            let (name, body) = define.split_once(' ').unwrap_or((define, ""));
            if !name.contains('(') {
                source.macros.push((name.to_owned(), tokenize(body)));
            }
        } else if wanted && !line.starts_with('#') {
            source.tokens.extend(tokenize(line));
        }
    }
    Ok(source)
}

fn tokenize(line: &str) -> Vec<String> {
    let mut tokens = Vec::new();
    let mut rest = line.trim_start();
    while let Some(first) = rest.chars().next() {
        let in_word = |c: char| c.is_alphanumeric() || c == '_';
        let length = match first {
            '"' => rest[1..].find('"').map_or(rest.len(), |end| end + 2),
            _ if in_word(first) => rest.find(|c| !in_word(c)).unwrap_or(rest.len()),
            _ if rest.starts_with("<<") => 2,
            _ => first.len_utf8(),
        };
        tokens.push(rest[..length].to_owned());
        rest = rest[length..].trim_start();
    }
    tokens
}
