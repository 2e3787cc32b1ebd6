//! An entry of the cache: a file named by its key, with 16 bytes of checksum over the key and the object file, and then
//! the object file.

use xxhash_rust::xxh3::Xxh3;

/// Changing this orphans every entry, as a change to their layout must.
const FORMAT: &str = "anywarp kernel cache 1";
pub(super) const ENDING: &str = ".kernel";
/// That of an entry that holds a few words in place of an object file.
pub(super) const NOTE: &str = ".note";

#[derive(Clone, Copy)]
pub(crate) struct Key(pub(super) u128);

impl Key {
    pub(crate) fn of(parts: &[&str]) -> Self {
        Self(hash([FORMAT].iter().chain(parts).map(|part| part.as_bytes())))
    }

    pub(super) fn file_name(self) -> String {
        format!("{:032x}{ENDING}", self.0)
    }

    pub(super) fn note_name(self) -> String {
        format!("{:032x}{NOTE}", self.0)
    }

    pub(super) fn seal(self, object: &[u8]) -> Vec<u8> {
        [&self.checksum(object), object].concat()
    }

    /// The object file, if `entry` is whole and was made for this key.
    pub(super) fn unseal(self, entry: &[u8]) -> Option<&[u8]> {
        let (checksum, object) = entry.split_first_chunk()?;
        (*checksum == self.checksum(object)).then_some(object)
    }

    fn checksum(self, object: &[u8]) -> [u8; 16] {
        hash([&self.0.to_le_bytes(), object].into_iter()).to_le_bytes()
    }
}

fn hash<'a>(parts: impl Iterator<Item = &'a [u8]>) -> u128 {
    let mut hasher = Xxh3::new();
    for part in parts {
        hasher.update(&part.len().to_le_bytes());
        hasher.update(part);
    }
    hasher.digest128()
}
