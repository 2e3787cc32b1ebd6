//! Compiles test programs, once for each content.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::{Tool, file, have, lib_dir};

/// The file that `make` writes. It is made again only when `recipe`, `tool` or one of `sources` changes.
///
/// # Panics
/// If a source cannot be read.
pub fn cached(tool: Tool, sources: &[&str], recipe: impl Hash, make: impl FnOnce(&Path)) -> PathBuf {
    static MAKING: Mutex<Vec<(u64, Arc<Mutex<()>>)>> = Mutex::new(Vec::new());

    let mut hasher = DefaultHasher::new();
    let installed = fs::metadata(tool.root()).and_then(|folder| folder.modified()).ok();
    (tool.name(), installed, recipe, include_str!("build.rs")).hash(&mut hasher);
    for source in sources.iter().chain(&["cases.h", "check.h", "apart.h", "touch.h"]) {
        fs::read(file("programs").join(source)).expect("the source exists").hash(&mut hasher);
    }
    let key = hasher.finish();
    let folder = xtask::target_dir().join("programs");
    let path = folder.join(format!("{}-{key:016x}", sources[0].replace('.', "-")));

    let lock = {
        let mut making = MAKING.lock().expect("nothing here panics");
        making.push((key, Arc::default()));
        making.iter().find(|entry| entry.0 == key).expect("it was just added").1.clone()
    };
    let _only_one = lock.lock();
    if File::open(&path).is_err() {
        fs::create_dir_all(&folder).expect("the target folder is writable");
        let scratch = tempfile::tempdir_in(&folder).expect("the target folder is writable");
        let made = scratch.path().join("out");
        make(&made);
        fs::rename(made, &path).expect("the build made its output");
    }
    path
}

/// Which runtime a program is linked against.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Runtime {
    /// NVIDIA's shared library, as a program is that has never heard of anywarp.
    Nvidia,
    /// anywarp's runtime and driver, for the calls that NVIDIA has dropped.
    Anywarp,
    /// NVIDIA's static library, which is nvcc's default.
    Static,
}

/// One run of nvcc.
#[derive(Clone, Copy, Debug)]
pub struct Nvcc<'a> {
    /// [`Tool::Cuda13`] or [`Tool::Nvcc12`].
    pub tool: Tool,
    /// Files in `programs/`.
    pub sources: &'a [&'a str],
    /// Its options, apart from those for the runtime and the output.
    pub flags: &'a [&'a str],
    /// What to link.
    pub runtime: Runtime,
}

impl<'a> Nvcc<'a> {
    /// nvcc 13, making PTX for compute capability 9.0, and linking NVIDIA's shared runtime.
    pub const fn new(sources: &'a [&'a str]) -> Self {
        Self { tool: Tool::Cuda13, sources, flags: &["-arch=compute_90"], runtime: Runtime::Nvidia }
    }

    /// The output, or `None` if this machine cannot have the compiler and the test is to be skipped.
    ///
    /// # Panics
    /// If compiling fails.
    pub fn build(self) -> Option<PathBuf> {
        let Self { tool, sources, flags, runtime } = self;
        have(tool).then(|| {
            cached(tool, sources, (flags, runtime), |output| {
                let (major, folder) =
                    if tool == Tool::Nvcc12 { (12, "targets/x86_64-linux/lib") } else { (13, "lib") };
                let (theirs, scratch) =
                    (tool.root().join(folder), output.parent().expect("it is in a folder"));
                let mut nvcc = tool.command();
                nvcc.current_dir(file("programs")).arg("-w").args(flags).args(sources).arg("-o").arg(output);
                if runtime != Runtime::Static {
                    // nvcc asks for `libcudart.so`, which PyPI's toolkit lacks.
                    let libraries = if runtime == Runtime::Anywarp { lib_dir() } else { theirs.clone() };
                    let chosen = libraries.join(format!("libcudart.so.{major}"));
                    symlink(chosen, scratch.join("libcudart.so")).expect("the folder is writable");
                    nvcc.args(["-cudart=shared", "-L"]).arg(scratch);
                }
                nvcc.arg("-L").arg(theirs);
                if runtime == Runtime::Anywarp {
                    nvcc.arg("-lcuda").arg("-L").arg(lib_dir());
                }
                xtask::run(&mut nvcc).expect("the program compiles");
            })
        })
    }
}
