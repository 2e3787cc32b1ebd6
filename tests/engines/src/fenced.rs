//! Memory with inaccessible bytes on either side, so that an access which escapes its check crashes the test.

/// As far as a 32-bit index of words can reach.
const FENCE: usize = 1 << 34;

/// Where the low half of an address wraps.
const WRAP: usize = 1 << 32;

/// Maps `size` zeroed bytes, a whole number of pages. Null if that fails.
///
/// The low halves of their addresses are the same in every run, and wrap in the middle, as the system's choice seldom would.
pub fn map(size: usize) -> *mut u8 {
    let (flags, room) = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE, size + 2 * FENCE);
    // SAFETY: this maps fresh memory, gives back both ends, and opens the middle.
    unsafe {
        let all = libc::mmap(std::ptr::null_mut(), room + WRAP, libc::PROT_NONE, flags, -1, 0);
        if all == libc::MAP_FAILED {
            return std::ptr::null_mut();
        }
        let skipped = (all as usize + size / 8192 * 4096).wrapping_neg() % WRAP;
        libc::munmap(all, skipped);
        libc::munmap(all.add(skipped + room), WRAP - skipped);
        let start = all.add(skipped + FENCE);
        let opened = libc::mprotect(start, size, libc::PROT_READ | libc::PROT_WRITE) == 0;
        if opened { start.cast() } else { std::ptr::null_mut() }
    }
}

/// Undoes [`map`].
///
/// # Safety
///
/// `start` and `size` must be those of one such mapping, which nothing uses any more.
pub unsafe fn unmap(start: *mut u8, size: usize) {
    // SAFETY: the caller's promise.
    unsafe { libc::munmap(start.sub(FENCE).cast(), size + 2 * FENCE) };
}
