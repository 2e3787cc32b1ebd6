//! The file through which the processes of a command tell `anywarp check` what happens, as it happens.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

/// The room that a line has to grow in before it must move.
const SLACK: usize = 64;

/// One process's way into the file.
pub struct Journal {
    appender: File,
    /// On Linux, a file that is open for appending can be written nowhere else.
    editor: File,
    /// Whether any line could not be written.
    pub(crate) lost: bool,
}

/// A line that can be written over. The default has no place yet.
#[derive(Default)]
pub(crate) struct Slot {
    start: u64,
    /// Without its line feed.
    size: usize,
}

impl Journal {
    /// Opens a file that exists.
    pub fn open(path: &Path) -> io::Result<Self> {
        let (appender, editor) =
            (File::options().append(true).open(path)?, File::options().write(true).open(path)?);
        Ok(Self { appender, editor, lost: false })
    }

    pub(crate) fn append(&mut self, lines: &str) {
        let written = self.appender.write_all(lines.as_bytes());
        self.review(written, lines);
    }

    /// Makes `line` the slot's text. An empty one erases it.
    pub(crate) fn keep(&mut self, slot: &mut Slot, line: &str) {
        let written = self.try_keep(slot, line.trim_end());
        self.review(written, line);
    }

    fn try_keep(&mut self, slot: &mut Slot, line: &str) -> io::Result<()> {
        let padded = |line: &str, size: usize| line.to_owned() + &" ".repeat(size - line.len());
        if line.len() <= slot.size {
            return self.editor.write_all_at(padded(line, slot.size).as_bytes(), slot.start);
        }
        let size = line.len() + SLACK;
        self.appender.write_all((padded(line, size) + "\n").as_bytes())?;
        let mut old =
            std::mem::replace(slot, Slot { start: self.appender.stream_position()? - size as u64 - 1, size });
        self.try_keep(&mut old, "")
    }

    fn review(&mut self, written: io::Result<()>, lines: &str) {
        if let Err(error) = written
            && !std::mem::replace(&mut self.lost, true)
        {
            let _ = write!(io::stderr(), "anywarp: cannot save what the check finds: {error}\n{lines}");
        }
    }
}
