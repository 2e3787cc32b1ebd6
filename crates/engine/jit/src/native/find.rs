//! Where libLLVM may be.

use std::cmp::Reverse;
use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// The oldest LLVM that reads the generated text.
pub(super) const OLDEST: u32 = 15;

/// The libraries to try, best first: the chosen one alone, or else all that are installed.
pub(super) fn candidates(chosen: Option<&Path>) -> Vec<PathBuf> {
    static FOUND: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        let variable = |name: &str| match name {
            "HOME" => env::home_dir().map(PathBuf::into_os_string),
            _ => env::var_os(name),
        };
        search(Path::new("/"), &variable)
    });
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

fn search(root: &Path, variable: &dyn Fn(&str) -> Option<OsString>) -> Vec<PathBuf> {
    let list = |name| variable(name).iter().flat_map(env::split_paths).collect::<Vec<_>>();
    let folder = |name, below| variable(name).map(|it| Path::new(&it).join(below));

    let multiarch = format!("usr/lib/{}-linux-gnu", env::consts::ARCH);
    let mut usual = list("LD_LIBRARY_PATH");
    usual.extend([&multiarch, "usr/lib64", "usr/lib", "usr/local/lib"].map(|it| root.join(it)));
    usual.extend(folder("CONDA_PREFIX", "lib"));

    let rustup = folder("RUSTUP_HOME", "toolchains").or_else(|| folder("HOME", ".rustup/toolchains"));
    let toolchains = rustup.into_iter().flat_map(children).map(|it| it.join("lib")).collect();

    // Distributions keep versions side by side in folders such as /usr/lib64/llvm17 and /usr/lib/llvm/19.
    let is_llvm = |path: &PathBuf| path.file_name().is_some_and(|it| it.as_bytes().starts_with(b"llvm"));
    let side_by_side = ["usr/lib", "usr/lib64"].into_iter().flat_map(|it| children(root.join(it)));
    let mut prefixes: Vec<_> =
        side_by_side.filter(is_llvm).chain(children(root.join("usr/lib/llvm"))).collect();
    // Homebrew's, a conda environment's that is not active, or that of a Rust that rustup did not install.
    prefixes.extend(
        list("PATH").iter().filter(|it| it.ends_with("bin")).flat_map(|it| it.parent()).map(Into::into),
    );
    let others = prefixes.iter().flat_map(|it| [it.join("lib"), it.join("lib64")]);

    let others = others.filter(|it| !usual.contains(it)).collect();
    [usual, toolchains, others].into_iter().flat_map(newest_first).collect()
}

fn newest_first(folders: Vec<PathBuf>) -> Vec<PathBuf> {
    let versioned = |path: PathBuf| Some((Reverse(version(path.file_name()?.to_str()?)?), path));
    // A relative folder would load code from wherever the program happens to run.
    let folders = folders.into_iter().filter(|folder| folder.is_absolute());
    let mut found: Vec<_> = folders.flat_map(children).filter_map(versioned).collect();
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
    use std::fs::{self, File};

    use super::*;

    #[test]
    fn the_usual_folders_come_before_rustups_and_then_other_prefixes_each_newest_first() {
        let root = tempfile::tempdir().unwrap();
        let expected = [
            "conda/lib/libLLVM.so.19.1",
            "usr/lib64/libLLVM-15.so.1",
            "home/.rustup/toolchains/stable/lib/libLLVM.so.22.1-rust-1.95.0-stable",
            "brew/lib/libLLVM.so.21.1",
            "usr/lib/llvm/20/lib64/libLLVM.so.20.1",
            "usr/lib64/llvm17/lib/libLLVM-17.so",
        ]
        .map(|it| root.path().join(it));
        let (old, script) =
            (root.path().join("usr/lib/libLLVM-14.so"), root.path().join("usr/lib/libLLVM-22.so"));
        for path in expected.iter().chain([&old, &script]) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            File::create(path).unwrap().set_len(if *path == script { 40 } else { 2 << 20 }).unwrap();
        }
        let variable = |name: &str| {
            let folders: &[&str] = match name {
                "HOME" => &["home"],
                "CONDA_PREFIX" => &["conda"],
                "PATH" => &["conda/bin", "usr/bin", "brew/bin"],
                _ => return None,
            };
            env::join_paths(folders.iter().map(|it| root.path().join(it))).ok()
        };
        assert_eq!(search(root.path(), &variable), expected);
    }

    #[test]
    fn versions_are_read_from_each_style_of_name() {
        assert_eq!(version("libLLVM-15.so.1"), Some(15));
        assert_eq!(version("libLLVM.so.22.1-rust-1.95.0-stable"), Some(22));
        assert_eq!(version("libLLVM-C.so"), None);
        assert_eq!(version("libLLVMCore.a"), None);
    }
}
