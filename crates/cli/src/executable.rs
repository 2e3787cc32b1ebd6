//! Finding a program's file, and what can be told from it before it runs.

use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSymbol, ReadCache};

/// The file that `program` names, as the shell would find it.
pub fn on_path(program: &OsStr) -> Option<PathBuf> {
    if program.as_bytes().contains(&b'/') {
        return Some(program.into());
    }
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(program)).find(|path| path.is_file())
}

/// Whether the program has device code for a runtime that it neither imports nor has symbols for. One that nvcc linked
/// from host code alone has an empty image, which it only ever unregisters.
pub fn has_stripped_runtime(path: &Path) -> bool {
    let Some(file) = path.is_file().then(|| File::open(path).ok()).flatten() else { return false };
    let cache = ReadCache::new(file);
    object::File::parse(&cache).is_ok_and(|elf| {
        elf.section_by_name(".nvFatBinSegment").is_some()
            && !elf
                .dynamic_symbols()
                .chain(elf.symbols())
                .any(|it| matches!(it.name(), Ok("__cudaRegisterFatBinary" | "__cudaUnregisterFatBinary")))
    })
}
