//! A kernel has the registers that it has on an H100, and they limit its launches as they do there.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anywarp_clients::{ENGINES, Nvcc, Run, Runtime, Tool};

const LIMITS: Nvcc =
    Nvcc { flags: &["-arch=sm_90"], runtime: Runtime::Anywarp, ..Nvcc::new(&["register_limits.cu"]) };

fn ptxas() -> PathBuf {
    Tool::Cuda13.root().join("bin/ptxas")
}

fn run(program: &Path, case: &str) -> Run {
    Run::new(&["--engine", "interp"], program).arg(case).env("ANYWARP_PTXAS", ptxas())
}

#[test]
fn a_block_that_needs_too_many_is_refused_with_ptxas_on_the_path() {
    let Some(program) = Nvcc { flags: &["-arch=sm_90"], ..Nvcc::new(&["registers.cu"]) }.build() else {
        return;
    };
    let path = format!("{}/bin:{}", Tool::Cuda13.root().display(), std::env::var("PATH").unwrap());
    for engine in ENGINES {
        let outcome = Run::new(&["--engine", engine], &program).env("PATH", &path).finish();
        outcome.printed("limited\n0\n701\n").said(&[
            "`mix(float*, int)`",
            "128 registers",
            "at most 512 threads",
        ]);
    }
}

#[test]
fn the_options_of_the_build_decide_the_count() {
    let (one, two) = (LIMITS.sources, &["register_limits.cu", "register_callee.cu"][..]);
    for (name, sources, flags) in [
        ("plain", one, LIMITS.flags),
        ("limited", one, &["-arch=sm_90", "-maxrregcount=48"]),
        ("debug", one, &["-arch=sm_90", "-G"]),
        ("relocatable", two, &["-arch=sm_90", "-rdc=true"]),
    ] {
        let Some(program) = Nvcc { sources, flags, ..LIMITS }.build() else { return };
        run(&program, "kernels").finish().answered(&format!("registers.{name}.tsv"));
    }
}

#[test]
fn occupancy_cooperative_launches_and_graphs_follow_the_count() {
    let Some(program) = LIMITS.build() else { return };
    run(&program, "routes").finish().answered("registers.routes.tsv");
}

#[test]
fn the_drivers_options_decide_the_count_of_what_it_compiles() {
    let Some(program) = LIMITS.build() else { return };
    let image = |flags| Nvcc { flags, ..LIMITS }.build().unwrap();
    run(&program, "jit_options")
        .env("PTX", image(&["-arch=compute_90", "-ptx"]))
        .env("BUILT", image(&["-arch=sm_90", "-fatbin"]))
        .env("LIMITED", image(&["-arch=compute_90", "-maxrregcount=48", "-fatbin"]))
        .finish()
        .answered("registers.options.tsv");
}

/// Runs cases with an empty cache, and a script in place of ptxas that notes each call.
struct Watched(tempfile::TempDir, PathBuf);

impl Watched {
    fn new(script: &str) -> Option<Self> {
        let watched = Self(tempfile::tempdir().unwrap(), LIMITS.build()?);
        let file = watched.0.path().join("ptxas");
        fs::write(&file, format!("#!/bin/sh\necho \"$@\" >>\"$0.log\"\n{script}\n")).unwrap();
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
        Some(watched)
    }

    fn run(&self, case: &str) -> anywarp_clients::Outcome {
        let run = run(&self.1, case).env("ANYWARP_CACHE_DIR", self.0.path().join("cache"));
        run.env("ANYWARP_PTXAS", self.0.path().join("ptxas")).finish()
    }

    fn calls(&self) -> usize {
        fs::read_to_string(self.0.path().join("ptxas.log")).map_or(0, |log| log.lines().count())
    }
}

#[test]
fn ptxas_runs_only_for_a_launch_at_risk_and_only_once() {
    let Some(watched) = Watched::new(&format!("exec '{}' \"$@\"", ptxas().display())) else { return };
    watched.run("only_launch").printed("passed\n").said_nothing();
    assert_eq!(watched.calls(), 0);
    for _ in 0..2 {
        watched.run("at_risk").printed("701\n701\npassed\n");
        assert_eq!(watched.calls(), 1);
    }
}

#[test]
fn with_no_count_a_launch_at_risk_runs_and_is_warned_of_once() {
    let Some(watched) = Watched::new("echo 'ptxas info : a new way to say it' >&2") else { return };
    watched.run("only_launch").printed("passed\n").said_nothing();
    let outcome = watched.run("at_risk");
    outcome
        .printed("0\n0\npassed\n")
        .said(&["a GPU may refuse this launch of `heavy`", "a new way to say it"]);
    assert_eq!(outcome.stderr.matches("anywarp: ").count(), 1, "{outcome}");
}
