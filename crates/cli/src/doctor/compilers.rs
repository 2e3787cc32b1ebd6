//! LLVM, nvcc and NVRTC. Each is found as the other commands find it, and is given something to compile.

use std::env;
use std::process::Command;

use anyhow::Result;
use anywarp::ErrorKind;
use anywarp_ir::Kernel;
use anywarp_jit::{Compiled, Error, Options};
use anywarp_launch::{Arch, Dim3};
use anywarp_lower::{Globals, lower};
use anywarp_ptx::{Image, Module};

use super::Diagnosis;
use super::packages::{self, Package};

const PTX: &str = "
.version 7.0
.target sm_75
.address_size 64
.visible .entry probe(.param .u64 out) {
  .reg .b32 %lane;
  .reg .b64 %out;
  ld.param.u64 %out, [out];
  mov.u32 %lane, %tid.x;
  st.global.u32 [%out], %lane;
  ret;
}";

pub fn llvm() -> Diagnosis {
    // With no cache, so that LLVM has to work.
    let options = Options { llvm: Options::from_env().llvm, ..Options::default() };
    let compiled = match probe() {
        Ok(kernel) => Compiled::new(&kernel, Dim3 { x: 32, y: 1, z: 1 }, &options),
        Err(error) => return Diagnosis::broken(error),
    };
    let interpreted = "so kernels are interpreted, which is much slower";
    let diagnosis = match compiled {
        Ok(_) => {
            let path = options.llvm.map_or_else(|| loaded("libLLVM"), |it| it.display().to_string());
            return Diagnosis::ok(path);
        }
        Err(error @ Error::Architecture) => {
            return Diagnosis::missing(format_args!("{error}, {interpreted}"));
        }
        Err(Error::NoLlvm(why)) if options.llvm.is_none() => {
            Diagnosis::missing(format_args!("{why}, {interpreted}"))
        }
        Err(Error::NoLlvm(why)) => Diagnosis::broken(why),
        Err(error) => Diagnosis::broken(error),
    };
    if options.llvm.is_some() {
        return diagnosis.help("unset ANYWARP_LLVM");
    }
    diagnosis
        .help(packages::install(Package::Llvm))
        .help(format_args!("or, without root: {}", packages::LLVM_FROM_CONDA))
}

fn probe() -> Result<Kernel> {
    let module = Module::load(&Image::from_bytes(PTX.as_bytes())?, Arch::default().number())?;
    Ok(lower(&module, &Globals::new(&module), "probe")?)
}

pub fn nvcc() -> Diagnosis {
    let Some(nvcc) = crate::nvcc::find() else {
        return Diagnosis::missing("there is no compiler to build CUDA programs")
            .help(crate::nvcc::HOW_TO_INSTALL);
    };
    let ask = |arguments: &[&str]| match Command::new(&nvcc).args(arguments).output() {
        Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        Ok(output) => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
        Err(error) => Err(error.to_string()),
    };
    // Preprocessing needs the toolkit's headers, and a host compiler that they accept.
    match ask(&["-E", "-x", "cu", "/dev/null"]).and_then(|_| ask(&["--version"])) {
        Ok(text) => Diagnosis::ok(format_args!("{}, {}", release(&text), nvcc.display())),
        Err(why) => {
            let diagnosis = Diagnosis::broken(format_args!("{} cannot compile:\n{why}", nvcc.display()));
            let path = env::var_os("PATH").unwrap_or_default();
            let has_host_compiler = env::split_paths(&path).any(|folder| folder.join("g++").exists());
            if has_host_compiler {
                diagnosis
            } else {
                diagnosis.help(packages::install(Package::HostCompiler))
            }
        }
    }
}

pub fn nvrtc() -> Diagnosis {
    let is_chosen = env::var_os("ANYWARP_NVRTC").is_some_and(|path| !path.is_empty());
    match anywarp::compile_to_ptx("probe.cu", "__global__ void probe() {}", &[]) {
        Ok(ptx) => Diagnosis::ok(format_args!("{}, {}", release(&ptx), loaded("libnvrtc.so"))),
        Err(error) if is_chosen => Diagnosis::broken(error).help("unset ANYWARP_NVRTC"),
        Err(error) if error.kind() == ErrorKind::Unavailable => Diagnosis::missing(error),
        Err(error) => Diagnosis::broken(error),
    }
}

/// The version in a line such as `Cuda compilation tools, release 13.0, V13.0.88`.
fn release(text: &str) -> &str {
    text.lines().find_map(|line| Some(line.split_once(", V")?.1)).unwrap_or("an unknown version")
}

/// The path of the library in this process whose name starts so.
fn loaded(name: &str) -> String {
    anywarp_driver::process::loaded(name).first().map_or(name.into(), |path| path.display().to_string())
}
