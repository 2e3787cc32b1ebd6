//! `anywarp check`: runs a command as `run` does, collects what the device finds, and reports it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use anywarp::check::{self, Check, Finding, Report, Suppression};

use crate::run::{self, Outcome};
use crate::{DeviceChoice, child};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    program: run::Program,
}

/// What `check` and `launch --check` share.
#[derive(clap::Args)]
#[group(id = "checking", multiple = true)]
#[command(next_help_heading = "Checking")]
pub struct Flags {
    /// The checks to make, of memory, unset, races, streams, sync and leaks [default: all but leaks]
    #[arg(long, value_name = "CHECK,...", value_delimiter = ',')]
    checks: Vec<Check>,
    /// Also report allocations that are never freed
    #[arg(long)]
    leaks: bool,
    /// Leave out a kind of finding, in all kernels or in some; `*` stands for anything
    #[arg(long, value_name = "KIND[:KERNEL]")]
    suppress: Vec<Suppression>,
    /// Read suppressions from a file, one on each line; `#` starts a comment
    #[arg(long, value_name = "FILE")]
    suppressions: Vec<PathBuf>,
    /// End a launch that runs for longer than this, and show where its threads were
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// The report's format [default: text]
    #[arg(long)]
    format: Option<Format>,
    /// Write the report to a file, and print its text too [default: standard error]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The exit status when there are errors; 0 keeps the program's own [default: 86]
    #[arg(long, value_name = "STATUS")]
    error_exitcode: Option<u8>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
}

fn seconds(text: &str) -> Result<Duration> {
    let limit = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    limit.filter(|limit| !limit.is_zero()).context("write a number of seconds above 0, such as 2.5")
}

impl Flags {
    /// Also finds out now, and not after a long run, if the report cannot be written.
    pub fn options(&self) -> Result<check::Options> {
        let mut options = check::Options::default();
        (options.suppressions, options.timeout) = (self.suppress.clone(), self.timeout);
        if !self.checks.is_empty() {
            options.checks.clone_from(&self.checks);
        }
        options.checks.extend(self.leaks.then_some(Check::Leaks));
        for path in &self.suppressions {
            let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
            let rules = (1..).zip(text.lines().map(str::trim));
            // A lambda's demangled name has a `#` in it, so a comment needs a space before it.
            for (number, rule) in rules.filter(|(_, rule)| !rule.is_empty() && !rule.starts_with('#')) {
                let rule = rule.split_once(" #").map_or(rule, |(rule, _)| rule).parse();
                options.suppressions.push(rule.map_err(|why| anyhow!("{}:{number}: {why}", path.display()))?);
            }
        }
        if let Some(path) = &self.output {
            File::options()
                .append(true)
                .create(true)
                .open(path)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(options)
    }

    /// Writes the report, and gives the exit status if the findings decide it.
    pub fn deliver(&self, report: &Report) -> Result<Option<ExitCode>> {
        let formatted = match self.format.unwrap_or(Format::Text) {
            Format::Text => report.to_string(),
            Format::Json => report.to_json(),
            Format::Sarif => report.to_sarif(&std::env::current_dir().unwrap_or_default()),
        };
        // The status must tell of errors even where nobody is reading.
        let _ = io::stderr()
            .write_all(if self.output.is_some() { report.to_string() } else { formatted.clone() }.as_bytes());
        if let Some(path) = &self.output {
            fs::write(path, formatted).with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(Some(self.error_exitcode.unwrap_or(86))
            .filter(|&status| status != 0 && !report.is_clean())
            .map(ExitCode::from))
    }
}

pub fn check(Options { flags, program }: Options) -> Result<ExitCode> {
    let options = flags.options()?;
    let findings = tempfile::Builder::new()
        .prefix("anywarp-check-")
        .tempfile()
        .context("cannot make a file for the findings")?;
    let mut environment = program.environment(DeviceChoice::Cpu, None)?;
    environment.set("ANYWARP_CHECK", options.encode());
    environment.set("ANYWARP_CHECK_FILE", findings.path());
    let status = match program.supervise(DeviceChoice::Cpu, environment)? {
        Outcome::Ran(status) => status,
        Outcome::NeverStarted(code) => return Ok(code),
    };
    let lines = fs::read(findings.path()).context("cannot read the findings")?;
    if lines.is_empty() {
        let _ =
            writeln!(io::stderr(), "anywarp: warning: the command never used CUDA, so nothing was checked");
    }
    let report = Report::new(Finding::decode_all(&String::from_utf8_lossy(&lines)), |finding| {
        options.suppresses(finding)
    });
    Ok(flags.deliver(&report)?.unwrap_or(child::exit_code(status)))
}
