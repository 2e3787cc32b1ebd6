//! `anywarp doctor`: tries each thing that anywarp uses, and says how to get those that are missing.

mod compilers;
mod headers;
mod packages;
mod vulkan;

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use anywarp::{Device, ErrorKind};
use anywarp_jit::cache::{self, Cache};

use crate::DeviceChoice;
use crate::libraries::Libraries;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Ok,
    /// Not installed. anywarp works without it.
    Missing,
    /// Installed or asked for, and not working.
    Broken,
}

/// What was found of one thing. The text may have several lines.
struct Diagnosis(State, String);

impl Diagnosis {
    fn ok(text: impl Display) -> Self {
        Self(State::Ok, format!("{text:#}"))
    }

    fn missing(text: impl Display) -> Self {
        Self(State::Missing, format!("{text:#}"))
    }

    fn broken(text: impl Display) -> Self {
        Self(State::Broken, format!("{text:#}"))
    }

    fn help(self, advice: impl Display) -> Self {
        Self(self.0, format!("{}\nhelp: {advice}", self.1))
    }
}

impl Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ok => "ok",
            Self::Missing => "missing",
            Self::Broken => "broken",
        })
    }
}

pub fn doctor() -> Result<ExitCode> {
    if std::env::var_os(vulkan::CHILD).is_some() {
        return vulkan::list_devices();
    }
    let mut status = ExitCode::SUCCESS;
    // Each is printed as soon as it is known, which shows where a faulty library hangs or crashes.
    let mut report = |subject: &str, Diagnosis(state, text)| {
        if state == State::Broken {
            status = ExitCode::FAILURE;
        }
        let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        writeln!(io::stdout(), "{subject:<10}{state:<9}{}", lines.join(&format!("\n{:19}", "")))
    };
    report("anywarp", libraries())?;
    report("CPU", devices("cpu").unwrap_or_else(Diagnosis::broken))?;
    report("GPU", gpus())?;
    report("LLVM", compilers::llvm())?;
    report("nvcc", compilers::nvcc())?;
    report("headers", headers::diagnose())?;
    report("NVRTC", compilers::nvrtc())?;
    report("Vulkan", vulkan::diagnose(Device::gpu(0).is_ok()))?;
    report("cache", kernel_cache())?;
    Ok(status)
}

fn libraries() -> Diagnosis {
    Libraries::unpack(DeviceChoice::Cpu).map_or_else(Diagnosis::broken, |libraries| {
        let version = env!("CARGO_PKG_VERSION");
        Diagnosis::ok(format_args!("{version}, with its libraries in {}", libraries.folder.display()))
    })
}

/// A line for each device of a kind, or why there is none.
fn devices(kind: &str) -> anywarp::Result<Diagnosis> {
    let mut lines = String::new();
    for ordinal in 0.. {
        match format!("{kind}:{ordinal}").parse::<Device>() {
            Ok(device) => {
                let (major, minor) = device.compute_capability();
                lines += &format!("{device}, compute capability {major}.{minor}\n");
            }
            Err(error) if ordinal == 0 => return Err(error),
            Err(error) if error.kind() == ErrorKind::Unavailable => break,
            Err(error) => return Ok(Diagnosis::broken(format_args!("{lines}{error}"))),
        }
    }
    Ok(Diagnosis::ok(lines))
}

fn gpus() -> Diagnosis {
    devices("gpu").unwrap_or_else(|error| match error.kind() {
        ErrorKind::Unavailable => Diagnosis::missing(error),
        _ => Diagnosis::broken(error),
    })
}

fn kernel_cache() -> Diagnosis {
    let limit = match cache::limit() {
        Ok(limit) => limit,
        Err(error) => return Diagnosis::broken(error),
    };
    let (found, mut problems) = Cache::find(limit);
    let unwritable = found.as_ref().and_then(|cache| cache.check_writable().err());
    let state = if found.is_none() || unwritable.is_some() { State::Broken } else { State::Ok };
    problems.extend(unwritable);
    let usage = found.map(|cache| crate::cache::describe(&cache, limit));
    let lines: Vec<_> = usage.into_iter().chain(problems.iter().map(ToString::to_string)).collect();
    let diagnosis = Diagnosis(state, lines.join("\n"));
    if problems.is_empty() { diagnosis } else { diagnosis.help("export ANYWARP_CACHE_DIR=\"$(mktemp -d)\"") }
}
