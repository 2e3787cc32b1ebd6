//! `anywarp doctor`.

use crate::{Shell, assert_contains, machine};

struct Report {
    status: Option<i32>,
    text: String,
}

impl Report {
    fn of(shell: &Shell, settings: &str) -> Self {
        let output = shell.output(&format!("env {settings} $(command -v anywarp) doctor"));
        Self { status: output.status.code(), text: String::from_utf8(output.stdout).unwrap() }
    }

    #[track_caller]
    fn has(&self, subject: &str, state: &str, phrases: &[&str]) {
        let rows = self.text.replace("\n ", " ");
        let start = format!("{subject:<10}{state} ");
        let row = rows.lines().find(|row| row.starts_with(&start));
        assert_contains(row.unwrap_or_else(|| panic!("no `{start}` in:\n{}", self.text)), phrases);
    }
}

#[test]
fn each_thing_that_is_found_is_named() {
    let report = Report::of(
        &Shell::new(),
        "ANYWARP_DEVICES=2 ANYWARP_ARCH=sm_80 PATH=$CUDA/bin:$PATH LD_LIBRARY_PATH=$CUDA/lib",
    );
    report.has("anywarp", "ok", &[env!("CARGO_PKG_VERSION"), "cache/anywarp-libraries/"]);
    report.has("CPU", "ok", &["cpu:0 (", "cpu:1 (", "compute capability 8.0"]);
    report.has("LLVM", "ok", &["/libLLVM"]);
    report.has("nvcc", "ok", &["13.0.", "/bin/nvcc"]);
    report.has("NVRTC", "ok", &["13.0.", "/libnvrtc.so.13"]);
    report.has("cache", "ok", &["0 compiled kernels", "512 MiB", "cache/kernels"]);
    if std::env::var_os("CI").is_some() || report.text.contains("llvmpipe") {
        report.has("Vulkan", "ok", &["llvmpipe", "has VK_NV_cuda_kernel_launch with `--device cpu`"]);
    }
    assert_eq!(report.status, Some(0), "{}", report.text);
}

#[test]
fn what_is_missing_comes_with_its_command_and_is_no_failure() {
    let bare = "-i HOME=$PWD PATH=$PWD VK_DRIVER_FILES=$PWD/none.json VK_ICD_FILENAMES=$PWD/none.json";
    let report = Report::of(&Shell::new(), bare);
    report.has("Vulkan", "missing", &["help: ", "ulkan"]);
    if machine::can_hide_its_toolkit() {
        report.has("nvcc", "missing", &["help: ", "pip install", "nvcc,"]);
        report.has("NVRTC", "missing", &["help: ", "pip install nvidia-cuda-nvrtc"]);
    }
    assert_eq!(report.status, Some(0), "{}", report.text);
}

#[test]
fn the_libraries_headers_are_looked_for_beside_nvcc() {
    let shell = Shell::new();
    shell.ok("mkdir -p kit/bin kit/include; cp /bin/true kit/bin/nvcc; touch kit/include/cufft.h kit/include/nvml.h");
    let report = || Report::of(&shell, "PATH=$PWD/kit/bin:$PATH");
    report().has(
        "headers",
        "missing",
        &["cublas_v2.h, curand.h", "pip install 'cuda-toolkit[cublas,curand]"],
    );
    shell.ok("touch kit/include/cublas_v2.h kit/include/curand.h");
    report().has("headers", "ok", &["/kit"]);
}

#[test]
fn a_setting_that_does_not_work_fails() {
    let shell = Shell::new().file("text", "not a library");
    for (setting, subject, phrases) in [
        ("ANYWARP_LLVM=$PWD/text", "LLVM", ["/text", "help: unset ANYWARP_LLVM"]),
        ("ANYWARP_NVRTC=$PWD/text", "NVRTC", ["/text", "help: unset ANYWARP_NVRTC"]),
        ("ANYWARP_CACHE_LIMIT=lots", "cache", ["`lots`", "help: "]),
        ("ANYWARP_ARCH=sm_12", "CPU", ["cannot open", "cpu:0"]),
        ("PATH=$CUDA/bin", "nvcc", ["cannot compile", "help: "]),
    ] {
        let report = Report::of(&shell, setting);
        report.has(subject, "broken", &phrases);
        assert_eq!(report.status, Some(1), "{setting}");
    }
}

#[test]
fn a_cache_folder_that_was_passed_over_is_explained() {
    let shell = Shell::new();
    shell.ok("mkdir -m 777 open");
    let report = Report::of(&shell, "ANYWARP_CACHE_DIR=$PWD/open TMPDIR=$PWD");
    report.has("cache", "ok", &["/anywarp-", "/open", "help: export ANYWARP_CACHE_DIR="]);
}
