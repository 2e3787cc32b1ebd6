//! The headers that a program needs to be built against cuBLAS and its kin.

use super::Diagnosis;

/// Each library's header, and its extra of PyPI's `cuda-toolkit`.
const HEADERS: [(&str, &str); 4] =
    [("cublas_v2.h", "cublas"), ("cufft.h", "cufft"), ("curand.h", "curand"), ("nvml.h", "nvml")];

/// They must be where nvcc looks by itself.
pub fn diagnose() -> Diagnosis {
    let nvcc = crate::nvcc::find().and_then(|nvcc| nvcc.canonicalize().ok());
    let root = nvcc.as_deref().and_then(|nvcc| nvcc.parent()?.parent());
    let of_target = format!("targets/{}-linux/include", std::env::consts::ARCH);
    let has = |header: &str| {
        root.is_some_and(|root| ["include", &of_target].iter().any(|it| root.join(it).join(header).is_file()))
    };
    let (missing, extras): (Vec<_>, Vec<_>) = HEADERS.into_iter().filter(|(header, _)| !has(header)).unzip();
    match root {
        Some(root) if missing.is_empty() => {
            Diagnosis::ok(format_args!("those of cuBLAS, cuFFT, cuRAND and NVML are in {}", root.display()))
        }
        _ => Diagnosis::missing(format_args!(
            "programs that include {} can run, but cannot be built",
            missing.join(", ")
        ))
        .help(format_args!(
            "run `pip install 'cuda-toolkit[{}]==13.0.*'` in the virtual environment that has nvcc",
            extras.join(",")
        )),
    }
}
