//! A copy of registered memory for native work, which needs it in one piece that cannot go away.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use anywarp_sys::interface::Strided;

use super::Reach;
use super::cursor::Cursor;
use super::registered::{Pages, Registration};
use crate::host::page_size;

pub(super) struct Stage {
    registration: Arc<Registration>,
    copy: Pages,
    /// The pages that have been copied, and the rows that are to be copied back.
    loaded: HashSet<u64>,
    written: Vec<Strided>,
}

impl Stage {
    pub fn new(registration: Arc<Registration>) -> Option<Self> {
        let copy = Pages::map(registration.readable.end - registration.readable.start, None)?;
        Some(Self { registration, copy, loaded: HashSet::new(), written: Vec::new() })
    }

    fn byte(&self, address: u64) -> *mut u8 {
        address.wrapping_sub(self.registration.readable.start).wrapping_add(self.copy.start()) as *mut u8
    }

    /// Where the address of some rows is in the copy, or else the first address that the registration does not allow.
    pub fn lend(&mut self, reach: &Reach, rows: Strided, write: bool) -> Result<*mut u8, u64> {
        let (allowed, size) = (self.registration.allowed(write), page_size());
        for row in rows.each_row() {
            if !allowed.contains(&row.start) || row.end > allowed.end {
                return Err(if allowed.contains(&row.start) { allowed.end } else { row.start });
            }
            for page in (row.start / size * size..row.end).step_by(size as usize) {
                if self.loaded.insert(page) {
                    self.carry(reach, page..page + size, false);
                }
            }
        }
        self.written.extend(write.then_some(rows));
        Ok(self.byte(rows.address))
    }

    pub fn store(self, reach: &Reach) {
        self.written.iter().flat_map(|rows| rows.each_row()).for_each(|row| self.carry(reach, row, true));
    }

    fn carry(&self, reach: &Reach, mut rest: Range<u64>, back: bool) {
        let mut cursor = Cursor::new(reach, back, false);
        while !rest.is_empty()
            && let Some((theirs, size)) = cursor.at(rest.start, rest.end - rest.start)
        {
            let (from, to) =
                if back { (self.byte(rest.start), theirs) } else { (theirs, self.byte(rest.start)) };
            // SAFETY: the copy has every page of the registration, and `reach` holds the other end.
            unsafe { std::ptr::copy_nonoverlapping(from, to, size as usize) };
            rest.start += size;
        }
    }
}
