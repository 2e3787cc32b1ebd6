//! The part of the cache where each version of anywarp unpacks its libraries.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anywarp_jit::cache::private_folder;

const FOLDER: &str = "anywarp-libraries";
/// A new version removes the libraries of those that have not run for this long.
const ABANDONED_AFTER: Duration = Duration::from_secs(30 * 24 * 3600);

pub struct Store(PathBuf);

impl Store {
    /// Fails if the dynamic loader could not, or should not, use libraries under `root`.
    pub fn open(root: &Path) -> io::Result<Self> {
        let root = private_folder(root)?;
        if root.as_os_str().as_bytes().iter().any(|byte| b" :;$".contains(byte)) {
            return Err(io::Error::other("the loader's variables cannot hold a path with any of ` :;$`"));
        }
        refuse_noexec(&root)?;
        private_folder(&root.join(FOLDER)).map(Self)
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// Whether `path` is a version's folder in some store, or is in one.
    pub fn holds(path: &Path) -> bool {
        path.ancestors().skip(1).take(3).any(|folder| folder.ends_with(FOLDER))
    }

    /// Makes the folder for one variant of a version if need be, and notes that it is in use.
    pub fn claim(&self, version: &str, variant: &str) -> io::Result<PathBuf> {
        let folder = self.0.join(format!("{version}-{variant}"));
        // Neither of these need work: a store that is read-only may hold the libraries already.
        if File::open(&folder).and_then(|it| it.set_modified(SystemTime::now())).is_err() {
            let _ = self.remove_others(version, Some(ABANDONED_AFTER));
        }
        private_folder(&folder)
    }

    /// The size of every version's libraries.
    pub fn bytes(&self) -> u64 {
        bytes_in(&self.0)
    }

    /// Removes the other versions, or those of them that have been idle for so long, and gives their size.
    pub fn remove_others(&self, version: &str, idle: Option<Duration>) -> io::Result<u64> {
        let mut removed = 0;
        for entry in fs::read_dir(&self.0)? {
            let entry = entry?;
            let Ok(metadata) = entry.metadata() else { continue };
            let age = metadata.modified().ok().and_then(|time| time.elapsed().ok());
            if metadata.is_dir()
                && age >= idle
                && !entry.file_name().as_bytes().starts_with(version.as_bytes())
            {
                removed += bytes_in(&entry.path());
                match fs::remove_dir_all(entry.path()) {
                    // Another process removed it first.
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    other => other?,
                }
            }
        }
        Ok(removed)
    }
}

fn bytes_in(folder: &Path) -> u64 {
    let size = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        Some(if metadata.is_dir() { bytes_in(&entry.path()) } else { metadata.len() })
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(size).sum()
}

fn refuse_noexec(folder: &Path) -> io::Result<()> {
    let path = CString::new(folder.as_os_str().as_bytes())?;
    let mut status = MaybeUninit::uninit();
    // SAFETY: the path ends in a NUL, and `statvfs` has filled `status` when it returns 0.
    let noexec = unsafe {
        libc::statvfs(path.as_ptr(), status.as_mut_ptr()) == 0
            && status.assume_init().f_flag & libc::ST_NOEXEC != 0
    };
    if noexec { Err(io::Error::other("it is mounted noexec")) } else { Ok(()) }
}
