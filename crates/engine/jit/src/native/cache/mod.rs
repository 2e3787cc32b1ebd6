//! The disk cache of compiled kernels. It is disposable: whatever goes wrong with it, the kernel is compiled instead.

mod entry;
mod private;
mod settings;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};
use std::time::{Duration, SystemTime};

pub(super) use entry::Key;
pub use private::{is_private_file, private_folder};
pub use settings::{BadLimit, limit, roots};

/// No kernel's code comes near this many bytes, so a larger file is not read.
const LARGEST_ENTRY: u64 = 256 << 20;
/// The cache is measured about this many times while it takes in as much as its limit.
const MEASUREMENTS: u64 = 32;
/// An entry's time is renewed when it is used, if it is older than this. A draft of this age has lost its writer.
const STALE_AFTER: Duration = Duration::from_secs(3600);
/// The ending of an entry that is being written.
const DRAFT: &str = ".draft";

/// A folder of compiled kernels that no other user can change.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    limit: u64,
    warn: fn(&str),
    warned: Arc<Once>,
}

/// A folder that cannot hold the cache.
#[derive(Debug, thiserror::Error)]
#[error("cannot keep compiled kernels in {}: {why}", folder.display())]
pub struct Unusable {
    folder: PathBuf,
    why: io::Error,
}

/// What a cache holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The number of compiled kernels.
    pub entries: usize,
    /// Their size together.
    pub bytes: u64,
}

/// A file of the cache. The order is that of last use.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Listed {
    used: SystemTime,
    bytes: u64,
    path: PathBuf,
}

fn is_stale(time: SystemTime) -> bool {
    time.elapsed().is_ok_and(|age| age > STALE_AFTER)
}

impl Cache {
    /// Opens the cache under `root`, making it if need be. Past `limit` bytes, the entries used longest ago go.
    pub fn open(root: &Path, limit: u64) -> Result<Self, Unusable> {
        let folder = root.join("kernels");
        match private_folder(&folder) {
            Ok(folder) => Ok(Self { folder, limit, warn: |_| {}, warned: Arc::new(Once::new()) }),
            Err(why) => Err(Unusable { folder, why }),
        }
    }

    /// Opens the cache under the first of the [`roots`] that can hold it, and says why those before could not.
    pub fn find(limit: u64) -> (Option<Self>, Vec<Unusable>) {
        let mut passed_over = Vec::new();
        let found =
            roots().iter().find_map(|root| Self::open(root, limit).map_err(|why| passed_over.push(why)).ok());
        (found, passed_over)
    }

    /// The cache that the environment asks for. `warn` is told what the user should put right, once.
    pub fn from_env(warn: fn(&str)) -> Option<Self> {
        let limit = limit().inspect_err(|error| warn(&error.to_string())).unwrap_or(settings::DEFAULT_LIMIT);
        let (found, passed_over) = Self::find(limit);
        // Containers often have no home folder to write to, and lose nothing by it.
        let is_exposed = |it: &&Unusable| it.why.get_ref().is_some_and(|why| why.is::<private::Exposed>());
        if let Some(refusal) = passed_over.iter().find(|it| found.is_none() || is_exposed(it)) {
            let instead = match &found {
                Some(cache) => format!("they go in {} instead", cache.folder.display()),
                None => "they are compiled again in each run".to_owned(),
            };
            warn(&format!(
                "{refusal}; {instead}\n  help: set ANYWARP_CACHE_DIR to a folder that only you can write to"
            ));
        }
        found.map(|cache| Self { warn, ..cache })
    }

    /// Where the entries are.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Counts the entries.
    pub fn usage(&self) -> Usage {
        let entries = self.list(entry::ENDING);
        Usage { entries: entries.len(), bytes: entries.iter().map(|entry| entry.bytes).sum() }
    }

    /// Says whether an entry could be added. A cache that is read-only or full is still read.
    pub fn check_writable(&self) -> Result<(), Unusable> {
        self.draft(&[0; 4096]).map(drop).map_err(|why| self.unusable(why))
    }

    /// Removes every entry, and says how much that was. Running programs are not disturbed.
    pub fn clear(&self) -> io::Result<Usage> {
        let usage = self.usage();
        self.trim(0).map(|()| usage)
    }

    /// What was [noted](Self::write_note) about `subject`, if it is still here.
    pub fn read_note(&self, subject: &[&str]) -> Option<Vec<u8>> {
        let key = Key::of(subject);
        self.read_file(key, &key.note_name())
    }

