//! cuFFT. `answers/fft_*.tsv` are what the programs printed with NVIDIA's cuFFT 12.0 on an H200.

use std::fs;
use std::os::unix::fs::symlink;

use anywarp_clients::{Run, Tool, file, have, with_libraries};
use serde_json::Value;

/// The recorded answers, with ours in place of those that are meant to differ.
fn answers(name: &str, differences: &[(&str, &str)]) -> String {
    let mut text = fs::read_to_string(file("answers").join(name)).unwrap();
    for (case, ours) in differences {
        let line = text.lines().find(|line| line.starts_with(&format!("{case}\t"))).unwrap().to_owned();
        text = text.replace(&line, &format!("{case}\t{ours}"));
    }
    text
}

#[test]
fn each_call_gets_a_gpus_status_and_a_refusal_is_explained() {
    let Some(program) = with_libraries(13, "fft_statuses.cpp", &["-lcufft"]) else { return };
    // NVIDIA's checks only the first size, and makes plans for which there can be no data. These are refused here.
    let impossible = [
        "cufftPlan2d(&p, 4, -4, CUFFT_C2C)",
        "cufftPlan3d(&p, 4, 4, 0, CUFFT_C2C)",
        "cufftPlan3d(&p, 1 << 30, 1 << 30, 1 << 30, CUFFT_C2C)",
        "cufftMakePlan2d(fresh(), 4, 0, CUFFT_C2C, &size)",
        "cufftMakePlanMany64(fresh(), 1, L({1LL << 62}), 0, 1, 8, 0, 1, 8, CUFFT_C2C, 16, &size)",
        "cufftEstimate2d(4, 0, CUFFT_C2C, &size)",
    ];
    Run::new(&[], program).finish().printed(&answers("fft_statuses.tsv", &impossible.map(|case| (case, "8")))).said(&[
        "anywarp: cufftPlan1d: batch is 0, and must be at least 1",
        "anywarp: cufftPlanMany: rank is 4, and must be 1, 2 or 3",
        "anywarp: cufftPlanMany: istride is -1, and must be at least 1",
        "anywarp: cufftExecC2C: the direction is 2, and it must be CUFFT_FORWARD (-1) or CUFFT_INVERSE (1)",
        "must be aligned to 8 bytes",
        "help: give it one with cufftSetWorkArea",
    ]);
}

#[test]
fn every_kind_and_layout_gives_a_gpus_result() {
    let Some(program) = with_libraries(13, "fft_results.cpp", &["-lcufft", "-O1"]) else { return };
    // The GPU happens to spare this input, though not that of 6x1.
    let may_change = ["f32", "f64"].map(|it| format!("{it} C2R apart of 4x1x1, 1 times, -/0/0 to -/0/0"));
    Run::new(&[], program).env("ANYWARP_THREADS", "3").finish().printed(&answers(
        "fft_results.tsv",
        &may_change.each_ref().map(|case| (&**case, "right, and changed its input")),
    ));
}

#[test]
fn the_checker_sees_exactly_the_elements_of_a_transform() {
    let Some(program) = with_libraries(12, "fft_checked.cpp", &["-l:libcufft.so.11"]) else { return };
    for (case, expected) in [
        ("clean_interleaved", None),
        ("clean_unset_padding", None),
        ("clean_shared_input", None),
        ("short_spectrum", Some(["out-of-bounds", "odata"])),
        ("short_by_one", Some(["out-of-bounds", "idata"])),
        ("gaps_stay_unset", Some(["unset-read", "idata"])),
        ("overwritten_input", Some(["stream-race", "cufftExecC2R"])),
        ("shared_work_area", Some(["stream-race", "work area"])),
    ] {
        let outcome = Run::subcommand("check", &["--format", "json", "--quiet"], &program).arg(case).finish();
        let report: Value = serde_json::from_str(&outcome.stderr).unwrap_or_else(|_| panic!("{outcome}"));
        match (&report["findings"].as_array().unwrap()[..], expected) {
            ([], None) => _ = outcome.succeeded(),
            ([first, ..], Some([kind, name])) => {
                assert!(first["kind"] == kind && first.to_string().contains(name), "{outcome}");
            }
            _ => panic!("{outcome}"),
        }
    }
}

