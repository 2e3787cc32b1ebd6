//! Address spaces, and where each lies among generic addresses.

/// The size of each space's window among generic addresses.
pub const WINDOW_SIZE: u64 = 1 << 32;

/// A shared address names byte `address % 2^24` of the block whose rank in the cluster is
/// `(address >> 24) - 1`. With no bits above these, it names the thread's own block.
pub const CLUSTER_RANK_SHIFT: u32 = 24;

/// What an address refers to. PTX's constant space is part of the global one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// A 64-bit host address.
    Global,
    /// A 64-bit address in one of the [windows](Space::window), or else a global one.
    Generic,
    /// A 32-bit address in shared memory. See [`CLUSTER_RANK_SHIFT`].
    Shared,
    /// A 32-bit offset into the thread's local memory.
    Local,
    /// A 32-bit offset into the kernel's arguments, which are read-only.
    Param,
}

impl Space {
    /// The generic address of this space's address zero. The windows lie above any address that a host can map.
    pub const fn window(self) -> u64 {
        match self {
            Self::Global | Self::Generic => 0,
            Self::Shared => 0x7f00_0001 * WINDOW_SIZE,
            Self::Local => 0x7f00_0003 * WINDOW_SIZE,
            Self::Param => 0x7f00_0005 * WINDOW_SIZE,
        }
    }

    /// The space that a generic address falls in, and the address there.
    pub fn resolve(generic: u64) -> (Self, u64) {
        [Self::Shared, Self::Local, Self::Param]
            .into_iter()
            .map(|space| (space, generic.wrapping_sub(space.window())))
            .find(|&(_, offset)| offset < WINDOW_SIZE)
            .unwrap_or((Self::Global, generic))
    }

    /// The width of an address.
    pub const fn address_ty(self) -> crate::Ty {
        match self {
            Self::Global | Self::Generic => crate::Ty::B64,
            Self::Shared | Self::Local | Self::Param => crate::Ty::B32,
        }
    }
}
