//! Keeps a mistake inside a loop from flooding the terminal.

use std::collections::BTreeMap;

/// Decides which messages to print. Messages that differ only in their numbers are of one kind.
#[derive(Debug, Default)]
pub struct Folder {
    kinds: BTreeMap<String, Kind>,
}

#[derive(Debug, Default)]
struct Kind {
    shown: Vec<String>,
    count: u64,
}

impl Folder {
    /// How many different messages of one kind are shown in full.
    const VARIANTS: usize = 8;

    /// A folder that has seen nothing.
    pub const fn new() -> Self {
        Self { kinds: BTreeMap::new() }
    }

    /// What to print for `message`: all of it when it is new, a count at its kind's 10th, 100th, 1000th...
    /// time, and otherwise nothing.
    pub fn fold(&mut self, message: &str) -> Option<String> {
        let kind = self.kinds.entry(without_numbers(message)).or_default();
        kind.count += 1;
        if kind.shown.len() < Self::VARIANTS && !kind.shown.iter().any(|shown| shown == message) {
            kind.shown.push(message.to_owned());
            return Some(message.to_owned());
        }
        let headline = message.lines().next().unwrap_or_default();
        (kind.count == 10_u64.pow(kind.count.ilog10()))
            .then(|| format!("{headline} ({} times so far)", kind.count))
    }
}

/// Drops each word that starts with a digit, and keeps names such as `stage2`.
fn without_numbers(message: &str) -> String {
    let words = message.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.starts_with(|c: char| c.is_ascii_digit())).collect()
}
