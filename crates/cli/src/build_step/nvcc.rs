//! Has nvcc keep PTX that the CPU device can run, beside all that it was asked for.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use super::{Tool, read_options, split, warn};
use crate::{DeviceChoice, child, device_arch};

/// With these nvcc compiles for one target alone, or refuses `-gencode`.
const FIXED_OUTPUT: [&str; 14] = [
    "-ptx",
    "--ptx",
    "-cubin",
    "--cubin",
    "-optix-ir",
    "--optix-ir",
    "-ltoir",
    "--ltoir",
    "-E",
    "--preprocess",
    "-dlto",
    "--dlink-time-opt",
    "-lto",
    "--lto",
];

pub(super) fn run(tool: &Tool) -> ExitCode {
    let request = Request::of(tool.arguments);
    let mut arguments = tool.arguments.to_vec();
    if env::var_os("ANYWARP_CHECK").is_some() && !request.has_lines {
        arguments.push("-lineinfo".into());
    }
    let device = device_arch(None).number();
    let on_cpu = DeviceChoice::or_from_environment(None).is_ok_and(|choice| choice == DeviceChoice::Cpu);
    let with_ptx = |target: &str| {
        [&arguments[..], &[format!("-gencode=arch=compute_{target},code=compute_{target}").into()]].concat()
    };
    match request.missing_ptx(device).filter(|_| on_cpu) {
        None => tool.exec(&arguments),
        Some(Missing::Discarded(target)) => tool.exec(&with_ptx(&target)),
        Some(Missing::NeverMade) => {
            let widened = with_ptx(&device.to_string());
            // Standard input cannot be compiled twice.
            if arguments.contains(&"-".into()) {
                tool.exec(&widened)
            } else {
                try_older(tool, &widened, &arguments, device)
            }
        }
    }
}

/// The source may not compile for an older target than its own, and that must not break the rest of the build.
fn try_older(tool: &Tool, widened: &[OsString], asked: &[OsString], device: u32) -> ExitCode {
    if let Some(output) = tool.with(widened).output().ok().filter(|output| output.status.success()) {
        let _ = (io::stdout().write_all(&output.stdout), io::stderr().write_all(&output.stderr));
        return ExitCode::SUCCESS;
    }
    let Ok(status) = tool.with(asked).status() else { return tool.exec(asked) };
    if status.success() {
        let source = asked.iter().map(Path::new).find(|it| it.extension() == Some("cu".as_ref()));
        warn(&format!(
            "{} is built only for GPUs after sm_{device} and does not compile for that, so the CPU cannot run its kernels",
            source.unwrap_or("this file".as_ref()).display()
        ));
    }
    child::exit_code(status)
}

/// Whether nvcc, given these arguments, is told what to compile for.
pub fn names_a_target(arguments: &[OsString]) -> bool {
    let request = Request::of(arguments);
    request.arch.is_some() || !request.generated.is_empty()
}

/// What a command line asks for.
#[derive(Default)]
struct Request {
    arch: Option<String>,
    code: Vec<String>,
    generated: Vec<Target>,
    fixed_output: bool,
    has_lines: bool,
}

/// A virtual architecture that the source is compiled for.
#[derive(Clone)]
struct Target {
    /// Such as `80` or `90a`.
    name: String,
    keeps_ptx: bool,
}

#[derive(Debug, PartialEq, Eq)]
enum Missing {
    /// nvcc makes PTX for this target, and keeps only the machine code from it.
    Discarded(String),
    /// Every target is later than the device.
    NeverMade,
}

impl Request {
    fn of(arguments: &[OsString]) -> Self {
        let variable = |name| split(&env::var_os(name).unwrap_or_default());
        let mut request = Self::default();
        request
            .read(&[&variable("NVCC_PREPEND_FLAGS"), arguments, &variable("NVCC_APPEND_FLAGS")].concat(), 0);
        request
    }

    fn read(&mut self, words: &[OsString], depth: u32) {
        let mut words = words.iter().map(|word| word.to_string_lossy());
        while let Some(word) = words.next() {
            let (option, joined) =
                word.split_once('=').map_or((&*word, None), |(it, value)| (it, Some(value)));
            let mut value =
                || joined.map(str::to_owned).or_else(|| Some(words.next()?.into())).unwrap_or_default();
            match option {
                "-arch" | "--gpu-architecture" => self.arch = Some(value()),
                "-code" | "--gpu-code" => self.code.push(value()),
                "-gencode" | "--generate-code" => self.generated.extend(Target::generated(&value())),
                "-optf" | "--options-file" => {
                    for file in value().split(',') {
                        self.read(&read_options(file.as_ref(), depth).unwrap_or_default(), depth + 1);
                    }
                }
                "-lineinfo" | "--generate-line-info" | "-G" | "--device-debug" => self.has_lines = true,
                // These are followed by another tool's options.
                _ if option.starts_with("-X") || option.starts_with("--") && option.ends_with("-options") => {
                    value();
                }
                _ => self.fixed_output |= FIXED_OUTPUT.contains(&option),
            }
        }
    }

