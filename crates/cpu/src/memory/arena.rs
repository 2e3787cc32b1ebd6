//! The one range of addresses that all device, managed and pinned memory comes from.
//!
//! Engines check accesses only against [`Arena::mapped`], so nothing inside it is ever unmapped or protected.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::atomic::{AtomicU64, Ordering};

use anywarp_sys::driver::*;
use libc::{
    MAP_ANONYMOUS, MAP_FAILED, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE, MAP_SHARED, PROT_READ, PROT_WRITE,
};
use parking_lot::Mutex;

use super::ranges::FreeRanges;
use crate::host::{self, Addresses};
use crate::{Platform, Result, watch};

pub(super) const HUGE_PAGE: u64 = 2 << 20;
/// Freed memory keeps its pages, which makes reusing it quick, until this much has gathered.
const IDLE_LIMIT: u64 = 1 << 30;
/// Under the checker, this much freed memory keeps its addresses, so that a stale pointer is not taken for a new one.
const QUARANTINE: u64 = 256 << 20;
/// Under the checker, a block is followed by a gap of its own size within these bounds, so that a pointer just
/// outside it is not taken for one into its neighbour.
const GAP: (u64, u64) = (4096, 1 << 20);
/// The fewest addresses that the device starts with. Half of them are for its threads and for the program.
const FEWEST_ADDRESSES: u64 = 256 << 20;
const PRIVATE: i32 = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

pub(super) struct Arena {
    start: u64,
    /// The high-water mark.
    mapped_end: AtomicU64,
    /// The most bytes that may be in use.
    pub capacity: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    free: FreeRanges,
    used: u64,
    idle: u64,
    /// Freed ranges that are not yet given out again, the oldest first, and their total size.
    quarantine: (VecDeque<Range<u64>>, u64),
}

impl Arena {
    pub fn reserve() -> Result<Self> {
        // A program that fills the device must still have room for itself, or the system would kill it.
        let memory = host::memory_size() / 4 * 3 / HUGE_PAGE * HUGE_PAGE;
        // The room beyond that is for fragments and for `cuMemAddressReserve`.
        let mut size = (4 * memory).max(256 << 30);
        match Addresses::require("the device", |_| FEWEST_ADDRESSES) {
            Ok(left) => size = size.min(left.unwrap_or(u64::MAX) / 2),
            Err(why) => refuse!(CUDA_ERROR_OUT_OF_MEMORY, "cannot start: {why}"),
        }
        while size >= 4 * HUGE_PAGE {
            // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
            let base =
                unsafe { libc::mmap(std::ptr::null_mut(), size as usize, libc::PROT_NONE, PRIVATE, -1, 0) };
            if base == MAP_FAILED {
                size /= 2;
                continue;
            }
            let range = whole_pages(base as u64..base as u64 + size);
            advise(range.clone(), libc::MADV_HUGEPAGE);
            let mut state = State::default();
            state.free.give(range.clone());
            // A full device still has addresses for what a launch needs.
            let capacity = memory.min(range.end - range.start - HUGE_PAGE);
            return Ok(Self {
                start: range.start,
                mapped_end: range.start.into(),
                capacity,
                state: state.into(),
            });
        }
        refuse!(
            CUDA_ERROR_OUT_OF_MEMORY,
            "cannot reserve addresses for device memory\n  help: raise `ulimit -v`"
        )
    }

    pub fn mapped(&self) -> Range<u64> {
        self.start..self.mapped_end.load(Ordering::Acquire)
    }

    pub fn available(&self) -> u64 {
        self.capacity - self.state.lock().used
    }

    /// Takes `size` addresses, of which `charge` bytes count as used.
    fn take(&self, size: u64, align: u64, charge: u64) -> Option<u64> {
        let mut state = self.state.lock();
        if charge > self.capacity - state.used {
            return None;
        }
        let address = state.free.take(size, align)?;
        let (old, new) = (self.mapped().end, (address + size).next_multiple_of(HUGE_PAGE));
        if new > old {
            // SAFETY: the range is part of our own reservation, and only gains access.
            if unsafe { libc::mprotect(old as *mut c_void, (new - old) as usize, PROT_READ | PROT_WRITE) }
                != 0
            {
                state.free.give(address..address + size);
                return None;
            }
            self.mapped_end.store(new, Ordering::Release);
        }
        state.used += charge;
        state.idle = state.idle.saturating_sub(charge);
        Some(address)
    }

