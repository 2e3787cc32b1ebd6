//! Builds host programs that use cuBLAS, cuFFT, cuRAND or NVML.

use std::path::PathBuf;

use crate::{Run, Tool, cached, file, have, lib_dir};

/// Builds a C++ file in `programs/` with NVIDIA's headers for CUDA 12 or 13, and links it with that version's runtime.
/// `flags` name the libraries, as `-lcufft` does for CUDA 13. `None` means that the test is to be skipped.
///
/// # Panics
/// If compiling fails.
pub fn with_libraries(major: u32, source: &str, flags: &[&str]) -> Option<PathBuf> {
    let tools = match major {
        12 => [Tool::Cuda12, Tool::Libraries12, Tool::Nvml],
        _ => [Tool::Cuda13, Tool::Libraries13, Tool::Nvml],
    };
    tools.into_iter().all(have).then(|| {
        cached(tools[1], &[source], flags, |output| {
            Run::new(&[], "c++")
                .inside(&file("programs"))
                .args(["-std=c++17", "-w", "-x", "c++", source, "-x", "none"])
                .args(tools.iter().flat_map(|tool| ["-I".into(), tool.root().join("include")]))
                // For `nv/target`, which CUDA 12 has in another wheel.
                .args(["-idirafter".into(), Tool::Cuda13.root().join("include")])
                .args(flags)
                .arg(lib_dir().join(format!("libcudart.so.{major}")))
                .arg("-o")
                .arg(output)
                .finish()
                .succeeded();
        })
    })
}
