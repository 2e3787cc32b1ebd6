//! The process's mappings, as the system lists them.

use std::ops::Range;

use anywarp_driver::process::{self, MMPermissions, MMapPath, MemoryMap};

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
    pub is_first_stack: bool,
}

impl Map {
    fn new(MemoryMap { address, perms, offset, dev, inode, pathname, .. }: MemoryMap) -> Self {
        let right = |permission, flag| if perms.contains(permission) { flag } else { 0 };
        Self {
            range: address.0..address.1,
            protection: right(MMPermissions::READ, libc::PROT_READ)
                | right(MMPermissions::WRITE, libc::PROT_WRITE)
                | right(MMPermissions::EXECUTE, libc::PROT_EXEC),
            shared: perms.contains(MMPermissions::SHARED),
            file: ((dev.0 as u64) << 32 | dev.1 as u64, inode),
            offset,
            is_first_stack: pathname == MMapPath::Stack,
            nameless: pathname == MMapPath::Anonymous,
        }
    }

    /// The part of it that lies in `range`.
    pub fn within(&self, range: &Range<u64>) -> Self {
        let range = self.range.start.max(range.start)..self.range.end.min(range.end);
        Self { offset: self.offset + (range.start - self.range.start), range, ..*self }
    }
}

/// The mappings that overlap `range`, in order. `None` if the system does not say.
pub(crate) fn overlapping(range: &Range<u64>) -> Option<Vec<Map>> {
    let maps = process::mappings()?.into_iter().map(Map::new);
    Some(maps.filter(|map| map.range.start < range.end && map.range.end > range.start).collect())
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
