//! What the operating system says about the process's memory.

use std::fs;
use std::ops::Range;

/// The machine's memory, or its container's share.
pub(super) fn memory_size() -> u64 {
    // SAFETY: `sysconf` only reads.
    let machine =
        unsafe { libc::sysconf(libc::_SC_PHYS_PAGES).max(0) * libc::sysconf(libc::_SC_PAGESIZE) } as u64;
    let shares = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    shares
        .iter()
        .filter_map(|path| fs::read_to_string(path).ok()?.trim().parse().ok())
        .fold(machine, u64::min)
}

/// `ulimit -v`, in bytes.
pub(super) fn address_space_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `limit` is writable.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    limit.rlim_cur
}

/// Whether the process can read, and perhaps write, all of `range`. `None` if the system does not say.
pub(crate) fn accessible(range: Range<u64>, write: bool) -> Option<bool> {
    let mut next = range.start;
    for line in String::from_utf8_lossy(&fs::read("/proc/self/maps").ok()?).lines() {
        let (start, rest) = line.split_once('-')?;
        let (end, access) = rest.split_once(' ')?;
        let mapping = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
        if mapping.contains(&next) && access.starts_with(if write { "rw" } else { "r" }) {
            next = mapping.end;
        }
    }
    Some(next >= range.end)
}
