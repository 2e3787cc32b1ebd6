//! Single instructions with modifiers and operands that do not go together.

use std::collections::BTreeMap;

use anywarp_ptx::Module;
use anywarp_reader_tests::samples::{forms, programs};
use anywarp_reader_tests::{mutate, ptx};
use fastrand::Rng;

const START: &str = ".global .b64 g[4]; .const .b64 c[4];
    .entry k(.param .align 16 .b8 a[32]) { .reg .pred p; .reg .b8 b; .reg .b16 h; .reg .b32 r; .reg .b64 w;
    .reg .b128 q; .reg .v2 .b32 v; .shared .align 16 .b8 s[4096]; .local .align 16 .b8 l[32]; .param .b8 x[6];
    ld.param.b64 w, [a]; mov.u32 r, %tid.x;";
/// Uses every register, so that no instruction is dropped.
const END: &str = "; ld.param.b64 w, [a]; @p st.b8 [w], b; st.b16 [w], h; st.b32 [w], r; st.b128 [w], q; }";
const OPERANDS: [&str; 20] = [
    "r", "w", "h", "p", "b", "q", "v", "_", "0", "-1", "16", "1.5", "%laneid", "g", "c", "s", "l", "a", "x",
    "k",
];

/// An instruction of each spelling, grouped by opcode so that the rare ones are tried as often as any.
pub fn by_opcode() -> Vec<Vec<String>> {
    let mut found = BTreeMap::<String, BTreeMap<String, String>>::new();
    for sample in [forms(), programs()].concat() {
        for statement in String::from_utf8(sample).unwrap().split([';', '\n']).map(str::trim) {
            let name = statement.split(' ').next().unwrap();
            if let Some((opcode, _)) = name.split_once('.').filter(|it| it.0.starts_with(char::is_lowercase))
            {
                found.entry(opcode.into()).or_default().insert(name.into(), statement.into());
            }
        }
    }
    found.into_values().map(|spellings| spellings.into_values().collect()).collect()
}

/// A kernel with `instruction`, damaged, and with operands that the parser accepts if a few tries find some.
pub fn kernel(random: &mut Rng, instruction: &str, donor: &str) -> Vec<u8> {
    let (name, operands) = instruction.split_once(' ').unwrap_or((instruction, ""));
    let donor = donor.split(' ').next().unwrap();
    let mut name = name.as_bytes().to_vec();
    for _ in 0..random.usize(..3) {
        name = mutate::text(random, &name, donor.as_bytes());
    }
    let is_break = |c: char| " ,[]{}|!+-".contains(c);
    let mut attempt = || {
        let (usual, mut text) =
            (OPERANDS[random.usize(..4)], format!("{START}{} ", String::from_utf8_lossy(&name)));
        for piece in operands.split_inclusive(is_break) {
            let word = piece.trim_end_matches(is_break);
            let selector = word.find('.').filter(|_| random.bool()).map_or("", |at| &word[at..]);
            match random.u8(..6) {
                _ if word.is_empty() => {}
                0 => text += OPERANDS[random.usize(..OPERANDS.len())],
                _ if word.starts_with(|c: char| c.is_ascii_digit()) => text += word,
                1 => text += OPERANDS[random.usize(..4)],
                _ => text += &format!("{usual}{selector}"),
            }
            text += &piece[word.len()..];
        }
        ptx(&(text + END))
    };
    (0..6).map(|_| attempt()).find(|text| Module::parse(text).is_ok()).unwrap_or_default().into()
}
