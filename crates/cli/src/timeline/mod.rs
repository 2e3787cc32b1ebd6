//! `--trace` and `--summary`: what is made of the log that the CPU device keeps of its work.

mod chrome;
mod log;
mod summary;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use anywarp_cpu::trace;
use tempfile::NamedTempFile;

use self::chrome::Trace;
use self::summary::Summary;

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Write launches, copies and compiles as a timeline that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Print the time that each kernel took
    #[arg(long)]
    summary: bool,
}

/// A log that processes can add to.
pub struct Recording<'a> {
    options: &'a Options,
    log: NamedTempFile,
    trace: Option<Trace>,
    start: u64,
}

impl Options {
    pub fn is_wanted(&self) -> bool {
        self.trace.is_some() || self.summary
    }

    /// Also finds out now, and not after a long run, if the trace cannot be written.
    pub fn start(&self) -> Result<Option<Recording<'_>>> {
        if !self.is_wanted() {
            return Ok(None);
        }
        if let Some(path) = self.trace.as_deref().filter(|path| holds_something_else(path)) {
            bail!(
                "--trace would overwrite {}, which is not a trace\n  help: name the trace first, as in `--trace out.json`",
                path.display()
            );
        }
        let log = tempfile::Builder::new().prefix("anywarp-trace-").tempfile();
        let log = log.context("cannot make a temporary file for the trace")?;
        let start = trace::now();
        let trace = self.trace.as_ref().map(|path| Trace::create(path, start));
        let trace = trace.transpose().with_context(|| self.cannot_write())?;
        Ok(Some(Recording { options: self, log, trace, start }))
    }

    fn cannot_write(&self) -> String {
        format!("cannot write {}", self.trace.as_deref().unwrap_or("the summary".as_ref()).display())
    }
}

/// `--trace app.cu` is what comes of forgetting that the option takes a file.
fn holds_something_else(path: &Path) -> bool {
    let mut first = [0];
    path.extension().is_none_or(|it| it != "json")
        && path.is_file()
        && !path.starts_with("/dev")
        && File::open(path).and_then(|mut file| file.read_exact(&mut first)).is_ok_and(|()| first != *b"{")
}

impl Recording<'_> {
    pub fn log(&self) -> &Path {
        self.log.path()
    }

    /// Writes what was asked for. `command` was built until `started`, if it needed to be, and has run until now.
    pub fn finish(self, command: &[OsString], built: bool, started: u64) -> Result<()> {
        let options = self.options;
        self.write(command, built, started).with_context(|| options.cannot_write())
    }

    fn write(mut self, command: &[OsString], built: bool, started: u64) -> io::Result<()> {
        if let Some(trace) = &mut self.trace {
            let command = command.join(OsStr::new(" "));
            let steps = [("nvcc", self.start..started), (&*command.to_string_lossy(), started..trace::now())];
            trace.own_steps(&steps[usize::from(!built)..])?;
        }
        let mut summary = Summary::default();
        log::read(BufReader::new(File::open(self.log.path())?), |slice| {
            summary.add(slice);
            self.trace.as_mut().map_or(Ok(()), |trace| trace.add(slice))
        })?;
        if self.options.summary {
            // The status must be the command's even where nobody is reading.
            let _ = io::stderr().write_all(summary.to_string().as_bytes());
        }
        self.trace.map_or(Ok(()), Trace::finish)
    }
}
