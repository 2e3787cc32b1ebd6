//! The PTX that compilers make of C++ gives the host's results, whatever their options.

use anywarp_clients::{ENGINES, Nvcc, Run, Tool, cached, file, have};

const OPTIMISED: Nvcc = Nvcc { flags: &["-arch=compute_90", "-lineinfo"], ..Nvcc::new(&["language.cu"]) };
const DEBUG: Nvcc = Nvcc { flags: &["-arch=compute_80", "-G"], ..OPTIMISED };

fn every_case_passes(program: Nvcc) {
    let Some(program) = program.build() else { return };
    for case in [
        "calls",
        "objects_outlive_their_kernel",
        "mathematics",
        "small_formats",
        "groups_and_barriers",
        "tensor_cores",
    ] {
        for engine in ENGINES {
            Run::new(&["--engine", engine], &program).arg(case).finish().printed("passed\n").said_nothing();
        }
    }
}

#[test]
fn optimised_code_with_line_information_matches_the_host() {
    every_case_passes(OPTIMISED);
}

#[test]
fn debug_code_matches_the_host() {
    every_case_passes(DEBUG);
}

#[test]
fn clangs_code_matches_the_host() {
    let Some(program) = OPTIMISED.build().filter(|_| have(Tool::Clang)) else { return };
    for level in ["-O0", "-O2"] {
        let ptx = cached(Tool::Clang, &["language.cu"], level, |output| {
            let mut clang = Tool::Clang.command();
            clang.args([
                "-x",
                "cuda",
                "-nocudainc",
                "-nocudalib",
                "--cuda-gpu-arch=sm_70",
                "--cuda-device-only",
                "-S",
                "-g",
                level,
            ]);
            xtask::run(clang.arg(file("programs/language.cu")).arg("-o").arg(output)).unwrap();
        });
        for engine in ENGINES {
            Run::new(&["--engine", engine], &program)
                .env("PTX", &ptx)
                .arg("calls_in_a_file")
                .finish()
                .printed("passed\n");
        }
    }
}
