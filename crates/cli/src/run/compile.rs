//! `anywarp run app.cu`: building the program first.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use anyhow::{Context, Result, bail};
use anywarp_cpu::progress::Task;
use anywarp_launch::Arch;
use encoding_rs::UTF_8;
use tempfile::TempDir;

use super::Environment;
use crate::{build_step, child, nvcc, source};

/// The files that may follow the first, and are built with it.
const EXTENSIONS: [&str; 5] = ["cu", "c", "cc", "cpp", "cxx"];

/// The source files that a command starts with, if its first word is CUDA C++, and the rest of its words.
pub fn split(command: &[OsString]) -> Option<(&[OsString], &[OsString])> {
    let count = command.iter().take_while(|word| EXTENSIONS.iter().any(|it| ends_in(word, it))).count();
    let (sources, rest) = command.split_at(count);
    let arguments = rest.strip_prefix(&["--".into()]).unwrap_or(rest);
    sources.iter().any(|file| ends_in(file, "cu")).then_some((sources, arguments))
}

fn ends_in(file: &OsString, extension: &str) -> bool {
    Path::new(file).extension().is_some_and(|it| it == extension)
}

/// A program that lasts as long as this does.
pub struct Built {
    pub executable: PathBuf,
    _folder: TempDir,
}

/// Builds for the CPU as `arch`, or else for this machine's GPU. The inner error is that a signal stopped nvcc.
pub fn build(
    sources: &[OsString],
    flags: &[OsString],
    arch: Option<Arch>,
    environment: &Environment,
    quiet: bool,
) -> Result<Result<Built, ExitStatus>> {
    let first = Path::new(&sources[0]);
    let read =
        |source: &OsString| fs::read(source).with_context(|| format!("cannot read {}", source.display()));
    let texts = sources.iter().map(read).collect::<Result<Vec<_>>>()?;
    let Some(nvcc) = nvcc::find() else {
        bail!("cannot compile {}: nvcc is not installed\n  help: {}", first.display(), nvcc::HOW_TO_INSTALL);
    };
    let folder = tempfile::Builder::new().prefix("anywarp-build-").tempdir();
    let folder = folder.context("cannot make a temporary folder to build in")?;
    let executable = folder.path().join(first.file_stem().unwrap_or_default());
    let messages = executable.with_extension("nvcc.log");

    let mut command = environment.command(&nvcc);
    for (index, (source, text)) in sources.iter().map(Path::new).zip(texts).enumerate() {
        // Only UTF-16 is converted, which compilers cannot read.
        let (text, encoding, _) = UTF_8.decode(&text);
        if encoding == UTF_8 {
            command.arg(source);
            continue;
        }
        let copy = folder
            .path()
            .join(format!("converted-{index}"))
            .with_extension(source.extension().unwrap_or_default());
        fs::write(&copy, source::as_if_in(source, text.as_bytes()))
            .context("cannot write to a temporary folder")?;
        command.arg(copy).arg("-I").arg(source::folder_of(source));
    }
    command.env("TMPDIR", folder.path()).arg("-o").arg(&executable).args(flags);
    if !build_step::names_a_target(flags) {
        command.arg(arch.map_or("-arch=native".into(), |arch| format!("-arch=compute_{}", arch.number())));
    }
    let several = sources.iter().filter(|file| ends_in(file, "cu")).count() > 1;
    command.args(several.then_some("-rdc=true")).args(arch.map(|_| "-lcuda"));
    // nvcc's messages wait until the line of progress has gone.
    let log = File::create(&messages)?;
    command.stdout(log.try_clone()?).stderr(log);
    let progress = (!quiet).then(|| Task::compiling(&first.to_string_lossy()));
    let status = child::wait_for(&mut command).with_context(|| format!("cannot run {}", nvcc.display()))?;
    drop(progress);

    if status.signal().is_some() {
        return Ok(Err(status));
    }
    let _ = io::stderr().write_all(&fs::read(messages)?);
    if !status.success() {
        bail!("cannot compile {}: nvcc failed", first.display());
    }
    Ok(Ok(Built { executable, _folder: folder }))
}
