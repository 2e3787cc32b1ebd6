//! The instruction set: which modifiers, types and operands go together, since which target and version, and
//! which function lowers them.
//!
//! The rules in `table` are complete for targets up to `sm_90a` in PTX 9.0, where they say what ptxas takes. The
//! conformance tests hold them to it.

mod argument;
mod modifier;
mod need;
mod rule;
mod special;
mod table;

use std::collections::HashMap;
use std::sync::LazyLock;

pub use argument::{Argument, Bound, Length, Matrix, Of, Role};
pub use modifier::{Modifier, Modifiers};
pub use need::Need;
pub(crate) use rule::Miss;
pub use rule::{Rule, Spelling, Types};
pub use special::Sreg;
pub use table::*;

/// The rules of the opcodes whose names start with this word, each with one such opcode.
pub(crate) fn rules_for(word: &str) -> Option<&'static [(Opcode, &'static Rule)]> {
    type Index = HashMap<&'static str, Vec<(Opcode, &'static Rule)>>;
    static INDEX: LazyLock<Index> = LazyLock::new(|| {
        let mut index = Index::new();
        for (opcode, rule) in rules().flat_map(|rule| rule.opcodes.iter().map(move |&opcode| (opcode, rule)))
        {
            index
                .entry(opcode.name().split('.').next().unwrap_or_default())
                .or_default()
                .push((opcode, rule));
        }
        index
    });
    INDEX.get(word).map(Vec::as_slice)
}
