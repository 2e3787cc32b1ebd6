//! Reads the device's log as slices of time, each on a row where it overlaps no other.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead};
use std::rc::Rc;

use anywarp_cpu::trace::{Record, Track, Work};

/// One piece of work.
pub struct Slice {
    pub process: Rc<Process>,
    pub track: Track,
    /// Which of the track's rows it is on. The branches of a graph share a stream, and run side by side.
    pub row: usize,
    /// With its kernel's name demangled.
    pub work: Work,
    pub start: u64,
    /// `None` if the process ended first.
    pub end: Option<u64>,
}

pub struct Process {
    /// Counts from 0 in the order of starting, since a pid can be used twice.
    pub index: usize,
    pub pid: u32,
    pub command: String,
}

/// Calls `each` with every slice: first those that ended, as they did so, and then the others.
pub fn read(log: impl BufRead, mut each: impl FnMut(&Slice) -> io::Result<()>) -> io::Result<()> {
    let mut processes = HashMap::new();
    let mut started = 0..;
    let mut names = HashMap::new();
    let mut open = BTreeMap::<(usize, u64), Slice>::new();
    for line in log.split(b'\n') {
        // A full disk can cut a line short.
        let Ok(record) = serde_json::from_slice(&line?) else { continue };
        match record {
            Record::Process { pid, command } => {
                let index = started.next().unwrap_or_default();
                processes.insert(pid, Rc::new(Process { index, pid, command }));
            }
            Record::Begin { pid, id, time, track, mut work } => {
                let Some(process) = processes.get(&pid).cloned() else { continue };
                if let Work::Launch { kernel, .. }
                | Work::Lower { kernel }
                | Work::Assemble { kernel }
                | Work::Compile { kernel, .. } = &mut work
                {
                    let symbol = std::mem::take(kernel);
                    kernel.clone_from(
                        names.entry(symbol).or_insert_with_key(|it| anywarp_launch::demangle(it)),
                    );
                }
                let own = || open.range((process.index, 0)..=(process.index, u64::MAX)).map(|(_, it)| it);
                let row =
                    (0..).find(|row| own().all(|it| (it.track, it.row) != (track, *row))).unwrap_or_default();
                open.insert((process.index, id), Slice { process, track, row, work, start: time, end: None });
            }
            Record::End { pid, id, start, end } => {
                if let Some(slice) = processes.get(&pid).and_then(|it| open.remove(&(it.index, id))) {
                    each(&Slice { start, end: Some(end), ..slice })?;
                }
            }
        }
    }
    open.values().try_for_each(each)
}

/// What to call work in a timeline or a table.
pub fn name(work: &Work) -> String {
    match work {
        Work::Launch { kernel: name, .. } | Work::Native { name } => name.clone(),
        Work::Copy { from, to, .. } => format!("copy {from:?} to {to:?}").to_lowercase(),
        Work::Fill { .. } => "memset".into(),
        Work::HostCall => "host function".into(),
        Work::Load => "load module".into(),
        Work::Lower { kernel } => format!("lower {kernel}"),
        Work::Assemble { kernel } => format!("count registers of {kernel}"),
        Work::Compile { kernel, .. } => format!("compile {kernel}"),
    }
}
