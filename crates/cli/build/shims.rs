//! Makes the files with the names of cuBLAS, cuFFT, cuRAND and NVML. Each function in them is a jump into one library.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use crate::link::{compiler, exports, fast_linker, with_exports};
use crate::{run, variable};

const CODE: &str = "libanywarp_libraries.so";

/// Each file's name, its version of CUDA, and how its functions' names start.
pub const FILES: [(&str, u32, &str); 8] = [
    ("libcublas.so.12", 12, "cublas"),
    ("libcublas.so.13", 13, "cublas"),
    ("libcublasLt.so.12", 12, "cublasLt"),
    ("libcublasLt.so.13", 13, "cublasLt"),
    ("libcufft.so.11", 12, "cufft"),
    ("libcufft.so.12", 13, "cufft"),
    ("libcurand.so.10", 13, "curand"),
    ("libnvidia-ml.so.1", 13, "nvml"),
];

/// The library that `archive` becomes, the files that lead to it, and `nvidia-smi`.
pub fn all(archive: &Path) -> Vec<PathBuf> {
    let out = PathBuf::from(variable("OUT_DIR"));
    let symbols: BTreeSet<_> =
        [12, 13].into_iter().flat_map(|it| exports(archive, Some(it)).into_values()).collect();
    let code =
        with_exports(archive, CODE, false, symbols.iter().map(|it| (it.clone(), it.clone())).collect());
    let (jump, linker) =
        (if variable("CARGO_CFG_TARGET_ARCH") == "x86_64" { "jmp" } else { "b" }, fast_linker());

    let shims = FILES.map(|(soname, major, prefix)| {
        let mut text = String::from(".text\n");
        for (name, symbol) in exports(archive, Some(major)) {
            let Some(name) = name.strip_prefix("anywarp_") else { continue };
            let bare = name.trim_start_matches('_');
            if bare.starts_with(prefix) && !(prefix == "cublas" && bare.starts_with("cublasLt")) {
                writeln!(text, ".globl {name}\n.type {name}, %function\n{name}: {jump} {symbol}")
                    .expect("strings grow");
            }
        }
        // NVML's symbols have no version.
        let version = if prefix == "nvml" { "" } else { soname };
        fs::write(out.join("shim.s"), text).expect("OUT_DIR is writable");
        fs::write(out.join("shim.map"), format!("{version} {{ global: *{prefix}*; local: *; }};"))
            .expect("OUT_DIR is writable");
        let mut cc = compiler();
        cc.current_dir(&out).args(["-shared", "-nostdlib", "-s", "shim.s", CODE, "-o", soname]).args(&linker);
        run(cc.arg(format!(
            "-Wl,-soname,{soname},--version-script=shim.map,-rpath,$ORIGIN,-z,defs,-z,noexecstack"
        )));
        out.join(soname)
    });

    fs::write(out.join("shim.s"), format!(".text\n.globl main\nmain: {jump} anywarp_nvidia_smi\n"))
        .expect("OUT_DIR is writable");
    let mut cc = compiler();
    cc.current_dir(&out).args([
        "-s",
        "shim.s",
        CODE,
        "-o",
        "nvidia-smi",
        "-Wl,-rpath,$ORIGIN,-z,noexecstack",
    ]);
    run(cc.args(&linker));
    [code, out.join("nvidia-smi")].into_iter().chain(shims).collect()
}
