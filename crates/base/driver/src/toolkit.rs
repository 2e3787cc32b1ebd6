//! Where nvcc and NVRTC may be installed.

use std::path::PathBuf;
use std::{env, fs};

/// The folders that may hold a toolkit's `bin`, `lib` and `include`, the most deliberate choice first.
pub fn toolkits() -> Vec<PathBuf> {
    let variables = |names: [&'static str; 2]| names.into_iter().filter_map(env::var_os).map(PathBuf::from);
    let mut roots: Vec<PathBuf> = variables(["CUDA_HOME", "CUDA_PATH"]).collect();
    // A program may be installed in a Python environment that is not active.
    let own_prefix = env::current_exe().ok().and_then(|file| Some(file.parent()?.parent()?.to_owned()));
    for prefix in variables(["VIRTUAL_ENV", "CONDA_PREFIX"]).chain(own_prefix) {
        let libraries = fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten();
        for python in libraries.filter(|it| it.file_name().to_string_lossy().starts_with("python3")) {
            roots.extend(
                ["cu13", "cuda_nvrtc"].map(|name| python.path().join("site-packages/nvidia").join(name)),
            );
        }
        roots.push(prefix);
    }
    let compilers = env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .filter_map(|folder| folder.join("nvcc").canonicalize().ok())
        .collect::<Vec<_>>();
    roots.extend(compilers.iter().filter_map(|nvcc| Some(nvcc.parent()?.parent()?.to_owned())));
    roots.push("/usr/local/cuda".into());
    roots.retain(|root| root.is_absolute());
    roots
}
