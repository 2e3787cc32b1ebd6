//! What checked processes write down, a line of JSON at a time, and the report that follows from it.
//!
//! A process may die at any moment, so the journal is always true as it stands: a line says the worst that is known,
//! and is written over when better is.

use serde::{Deserialize, Serialize};

use crate::{Finding, Options, Report};

/// A line that is not a finding.
#[derive(Serialize, Deserialize)]
pub enum Note {
    Process(Process),
    /// A refused launch, with what it comes to if its process succeeds and if it fails.
    Refusal {
        finding: Box<Finding>,
        standings: [Standing; 2],
    },
    /// How many refusals a process has read and gone on from.
    Excused(u64),
    Gap(Gap),
}

/// How far a process has come.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Process {
    pub id: u32,
    pub parent: u32,
    pub name: String,
    /// The launches that have begun.
    pub launches: u64,
    /// Whether any work has been asked for and is not done.
    pub busy: bool,
    /// Whether a launch was dropped or cut short.
    pub abandoned: bool,
    /// Whether a kernel has failed, which accounts for that.
    pub faulted: bool,
    /// Whether it has come to `exit`.
    pub exited: bool,
    /// Whether some line could not be written.
    pub lost: bool,
}

/// What a refused launch comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Standing {
    Finding,
    /// The program went on, and only the CPU device would refuse it.
    Unchecked,
    /// The program went on, with no sign of whether it read the error.
    Unknown,
    Excused,
}

/// A reason why a run with no findings may still have a bug.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    pub reason: String,
    /// Whether work that the program asked for is known to have gone unchecked, which fails the run.
    pub fails: bool,
}

/// The command whose processes wrote a journal.
#[derive(Clone, Copy, Default)]
pub struct Command {
    /// The process that started it, and knows how it ended.
    pub parent: u32,
    pub failed: bool,
}

impl Note {
    pub fn encode(&self) -> String {
        format!("{}\n", serde_json::to_string(self).unwrap_or_default())
    }
}

impl Process {
    fn gap(&self, command: Command) -> Option<Gap> {
        let (what, fails) = match self {
            Self { lost: true, .. } => ("could not save all that it found", true),
            Self { busy: true, exited: false, .. } => (
                "had work left on the device, and crashed, was killed, ran out of memory or is still running",
                true,
            ),
            Self { busy: true, .. } | Self { abandoned: true, faulted: false, .. } => {
                ("exited before its work on the device was done", true)
            }
            Self { exited: false, .. } if self.parent != command.parent => {
                ("crashed, was killed, called `_exit` or is still running", false)
            }
            _ => return None,
        };
        Some(Gap { reason: format!("process {} (`{}`) {what}", self.id, self.name), fails })
    }
}

impl Report {
    #[doc(hidden)]
    pub fn from_journal(journal: &str, options: &Options, command: Command) -> Self {
        let (mut findings, mut gaps, mut launches, mut excused) = (Vec::new(), Vec::new(), 0, 0);
        for line in journal.lines().map(str::trim).filter(|line| !line.is_empty()) {
            if let Ok(finding) = serde_json::from_str::<Finding>(line) {
                findings.push(finding);
                continue;
            }
            match serde_json::from_str(line) {
                Ok(Note::Process(process)) => {
                    launches += process.launches;
                    gaps.extend(process.gap(command));
                }
                Ok(Note::Refusal { finding, standings }) => {
                    let doubt = |why| Gap { reason: format!("{} ({why})", finding.message), fails: false };
                    match standings[usize::from(command.failed)] {
                        Standing::Excused => excused += finding.count,
                        Standing::Finding => findings.push(*finding),
                        _ if options.suppresses(&finding) => findings.push(*finding),
                        Standing::Unchecked => {
                            gaps.push(doubt("the program went on, where a GPU would have run it"))
                        }
                        Standing::Unknown => {
                            gaps.push(doubt("the program went on, and may not have read the error"))
                        }
                    }
                }
                Ok(Note::Excused(count)) => excused += count,
                Ok(Note::Gap(gap)) => gaps.push(gap),
                Err(_) => {
                    gaps.push(Gap { reason: "a process ended while it saved a finding".into(), fails: true })
                }
            }
        }
        let is_used = |rule: &&crate::Suppression| findings.iter().any(|finding| rule.covers(finding));
        let unused = options.suppressions.iter().filter(|rule| !is_used(rule)).cloned().collect();
        let mut report = Self::new(findings, |finding| options.suppresses(finding));
        (report.launches, report.excused, report.unused) = (launches, excused, unused);
        report.unused_device = journal.is_empty();
        gaps.into_iter().for_each(|gap| report.add_gap(gap));
        report
    }
}
