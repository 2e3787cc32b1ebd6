//! Whole programs: the C client and the Rust example, over lavapipe and over an impostor of NVIDIA's driver.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use xtask::Tool;

use crate::harness::{finish, has_vulkan, on_gpu, run, skip};

/// The CRC-32 of the example's pixels, as an H100 draws them.
const PICTURE: u32 = 0x51fe_481a;

/// The folder with the compiled C programs, if they can be run here.
fn programs() -> Option<&'static Path> {
    static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs");
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("vulkan");
        fs::create_dir_all(&folder).unwrap();
        fs::copy(sources.join("impostor.json"), folder.join("impostor.json")).unwrap();
        let headers = Tool::VulkanHeaders.is_available().then(|| Tool::VulkanHeaders.root().join("include"));
        let cc = |source: &str, flags: &[&str]| {
            let mut cc = Command::new("cc");
            cc.args(headers.iter().map(|folder| format!("-I{}", folder.display())));
            cc.arg(sources.join(source)).args(flags).current_dir(&folder).output().unwrap()
        };
        let client = cc("vulkan_launch.c", &["-o", "vulkan_launch", "-l:libvulkan.so.1"]);
        if headers.is_none() && !client.status.success() {
            return None;
        }
        for output in [client, cc("impostor.c", &["-o", "libcuda.so.1", "-shared", "-fPIC"])] {
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
        Some(folder)
    });
    let folder = has_vulkan().then(|| FOLDER.as_deref())?;
    if folder.is_none() {
        skip("Vulkan headers 1.3.269 or later, and micromamba to fetch them");
    }
    folder
}

fn example() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
        // `cargo xtask test` has built it, with every other executable of the workspace.
        let path = xtask::target_dir().join("debug/examples/vulkan");
        if std::env::var_os(xtask::EXECUTABLE_VARIABLE).is_none() || !path.exists() {
            let arguments =
                ["build", "--quiet", "--package", "anywarp", "--features", "vulkan", "--example", "vulkan"];
            xtask::run(xtask::cargo().args(arguments)).unwrap();
        }
        path
    });
    &PATH
}

/// Runs a program to whatever end over lavapipe in disguise, and gives the lines of its output.
fn over_impostor(pose: &str, device: &str, prepare: impl FnOnce(&mut Command, &Path)) -> Option<Vec<String>> {
    let folder = (!on_gpu()).then(programs)??;
    let mut command = run(&["--device", device]);
    command
        .env("IMPOSTOR", pose)
        .env("VK_INSTANCE_LAYERS", "VK_LAYER_TEST_impostor")
        .env("VK_LAYER_PATH", folder);
    let libraries =
        [folder.as_os_str(), &std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default()].join(":".as_ref());
    prepare(command.env("LD_LIBRARY_PATH", libraries).env("VK_LOADER_DRIVERS_SELECT", "*lvp*"), folder);
    Some(String::from_utf8_lossy(&command.output().unwrap().stdout).lines().map(str::to_owned).collect())
}

fn client(command: &mut Command, folder: &Path) {
    command.arg(folder.join("vulkan_launch"));
}

#[test]
fn the_c_client_passes_on_both_engines() {
    let Some(folder) = programs() else { return };
    let choices: &[&[&str]] = if on_gpu() { &[&[]] } else { &[&[], &["--engine", "interp"]] };
    for options in choices {
        let output = finish(run(options).arg(folder.join("vulkan_launch")));
        let expected = "extension version 2\ncomputeCapabilityMajor 9, computeCapabilityMinor 0\n\
            missing function: -3\nnot PTX: -3\nmodule from its cache: 0\nsubmission 0: 499505, expected 499505\n\
            submission 1: 499505, expected 499505\nsubmission 2: 499505, expected 499505\n";
        assert_eq!(output.out, expected);
    }
}

