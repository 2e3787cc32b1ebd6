//! `pNext` chains: finding a structure, and keeping one from a driver that does not know it.

use std::ffi::c_void;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::{iter, ptr};

use ash::vk::{self, TaggedStructure};

type Header = vk::BaseOutStructure<'static>;

/// More than any structure that extends `VkDeviceCreateInfo` takes. The largest has 240 bytes.
const LARGEST: usize = 1024;
/// Every page size is a multiple of this.
const PAGE: usize = 4096;

/// # Safety
/// `head` is null or starts a valid chain.
pub(crate) unsafe fn walk(head: *const c_void) -> impl Iterator<Item = *mut Header> {
    let present = |entry: *mut Header| (!entry.is_null()).then_some(entry);
    // SAFETY: every structure of a chain starts with a header.
    iter::successors(present(head.cast_mut().cast()), move |entry| present(unsafe { (**entry).p_next }))
}

/// # Safety
/// `head` is null or starts a valid chain that outlives the result.
pub(crate) unsafe fn find<'a, T: TaggedStructure>(head: *const c_void) -> Option<&'a T> {
    // SAFETY: the tag says that it is a `T`.
    unsafe { walk(head).find(|entry| (**entry).s_type == T::STRUCTURE_TYPE).map(|entry| &*entry.cast()) }
}

/// Runs `query` with any `T` unlinked from the output chain that `root` starts, and returns that `T` to fill.
///
/// # Safety
/// `root` starts a valid, writable chain that outlives the result.
pub(crate) unsafe fn answer<'a, T: TaggedStructure>(
    root: *mut c_void,
    query: impl FnOnce(),
) -> Option<&'a mut T> {
    // SAFETY: the chain is writable, and is left as it was found.
    unsafe {
        let precedes = |entry: &*mut Header| {
            (**entry).p_next.as_ref().is_some_and(|next| next.s_type == T::STRUCTURE_TYPE)
        };
        let Some(before) = walk(root).find(precedes) else {
            query();
            return None;
        };
        let hidden = (*before).p_next;
        (*before).p_next = (*hidden).p_next;
        query();
        (*before).p_next = hidden;
        Some(&mut *hidden.cast())
    }
}

/// An input chain less one structure. The chain may be in read-only memory, so what precedes that is copied.
pub(crate) struct Without {
    pub head: *const c_void,
    _copies: Vec<Vec<u64>>,
}

impl Without {
    /// # Safety
    /// `head` is null or starts a valid chain that outlives the result.
    pub(crate) unsafe fn new<T: TaggedStructure>(head: *const c_void) -> io::Result<Self> {
        // SAFETY: the chain is valid, and each copy is large and aligned enough for a header.
        unsafe {
            let entries: Vec<_> = walk(head).collect();
            let Some(at) = entries.iter().position(|entry| (**entry).s_type == T::STRUCTURE_TYPE) else {
                return Ok(Self { head, _copies: Vec::new() });
            };
            let (mut head, mut copies) = ((*entries[at]).p_next, Vec::new());
            for entry in entries[..at].iter().rev() {
                let mut copy = copy_of_unknown_size(entry.addr())?;
                let header = copy.as_mut_ptr().cast::<Header>();
                (*header).p_next = head;
                head = header;
                copies.push(copy);
            }
            Ok(Self { head: head.cast(), _copies: copies })
        }
    }
}

/// A structure may be newer than this layer, so its size is not known. The kernel copies what is readable of the
/// most that it could be, and returns an error where a load would fault.
fn copy_of_unknown_size(address: usize) -> io::Result<Vec<u64>> {
    let (mut reader, writer) = io::pipe()?;
    let in_first_page = LARGEST.min(PAGE - address % PAGE);
    let send = |offset: usize, size: usize| {
        let start = ptr::with_exposed_provenance::<u8>(address + offset);
        // SAFETY: the kernel checks the range. A sanitiser that wraps `write` would call this an overflow.
        usize::try_from(unsafe { libc::syscall(libc::SYS_write, writer.as_raw_fd(), start, size) })
    };
    let size = send(0, in_first_page).map_err(|_| io::Error::last_os_error())?
        + send(in_first_page, LARGEST - in_first_page).unwrap_or(0);
    let mut bytes = [0; LARGEST];
    reader.read_exact(&mut bytes[..size])?;
    Ok(bytes.as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    type Ours = vk::PhysicalDeviceCudaKernelLaunchFeaturesNV<'static>;
    type Other = vk::PhysicalDeviceVulkan12Features<'static>;

    #[test]
    fn a_structure_is_left_out_after_one_that_is_read_only_and_ends_its_mapping() {
        let mut last = vk::PhysicalDeviceVulkan11Features::default();
        let mut ours = Ours { p_next: (&raw mut last).cast(), ..Ours::default() };
        let first =
            Other { p_next: (&raw mut ours).cast(), ..Other::default() }.subgroup_broadcast_dynamic_id(true);
        // SAFETY: the structure is written inside the first of two fresh pages, which are never unmapped.
        unsafe {
            let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            let pages =
                libc::mmap(ptr::null_mut(), 2 * page, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
            let head = pages.add(page - size_of::<Other>());
            head.cast::<Other>().write(first);
            assert_eq!(libc::mprotect(pages, page, libc::PROT_READ), 0);
            assert_eq!(libc::mprotect(pages.add(page), page, libc::PROT_NONE), 0);

            let chain = Without::new::<Ours>(head).unwrap();
            let kinds: Vec<_> = walk(chain.head).map(|entry| (*entry).s_type).collect();
            assert_eq!(kinds, [first.s_type, last.s_type]);
            assert_eq!(find::<Other>(chain.head).unwrap().subgroup_broadcast_dynamic_id, vk::TRUE);
        }
    }
}
