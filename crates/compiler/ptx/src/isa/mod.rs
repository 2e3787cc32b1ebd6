//! The instruction set: which modifiers, types and operands go together, and since which target and version.
//!
//! The rules in [`table`] are complete for targets up to `sm_90a` in PTX 9.0, where they say what ptxas takes. The
//! conformance tests hold them to it.

mod argument;
mod modifier;
mod need;
mod rule;
pub(crate) mod special;
mod table;

use std::collections::HashMap;
use std::sync::LazyLock;

pub use argument::{Argument, Bound, Length, Matrix, Of, Role};
pub use modifier::{Modifier, Modifiers};
pub use need::Need;
pub(crate) use rule::Miss;
pub use rule::{Rule, Spelling, Types};

/// Every rule.
pub fn rules() -> impl Iterator<Item = &'static Rule> {
    table::ALL.into_iter().flatten()
}

/// The manual's spelling of an opcode, and each of its rules with one of that rule's names.
pub(crate) fn opcode(name: &str) -> Option<(&'static str, &'static [(&'static str, &'static Rule)])> {
    type Index = HashMap<&'static str, Vec<(&'static str, &'static Rule)>>;
    static INDEX: LazyLock<Index> = LazyLock::new(|| {
        let mut index = Index::new();
        for (name, rule) in rules().flat_map(|rule| rule.names.iter().map(move |&name| (name, rule))) {
            index
                .entry(name.split_once('.').map_or(name, |(opcode, _)| opcode))
                .or_default()
                .push((name, rule));
        }
        index
    });
    INDEX.get_key_value(name).map(|(&opcode, rules)| (opcode, &rules[..]))
}