#[test]
fn a_plan_for_several_devices_has_the_manuals_orders_and_the_results_of_one() {
    let Some(program) = with_libraries(13, "fft_devices.cpp", &["-lcufft"]) else { return };
    let run = |subcommand| Run::subcommand(subcommand, &["--devices", "4"], &program);
    for subcommand in ["run", "check"] {
        run(subcommand).finish().printed("done\n").said(&[
            "part 0 of input has 120 bytes, and the plan needs 144",
            "input is on the devices [1, 0], and the plan is for [1, 0, 3]",
            "the sizes are [31, 32], and on several devices the first two must be at least 32",
        ]);
    }
    run("check").arg("race").finish().said(&["[stream-race]"]);
}

/// Why a step is refused here, whatever an H200 answers.
fn reason_to_refuse(case: &str, step: &str) -> Option<&'static str> {
    let overruns = ["real batch in format 0", "batch of spectra in format 1"].contains(&case);
    let reasons = [
        (case.contains("batch") && step.starts_with("copy"), "it copies nothing"),
        (overruns && step.starts_with("transform"), "the result does not fit"),
        (case.ends_with("for more devices"), "the descriptor lacks parts"),
        (case == "lines on 16" && step.starts_with("refused"), "the manual's least size is 1,024"),
        (case == "strides", "the results are wrong"),
    ];
    reasons.into_iter().find(|(applies, _)| *applies).map(|(_, reason)| reason)
}

#[test]
fn a_plan_for_several_devices_gets_a_gpus_statuses_and_factors() {
    let Some(program) = with_libraries(13, "fft_device_statuses.cpp", &["-lcufft"]) else { return };
    let (outcome, recorded) = (Run::new(&[], program).finish(), answers("fft_device_statuses.tsv", &[]));
    assert_eq!(outcome.stdout.lines().count(), recorded.lines().count(), "{outcome}");
    for (ours, theirs) in outcome.stdout.lines().zip(recorded.lines()) {
        // The format that a step leaves is part of it.
        let rows = [ours, theirs].map(|row| row.replace(", to ", " to "));
        let [(case, ours), (_, theirs)] = rows.each_ref().map(|row| row.split_once('\t').unwrap());
        let expected = Vec::from_iter(theirs.split(", "));
        // NVIDIA's gives a descriptor with no memory in a format that the plan lacks, and each use of it fails.
        let has_no_use = theirs.starts_with("malloc 0, bytes 0,");
        assert!(ours.split(", ").count() == expected.len() || has_no_use, "{case}: {ours}");
        for (step, expected) in ours.split(", ").zip(expected) {
            let is_refused = !step.contains(" 0") && (has_no_use || reason_to_refuse(case, step).is_some());
            assert!(step == expected || is_refused, "{case}: {ours}, where a GPU has {theirs}");
        }
    }
}

#[test]
fn each_file_has_its_own_releases_version() {
    let script = "from ctypes import *\nv = c_int()\nfor n in 11, 12: CDLL(f'libcufft.so.{n}').cufftGetVersion(byref(v)); print(v.value)";
    Run::new(&[], "python3").args(["-c", script]).finish().printed("11401\n12000\n");
}

#[test]
fn callbacks_get_a_gpus_offsets_and_statuses() {
    if !have(Tool::Cuda13) || !have(Tool::NvJitLink) {
        return;
    }
    let folder = Tool::Cuda13.root().join("lib");
    let nvrtc = folder.join("libnvrtc.so.13");
    let Some(program) = with_libraries(13, "fft_callbacks.cpp", &["-lcufft", nvrtc.to_str().unwrap()]) else {
        return;
    };
    // NVIDIA's gives a callback for real numbers the parts of complex ones.
    let refused = [("a real load for complex input", "0 5"), ("two loads", "0 0 5")];
    // nvJitLink is in a virtual environment that is not active, where the program is a link, as `python` is.
    let venv = tempfile::tempdir().unwrap();
    let [linked, wheel] =
        ["bin/program", "lib/python3.11/site-packages/nvidia/cu13"].map(|it| venv.path().join(it));
    for (original, link) in [(program, &linked), (Tool::NvJitLink.root(), &wheel)] {
        fs::create_dir_all(link.parent().unwrap()).and_then(|()| symlink(original, link)).unwrap();
    }
    let run = Run::new(&[], linked).env("LD_LIBRARY_PATH", folder);
    run.finish().printed(&answers("fft_callbacks.tsv", &refused)).said(&[
        "_Z5other",
        "is for elements of double2, and the plan's output has float2",
        "must be a C identifier",
    ]);
}
