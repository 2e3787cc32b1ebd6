//! cuBLAS and cuBLASLt give a GPU's answers, and are work on a stream like any other.

use std::fs;
use std::path::PathBuf;

use anywarp_clients::{Nvcc, Outcome, Run, Tool, file, have, lib_dir};
use serde_json::Value;

fn python(script: &str) -> Option<Run> {
    let python = || Run::new(&[], "python3").env("PYTHONPATH", Tool::Python.root()).arg("-B");
    have(Tool::Python).then(|| python().arg(file("cublas").join(script)).env("OPENBLAS_NUM_THREADS", "1"))
}

fn program(major: u32) -> Option<PathBuf> {
    let (tool, headers) =
        if major == 12 { (Tool::Nvcc12, Tool::Libraries12) } else { (Tool::Cuda13, Tool::Libraries13) };
    let include = have(headers).then(|| format!("-I{}", headers.root().join("include").display()))?;
    let [folder, blas, light] = [
        format!("-L{}", lib_dir().display()),
        format!("-l:libcublas.so.{major}"),
        format!("-l:libcublasLt.so.{major}"),
    ];
    Nvcc { tool, flags: &["-arch=compute_90", &include, &folder, &blas, &light], ..Nvcc::new(&["cublas.cu"]) }
        .build()
}

#[test]
fn statuses_and_results_are_those_of_an_h200() {
    let Some(run) = python("answers.py") else { return };
    let outcome = run.env("ANYWARP_QUIET", "1").finish();
    outcome.printed(&fs::read_to_string(file("cublas/h200.tsv")).unwrap());
}

#[test]
fn what_a_gpu_does_not_reliably_run_is_refused() {
    let Some(run) = python("answers.py") else { return };
    let outcome = run.arg("stricter").finish();
    let entries = outcome.succeeded().stdout.lines().flat_map(|line| line.split('\t').skip(1));
    let answers = Vec::from_iter(entries.map(|entry| entry.rsplit_once(':').unwrap().1));
    assert!(
        answers.len() > 100 && answers.iter().all(|it| ["7", "7/7", "15", "15/15"].contains(it)),
        "{outcome}"
    );
}

#[test]
fn results_do_not_depend_on_the_number_of_threads() {
    let [Some(one), Some(three)] =
        ["1", "3"].map(|count| Some(python("threads.py")?.env("ANYWARP_THREADS", count).finish()))
    else {
        return;
    };
    assert_eq!(
        one.succeeded()
            .stdout
            .split_whitespace()
            .filter(|it| u32::from_str_radix(it, 16).is_ok() && it.len() == 8)
            .count(),
        4
    );
    three.printed(&one.stdout);
}

#[test]
fn programs_built_with_either_versions_headers_run() {
    for program in [12, 13].into_iter().filter_map(program) {
        for case in ["correct_versions", "correct_graph", "bias"] {
            Run::new(&[], &program).arg(case).finish().printed("passed\n").said_nothing();
        }
    }
}

#[test]
fn a_refusal_gives_the_value_and_the_rule() {
    let Some(program) = program(13) else { return };
    Run::new(&[], program).arg("correct_refusals").finish().printed("passed\n").said(&[
        "cublasSgemm: lda is 2, and must be at least 8: A has 8 rows as it is stored",
        "cublasGemmEx: the inputs are CUDA_R_16BF and the result is CUDA_R_16BF, but computing in CUDA_R_16F allows only",
    ]);
}

#[test]
fn the_log_of_cublaslt_goes_where_it_is_sent() {
    let Some(program) = program(13) else { return };
    let product = "m=8 n=8 k=8 batch=1 inputs=CUDA_R_32F result=CUDA_R_32F compute=CUDA_R_32F";
    let expected = format!("[cublasLt][Trace][cublasLtMatmul] {product}\n2 cublasLtMatmul\npassed\n");
    Run::new(&[], program).arg("correct_log").finish().printed(&expected);
}

#[test]
fn a_wild_size_faults_at_once() {
    let Some(program) = program(13) else { return };
    let outcome = Run::new(&[], program).arg("wild_size").env("BUG", "1").finish();
    outcome.printed("passed\n").said(&["cublasStpmv failed: cannot read `AP`"]);
}

fn findings(outcome: &Outcome) -> Vec<Value> {
    let report: Value = serde_json::from_str(&outcome.stderr).unwrap_or_else(|_| panic!("{outcome}"));
    report["findings"].as_array().unwrap().clone()
}

#[test]
fn check_finds_each_bug_in_its_call_and_none_in_its_twin() {
    let Some(program) = program(13) else { return };
    let check = |case| Run::subcommand("check", &["--format", "json", "--quiet"], &program).arg(case);
    for (case, kind, call) in [
        ("leading_dimension", "out-of-bounds", "cublasSgemm"),
        ("unset_result", "unset-read", "cublasSgemm"),
        ("race_with_a_kernel", "stream-race", "cublasSgemm"),
        ("triangle", "unset-read", "cublasStrmm"),
        ("increments", "stream-race", "cublasSscal"),
        ("member_of_a_batch", "out-of-bounds", "cublasSgemmBatched"),
        ("bias", "out-of-bounds", "cublasLtMatmul"),
    ] {
        assert_eq!(findings(check(case).finish().printed("passed\n")), [] as [Value; 0], "{case}");
        let outcome = check(case).env("BUG", "1").finish();
        let found = findings(&outcome);
        assert!(
            !found.is_empty() && found.iter().all(|it| it["kind"] == kind && it.to_string().contains(call)),
            "{outcome}"
        );
    }
    assert!(findings(check("correct_graph").finish().printed("passed\n")).is_empty());
}

#[test]
fn each_launch_of_a_captured_call_is_in_the_timeline() {
    let Some(program) = program(13) else { return };
    let trace = tempfile::NamedTempFile::new().unwrap();
    Run::new(&["--trace", trace.path().to_str().unwrap()], program).arg("correct_graph").finish().succeeded();
    let trace: Value = serde_json::from_slice(&fs::read(trace).unwrap()).unwrap();
    let count =
        |name: &str| trace["traceEvents"].as_array().unwrap().iter().filter(|it| it["name"] == name).count();
    assert_eq!((count("cublasSscal"), count("cublasSasum")), (4, 2));
}
