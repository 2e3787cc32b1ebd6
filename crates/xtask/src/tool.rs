//! The third-party programs, and how each is installed.

use std::env;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{run, target_dir};

/// A third-party program or set of files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    /// CUDA 13 as PyPI ships it: `bin/nvcc`, `include/`, and NVIDIA's runtime and NVRTC in `lib/`.
    Cuda13,
    /// CUDA 12 from PyPI, which has no nvcc: `include/`, and NVIDIA's runtime in `lib/`.
    Cuda12,
    /// `bin/nvcc` of CUDA 12. Only conda-forge has it, so it is available only where micromamba is.
    Nvcc12,
    /// clang 19 with its NVPTX back end, as Zig's wheel ships it. Compile with it, and link with `c++`.
    Clang,
    /// Vulkan's `include/` from conda-forge, since Debian 12's predates `VK_NV_cuda_kernel_launch`.
    VulkanHeaders,
    /// Python with NumPy.
    Python,
    /// Python with ruff and mypy, each run with `-m`.
    Linters,
    /// `bin/actionlint` and `bin/shellcheck`. Available where micromamba is.
    ScriptLinters,
    /// `bin/python` with NumPy, PyOpenCL, PoCL and Intel's OpenCL runtime. Available where micromamba is.
    Peers,
    /// The jars of JavaCPP's preset for CUDA 13. It needs Maven and a JDK.
    JavaCpp13,
    /// The same for CUDA 12.
    JavaCpp12,
    /// Python with Triton and NumPy.
    Triton,
    /// A virtual environment with numba-cuda and what its tests import, and without nvJitLink.
    Numba,
    /// nvJitLink 13: `include/` and `lib/`.
    NvJitLink,
}

impl Tool {
    /// What the tests use.
    pub const FOR_TESTS: [Self; 6] =
        [Self::Cuda13, Self::Cuda12, Self::Nvcc12, Self::Clang, Self::VulkanHeaders, Self::Python];

