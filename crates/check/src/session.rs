//! One request to check: its options, and what has been found for it.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use anywarp_findings::{Finding, Kind, Options};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

/// One request to check some contexts.
pub struct Session {
    pub(crate) options: Options,
    state: Mutex<State>,
}

/// What tells a repeat without building the finding: a number for each of its two places.
pub(crate) type Places = [u64; 2];

struct State {
    tallies: Vec<Tally>,
    positions: FxHashMap<(Kind, Places), usize>,
    sink: Option<File>,
}

struct Tally {
    /// Its count is of the times that have not been handed on.
    finding: Finding,
    total: u64,
    suppressed: bool,
}

impl Tally {
    fn hand_on(&mut self) -> String {
        let line = if self.finding.count > 0 { self.finding.encode() } else { String::new() };
        self.finding.count = 0;
        line
    }
}

impl Session {
    /// Starts a session. Findings are appended to `sink` as they happen, so that a crash loses none.
    pub fn new(options: Options, sink: Option<File>) -> Arc<Self> {
        Arc::new(Self {
            options,
            state: State { tallies: Vec::new(), positions: FxHashMap::default(), sink }.into(),
        })
    }

    /// What has been found and not yet handed on, as [`Finding::decode_all`] reads it.
    pub fn take(&self) -> String {
        self.state.lock().tallies.iter_mut().map(Tally::hand_on).collect()
    }

    /// Brings the counts in the sink up to date.
    pub fn flush(&self) {
        let State { tallies, sink: Some(sink), .. } = &mut *self.state.lock() else { return };
        append(sink, &tallies.iter_mut().map(Tally::hand_on).collect::<String>());
    }

    /// Counts a finding, and says whether the user will hear of it.
    pub(crate) fn report(&self, kind: Kind, places: Places, build: impl FnOnce() -> Finding) -> bool {
        if !self.options.wants(kind) {
            return false;
        }
        let State { tallies, positions, sink } = &mut *self.state.lock();
        let position = *positions.entry((kind, places)).or_insert_with(|| {
            let mut finding = build();
            finding.count = 0;
            tallies.push(Tally { suppressed: self.options.suppresses(&finding), finding, total: 0 });
            tallies.len() - 1
        });
        let tally = &mut tallies[position];
        tally.finding.count += 1;
        tally.total += 1;
        if let Some(sink) = sink.as_mut().filter(|_| tally.total.is_power_of_two()) {
            append(sink, &tally.hand_on());
        }
        !tally.suppressed
    }
}

fn append(sink: &mut File, lines: &str) {
    if let Err(error) = sink.write_all(lines.as_bytes()) {
        let _ = write!(std::io::stderr(), "anywarp: cannot save these findings: {error}\n{lines}");
    }
}