    /// Keeps something that was slow to find out. It is checked, limited and cleared as a kernel is, but not counted.
    pub fn write_note(&self, subject: &[&str], note: &[u8]) {
        let key = Key::of(subject);
        self.write_file(key, &key.note_name(), note);
    }

    pub(super) fn read(&self, key: Key) -> Option<Vec<u8>> {
        self.read_file(key, &key.file_name())
    }

    pub(super) fn write(&self, key: Key, object: &[u8]) {
        self.write_file(key, &key.file_name(), object);
    }

    fn read_file(&self, key: Key, name: &str) -> Option<Vec<u8>> {
        let path = self.folder.join(name);
        // Opening a pipe would otherwise wait for a writer.
        let file =
            File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(&path).ok()?;
        // The file that is judged is the open one, whatever its name leads to by now.
        let metadata = file.metadata().ok().filter(|it| it.is_file() && it.len() <= LARGEST_ENTRY)?;
        if let Err(why) = private::check(&path, &metadata) {
            self.warn_once(|| format!("a cached kernel is not loaded, and is compiled again, because {why}"));
            return None;
        }
        let mut entry = Vec::with_capacity(metadata.len() as usize);
        (&file).take(metadata.len()).read_to_end(&mut entry).ok()?;
        if metadata.modified().is_ok_and(is_stale) {
            // A read-only cache is still good to read.
            let _ = file.set_modified(SystemTime::now());
        }
        key.unseal(&entry).map(<[u8]>::to_vec)
    }

    /// Publishes an entry whole or not at all.
    fn write_file(&self, key: Key, name: &str, object: &[u8]) {
        let entry = key.seal(object);
        let size = entry.len() as u64;
        let publish = || {
            if size <= self.limit.min(LARGEST_ENTRY) {
                self.draft(&entry)?.persist(self.folder.join(name))?;
            }
            // The key serves as a random number, so that processes need share no count.
            let is_due = key.0.is_multiple_of((self.limit / MEASUREMENTS / size).max(1).into());
            if is_due { self.trim(self.limit) } else { Ok(()) }
        };
        if let Err(why) = publish() {
            self.warn_once(|| format!("{}; new ones are compiled again in each run", self.unusable(why)));
        }
    }

    fn draft(&self, bytes: &[u8]) -> io::Result<tempfile::NamedTempFile> {
        check_file_size(bytes.len())?;
        // The folder may have been removed since it was opened.
        let folder = private_folder(&self.folder)?;
        // Errors from `tempfile` name the draft, which would mean nothing to the user.
        let mut file = tempfile::Builder::new().suffix(DRAFT).tempfile_in(folder).map_err(|it| it.kind())?;
        file.as_file_mut().write_all(bytes)?;
        Ok(file)
    }

    fn trim(&self, limit: u64) -> io::Result<()> {
        let mut entries = self.list(entry::ENDING);
        entries.extend(self.list(entry::NOTE));
        entries.sort();
        let mut total = 0;
        let oldest = entries.into_iter().rev().filter(|entry| {
            total += entry.bytes.max(1);
            total > limit
        });
        let abandoned = self.list(DRAFT).into_iter().filter(|draft| is_stale(draft.used));
        oldest.chain(abandoned).try_for_each(|file| match fs::remove_file(file.path) {
            // Another process removed it first.
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            other => other,
        })
    }

    fn list(&self, ending: &str) -> Vec<Listed> {
        let describe = |file: fs::DirEntry| {
            let metadata = file.metadata().ok().filter(|it| !it.is_dir())?;
            Some(Listed { used: metadata.modified().ok()?, bytes: metadata.len(), path: file.path() })
        };
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        files
            .filter(|file| file.file_name().to_string_lossy().ends_with(ending))
            .filter_map(describe)
            .collect()
    }

    fn unusable(&self, why: io::Error) -> Unusable {
        Unusable { folder: self.folder.clone(), why }
    }

    fn warn_once(&self, message: impl FnOnce() -> String) {
        self.warned.call_once(|| (self.warn)(&message()));
    }
}

/// Refuses a file of more bytes than `ulimit -f` allows. Writing it would end the process with a signal.
pub fn check_file_size(bytes: usize) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the call writes only to `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if bytes as u64 <= limit.rlim_cur { Ok(()) } else { Err(io::Error::from_raw_os_error(libc::EFBIG)) }
}

#[cfg(test)]
mod tests;
