//! Findings to leave out.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatchPattern;

use crate::{Finding, Kind};

/// Findings to leave out, written `KIND` or `KIND:KERNEL`.
///
/// `KIND` may be `*`. `KERNEL` is a demangled name, with or without its parameters and template arguments, in
/// which `*` stands for any text. Spaces do not count, and `const` may come before its type or after it. It may match
/// either side of a finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suppression {
    kind: Option<Kind>,
    kernel: Option<String>,
}

impl FromStr for Suppression {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, kernel) =
            text.split_once(':').map_or((text, None), |(kind, kernel)| (kind, Some(kernel.trim())));
        if kernel == Some("") {
            return Err(format!("`{text}` names no kernel; write `KIND` or `KIND:KERNEL`"));
        }
        let kind = Some(kind.trim()).filter(|&kind| kind != "*").map(str::parse).transpose()?;
        Ok(Self { kind, kernel: kernel.map(Into::into) })
    }
}

impl fmt::Display for Suppression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kind.map_or("*".into(), |kind| kind.to_string()))?;
        self.kernel.as_ref().map_or(Ok(()), |kernel| write!(f, ":{kernel}"))
    }
}

impl Suppression {
    pub(crate) fn covers(&self, finding: &Finding) -> bool {
        let named = |pattern: &String| {
            // No name has a NUL, so that only `*` is special.
            let pattern = WildMatchPattern::<'*', '\0'>::new(&without_spaces(&with_const_after(pattern)));
            finding.sites.iter().filter_map(|site| site.kernel.as_deref()).map(without_spaces).any(|name| {
                let shortened = name.match_indices(['(', '<']).map(|(at, _)| &name[..at]);
                shortened.chain([&*name]).any(|name| pattern.matches(name))
            })
        };
        self.kind.is_none_or(|kind| kind == finding.kind) && self.kernel.as_ref().is_none_or(named)
    }
}

fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}

/// Spells `const int *` as the demangler does, which is `int const*`.
fn with_const_after(pattern: &str) -> String {
    let mut spelled = String::new();
    // Each open bracket, and whether the type that is being read in it is owed a `const`.
    let mut open = Vec::<(char, bool)>::new();
    for piece in pattern.split_inclusive(['(', '<', ',', '*', '&', '>', ')']) {
        let starts_type = !open.is_empty() && spelled.ends_with(['(', '<', ',']);
        let bare = piece.trim_start().strip_prefix("const ").filter(|_| starts_type);
        spelled += bare.unwrap_or(piece);
        let Some(end) = spelled.pop() else { continue };
        if let Some((bracket, owed)) = open.last_mut() {
            *owed |= bare.is_some();
            // A parameter's own `const` is no part of a function's type.
            let counts = *bracket == '<' || "*&".contains(end);
            if ",*&>)".contains(end) && std::mem::take(owed) && counts {
                spelled += " const";
            }
        }
        match end {
            '(' | '<' => open.push((end, false)),
            ')' | '>' => drop(open.pop()),
            _ => {}
        }
        spelled.push(end);
    }
    spelled
}