    fn give(&self, block: &Block) {
        let mut state = self.state.lock();
        let State { free, quarantine: (held, total), .. } = &mut *state;
        held.push_back(block.address..block.address + block.size);
        *total += block.size;
        // The latest stays however large it is, unless there is no checker.
        while (watch::checker().is_none() || *total > QUARANTINE && held.len() > 1)
            && let Some(oldest) = held.pop_front()
        {
            *total -= oldest.end - oldest.start;
            free.give(oldest);
        }
        state.used -= block.charge;
        state.idle += block.charge;
        if state.idle > IDLE_LIMIT.min(self.capacity / 8) {
            state.idle = 0;
            for range in state.free.at_least(HUGE_PAGE) {
                advise(whole_pages(range.start..range.end.min(self.mapped().end)), libc::MADV_DONTNEED);
            }
        }
    }
}

fn whole_pages(range: Range<u64>) -> Range<u64> {
    range.start.next_multiple_of(HUGE_PAGE)..range.end / HUGE_PAGE * HUGE_PAGE
}

/// Says whether there was a range and the advice was taken.
fn advise(range: Range<u64>, advice: i32) -> bool {
    // SAFETY: the range is in the arena, and is discarded only while its contents are not wanted. It stays mapped.
    !range.is_empty()
        && unsafe { libc::madvise(range.start as *mut c_void, (range.end - range.start) as usize, advice) }
            == 0
}

/// A part of the arena, given back when it is dropped.
pub(crate) struct Block {
    pub address: u64,
    pub size: u64,
    charge: u64,
}

impl Block {
    /// The alignment of an allocation on a GPU.
    pub const ALIGN: u64 = 512;

    /// Memory with whatever it last held.
    pub fn new(size: u64) -> Result<Self> {
        let align = if size >= 64 << 10 { 4096 } else { Self::ALIGN };
        Self::aligned(size, align)
    }

    pub fn aligned(size: u64, align: u64) -> Result<Self> {
        let rounded = size.max(1).checked_next_multiple_of(Self::ALIGN).unwrap_or(u64::MAX);
        let gap = watch::checker().map_or(0, |_| rounded.clamp(GAP.0, GAP.1));
        match Self::with_charge(rounded.saturating_add(gap), align.max(Self::ALIGN), rounded) {
            Some(block) => Ok(block),
            None => {
                let (free, total) = Platform::started().memory.info();
                refuse!(
                    CUDA_ERROR_OUT_OF_MEMORY,
                    "cannot allocate {size} bytes: {free} of the device's {total} are free"
                )
            }
        }
    }

    /// A few bytes for the device's own use, which it has even when it is full.
    pub fn scratch() -> Result<Self> {
        let gap = watch::checker().map_or(0, |_| GAP.0);
        Self::addresses(Self::ALIGN + gap, Self::ALIGN).map_or_else(|| Self::new(Self::ALIGN), Ok)
    }

    /// Addresses that count as no memory.
    pub(super) fn addresses(size: u64, align: u64) -> Option<Self> {
        Self::with_charge(size, align, 0)
    }

    fn with_charge(size: u64, align: u64, charge: u64) -> Option<Self> {
        let address = Platform::started().memory.arena.take(size, align, charge)?;
        Some(Self { address, size, charge })
    }

    /// Clears the block and lends its bytes, before any kernel has been told of it.
    pub fn zeroed(&mut self) -> &mut [u8] {
        // SAFETY: the block is mapped, and nothing else has a right to its bytes.
        let bytes = unsafe { std::slice::from_raw_parts_mut(self.address as *mut u8, self.size as usize) };
        // Discarded pages read as zero, and a large array that is never used then costs nothing.
        let pages = whole_pages(self.address..self.address + self.size);
        if advise(pages.clone(), libc::MADV_DONTNEED) {
            bytes[..(pages.start - self.address) as usize].fill(0);
            bytes[(pages.end - self.address) as usize..].fill(0);
        } else {
            bytes.fill(0);
        }
        bytes
    }

    /// Puts a file's pages, or else fresh private ones, behind a page-aligned part of the block.
    pub(super) fn back(&self, part: Range<u64>, file: Option<BorrowedFd>) -> Result {
        assert!(self.address <= part.start && part.end <= self.address + self.size);
        let (flags, fd) = file.map_or((PRIVATE, -1), |file| (MAP_SHARED, file.as_raw_fd()));
        let (start, size) = (part.start as *mut c_void, (part.end - part.start) as usize);
        // SAFETY: the pages are this block's own, and are swapped in one step for others as accessible.
        if unsafe { libc::mmap(start, size, PROT_READ | PROT_WRITE, flags | MAP_FIXED, fd, 0) } == MAP_FAILED
        {
            refuse!(CUDA_ERROR_OUT_OF_MEMORY, "cannot map {size} bytes: {}", std::io::Error::last_os_error());
        }
        advise(part, libc::MADV_HUGEPAGE);
        Ok(())
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        Platform::started().memory.arena.give(self);
    }
}
