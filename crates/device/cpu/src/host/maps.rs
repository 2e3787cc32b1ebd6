//! The process's mappings, as the system lists them.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;

/// One mapping.
#[derive(Clone)]
pub(crate) struct Map {
    pub range: Range<u64>,
    /// Its `PROT_` flags.
    pub protection: i32,
    pub shared: bool,
    /// The device and the inode of its file, and where in that it starts.
    pub file: (u64, u64),
    pub offset: u64,
    /// Whether it has no file and is not the heap or the first thread's stack.
    pub nameless: bool,
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text, 16).ok()
}

impl Map {
    /// Reads what follows the range on a line.
    fn parse(range: Range<u64>, rest: &str) -> Option<Self> {
        let mut fields = rest.split_ascii_whitespace();
        let (flags, offset) = (fields.next()?, fields.next()?);
        let ((major, minor), inode) = (fields.next()?.split_once(':')?, fields.next()?.parse().ok()?);
        let rights = [('r', libc::PROT_READ), ('w', libc::PROT_WRITE), ('x', libc::PROT_EXEC)];
        Some(Self {
            range,
            protection: rights.iter().filter(|right| flags.contains(right.0)).map(|right| right.1).sum(),
            shared: flags.contains('s'),
            file: (hex(major)? << 32 | hex(minor)?, inode),
            offset: hex(offset)?,
            nameless: fields.next().is_none(),
        })
    }

    /// The part of it that lies in `range`.
    pub fn within(&self, range: &Range<u64>) -> Self {
        let range = self.range.start.max(range.start)..self.range.end.min(range.end);
        Self { offset: self.offset + (range.start - self.range.start), range, ..*self }
    }
}

/// The mappings that overlap `range`, in order. `None` if the system does not say.
pub(crate) fn overlapping(range: &Range<u64>) -> Option<Vec<Map>> {
    let mut maps = Vec::new();
    for line in BufReader::new(File::open("/proc/self/maps").ok()?).split(b'\n') {
        let line = line.ok()?;
        let line = String::from_utf8_lossy(&line);
        let (start, (end, rest)) =
            line.split_once('-').and_then(|(start, rest)| Some((hex(start)?, rest.split_once(' ')?)))?;
        if start >= range.end {
            break;
        }
        if hex(end)? > range.start {
            maps.push(Map::parse(start..hex(end)?, rest)?);
        }
    }
    Some(maps)
}

/// Whether these mappings let all of `range` be read, and perhaps written.
pub(crate) fn allow(maps: &[Map], range: &Range<u64>, write: bool) -> bool {
    let needed = libc::PROT_READ | if write { libc::PROT_WRITE } else { 0 };
    let extend = |next, map: &Map| match map.range.contains(&next) && map.protection & needed == needed {
        true => map.range.end,
        false => next,
    };
    maps.iter().fold(range.start, extend) >= range.end
}
