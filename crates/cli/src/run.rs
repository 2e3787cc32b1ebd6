//! `anywarp run`: becomes a command, with the drop-in libraries in front of NVIDIA's.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Result, bail};
use anywarp_launch::Arch;
use object::{Object, ObjectSymbol, ReadCache};

use crate::DeviceChoice;
use crate::libraries::Libraries;

#[derive(clap::Args)]
pub struct Options {
    /// How the CPU runs kernels [default: the JIT, or the interpreter where there is no LLVM]
    #[arg(long, value_parser = ["interp", "jit"])]
    engine: Option<String>,
    /// Where kernels run; `gpu` puts anywarp's runtime over NVIDIA's driver [default: cpu]
    #[arg(long)]
    device: Option<DeviceChoice>,
    #[command(flatten)]
    program: Program,
}

/// What `run` and `check` share.
#[derive(clap::Args)]
#[command(next_help_heading = None)]
pub struct Program {
    /// How many devices the CPU presents [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    devices: Option<u32>,
    /// The generation whose limits the CPU presents, from sm_75 to sm_90 [default: sm_90]
    #[arg(long, value_name = "sm_XX")]
    arch: Option<Arch>,
    /// Print no explanations or warnings
    #[arg(long, short)]
    quiet: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// Returns only if the command cannot start. Replacing this process is what passes its exit status,
/// its signals and its terminal on unchanged.
pub fn run(options: Options) -> Result<ExitCode> {
    let device = DeviceChoice::or_from_environment(options.device)?;
    let error = options.program.prepare(device, options.engine)?.exec();
    Ok(options.program.cannot_start(&error))
}

impl Program {
    /// The command, with the environment that puts anywarp's libraries in front.
    pub fn prepare(&self, device: DeviceChoice, engine: Option<String>) -> Result<Command> {
        let cpu_settings = [
            ("--engine", "ANYWARP_ENGINE", engine),
            ("--devices", "ANYWARP_DEVICES", self.devices.map(|count| count.to_string())),
            ("--arch", "ANYWARP_ARCH", self.arch.map(|arch| arch.to_string())),
        ];
        let program = &self.command[0];
        let mut command = Command::new(program);
        command.args(&self.command[1..]).env("ANYWARP_DEVICE", device.to_string());
        for (flag, variable, value) in cpu_settings {
            let Some(value) = value else { continue };
            if device == DeviceChoice::Gpu {
                bail!("{flag} sets up the CPU device, so it cannot go with `--device gpu`");
            }
            command.env(variable, value);
        }
        if self.quiet {
            command.env("ANYWARP_QUIET", "1");
        }

        if device == DeviceChoice::Cpu && find(program).is_some_and(|path| has_static_runtime(&path)) {
            bail!(
                "`{}` is linked with NVIDIA's static runtime, which only works over NVIDIA's driver\n  \
             help: rebuild it with `nvcc -cudart shared` (in CMake, -DCMAKE_CUDA_RUNTIME_LIBRARY=Shared)",
                program.display()
            );
        }

        let libraries = Libraries::unpack(device)?;
        let folder = || [libraries.folder.clone()];
        command.env("LD_LIBRARY_PATH", in_front("LD_LIBRARY_PATH", folder()));
        command.env("LIBRARY_PATH", in_front("LIBRARY_PATH", folder()));
        // An RPATH is searched before LD_LIBRARY_PATH, but a library that is loaded already is not searched for.
        // What the user preloads stays first, since sanitisers and allocators need that.
        let preloads = others("LD_PRELOAD").into_iter().chain(libraries.paths().map(PathBuf::into_os_string));
        command.env("LD_PRELOAD", preloads.collect::<Vec<_>>().join(OsStr::new(":")));
        // AddressSanitizer stops if any library precedes it. Ours replace none of its functions.
        command.env("ASAN_OPTIONS", in_front("ASAN_OPTIONS", ["verify_asan_link_order=0"]));
        enable_vulkan_layer(&mut command, &libraries);
        crate::triton::set_up(&mut command, device, &libraries);

        Ok(command)
    }

    /// Says why the command did not start, and gives the status that a shell would.
    pub fn cannot_start(&self, error: &std::io::Error) -> ExitCode {
        let program = &self.command[0];
        eprintln!("anywarp: cannot run `{}`: {error}", program.display());
        if error.kind() == ErrorKind::NotFound && Path::new(program).is_file() && find(program).is_none() {
            eprintln!("  help: for the one in this folder, write `./{}`", program.display());
        }
        ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
    }
}

/// An implicit layer is nearer the program than any that the user enables, and needs no variable that they might set.
fn enable_vulkan_layer(command: &mut Command, libraries: &Libraries) {
    let default = others("XDG_CONFIG_DIRS").is_empty().then(|| "/etc/xdg".into());
    command.env(
        "XDG_CONFIG_DIRS",
        in_front("XDG_CONFIG_DIRS", [libraries.folder.clone()].into_iter().chain(default)),
    );
    // Where this is set, a recent loader looks nowhere else.
    if env::var_os("VK_IMPLICIT_LAYER_PATH").is_some() {
        command.env(
            "VK_IMPLICIT_LAYER_PATH",
            in_front("VK_IMPLICIT_LAYER_PATH", [libraries.vulkan_manifests()]),
        );
    }
}

fn in_front(variable: &str, entries: impl IntoIterator<Item = impl Into<OsString>>) -> OsString {
    entries.into_iter().map(Into::into).chain(others(variable)).collect::<Vec<_>>().join(OsStr::new(":"))
}

/// The entries of a list in the environment, less those that an enclosing `anywarp run` put there.
fn others(variable: &str) -> Vec<OsString> {
    let Some(list) = env::var_os(variable).filter(|list| !list.is_empty()) else { return Vec::new() };
    env::split_paths(&list).filter(|path| !Libraries::owns(path)).map(PathBuf::into_os_string).collect()
}

/// The file that `program` names, as the shell would find it.
fn find(program: &OsStr) -> Option<PathBuf> {
    if program.as_bytes().contains(&b'/') {
        return Some(program.into());
    }
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(program)).find(|path| path.is_file())
}

/// Whether the program registers kernels, and does so with a runtime that it does not import.
fn has_static_runtime(path: &Path) -> bool {
    let Some(file) = path.is_file().then(|| File::open(path).ok()).flatten() else { return false };
    let cache = ReadCache::new(file);
    object::File::parse(&cache).is_ok_and(|elf| {
        elf.section_by_name(".nvFatBinSegment").is_some()
            && !elf.dynamic_symbols().any(|s| s.is_undefined() && s.name() == Ok("__cudaRegisterFatBinary"))
    })
}
