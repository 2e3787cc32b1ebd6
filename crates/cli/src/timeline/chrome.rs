//! Writes slices in Chrome's trace-event format.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::Path;

use anywarp_cpu::trace::{Track, Work};
use serde_json::{Value, json};

use super::log::{self, Slice};

/// The format's `pid` for anywarp itself, and its `tid`. Other processes are numbered on from here, since the
/// system's ids can be used twice.
const OWN: usize = 1;
/// Above any `pid`, since a viewer takes a row with its process's number for a main thread.
const FIRST_ROW: usize = 1_000_000;

pub struct Trace {
    file: BufWriter<File>,
    origin: u64,
    is_empty: bool,
    is_closed: bool,
    /// The created streams of each process that has been seen, in the order of their first work.
    streams: HashMap<usize, HashMap<u64, usize>>,
    rows: HashMap<(usize, Track, usize), usize>,
}

impl Trace {
    /// A trace whose times count from `origin`.
    pub fn create(path: &Path, origin: u64) -> io::Result<Self> {
        let mut file = BufWriter::new(File::create(path)?);
        file.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
        let (streams, rows) = Default::default();
        Ok(Self { file, origin, is_empty: true, is_closed: false, streams, rows })
    }

    /// Adds what anywarp itself waited for.
    pub fn own_steps(&mut self, steps: &[(&str, Range<u64>)]) -> io::Result<()> {
        self.label("process_name", OWN, OWN, "anywarp")?;
        self.label("thread_name", OWN, OWN, "command")?;
        steps.iter().try_for_each(|(name, time)| {
            let event = json!({"name": name, "cat": "command", "pid": OWN, "tid": OWN});
            self.timed(event, time.start, Some(time.end))
        })
    }

    pub fn add(&mut self, slice: &Slice) -> io::Result<()> {
        let (category, arguments) = match &slice.work {
            Work::Launch { grid, block, shared_bytes, .. } => {
                ("kernel", json!({"grid": grid, "block": block, "dynamic_shared_bytes": shared_bytes}))
            }
            Work::Native { .. } => ("library", json!({})),
            Work::Copy { bytes, .. } => ("copy", json!({"bytes": bytes})),
            Work::Fill { bytes } => ("memset", json!({"bytes": bytes})),
            Work::HostCall => ("host", json!({})),
            Work::Load | Work::Lower { .. } | Work::Assemble { .. } => ("compile", json!({})),
            Work::Compile { block, .. } => ("compile", json!({"block": block})),
        };
        let (pid, tid) = self.row(slice)?;
        let name = log::name(&slice.work);
        let mut event = json!({"name": name, "cat": category, "pid": pid, "tid": tid});
        event["args"] = arguments;
        self.timed(event, slice.start, slice.end)
    }

    /// The `pid` and `tid` of a slice's row, which are named when first used.
    fn row(&mut self, Slice { process, track, row, .. }: &Slice) -> io::Result<(usize, usize)> {
        let pid = OWN + 1 + process.index;
        if let Some(&tid) = self.rows.get(&(pid, *track, *row)) {
            return Ok((pid, tid));
        }
        if !self.streams.contains_key(&pid) {
            self.label("process_name", pid, pid, &format!("{} (pid {})", process.command, process.pid))?;
        }
        let streams = self.streams.entry(pid).or_default();
        let next = streams.len() + 1;
        let mut name = match *track {
            Track::Stream { handle: None, .. } => "default stream".into(),
            Track::Stream { handle: Some(it), .. } => format!("stream {}", streams.entry(it).or_insert(next)),
            Track::Thread(id) => format!("host thread {id}"),
        };
        if let Track::Stream { device: device @ 1.., .. } = track {
            name += &format!(" of device {device}");
        }
        if *row > 0 {
            name += &format!(", branch {}", row + 1);
        }
        let tid = FIRST_ROW + self.rows.len();
        self.rows.insert((pid, *track, *row), tid);
        self.label("thread_name", pid, tid, &name).map(|()| (pid, tid))
    }

    fn label(&mut self, kind: &str, pid: usize, tid: usize, name: &str) -> io::Result<()> {
        self.write(&json!({"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": {"name": name}}))
    }

    /// Work that never ended is a beginning alone, which viewers mark as such.
    fn timed(&mut self, mut event: Value, start: u64, end: Option<u64>) -> io::Result<()> {
        let microseconds = |from: u64, to: u64| json!(to.saturating_sub(from) as f64 / 1000.0);
        event["ts"] = microseconds(self.origin, start);
        event["ph"] = if end.is_some() { "X" } else { "B" }.into();
        if let Some(end) = end {
            event["dur"] = microseconds(start, end);
        }
        self.write(&event)
    }

    fn write(&mut self, event: &Value) -> io::Result<()> {
        self.file.write_all(if std::mem::take(&mut self.is_empty) { b"\n" } else { b",\n" })?;
        Ok(serde_json::to_writer(&mut self.file, event)?)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.close()
    }

    fn close(&mut self) -> io::Result<()> {
        if !std::mem::replace(&mut self.is_closed, true) {
            self.file.write_all(b"\n]}\n")?;
        }
        self.file.flush()
    }
}

/// The file is whole even if the command never starts.
impl Drop for Trace {
    fn drop(&mut self) {
        let _ = self.close();
    }
}
