//! What to look for.

use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Check, Finding, Kind};

/// What to look for. The default is every check but leaks, with no time limit. Start from it, and set fields.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Options {
    /// The checks to make.
    pub checks: Vec<Check>,
    /// The findings to leave out.
    pub suppressions: Vec<Suppression>,
    /// How long one launch may run before it is ended.
    pub timeout: Option<Duration>,
}

impl Default for Options {
    fn default() -> Self {
        let checks = Check::ALL.iter().copied().filter(|&check| check != Check::Leaks).collect();
        Self { checks, suppressions: Vec::new(), timeout: None }
    }
}

impl Options {
    /// Whether a suppression covers a finding.
    #[doc(hidden)]
    pub fn suppresses(&self, finding: &Finding) -> bool {
        self.suppressions.iter().any(|suppression| suppression.covers(finding))
    }
}

/// Findings to leave out, written `KIND` or `KIND:KERNEL`.
///
/// `KIND` may be `*`. `KERNEL` is a demangled name, with or without its parameters and template arguments, in
/// which `*` stands for any text. It may match either side of a finding.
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

impl Suppression {
    fn covers(&self, finding: &Finding) -> bool {
        let named = |pattern: &String| {
            finding.sites.iter().filter_map(|site| site.kernel.as_deref()).any(|name| {
                let shortened = name.match_indices(['(', '<']).map(|(at, _)| &name[..at]);
                shortened.chain([name]).any(|name| matches(pattern, name))
            })
        };
        self.kind.is_none_or(|kind| kind == finding.kind) && self.kernel.as_ref().is_none_or(named)
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    let mut pieces = pattern.split('*');
    let Some(rest) = pieces.next().and_then(|first| name.strip_prefix(first)) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    pieces
        .try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1))
        .is_some_and(|rest| rest.ends_with(last))
}