    /// The CPU should run the code that a GPU of its generation would, which is that of the latest target up to it.
    fn missing_ptx(&self, device: u32) -> Option<Missing> {
        let by_arch = self.arch.as_ref().map(|arch| match arch.split_once('_') {
            Some((kind, name)) if self.code.is_empty() => {
                Target { name: name.into(), keeps_ptx: kind != "lto" }
            }
            Some((_, name)) => {
                Target { name: name.into(), keeps_ptx: self.code.concat().contains("compute_") }
            }
            // `native`, `all` and `all-major`.
            None => Target { name: device.to_string(), keeps_ptx: false },
        });
        let targets: Vec<_> = self.generated.iter().chain(&by_arch).collect();
        // nvcc's default is PTX for the oldest target that it knows.
        if self.fixed_output || targets.is_empty() {
            return None;
        }
        // The order is the loader's, which prefers plain PTX to that of `90a`.
        let usable = targets.into_iter().filter(|target| target.capability() <= device);
        match usable.max_by_key(|it| (it.name.parse::<u32>().is_ok(), it.capability(), it.keeps_ptx)) {
            Some(best) => (!best.keeps_ptx).then(|| Missing::Discarded(best.name.clone())),
            None => Some(Missing::NeverMade),
        }
    }
}

impl Target {
    /// From `arch=compute_80,code=[sm_80,compute_80]` and its other spellings.
    fn generated(specification: &str) -> Option<Self> {
        let (before, after) = specification.split_once("arch=")?;
        let (arch, after) = after.split_once(',').unwrap_or((after, ""));
        let name = arch.trim_matches('"').split_once('_')?.1.into();
        Some(Self { name, keeps_ptx: [before, after].iter().any(|code| code.contains("compute_")) })
    }

    /// Zero for a misspelling, which is for nvcc to report.
    fn capability(&self) -> u32 {
        self.name.trim_end_matches(char::is_alphabetic).parse().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn missing(line: &str) -> Option<Missing> {
        let mut request = Request::default();
        request.read(&split(line.as_ref()), 0);
        request.missing_ptx(90)
    }

    #[test]
    fn a_command_that_keeps_the_best_ptx_or_can_keep_none_is_left_alone() {
        for line in [
            "-c a.cu",
            "-arch=sm_80",
            "--gpu-architecture compute_75",
            "-arch=sm_120 -arch sm_90a",
            "-arch=compute_80 -code=sm_80,compute_80",
            "--generate-code=arch=compute_80,code=[compute_80,sm_80] -gencode arch=compute_120,code=sm_120",
            r#"-gencode arch=compute_86,code=\"sm_86,compute_86\""#,
            "-gencode arch=compute_80,code=compute_80 -gencode arch=compute_80,code=sm_80",
            "-ptx -arch=sm_120",
            "-dlto -arch=native",
            "-Xptxas -arch=sm_120",
        ] {
            assert_eq!(missing(line), None, "{line}");
        }
    }

    #[test]
    fn ptx_is_kept_for_the_latest_target_that_the_device_runs() {
        for (line, target) in [
            ("-gencode arch=compute_80,code=sm_80 -Xcompiler -E", "80"),
            ("-gencode=code=sm_80,arch=compute_80", "80"),
            ("-arch compute_75 -code sm_80", "75"),
            ("-gencode arch=compute_75,code=compute_75 -gencode arch=compute_89,code=sm_89", "89"),
            ("-gencode arch=compute_86,code=sm_86 -gencode arch=compute_120,code=compute_120", "86"),
            ("-gencode arch=compute_90a,code=sm_90a", "90a"),
            ("-gencode arch=compute_90a,code=sm_90a -gencode arch=compute_80,code=sm_80", "80"),
            ("-gencode arch=compute_80,code=lto_80", "80"),
            ("-arch=native", "90"),
            ("-arch=all-major", "90"),
        ] {
            assert_eq!(missing(line), Some(Missing::Discarded(target.into())), "{line}");
        }
        assert_eq!(missing("-arch=sm_100a"), Some(Missing::NeverMade));
    }

    #[test]
    fn files_of_options_are_read_even_if_one_names_itself() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let path = file.path().display();
        std::fs::write(&file, format!("\"-gencode=arch=compute_86,code=[sm_86]\"\n-optf {path}")).unwrap();
        assert_eq!(missing(&format!("--options-file absent,{path}")), Some(Missing::Discarded("86".into())));
    }
}
