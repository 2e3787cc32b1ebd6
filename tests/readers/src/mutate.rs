//! Damage that often leaves input sound enough to get past the first checks.

use fastrand::Rng;

const MODIFIERS: &str = ".pred .b1 .u4 .b8 .s8 .u16 .b32 .s64 .b128 .f16 .f16x2 .bf16 .e4m3 .tf32 .f32 .f64 .v2 .v4 .v8 \
    .reg .param .local .shared .const .global .extern .weak .wide .sat .ftz .rm .cc .approx .sync .relaxed .x .b0 .h1";
const NUMBERS: &str =
    "0 1 3 -1 1.5 31 64 255 4097 0x7fffffff 0x80000000 0xffffffff 0x7fffffffffffffff 0f7FC00000";
const OPERANDS: &str = "_ {} %tid %clock64 WARP_SZ";

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_$%:".contains(&byte)
}

fn words(text: &[u8]) -> Vec<&[u8]> {
    text.chunk_by(|&a, &b| (is_word(a) || a == b'.') && is_word(b) || a.is_ascii_whitespace() && a == b)
        .collect()
}

/// Names, numbers, modifiers and punctuation each stand in for their like.
fn class(word: &[u8]) -> u8 {
    match word.first() {
        Some(b'.') => 0,
        Some(b'0'..=b'9') => 1,
        Some(&first) if is_word(first) => 2,
        _ => 3,
    }
}

/// Changes a word or a statement of PTX, perhaps to one from `donor`.
pub fn text(random: &mut Rng, text: &[u8], donor: &[u8]) -> Vec<u8> {
    if random.u8(..8) == 0 {
        return statement(random, text, donor);
    }
    let (mut own, donor) = (words(text), words(donor));
    let at = place(random, &own);
    let Some(&old) = own.get(at) else { return Vec::new() };
    let like = |random: &mut Rng, words: &[&[u8]]| -> Vec<u8> {
        let mut tries = (0..20).filter_map(|_| words.get(place(random, words)));
        tries.find(|word| class(word) == class(old)).map_or(Vec::new(), |word| word.to_vec())
    };
    let one_of =
        |random: &mut Rng, list: &str| random.choice(Vec::from_iter(list.split(' '))).unwrap_or("").into();
    let new: Vec<u8> = match (random.u8(..10), class(old)) {
        (0, _) => Vec::new(),
        (1, 0) => [old, &like(random, &donor)].concat(),
        (1, _) => [old, b", ", &like(random, &own)].concat(),
        (2..=4, 0) => one_of(random, MODIFIERS),
        (2..=4, 1) | (2, _) => one_of(random, NUMBERS),
        (3, _) => one_of(random, OPERANDS),
        (4, _) => {
            let (other, shapes) =
                (like(random, &own), ["{A}", "[A]", "{A,B}", "!A", "-A", "A|B", "A+4", "A[B]", "A[]"]);
            let [a, b] = [old, &other].map(String::from_utf8_lossy);
            shapes[random.usize(..shapes.len())].replace('A', "\0").replace('B', &b).replace('\0', &a).into()
        }
        (5 | 6, _) => like(random, &donor),
        _ => like(random, &own),
    };
    own[at] = &new;
    own.concat()
}

/// A place that is not blank. Half are near the end, where a test kernel has the instruction that it tests.
fn place(random: &mut Rng, parts: &[&[u8]]) -> usize {
    let start = if random.bool() { 0 } else { parts.len().saturating_sub(120) };
    let at = random.usize(start..parts.len().max(1));
    at - usize::from(at > 0 && parts[at].trim_ascii().is_empty())
}

fn statement(random: &mut Rng, text: &[u8], donor: &[u8]) -> Vec<u8> {
    let [mut own, donor] =
        [text, donor].map(|text| Vec::from_iter(text.split_inclusive(|&byte| byte == b';')));
    let (at, source) = (random.usize(..=own.len()), if random.bool() { &own } else { &donor });
    let new = random.choice(source).copied().filter(|_| random.u8(..4) != 0);
    own.splice(at..own.len().min(at + random.usize(..2)), new);
    own.concat()
}

/// Changes a bit, a field or the length of a container.
pub fn bytes(random: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    let at = random.usize(..bytes.len().max(1));
    match random.u8(..8) {
        0 => bytes.truncate(at),
        1 => bytes.insert(at, random.u8(..)),
        2..=4 => {
            let field =
                [0, 1, 63, 1 << 31, u32::MAX.into(), 1 << 63, u64::MAX][random.usize(..7)].to_le_bytes();
            let places = bytes.iter_mut().skip(at & !3).take(4 << random.u8(..2));
            places.zip(field).for_each(|(byte, new)| *byte = new);
        }
        _ => bytes.iter_mut().skip(at).take(1).for_each(|byte| *byte ^= 1 << random.u8(..8)),
    }
    bytes
}
