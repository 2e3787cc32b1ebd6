//! Images that C passes as a pointer with no length.

use std::ffi::{CStr, c_void};

use super::{Image, carried, elf, fatbin};
use crate::error::{Error, Result};

const WRAPPER_MAGIC: [u8; 4] = 0x4662_43b1_u32.to_le_bytes();

/// What a compiler passes to `__cudaRegisterFatBinary`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    image: *const u8,
    /// In version 2, a null-terminated list of the images that were linked into `image`.
    units: *const *const u8,
}

/// Reads no further than the first byte that differs, so a short string is safe.
///
/// # Safety
/// `start` points at a NUL-terminated string, or at four bytes or more.
unsafe fn starts_with(start: *const u8, magic: [u8; 4]) -> bool {
    // SAFETY: no magic number has a zero byte, so the comparison stops at or before a string's NUL.
    (0..4).all(|index| unsafe { *start.add(index) } == magic[index])
}

impl Image<'_> {
    /// Reads what `cuModuleLoadData` and `__cudaRegisterFatBinary` are given: NUL-terminated PTX, a fatbin, a
    /// fatbin wrapper, or a cubin.
    ///
    /// # Safety
    /// `start` is null, or points at one of those, whole and unchanged for as long as the image lives.
    pub unsafe fn from_ptr(start: *const c_void) -> Result<Self> {
        let start = start.cast::<u8>();
        // SAFETY: the caller's promise.
        if start.is_null() || !unsafe { starts_with(start, WRAPPER_MAGIC) } {
            // SAFETY: the caller's promise, and it is no wrapper.
            return unsafe { Self::unwrapped(start) };
        }
        // SAFETY: it has a wrapper's magic number, so by the caller's promise it is a whole wrapper.
        let wrapper = unsafe { start.cast::<Wrapper>().read_unaligned() };
        let mut units = Vec::new();
        if wrapper.version == 2 && !wrapper.units.is_null() {
            // SAFETY: a version 2 wrapper's list ends with a null pointer, where this stops.
            let listed = (0..).map(|index| unsafe { wrapper.units.add(index).read_unaligned() });
            for unit in listed.take_while(|unit| !unit.is_null()) {
                // SAFETY: the list points at whole images.
                units.extend(unsafe { Self::unwrapped(unit) }?.units);
            }
        }
        // SAFETY: a wrapper points at a whole image.
        if units.is_empty() { unsafe { Self::unwrapped(wrapper.image) } } else { Ok(Self::of(units)) }
    }

    /// # Safety
    /// As for [`Self::from_ptr`].
    unsafe fn unwrapped(start: *const u8) -> Result<Self> {
        if start.is_null() {
            return Err(Error::image("the image is a null pointer"));
        }
        // SAFETY: each kind of image is at least as long as its header, a fatbin's header gives its size, and
        // a cubin has the parts that its headers point to.
        let bytes = unsafe {
            let first = |size| std::slice::from_raw_parts(start, size);
            if starts_with(start, fatbin::MAGIC) {
                first(
                    fatbin::sizes(first(fatbin::HEADER_SIZE)).map_or(fatbin::HEADER_SIZE, |(_, total)| total),
                )
            } else if starts_with(start, elf::MAGIC) {
                let part = |offset, size| {
                    Some(std::slice::from_raw_parts(start.add(offset as usize), size as usize))
                };
                let header = first(elf::HEADER_SIZE);
                return Self::of_cubin(
                    header,
                    elf::is_64_bit_cubin(header).then(|| carried::find(part)).flatten(),
                );
            } else {
                CStr::from_ptr(start.cast()).to_bytes()
            }
        };
        Self::from_bytes(bytes)
    }
}
