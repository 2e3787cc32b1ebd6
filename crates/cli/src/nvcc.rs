//! Finding nvcc.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// What to tell a user who has none.
pub const HOW_TO_INSTALL: &str = "run `pip install 'cuda-toolkit[cccl,crt,cudart,nvcc,nvvm]==13.0.*'` in an active \
                                  virtual environment, or set CUDA_HOME to a CUDA toolkit";

/// The nvcc on `PATH`, or else in a toolkit that a variable names, a Python environment or `/usr/local/cuda`.
pub fn find() -> Option<PathBuf> {
    let variables = |names: [&'static str; 2]| names.into_iter().filter_map(env::var_os).map(PathBuf::from);
    // The wheel puts this executable into the `bin` of a Python environment, which need not be active.
    let own_prefix = env::current_exe().ok().and_then(|file| Some(file.parent()?.parent()?.to_owned()));
    let pythons = variables(["VIRTUAL_ENV", "CONDA_PREFIX"]).chain(own_prefix).flat_map(|it| from_pypi(&it));
    let toolkits = variables(["CUDA_HOME", "CUDA_PATH"]).chain(pythons).chain(["/usr/local/cuda".into()]);
    crate::run::on_path("nvcc".as_ref()).or_else(|| {
        toolkits.map(|root| root.join("bin/nvcc")).find(|file| file.is_absolute() && file.is_file())
    })
}

/// Where pip puts CUDA 13, for each version of Python under `prefix`.
fn from_pypi(prefix: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten();
    let pythons = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("python3"));
    pythons.map(|python| python.path().join("site-packages/nvidia/cu13")).collect()
}
