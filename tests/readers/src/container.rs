//! Writes fatbins, and host programs that hold them.

use ruzstd::encoding::{CompressionLevel, compress_to_vec};

/// The flag of an entry that is compressed with LZ4.
pub const LZ4: u64 = 0x2000;
/// The flag of an entry that is compressed with zstd.
pub const ZSTD: u64 = 0x8000;

fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// An entry of kind 1 (PTX) or 2 (machine code), compressed as `flags` say.
pub fn entry(kind: u64, capability: u64, flags: u64, plain: impl AsRef<[u8]>) -> Vec<u8> {
    let plain = plain.as_ref();
    let payload = match flags {
        LZ4 => lz4_flex::block::compress(plain),
        ZSTD => compress_to_vec(plain, CompressionLevel::Fastest),
        _ => plain.into(),
    };
    packed_entry(kind, capability, flags, &payload, plain.len() as u64)
}

/// An entry whose header says that `payload` unpacks to `plain_size` bytes.
pub fn packed_entry(kind: u64, capability: u64, flags: u64, payload: &[u8], plain_size: u64) -> Vec<u8> {
    let (size, padded) = (payload.len() as u64, (payload.len() + 1).next_multiple_of(8));
    let header = words(&[kind | 64 << 32, padded as u64, size, capability << 32, 0, flags, 0, plain_size]);
    [&header, payload, &vec![0; padded - payload.len()]].concat()
}

/// A fatbin with these entries.
pub fn fatbin(entries: &[Vec<u8>]) -> Vec<u8> {
    let entries = entries.concat();
    [words(&[0x0010_0001_ba55_ed50, entries.len() as u64]), entries].concat()
}

/// An ELF file for x86-64 (`machine` 62) or a GPU (190), with one section.
pub fn elf(machine: u64, section: &str, contents: &[u8]) -> Vec<u8> {
    const HEADERS: u64 = 4 * 64;
    let (names, identity) = (format!("\0{section}\0"), u64::from_le_bytes(*b"\x7fELF\x02\x01\x01\0"));
    let header =
        words(&[identity, 0, 1 | machine << 16 | 1 << 32, 0, 0, 64, 64 << 32, 64 << 16 | 3 << 32 | 1 << 48]);
    let section = |name: u64, kind: u64, at: u64, size: usize| {
        words(&[name | kind << 32, 0, 0, at, size as u64, 0, 1, 0])
    };
    let sections = [
        vec![0; 64],
        section(0, 3, HEADERS, names.len()),
        section(1, 1, HEADERS + names.len() as u64, contents.len()),
    ];
    [&header, &sections.concat(), names.as_bytes(), contents].concat()
}
