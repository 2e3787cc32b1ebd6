//! Every way of launching a kernel works, and gets an H100's answers.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anywarp_clients::{ENGINES, Nvcc, Run, Runtime, Tool, cached, file, have, lib_dir};

#[track_caller]
fn answers_as_an_h100(tool: Tool, source: &str, answers: &str) {
    let Some(program) = (Nvcc { tool, ..Nvcc::new(&[source]) }).build() else { return };
    for engine in ENGINES {
        Run::new(&["--engine", engine], &program).finish().answered(answers);
    }
}

#[test]
fn runtime_13_answers_launches_as_an_h100_does() {
    answers_as_an_h100(Tool::Cuda13, "runtime_rules.cu", "runtime_rules.13.tsv");
}

#[test]
fn runtime_12_answers_launches_as_an_h100_does() {
    answers_as_an_h100(Tool::Nvcc12, "runtime_rules.cu", "runtime_rules.12.tsv");
}

#[test]
fn runtime_13_answers_odd_arguments_as_an_h100_does() {
    answers_as_an_h100(Tool::Cuda13, "runtime_edges.cu", "runtime_edges.13.tsv");
}

#[test]
fn runtime_12_answers_odd_arguments_as_an_h100_does() {
    answers_as_an_h100(Tool::Nvcc12, "runtime_edges.cu", "runtime_edges.12.tsv");
}

const ROUTES: Nvcc = Nvcc { runtime: Runtime::Anywarp, ..Nvcc::new(&["routes.cu"]) };

#[test]
fn one_cooperative_launch_runs_on_two_devices() {
    let Some(program) = ROUTES.build() else { return };
    Run::new(&["--devices", "2"], program).arg("two_devices").finish().printed("passed\n");
}

#[test]
fn every_route_gives_the_same_bytes() {
    let Some(ptx) = (Nvcc { flags: &["-arch=compute_90", "-ptx"], ..ROUTES }).build() else { return };
    for program in [Tool::Cuda13, Tool::Nvcc12].into_iter().filter_map(|tool| Nvcc { tool, ..ROUTES }.build())
    {
        for engine in ENGINES {
            let outcome =
                Run::new(&["--engine", engine], &program).arg("all").env("ROUTES_PTX", &ptx).finish();
            assert_eq!(
                outcome.succeeded().said_nothing().stdout.matches("\tsame\n").count(),
                70,
                "{outcome}"
            );
            assert!(!outcome.stdout.contains("differs"), "{outcome}");
        }
    }
}

/// Compiles the two sides apart, as clang's driver would need NVIDIA's tools to join them.
fn legacy_program(major: u32) -> PathBuf {
    cached(Tool::Clang, &["legacy.cu"], major, |output| {
        let clang = |side: &[&str], made: &Path| {
            let mut clang = Tool::Clang.command();
            clang.args(["-x", "cuda", "-nocudainc", "-nocudalib", "--cuda-gpu-arch=sm_70", "-O1", "-fPIC"]);
            // clang chooses how to launch by the version of any toolkit that it finds.
            clang.arg("--cuda-path=/nowhere");
            xtask::run(clang.args(side).arg(file("programs/legacy.cu")).arg("-o").arg(made)).unwrap();
        };
        let (ptx, object) = (output.with_extension("ptx"), output.with_extension("o"));
        clang(&["--cuda-device-only", "-S"], &ptx);
        fs::write(&ptx, fs::read_to_string(&ptx).unwrap() + "\0").unwrap();
        clang(
            &[
                "--cuda-host-only",
                "-c",
                "-Xclang",
                "-fcuda-include-gpubinary",
                "-Xclang",
                ptx.to_str().unwrap(),
            ],
            &object,
        );
        let runtime = lib_dir().join(format!("libcudart.so.{major}"));
        xtask::run(Command::new("c++").arg(object).arg(runtime).arg("-o").arg(output)).unwrap();
    })
}

#[test]
fn the_legacy_launch_that_clang_emits_works_and_nests() {
    if !have(Tool::Clang) {
        return;
    }
    for (major, bad_shape) in [(12, "cudaErrorInvalidConfiguration"), (13, "cudaErrorInvalidValue")] {
        let program = legacy_program(major);
        let image = String::from_utf8_lossy(&fs::read(&program).unwrap()).into_owned();
        assert!(!image.contains("cudaLaunchKernel") && !image.contains("__cudaRegisterFatBinaryEnd"));
        let expected = format!(
            "cudaSetDoubleForDevice\tcudaSuccess\n\
             cudaThreadSynchronize\tcudaSuccess\n\
             nested\t1207 1210 113 116 119 122\n\
             cudaSetDoubleForHost\tcudaSuccess\n\
             no arguments\tcudaSuccess\n\
             block 2000\t{bad_shape}\n\
             launch without a configuration\tcudaErrorMissingConfiguration\n\
             argument without a configuration\tcudaErrorMissingConfiguration\n\
             argument past the limit\tcudaErrorInvalidValue\n\
             argument that the kernel lacks\tcudaErrorLaunchOutOfResources\n\
             stack limit\t4096\n\
             cudaThreadExit\tcudaSuccess\n"
        );
        for engine in ENGINES {
            Run::new(&["--engine", engine], &program)
                .finish()
                .printed(&expected)
                .said(&["`fill(char, double, int*, short)`"]);
        }
    }
}

const GENERATIONS: Nvcc = Nvcc { flags: &[], ..Nvcc::new(&["generations.cu"]) };

#[test]
fn a_launch_too_large_for_a_t4_fails_under_its_architecture() {
    let Some(program) = GENERATIONS.build() else { return };
    let run = |arch| Run::new(&["--arch", arch], &program).arg("large_shared_memory").finish();
    run("sm_80").printed("cudaSuccess\npassed\n");
    run("sm_75").printed("cudaErrorInvalidValue\npassed\n").said(&["100000", "65536"]);
}

#[test]
fn visible_devices_hides_the_others() {
    let Some(program) = GENERATIONS.build() else { return };
    for (visible, count) in [("0,1,2", 3), ("2,0", 2), ("", 0)] {
        let run =
            Run::new(&["--devices", "3", "--arch", "sm_86"], &program).env("CUDA_VISIBLE_DEVICES", visible);
        let expected = "sm_86 with 101376 bytes of shared memory\n".repeat(count) + "passed\n";
        run.arg("list_devices").finish().printed(&expected);
    }
}
