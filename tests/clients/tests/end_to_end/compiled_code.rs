//! The code that runs is the code that a GPU would run. Each expected output is an H200's.

use std::path::Path;

use anywarp_clients::{ENGINES, Nvcc, Outcome, Run, Runtime, Tool, have};

fn on_each_engine(nvcc: Nvcc<'_>, check: impl Fn(&Outcome)) {
    let Some(program) = nvcc.build() else { return };
    ENGINES.iter().for_each(|engine| check(&Run::new(&["--engine", engine], &program).finish()));
}

#[track_caller]
fn prints(source: &str, flags: &[&str], expected: &str) {
    on_each_engine(Nvcc { flags, ..Nvcc::new(&[source]) }, |run| _ = run.printed(expected).said_nothing());
}

#[test]
fn ptx_for_hopper_alone_wins_over_earlier_ptx() {
    let flags = ["-gencode=arch=compute_80,code=compute_80", "-gencode=arch=compute_90a,code=compute_90a"];
    prints("best_ptx.cu", &flags, "42\n");
}

#[test]
fn machine_code_stands_for_the_ptx_that_it_was_made_from() {
    let flags =
        ["-gencode=arch=compute_80,code=[sm_90,compute_80]", "-gencode=arch=compute_90a,code=compute_90a"];
    for tool in [Tool::Cuda13, Tool::Nvcc12] {
        on_each_engine(Nvcc { tool, flags: &flags, ..Nvcc::new(&["best_ptx.cu"]) }, |run| {
            run.printed("0\n").said_nothing();
        });
    }
}

#[test]
fn other_ptx_runs_in_place_of_machine_code_only_if_that_is_forced() {
    let flags = ["-gencode=arch=compute_90a,code=sm_90a", "-gencode=arch=compute_90,code=compute_90"];
    let Some(program) = Nvcc { flags: &flags, ..Nvcc::new(&["best_ptx.cu"]) }.build() else { return };
    Run::new(&[], &program).finish().said(&["-gencode arch=compute_90a,code=compute_90a"]);
    Run::new(&[], &program).env("CUDA_FORCE_PTX_JIT", "1").finish().printed("0\n").said_nothing();
}

#[test]
fn an_optimised_build_fuses() {
    prints("unfused.cu", &["-arch=sm_90"], "0x1p-24 0x1p-12\n");
}

#[test]
fn a_debug_build_does_not_fuse() {
    prints("unfused.cu", &["-arch=sm_90", "-G"], "0x0p+0 0x0p+0\n");
}

#[test]
fn a_build_without_fmad_does_not_fuse_halves_either() {
    prints("unfused.cu", &["-arch=sm_90", "-fmad=false"], "0x0p+0 0x0p+0\n");
}

#[test]
fn an_assembler_that_does_not_optimise_leaves_only_what_the_compiler_fused() {
    prints("unfused.cu", &["-arch=compute_90", "-Xptxas=-O0"], "0x1p-24 0x0p+0\n");
}

fn compiles_at_run_time(flags: &[&str], more_libraries: &Path) -> Option<Outcome> {
    let flags = [&["-arch=compute_90", "-l:libnvrtc.so.13"], flags].concat();
    let nvcc = Nvcc { flags: &flags, runtime: Runtime::Anywarp, ..Nvcc::new(&["unfused_at_run_time.cu"]) };
    let libraries = std::env::join_paths([more_libraries, &Tool::Cuda13.root().join("lib")]).unwrap();
    Some(Run::new(&[], nvcc.build()?).env("LD_LIBRARY_PATH", libraries).finish())
}

#[test]
fn the_options_of_nvrtc_and_of_the_driver_decide_what_is_fused() {
    if let Some(run) = compiles_at_run_time(&[], &Tool::Cuda13.root().join("lib")) {
        run.answered("unfused_at_run_time.tsv");
    }
}

#[test]
fn the_options_of_nvjitlink_decide_what_is_fused() {
    if !have(Tool::NvJitLink) {
        return;
    }
    let [include, lib] =
        ["include", "lib"].map(|name| Tool::NvJitLink.root().join(name).display().to_string());
    let flags = ["-DLINKER", "-I", &include, "-L", &lib, "-l:libnvJitLink.so.13"];
    if let Some(run) = compiles_at_run_time(&flags, Path::new(&lib)) {
        run.printed("-O3\tfused\n-O0\tapart\n-g\tapart\n-fma=0\tfused\n-Xptxas=--fmad=false\tapart\n");
    }
}

#[test]
fn a_reciprocal_of_a_double_can_have_both_a_rounding_and_ftz() {
    prints("rare_forms.cu", &["-arch=sm_90"], "0x1.5555555555555p-2 0x1.5555555555556p-2\n");
}

#[test]
fn every_route_counts_clusters_for_a_kernel_with_a_block_size() {
    let nvcc = Nvcc { runtime: Runtime::Anywarp, ..Nvcc::new(&["blocks_are_clusters.cu"]) };
    on_each_engine(nvcc, |run| _ = run.answered("blocks_are_clusters.tsv"));
}

/// A frame of this function takes 16 bytes on a GPU.
#[test]
fn recursion_overflows_at_the_depth_where_a_gpus_stack_does() {
    let Some(program) = Nvcc::new(&["recursion.cu"]).build() else { return };
    for engine in ENGINES {
        for (case, limit, deepest) in [
            ("plain", 1024, 64),
            ("with_variables", 1024, 32),
            ("raised", 4096, 256),
            ("after_large", 4000, 250),
        ] {
            let run = |depth: u32| {
                Run::new(&["--engine", engine], &program).args([case, &depth.to_string()]).finish()
            };
            run(deepest).printed(&format!("{limit} 0\n")).said_nothing();
            run(deepest + 1).printed(&format!("{limit} 700\n")).said(&["cudaLimitStackSize"]);
        }
    }
}

/// The depths are an H200's. The least frames that the PTX allows would let most of these go deeper.
#[test]
fn frames_are_as_large_as_ptxas_makes_them_in_each_kind_of_build() {
    for (flags, depths) in [(&[][..], [64, 32, 25]), (&["-G"], [42, 32, 19]), (&["-rdc=true"], [64, 32, 21])]
    {
        let Some(program) = (Nvcc { flags, ..Nvcc::new(&["recursion.cu"]) }).build() else { return };
        for (case, deepest) in ["plain", "forked", "mutual"].into_iter().zip(depths) {
            let run = |depth: u32| {
                let run = Run::new(&["--engine", "interp"], &program).args([case, &depth.to_string()]);
                run.env("ANYWARP_PTXAS", xtask::cuda_toolkit().join("bin/ptxas")).finish()
            };
            run(deepest).printed("1024 0\n");
            run(deepest + 1).printed("1024 700\n");
        }
    }
}
