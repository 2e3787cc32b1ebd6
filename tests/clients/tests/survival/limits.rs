//! Limits on addresses, cores and memory.

use std::fs;

use anywarp_clients::Run;
use tempfile::TempDir;

use crate::{survival, through_both_apis};

/// A machine with 64 cores, as glibc's allocator would see one too.
const LARGE: &str = "export MOCK_CORES=64 MALLOC_ARENA_MAX=512 MOCK_ROOT=/nowhere";

fn capped(mib: u32) -> String {
    format!("{LARGE} && ulimit -v {}", mib << 10)
}

/// A folder with these files, to stand for the root of the file system.
fn mock_root(files: &[(&str, &str)]) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }
    root
}

#[test]
fn eight_gigabytes_of_addresses_serve_a_thousand_streams_and_leave_the_program_room() {
    through_both_apis(&capped(8192), &["--engine", "jit"], "many_streams", |run| {
        run.env("HOST_MIB", "900").finish().printed("passed\n").said_nothing();
    });
}

#[test]
fn the_checker_works_within_a_limit_on_addresses() {
    let Some((program, _)) = survival() else { return };
    for mib in [1024, 8192] {
        let run = Run::subcommand("check", &[], "sh").arg("-c").arg(capped(mib) + " && exec \"$0\" plain");
        run.arg(&program).finish().printed("passed\n").said(&["no errors"]);
    }
}

#[test]
fn fewer_addresses_give_right_results_or_a_clear_error() {
    for mib in [48, 64, 96, 128, 192, 256, 384, 512, 640, 768, 1024, 1536, 2048, 4096] {
        through_both_apis(&capped(mib), &[], "plain", |run| {
            let outcome = run.finish();
            match outcome.status.code() {
                Some(1) if mib < 512 => outcome.said(&["`ulimit -v`"]),
                _ if mib < 4096 => outcome.printed("passed\n"),
                _ => outcome.printed("passed\n").said_nothing(),
            };
        });
    }
}

#[test]
fn a_stream_that_can_get_no_thread_is_refused_and_the_rest_carry_on() {
    through_both_apis(&capped(1024), &["--engine", "interp"], "more_waiting_streams_than_threads", |run| {
        run.finish().printed("passed\n").said(&["cannot start a thread", "`ulimit -v`"]);
    });
}

#[test]
fn a_cgroups_limits_size_the_device_and_stop_its_polling() {
    let version_2 = |cpu| {
        mock_root(&[
            ("proc/self/cgroup", "0::/pod/job\n"),
            ("sys/fs/cgroup/pod/cpu.max", cpu),
            ("sys/fs/cgroup/pod/memory.max", "2147483648\n"),
            ("sys/fs/cgroup/pod/job/cpu.max", "max 100000\n"),
            ("sys/fs/cgroup/pod/job/memory.max", "max\n"),
        ])
    };
    // A container of version 1 sees its own group at the root, under the name that the host has for it.
    let version_1 = mock_root(&[
        ("proc/self/cgroup", "5:cpuset:/\n4:memory:/docker/1f\n2:cpu,cpuacct:/docker/1f\n0::/\n"),
        ("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n"),
        ("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"),
        ("sys/fs/cgroup/memory/memory.limit_in_bytes", "1073741824\n"),
    ]);
    for (root, expected) in [
        (version_2("max 100000\n"), "11 helpers, 12 multiprocessors, 1536 MiB, polls"),
        (version_2("650000 100000\n"), "5 helpers, 6 multiprocessors, 1536 MiB, sleeps"),
        (version_1, "0 helpers, 4 multiprocessors, 768 MiB, sleeps"),
    ] {
        through_both_apis("export MOCK_CORES=12", &[], "describe", |run| {
            run.env("MOCK_ROOT", root.path()).finish().printed(&format!("{expected}\npassed\n"));
        });
    }
}

#[test]
fn a_full_device_refuses_allocations_and_still_runs_kernels() {
    for setup in ["true", "ulimit -v 4194304"] {
        through_both_apis(setup, &[], "out_of_device_memory", |run| {
            run.finish().printed("passed\n").said(&["cannot allocate", "are free"]);
        });
    }
}
