//! The disk cache of compiled kernels. It is disposable: whatever goes wrong with it, the kernel is compiled instead.
//!
//! An entry is a file named by its key: 16 bytes of checksum over the key and the object file, then the object file.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::Xxh3;

/// Changing this orphans every entry, as a change to their layout must.
const FORMAT: &str = "anywarp kernel cache 1";
/// Past this many bytes, the entries that were used longest ago are removed.
const LIMIT: u64 = 512 << 20;
/// One write in this many measures the cache.
const TRIM_EVERY: u128 = 64;
/// An entry's time is renewed when it is used, if it is older than this.
const RENEW_AFTER: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy)]
pub(super) struct Key(u128);

impl Key {
    pub(super) fn of(parts: &[&str]) -> Self {
        Self(hash([FORMAT].iter().chain(parts).map(|part| part.as_bytes())))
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

/// Entries are machine code, so they must be ones that no other user could have written.
fn is_private(file: &Metadata) -> bool {
    // SAFETY: this call has no preconditions.
    file.uid() == unsafe { libc::geteuid() } && file.mode() & 0o022 == 0
}

pub(super) struct Cache(PathBuf);

impl Cache {
    pub(super) fn open(folder: &Path) -> Option<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder).ok()?;
        is_private(&folder.metadata().ok()?).then(|| Self(folder.to_owned()))
    }

    fn path(&self, key: Key) -> PathBuf {
        self.0.join(format!("{:032x}.kernel", key.0))
    }

    pub(super) fn read(&self, key: Key) -> Option<Vec<u8>> {
        let mut file = File::open(self.path(key)).ok()?;
        let metadata = file.metadata().ok().filter(is_private)?;
        let (mut checksum, mut object) = ([0; 16], Vec::new());
        file.read_exact(&mut checksum).ok()?;
        (&file).take(LIMIT).read_to_end(&mut object).ok()?;
        if metadata.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > RENEW_AFTER)) {
            // A read-only cache is still good to read.
            let _ = file.set_modified(SystemTime::now());
        }
        (checksum == key.checksum(&object)).then_some(object)
    }

    /// Publishes an entry whole or not at all.
    pub(super) fn write(&self, key: Key, object: &[u8]) {
        let publish = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.0).ok()?;
            file.write_all(&[&key.checksum(object), object].concat()).ok()?;
            file.persist(self.path(key)).ok()
        };
        if publish().is_some() && key.0.is_multiple_of(TRIM_EVERY) {
            self.trim(LIMIT);
        }
    }

    fn trim(&self, limit: u64) {
        let describe = |path: PathBuf| {
            let file =
                path.metadata().ok().filter(|_| path.extension().is_some_and(|ending| ending == "kernel"))?;
            Some((file.modified().ok()?, file.len(), path))
        };
        let files = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let mut entries: Vec<_> = files.filter_map(|file| describe(file.path())).collect();
        entries.sort();
        let mut total = 0;
        for (_, size, path) in entries.into_iter().rev() {
            total += size;
            if total > limit {
                // Another process may have removed it first.
                let _ = fs::remove_file(path);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn cache_with(name: &str) -> (tempfile::TempDir, Cache, Key) {
        let folder = tempfile::tempdir().unwrap();
        let (cache, key) = (Cache::open(&folder.path().join("kernels")).unwrap(), Key::of(&[name]));
        cache.write(key, b"machine code");
        assert_eq!(cache.read(key).unwrap(), b"machine code");
        (folder, cache, key)
    }

    #[test]
    fn a_truncated_or_altered_entry_is_a_miss() {
        let (_folder, cache, key) = cache_with("a");
        let whole = fs::read(cache.path(key)).unwrap();
        for at in 0..whole.len() {
            let mut altered = whole.clone();
            altered[at] ^= 1;
            for damaged in [&whole[..at], &altered] {
                fs::write(cache.path(key), damaged).unwrap();
                assert_eq!(cache.read(key), None);
            }
        }
    }

    #[test]
    fn an_entry_under_another_name_is_a_miss() {
        let (_folder, cache, key) = cache_with("a");
        fs::rename(cache.path(key), cache.path(Key::of(&["b"]))).unwrap();
        assert_eq!(cache.read(Key::of(&["b"])), None);
    }

    #[test]
    fn what_other_users_can_write_is_not_used() {
        let (_folder, cache, key) = cache_with("a");
        fs::set_permissions(cache.path(key), PermissionsExt::from_mode(0o666)).unwrap();
        assert_eq!(cache.read(key), None);
        fs::set_permissions(&cache.0, PermissionsExt::from_mode(0o777)).unwrap();
        assert!(Cache::open(&cache.0).is_none());
    }

    #[test]
    fn trimming_keeps_the_most_recent_entries() {
        let (_folder, cache, old) = cache_with("old");
        File::open(cache.path(old)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        cache.write(Key::of(&["new"]), b"machine code");
        cache.trim(40);
        assert_eq!((cache.read(old), cache.read(Key::of(&["new"])).is_some()), (None, true));
    }
}
