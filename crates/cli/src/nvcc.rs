//! Finding nvcc.

use std::path::PathBuf;

/// What to tell a user who has none.
pub const HOW_TO_INSTALL: &str = "run `pip install 'cuda-toolkit[cccl,crt,cudart,nvcc,nvvm]==13.0.*'` in an active \
                                  virtual environment, or set CUDA_HOME to a CUDA toolkit";

/// The nvcc on `PATH`, or else in a toolkit that a variable names, a Python environment or `/usr/local/cuda`.
pub fn find() -> Option<PathBuf> {
    let mut installed = anywarp_driver::toolkits().into_iter().map(|root| root.join("bin/nvcc"));
    crate::executable::on_path("nvcc".as_ref()).or_else(|| installed.find(|file| file.is_file()))
}