    /// Its name on the command line, and of its folder.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cuda13 => "cuda13",
            Self::Cuda12 => "cuda12",
            Self::Nvcc12 => "nvcc12",
            Self::Clang => "clang",
            Self::VulkanHeaders => "vulkan-headers",
            Self::Python => "python",
            Self::Linters => "linters",
            Self::ScriptLinters => "script-linters",
            Self::Peers => "peers",
            Self::JavaCpp13 => "javacpp13",
            Self::JavaCpp12 => "javacpp12",
            Self::Triton => "triton",
            Self::Numba => "numba",
            Self::NvJitLink => "nvjitlink",
        }
    }

    /// What it is made of, as its package manager names them.
    pub fn packages(self) -> &'static [&'static str] {
        match self {
            Self::Cuda13 => &[
                "nvidia-cuda-nvcc==13.0.*",
                "nvidia-cuda-runtime==13.0.*",
                "nvidia-cuda-crt==13.0.*",
                "nvidia-cuda-cccl==13.0.*",
                "nvidia-cuda-nvrtc==13.0.*",
                "nvidia-nvvm==13.0.*",
            ],
            Self::Cuda12 => &["nvidia-cuda-runtime-cu12==12.9.*", "nvidia-cuda-nvcc-cu12==12.9.*"],
            Self::Nvcc12 => &[
                "cuda-nvcc-tools=12.9",
                "cuda-nvcc-impl=12.9",
                "cuda-nvcc-dev_linux-64=12.9",
                "cuda-nvvm-tools=12.9",
                "cuda-nvvm-impl=12.9",
                "cuda-crt-tools=12.9",
                "cuda-crt-dev_linux-64=12.9",
                "cuda-cudart_linux-64=12.9",
                "cuda-cudart-dev_linux-64=12.9",
                "cuda-cudart-static_linux-64=12.9",
                "cuda-cccl_linux-64=12.9",
            ],
            Self::Clang => &["ziglang==0.14.1"],
            Self::VulkanHeaders => &["libvulkan-headers=1.4"],
            Self::Peers => &[
                "python=3.11",
                "numpy",
                "pyopencl",
                "ocl-icd",
                "pocl-cpu=7.1",
                "pocl-core=7.1",
                "intel-opencl-rt",
            ],
            Self::Python => &["numpy==2.*"],
            Self::Linters => &["ruff==0.17.*", "mypy==2.5.*", "numpy==2.*"],
            Self::ScriptLinters => &["actionlint=1.7", "shellcheck=0.11"],
            Self::JavaCpp13 => &["org.bytedeco:javacpp:1.5.13", "org.bytedeco:cuda:13.1-9.19-1.5.13"],
            Self::JavaCpp12 => &["org.bytedeco:javacpp:1.5.12", "org.bytedeco:cuda:12.9-9.10-1.5.12"],
            Self::Triton => &["triton==3.9.*", "numpy==2.*"],
            Self::NvJitLink => &["nvidia-nvjitlink==13.0.*"],
            Self::Numba => &[
                "numba-cuda==0.30.4",
                "numba==0.68.*",
                "numpy==2.4.*",
                "cuda-core==1.3.*",
                "cuda-bindings==13.5.*",
                "cuda-toolkit[cccl,crt,cudart,nvrtc,nvvm]==13.0.*",
                "pytest==9.*",
                "pytest-benchmark",
                "cffi",
                "filecheck",
                "ml_dtypes",
                "psutil",
            ],
        }
    }

    /// Whether this machine has it or can install it.
    pub fn is_available(self) -> bool {
        self.missing_program().is_none()
    }

    /// A program that it needs and that this machine lacks.
    pub fn missing_program(self) -> Option<&'static str> {
        let needed: &[&str] = match (self, self.is_installed()) {
            (Self::Nvcc12 | Self::VulkanHeaders | Self::Peers | Self::ScriptLinters, false) => {
                &["micromamba"]
            }
            (Self::JavaCpp13 | Self::JavaCpp12, false) => &["javac", "mvn"],
            (Self::JavaCpp13 | Self::JavaCpp12, true) => &["javac"],
            _ => &[],
        };
        let path = env::var_os("PATH").unwrap_or_default();
        needed.iter().copied().find(|name| !env::split_paths(&path).any(|it| it.join(name).is_file()))
    }

    /// Its root folder, after installing it if need be.
    ///
    /// # Panics
    /// If it cannot be installed.
    pub fn root(self) -> PathBuf {
        self.install().unwrap_or_else(|error| panic!("cannot install {}: {error}", self.name()))
    }

    /// A command that runs its main program: nvcc, clang, actionlint or Python.
    ///
    /// # Panics
    /// If it cannot be installed, or has no such program.
    pub fn command(self) -> Command {
        let root = self.root();
        let (program, first_argument) = match self {
            Self::Cuda13 => (root.join("bin/nvcc"), None),
            Self::Nvcc12 => (root.join("bin/nvcc"), Some("-Wno-deprecated-gpu-targets")),
            Self::Clang => (root.join("zig"), Some("clang")),
            Self::Python | Self::Linters | Self::Triton => ("python3".into(), None),
            Self::Peers | Self::Numba => (root.join("bin/python"), None),
            Self::ScriptLinters => (root.join("bin/actionlint"), None),
            Self::VulkanHeaders => panic!("Vulkan's headers come with no program"),
            Self::Cuda12 => panic!("CUDA 12 from PyPI has no compiler: use Tool::Nvcc12"),
            Self::JavaCpp13 | Self::JavaCpp12 | Self::NvJitLink => {
                panic!("{} is a library, and has no program", self.name())
            }
        };
        let mut command = Command::new(program);
        command.args(first_argument);
        if command.get_program() == "python3" {
            command.env("PYTHONPATH", root);
        }
        command
    }

    /// Installs it unless that is done already, and returns its root folder. Any number of threads and
    /// processes may call this at once.
    pub fn install(self) -> io::Result<PathBuf> {
        let folder = self.folder();
        if !self.is_installed() {
            let _lock = lock(&folder.with_extension("lock"))?;
            if !self.is_installed() {
                eprintln!("installing {} into {}", self.name(), folder.display());
                if folder.exists() {
                    fs::remove_dir_all(&folder)?;
                }
                self.download(&folder)?;
                fs::write(self.receipt(), self.packages().join("\n"))?;
            }
        }
        Ok(match self {
            Self::Cuda13 | Self::NvJitLink => folder.join("nvidia/cu13"),
            Self::Cuda12 => folder.join("nvidia/cuda_runtime"),
            Self::Clang => folder.join("ziglang"),
            _ => folder,
        })
    }

    fn download(self, folder: &Path) -> io::Result<()> {
        let conda = |options: &[&str]| {
            run(Command::new("micromamba")
                .args(["create", "--quiet", "--yes", "--override-channels", "--channel", "conda-forge"])
                .args(options)
                .arg("--prefix")
                .arg(folder)
                .args(self.packages()))
        };
        if matches!(self, Self::JavaCpp13 | Self::JavaCpp12) {
            return copy_jars(self.packages(), folder);
        }
        if matches!(self, Self::Peers | Self::VulkanHeaders | Self::ScriptLinters) {
            return conda(&[]);
        }
        if self == Self::Nvcc12 {
            // Its dependencies would bring a second C++ compiler.
            conda(&["--no-deps"])?;
            return symlink("../../nvvm", folder.join("targets/x86_64-linux/nvvm"));
        }
        let mut pip = Command::new("python3");
        if self == Self::Numba {
            // It is imported through a .pth file, which Python reads only in an environment's own folder.
            run(Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(folder))?;
            pip.args(["-m", "pip", "--python"]).arg(folder).arg("install");
        } else {
            pip.args(["-m", "pip", "install", "--target"]).arg(folder);
        }
        pip.args(["--quiet", "--no-compile", "--only-binary=:all:"]).args(self.packages());
        run(pip.env("PIP_ROOT_USER_ACTION", "ignore"))?;
        if self == Self::Cuda12 {
            // The runtime's headers include these, which are in the compiler's wheel.
            symlink("../../cuda_nvcc/include/crt", folder.join("nvidia/cuda_runtime/include/crt"))?;
        }
        Ok(())
    }

    fn folder(self) -> PathBuf {
        target_dir().join("tools").join(self.name())
    }

    /// Written last, so that an interrupted or outdated installation is done again.
    fn receipt(self) -> PathBuf {
        self.folder().join("packages.txt")
    }

    fn is_installed(self) -> bool {
        fs::read_to_string(self.receipt()).is_ok_and(|text| text == self.packages().join("\n"))
    }
}

/// Has Maven copy each artifact's classes, and its native code for this machine, into `folder`.
fn copy_jars(artifacts: &[&str], folder: &Path) -> io::Result<()> {
    let native = format!(":linux-{}", env::consts::ARCH.replace("aarch64", "arm64"));
    fs::create_dir_all(folder.join(".mvn"))?;
    // Each run is too short for the JVM's optimising compiler to pay.
    fs::write(folder.join(".mvn/jvm.config"), "-XX:TieredStopAtLevel=1")?;
    for artifact in artifacts {
        for classifier in ["", &native] {
            run(Command::new("mvn")
                .current_dir(folder)
                .args(["--batch-mode", "--quiet", "dependency:copy", "-DoutputDirectory=."])
                .arg(format!("-Dartifact={artifact}:jar{classifier}")))?;
        }
    }
    Ok(())
}

/// Waits for a lock that is held until the file is dropped.
fn lock(path: &Path) -> io::Result<File> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let file = File::create(path)?;
    // SAFETY: the descriptor is open for the whole call.
    match unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX) } {
        0 => Ok(file),
        _ => Err(io::Error::last_os_error()),
    }
}
