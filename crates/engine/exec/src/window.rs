//! Windows: the stretches of global memory that generated code checks its accesses against.
//!
//! The memory that a kernel may reach has holes, and its bytes are not at its addresses. But one place in a kernel
//! nearly always stays in one stretch, so it remembers that, and a check is one comparison. An access that misses
//! is done in Rust, which then turns the window to where that access went.

use crate::Region;

/// Where an address is likely to come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// The pointer at this offset among the kernel's arguments.
    Argument(u32),
    /// The module's variables.
    Module,
}

/// What a program wants of one window.
#[derive(Clone, Copy, Debug)]
pub struct WindowPlan {
    /// The window starts on the memory that this points to.
    pub origin: Option<Origin>,
    /// Whether the memory must be writable.
    pub write: bool,
    /// The alignment of the accesses, a power of two.
    pub align: u64,
    /// The most bytes that one check covers.
    pub reach: u64,
}

/// A window, laid out for generated code. The empty one lets nothing through.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Window {
    /// Its first address, which is aligned.
    pub start: u64,
    /// An access that starts fewer than this many aligned units past `start` has [`WindowPlan::reach`] bytes ahead.
    pub limit: u64,
    /// Where the byte with the address `start` is.
    pub host: u64,
    /// `host - start`.
    pub shift: u64,
}

impl Window {
    /// Where a block's window with this number is, in bytes from its arguments.
    pub fn place(number: usize) -> isize {
        -(((number + 1) * size_of::<Self>()) as isize)
    }

    pub(crate) fn on(region: Region, plan: &WindowPlan) -> Self {
        let skipped = region.start.wrapping_neg() & (plan.align - 1);
        let Some(room) = region.len.checked_sub(skipped + plan.reach) else { return Self::default() };
        let (start, host) = (region.start + skipped, region.host as u64 + skipped);
        Self {
            start,
            limit: (room >> plan.align.trailing_zeros()) + 1,
            host,
            shift: host.wrapping_sub(start),
        }
    }
}
