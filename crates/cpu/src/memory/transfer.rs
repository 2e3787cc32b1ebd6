//! Copies and fills of up to three dimensions, checked when they are described.

use anywarp_check::Ticket;
use anywarp_sys::driver::*;

use super::{Kind, Memory};
use crate::{Handle, Platform, Result, ensure, watch};

/// What a caller says about an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The device must know it.
    Device,
    /// It is the host's, though the device's is accepted.
    Host,
    /// It may be either.
    Unified,
    /// It is the start of this array.
    Array(Handle),
}

/// One end of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Side {
    /// What kind of address `base` is.
    pub place: Place,
    /// The start of the array.
    pub base: u64,
    /// The first byte, row and layer to copy.
    pub origin: [u64; 3],
    /// The bytes from one row to the next, or 0 for the copy's width.
    pub pitch: u64,
    /// The rows from one layer to the next, or 0 for the copy's height.
    pub rows: u64,
}

impl Side {
    /// Plain bytes at `base`.
    pub fn linear(place: Place, base: u64) -> Self {
        Self { place, base, origin: [0; 3], pitch: 0, rows: 0 }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Residence {
    #[default]
    Device,
    /// The host and the device both reach it.
    Shared,
    Pageable,
}

/// Rows in memory that have been checked.
#[derive(Clone, Copy, Default)]
struct Rows {
    start: u64,
    pitch: u64,
    layer: u64,
    residence: Residence,
}

impl Rows {
    fn new(side: Side, extent: [u64; 3], write: bool) -> Result<Self> {
        if extent.contains(&0) {
            return Ok(Self::default());
        }
        let [width, height, depth] = extent.map(u128::from);
        let [x, y, z] = side.origin.map(u128::from);
        let pitch = if side.pitch == 0 { width } else { side.pitch.into() };
        let rows = if side.rows == 0 { height } else { side.rows.into() };
        if side.pitch != 0 && x + width > pitch {
            refuse!(
                CUDA_ERROR_INVALID_VALUE,
                "a row that ends at byte {} does not fit a pitch of {pitch}",
                x + width
            );
        }
        if depth > 1 && y + height > rows {
            refuse!(
                CUDA_ERROR_INVALID_VALUE,
                "a layer that ends at row {} does not fit a height of {rows}",
                y + height
            );
        }
        let layer = pitch * rows;
        let at = |x: u128, y: u128, z: u128| {
            let offset = z.saturating_mul(layer).saturating_add(y.saturating_mul(pitch)).saturating_add(x);
            u64::try_from(offset.saturating_add(side.base.into())).map_err(|_| CUDA_ERROR_INVALID_VALUE)
        };
        let (start, end) = (at(x, y, z)?, at(x + width, y + height - 1, z + depth - 1)?);
        let residence = residence(&Platform::started().memory, side.place, start, end - start, write)
            .inspect_err(|_| {
                watch::with_current(|checker, session| {
                    checker.refused_access(session, start, end - start, write)
                });
            })?;
        Ok(Self { start, pitch: pitch as u64, layer: layer as u64, residence })
    }

    fn each(self, [_, height, depth]: [u64; 3]) -> impl Iterator<Item = *mut u8> {
        (0..depth).flat_map(move |z| {
            (0..height).map(move |y| (self.start + z * self.layer + y * self.pitch) as *mut u8)
        })
    }
}

fn residence(memory: &Memory, place: Place, start: u64, size: u64, write: bool) -> Result<Residence> {
    let verb = if write { "write" } else { "read" };
    let Some(first) = memory.find(start) else {
        if place != Place::Device && start >= 4096 && !memory.mapped().contains(&start) {
            return Ok(Residence::Pageable);
        }
        refuse!(
            CUDA_ERROR_INVALID_VALUE,
            "cannot {verb} {size} bytes at {start:#x}: {}",
            memory.why_unknown(start)
        );
    };
    // Mappings that touch are one range.
    let mut last = first.clone();
    while last.end() - start < size {
        let mapped = |kind: &Kind| matches!(kind, Kind::Mapped(_));
        match memory.find(last.end()).filter(|next| mapped(&last.kind) && mapped(&next.kind)) {
            Some(next) => last = next,
            None => refuse!(
                CUDA_ERROR_INVALID_VALUE,
                "cannot {verb} {size} bytes at {start:#x}: its allocation of {} bytes ends after {}",
                last.size,
                last.end() - start
            ),
        }
    }
    if write && first.is_read_only() {
        refuse!(
            CUDA_ERROR_INVALID_VALUE,
            "cannot write {size} bytes at {start:#x}: it is registered as read-only"
        );
    }
    Ok(if first.is_host() || first.is_managed() { Residence::Shared } else { Residence::Device })
}

/// A copy.
#[derive(Clone)]
pub struct Transfer {
    source: Side,
    target: Side,
    extent: [u64; 3],
    from: Rows,
    to: Rows,
}

impl Transfer {
    /// Describes a copy of `extent` bytes, rows and layers.
    ///
    /// # Safety
    /// A side that is in the host's own memory must be valid for the copy whenever it runs.
    pub unsafe fn new(target: Side, source: Side, extent: [u64; 3]) -> Result<Self> {
        Ok(Self {
            source,
            target,
            extent,
            to: Rows::new(target, extent, true)?,
            from: Rows::new(source, extent, false)?,
        })
    }

    /// The target, source and extent that it was made from.
    pub fn parts(&self) -> (Side, Side, [u64; 3]) {
        (self.target, self.source, self.extent)
    }

    /// How many bytes it copies.
    pub fn bytes(&self) -> u64 {
        self.extent.into_iter().fold(1, u64::saturating_mul)
    }

    pub(crate) fn addresses(&self) -> [u64; 2] {
        [self.to.start, self.from.start]
    }

    pub(crate) fn touches_host(&self) -> bool {
        self.from.residence.max(self.to.residence) > Residence::Device
    }

    pub(crate) fn touches_pageable(&self) -> bool {
        self.from.residence.max(self.to.residence) == Residence::Pageable
    }

    pub(crate) fn can_be_staged(&self) -> bool {
        self.to.residence == Residence::Device
    }

    /// Tells the checker of the copy, just before it runs.
    pub(crate) fn tell(&self, ticket: Option<&Ticket>) {
        watch::with(ticket.filter(|_| self.bytes() > 0), |checker, ticket| {
            let rows = self.to.each(self.extent).zip(self.from.each(self.extent));
            checker.copied(ticket, rows.map(|(to, from)| (to as u64, from as u64)), self.extent[0]);
        });
    }

    pub(crate) fn run(&self) {
        if self.bytes() > 0 {
            for (from, to) in self.from.each(self.extent).zip(self.to.each(self.extent)) {
                // SAFETY: each row is in the arena, which stays mapped, or was vouched for to `new`.
                unsafe { std::ptr::copy(from, to, self.extent[0] as usize) }
            }
        }
    }

    /// Reads the source now, and gives the rest of the copy. `None` unless the target is device memory.
    pub(crate) fn staged(&self) -> Option<impl FnOnce() + Send + use<>> {
        let mut buffer = Vec::<u8>::new();
        if !self.can_be_staged() || buffer.try_reserve_exact(self.bytes() as usize).is_err() {
            return None;
        }
        let [width, height, _] = self.extent;
        let packed =
            Rows { start: buffer.as_mut_ptr() as u64, pitch: width, layer: width * height, ..self.from };
        Self { to: packed, ..*self }.run();
        let rest = Self { from: packed, ..*self };
        Some(move || {
            rest.run();
            drop(buffer);
        })
    }
}

/// Rows of equal elements to write.
#[derive(Clone, Copy)]
pub struct Fill {
    rows: Rows,
    params: CUDA_MEMSET_NODE_PARAMS,
}

impl Fill {
    /// Describes a fill of memory that the device knows.
    pub fn new(params: CUDA_MEMSET_NODE_PARAMS) -> Result<Self> {
        let element = u64::from(params.elementSize);
        ensure(matches!(element, 1 | 2 | 4))?;
        let pitch = if params.height > 1 { params.pitch as u64 } else { 0 };
        if !(params.dst | pitch).is_multiple_of(element) {
            refuse!(
                CUDA_ERROR_INVALID_VALUE,
                "the address and pitch of {element}-byte elements must be multiples of {element}"
            );
        }
        let extent = [(params.width as u64).saturating_mul(element), params.height as u64, 1];
        ensure(params.height <= 1 || pitch > 0 || extent[0] == 0)?;
        Ok(Self {
            rows: Rows::new(Side { pitch, ..Side::linear(Place::Device, params.dst) }, extent, true)?,
            params,
        })
    }

    /// What it was made from.
    pub fn params(&self) -> CUDA_MEMSET_NODE_PARAMS {
        self.params
    }

    /// How many bytes it writes.
    pub fn bytes(&self) -> u64 {
        (self.params.width * self.params.height) as u64 * u64::from(self.params.elementSize)
    }

    pub(crate) fn touches_host(&self) -> bool {
        self.rows.residence > Residence::Device
    }

    /// Tells the checker of the fill, just before it runs.
    pub(crate) fn tell(&self, ticket: Option<&Ticket>) {
        let CUDA_MEMSET_NODE_PARAMS { elementSize: element, width, height, .. } = self.params;
        watch::with(ticket, |checker, ticket| {
            let rows = self.rows.each([0, height as u64, 1]).map(|row| row as u64);
            checker.filled(ticket, rows, width as u64 * u64::from(element));
        });
    }

    pub(crate) fn run(&self) {
        let CUDA_MEMSET_NODE_PARAMS { value, elementSize: element, width, height, .. } = self.params;
        for row in self.rows.each([0, height as u64, 1]) {
            // SAFETY: the row is aligned, and is in the arena or in registered memory, which was vouched for.
            unsafe {
                match element {
                    1 => row.write_bytes(value as u8, width),
                    2 => std::slice::from_raw_parts_mut(row.cast(), width).fill(value as u16),
                    _ => std::slice::from_raw_parts_mut(row.cast(), width).fill(value),
                }
            }
        }
    }
}