#[test]
fn the_example_draws_the_picture_that_a_gpu_draws() {
    if !has_vulkan() {
        return;
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    finish(run(&[]).arg(example()).arg(file.path()));
    let mut picture = png::Decoder::new(std::io::BufReader::new(file)).read_info().unwrap();
    let mut pixels = vec![0; picture.output_buffer_size().unwrap()];
    picture.next_frame(&mut pixels).unwrap();
    assert_eq!(crc32fast::hash(&pixels), PICTURE);
}

#[test]
fn over_binary_import_each_command_is_translated() {
    let Some(lines) = over_impostor("nvx", "gpu", client) else { return };
    let expected = [
        "extension version 2",
        "computeCapabilityMajor 8, computeCapabilityMinor 9",
        "driver: enable VK_NVX_binary_import",
        "driver: module of type 1000029000 from PTX",
        "driver: function of type 1000029001, bump in 10",
        "missing function: -3",
        "not PTX: -3",
        "driver: module of type 1000029000 from PTX",
        "module from its cache: 0",
        "driver: launch of type 1000029002, 20<<<(1, 1, 1), (32, 1, 1), 0>>> with 2 arguments ending in 0",
        "driver: launch of type 1000029002, 20<<<(1, 1, 1), (32, 1, 1), 0>>> with 2 arguments ending in 1",
    ];
    assert_eq!(lines[..expected.len().min(lines.len())], expected);
    assert_eq!(lines.iter().filter(|line| line.starts_with("driver: launch")).count(), 1000);
}

#[test]
fn a_driver_with_the_extension_gets_its_commands_and_its_own_cache() {
    let Some(mut lines) = over_impostor("nv", "gpu", client) else { return };
    lines.retain(|line| !line.starts_with("computeCapability"));
    let expected = [
        "extension version 1",
        "driver: enable VK_NV_cuda_kernel_launch",
        "driver: enable its feature",
        "driver: module of type 1000307000 from PTX",
        "driver: function of type 1000307001, bump in 10",
        "missing function: -3",
        "not PTX: -3",
        "driver: module of type 1000307000 from a cache",
        "module from its cache: 0",
        "driver: launch of type 1000307002, 20<<<(1, 1, 1), (32, 1, 1), 0>>> with 2 arguments ending in 0",
    ];
    assert_eq!(lines[..expected.len().min(lines.len())], expected);
}

#[test]
fn other_devices_do_not_get_the_extension() {
    // NVIDIA's driver needs its own CUDA driver, which `--device cpu` hides.
    for (pose, device) in [("other", "cpu"), ("other", "gpu"), ("nvx", "cpu"), ("nv", "cpu")] {
        let Some(lines) = over_impostor(pose, device, client) else { return };
        assert_eq!(lines, ["no device has VK_NV_cuda_kernel_launch"], "{pose} on the {device}");
    }
}

#[test]
fn without_the_layer_the_rust_api_uses_binary_import() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let bare = |command: &mut Command, _: &Path| {
        _ = command.env("ANYWARP_NO_VULKAN", "1").arg(example()).arg(file.path())
    };
    let Some(lines) = over_impostor("nvx", "gpu", bare) else { return };
    let expected = [
        "driver: enable VK_NVX_binary_import",
        "driver: module of type 1000029000 from PTX",
        "driver: function of type 1000029001, _Z5shadePKiP6uchar4ii in 10",
        "drawing on Impostor through VK_NVX_binary_import",
        "driver: launch of type 1000029002, 20<<<(60, 38, 1), (16, 16, 1), 0>>> with 4 arguments ending in 600",
        "driver: destroy 20",
        "driver: destroy 10",
        &format!("wrote {}", file.path().display()),
    ];
    let sorted = |mut lines: Vec<String>| {
        lines.sort();
        lines
    };
    // C and Rust buffer their output apart.
    assert_eq!(sorted(lines), sorted(expected.map(str::to_owned).to_vec()));
}
