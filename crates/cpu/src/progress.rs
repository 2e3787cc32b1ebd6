//! A line on the terminal that says what is taking long.
//!
//! It is drawn after the cursor, which stays where it is. So a line that the program has begun is not disturbed.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use std::{env, thread};

use anywarp_launch::demangle;
use parking_lot::Mutex;

use crate::host::threads;
use crate::report;

/// Shorter work is never shown.
const DELAY: Duration = Duration::from_secs(1);
const REFRESH: Duration = Duration::from_millis(200);
/// The most characters of a name to show. A template's can have thousands.
const NAME_LENGTH: usize = 100;

const CLEAR_REST: &str = "\x1b[K";
/// Saves the cursor and stops wrapping, since a second row could scroll the screen.
const BEFORE: &str = "\x1b7\x1b[?7l";
const AFTER: &str = "\x1b[?7h\x1b8";

static WANTED: LazyLock<bool> = LazyLock::new(|| {
    io::stderr().is_terminal()
        && !anywarp_launch::is_quiet()
        && env::var_os("TERM").is_none_or(|name| name != "dumb")
});
static BOARD: Mutex<Board> = Mutex::new(Board { tasks: Vec::new(), has_thread: false });
static DRAWN: AtomicBool = AtomicBool::new(false);

struct Board {
    /// Oldest first.
    tasks: Vec<Arc<Entry>>,
    has_thread: bool,
}

struct Entry {
    verb: &'static str,
    symbol: String,
    start: Instant,
    blocks: u64,
    finished_blocks: AtomicU64,
}

/// Work that is shown, if it lasts long enough, until this is dropped.
pub struct Task(Arc<Entry>);

impl Task {
    /// Begins compiling a kernel or a file. `None` where nobody is watching.
    pub fn compiling(name: &str) -> Option<Self> {
        WANTED.then(|| Self::begin("compiling", name, 0))
    }

    /// Begins a launch of this many blocks, unless it is brief.
    #[inline]
    pub(crate) fn running(symbol: &str, blocks: u64, is_brief: impl FnOnce() -> bool) -> Option<Self> {
        (*WANTED && !is_brief()).then(|| Self::begin("running", symbol, blocks))
    }

    /// The count for the launch to keep.
    pub(crate) fn finished_blocks(&self) -> &AtomicU64 {
        &self.0.finished_blocks
    }

    fn begin(verb: &'static str, symbol: &str, blocks: u64) -> Self {
        let (symbol, start) = (symbol.into(), Instant::now());
        let entry = Arc::new(Entry { verb, symbol, start, blocks, finished_blocks: 0.into() });
        let mut board = BOARD.lock();
        board.tasks.push(entry.clone());
        if !board.has_thread {
            board.has_thread = threads::spawn("anywarp-progress", threads::optional, watch).is_ok();
        }
        Self(entry)
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        let mut board = BOARD.lock();
        if board.tasks.first().is_some_and(|shown| Arc::ptr_eq(shown, &self.0)) {
            erase();
        }
        board.tasks.retain(|task| !Arc::ptr_eq(task, &self.0));
    }
}

/// Takes the line off the terminal, to make way for other text. It returns if the work goes on.
pub(crate) fn erase() {
    if DRAWN.swap(false, Relaxed) {
        report::write_raw(CLEAR_REST);
    }
}

fn watch() {
    loop {
        thread::sleep(REFRESH);
        let mut board = BOARD.lock();
        let Some(oldest) = board.tasks.first() else {
            board.has_thread = false;
            return;
        };
        if oldest.start.elapsed() >= DELAY && in_foreground() && !crate::process::exiting() {
            let line = format!("{BEFORE}{CLEAR_REST}anywarp: {}{AFTER}", oldest.describe());
            DRAWN.store(true, Relaxed);
            report::write_raw(&line);
        }
    }
}

/// A background job would write over the shell's prompt.
fn in_foreground() -> bool {
    // SAFETY: neither call touches memory.
    let (owner, own) = unsafe { (libc::tcgetpgrp(libc::STDERR_FILENO), libc::getpgrp()) };
    // A terminal that is not the process's controlling one has no foreground to tell of.
    owner == own || owner < 0
}

impl Entry {
    /// The name comes last, where a narrow terminal cuts it.
    fn describe(&self) -> String {
        let name = demangle(&self.symbol);
        let name: String = name.chars().filter(|c| !c.is_control()).take(NAME_LENGTH).collect();
        let count = match self.blocks {
            0 | 1 => String::new(),
            blocks => format!(", {} of {blocks} blocks", self.finished_blocks.load(Relaxed)),
        };
        format!("{} s{count}: {} `{name}`", self.start.elapsed().as_secs(), self.verb)
    }
}
