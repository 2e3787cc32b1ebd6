//! Memory with inaccessible bytes on either side, so that an access which escapes its check crashes the test.

/// As far as a 32-bit index of words can reach.
const FENCE: usize = 1 << 34;

/// Maps `size` zeroed bytes, a whole number of pages. Null if that fails.
pub fn map(size: usize) -> *mut u8 {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: this maps fresh memory, and opens the middle of it.
    unsafe {
        let all = libc::mmap(std::ptr::null_mut(), size + 2 * FENCE, libc::PROT_NONE, flags, -1, 0);
        let opened = all != libc::MAP_FAILED
            && libc::mprotect(all.add(FENCE), size, libc::PROT_READ | libc::PROT_WRITE) == 0;
        if opened { all.add(FENCE).cast() } else { std::ptr::null_mut() }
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
