//! Where libLLVM may be.

use std::cmp::Reverse;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// The oldest LLVM that reads the generated text.
pub(super) const OLDEST: u32 = 15;

/// The libraries to try, best first: the chosen one alone, or else the system's and then the Rust toolchains'.
pub(super) fn candidates(chosen: Option<&Path>) -> Vec<PathBuf> {
    static FOUND: LazyLock<Vec<PathBuf>> =
        LazyLock::new(|| [system(), toolchains()].into_iter().flat_map(newest_first).collect());
    chosen.map_or_else(|| FOUND.clone(), |path| vec![path.to_owned()])
}

/// Names the build of LLVM that would be used, without loading it.
pub(super) fn identity(candidates: &[PathBuf]) -> String {
    let describe = |path: &PathBuf| {
        path.metadata().map(|file| format!("{path:?} {} {:?}", file.len(), file.modified().ok()))
    };
    candidates.first().and_then(|path| describe(path).ok()).unwrap_or_default()
}

fn children(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn system() -> Vec<PathBuf> {
    let mut folders: Vec<PathBuf> =
        env::var_os("LD_LIBRARY_PATH").iter().flat_map(env::split_paths).collect();
    folders.retain(|folder| folder.is_absolute());
    folders.push(format!("/usr/lib/{}-linux-gnu", env::consts::ARCH).into());
    folders.extend(["/usr/lib64", "/usr/lib", "/usr/local/lib"].map(PathBuf::from));
    folders.extend(env::var_os("CONDA_PREFIX").map(|prefix| Path::new(&prefix).join("lib")));
    folders
}

fn toolchains() -> Vec<PathBuf> {
    let home =
        env::var_os("RUSTUP_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".rustup")));
    home.into_iter()
        .flat_map(|home| children(home.join("toolchains")))
        .map(|toolchain| toolchain.join("lib"))
        .collect()
}

fn newest_first(folders: Vec<PathBuf>) -> Vec<PathBuf> {
    let versioned = |path: PathBuf| Some((Reverse(version(path.file_name()?.to_str()?)?), path));
    let mut found: Vec<_> = folders.into_iter().flat_map(children).filter_map(versioned).collect();
    // A toolchain's `libLLVM-*.so` is a linker script of a few bytes.
    found.retain(|(Reverse(version), path)| {
        *version >= OLDEST && path.metadata().is_ok_and(|file| file.len() > 1 << 20)
    });
    found.sort();
    found.into_iter().map(|(_, path)| path).collect()
}

/// The major version in a name such as `libLLVM-15.so.1` or `libLLVM.so.19.1`.
fn version(name: &str) -> Option<u32> {
    let rest = name
        .strip_prefix("libLLVM-")
        .or_else(|| name.strip_prefix("libLLVM.so."))
        .filter(|_| name.contains(".so"))?;
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::version;

    #[test]
    fn versions_are_read_from_each_style_of_name() {
        assert_eq!(version("libLLVM-15.so.1"), Some(15));
        assert_eq!(version("libLLVM.so.22.1-rust-1.95.0-stable"), Some(22));
        assert_eq!(version("libLLVM-C.so"), None);
        assert_eq!(version("libLLVMCore.a"), None);
    }
}
