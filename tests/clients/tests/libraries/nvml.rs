//! NVML and `nvidia-smi`. `answers/nvml_statuses.tsv` is from an H200 with driver 580.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use anywarp_clients::{Outcome, Run, Tool, file, have};

#[test]
fn each_call_gets_a_gpus_status() {
    Run::new(&[], "python3").arg(file("programs/nvml_statuses.py")).finish().answered("nvml_statuses.tsv");
}

#[test]
fn pynvml_sees_what_the_driver_reports_and_leaves_it_unstarted() {
    if have(Tool::Nvml) {
        let python =
            Run::new(&["--devices", "3", "--arch", "sm_86"], "python3").env("PYTHONPATH", Tool::Nvml.root());
        let script = python.env("CUDA_VISIBLE_DEVICES", "2").arg("-B").arg(file("programs/nvml_agrees.py"));
        script.finish().printed("anywarp CPU (sm_86)\n").said_nothing();
    }
}

fn smi(arguments: &str) -> Outcome {
    Run::new(&["--devices", "2", "--arch", "sm_80"], "nvidia-smi").args(arguments.split_whitespace()).finish()
}

#[test]
fn nvidia_smi_lists_and_queries_as_scripts_expect() {
    let uuid = |slot| format!("GPU-0{slot}616e79-7761-7270-2d63-70752d646576");
    smi("-L")
        .printed(&[0, 1].map(|it| format!("GPU {it}: anywarp CPU (sm_80) (UUID: {})\n", uuid(it))).concat());
    smi("--query-gpu=index,gpu_name,compute_cap,memory.used,power.draw --format=csv").printed(
        "index, name, compute_cap, memory.used [MiB], power.draw [W]\n\
         0, anywarp CPU (sm_80), 8.0, 0 MiB, [N/A]\n1, anywarp CPU (sm_80), 8.0, 0 MiB, [N/A]\n",
    );
    for id in ["1", &uuid(1), "00000000:02:00.0", "1,1"] {
        smi(&format!("--query-gpu count,pci.bus_id,memory.used --format csv,noheader,nounits -i {id}"))
            .printed("2, 00000000:02:00.0, 0\n");
    }
    smi("--query-compute-apps=pid,used_memory --format=csv").printed("pid, used_gpu_memory [MiB]\n");

    let table = smi("");
    assert!(table.succeeded().stdout.lines().skip(1).all(|line| line.len() == 91), "{table}");
    for (outcome, part) in [
        (table, "Driver Version: 580.65.06      CUDA Version: 13.0"),
        (smi("-q"), "Product Architecture                               : Ampere"),
        (smi("-q -d MEMORY"), "FB Memory Usage"),
        (smi("--version"), "CUDA Version        : 13.0"),
    ] {
        assert!(outcome.succeeded().stdout.contains(part), "{outcome}");
    }
}

#[test]
fn nvidia_smi_refuses_with_nvidias_exit_statuses() {
    for (arguments, status, part) in [
        ("-i 9", 6, "No devices were found"),
        ("--query-gpu=bogus --format=csv", 2, "Field \"bogus\" is not a valid field"),
        ("--query-gpu=name --format=json", 2, "\"json\""),
        ("-i 0 -L", 2, "-i"),
        ("--bogus", 255, "--bogus is not recognized"),
    ] {
        let outcome = smi(arguments);
        assert!(outcome.status.code() == Some(status) && outcome.stdout.contains(part), "{outcome}");
    }
    let outcome = Run::new(&[], "nvidia-smi").env("ANYWARP_DEVICES", "many").finish();
    assert!(outcome.status.code() == Some(9) && outcome.stdout.contains("ANYWARP_DEVICES"), "{outcome}");
}

#[test]
fn our_nvidia_smi_comes_before_another_only_on_the_cpu() {
    let folder = tempfile::tempdir().unwrap();
    let theirs = folder.path().join("nvidia-smi");
    fs::write(&theirs, "#!/bin/sh\necho theirs\n").unwrap();
    fs::set_permissions(&theirs, fs::Permissions::from_mode(0o755)).unwrap();
    for (device, expected) in [("cpu", "0\n"), ("gpu", "theirs\n")] {
        let run = Run::new(&["--device", device], "nvidia-smi").env("PATH", folder.path());
        run.args(["--query-gpu=index", "--format=csv,noheader"]).finish().printed(expected);
    }
}
