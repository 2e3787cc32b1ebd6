//! The memory of a graph's allocation node. It has its addresses from the start, and is mapped from its first launch
//! until it has been freed and trimmed.

use anywarp_sys::driver::*;
use parking_lot::Mutex;

use super::spans::Rights;
use super::{Home, Kind, Memory, Piece};
use crate::Result;

pub(crate) struct GraphPiece {
    piece: Piece,
    state: Mutex<(Stage, Rights)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Unmapped,
    Allocated,
    Freed,
}

impl GraphPiece {
    pub fn new(device: i32, size: u64) -> Result<Self> {
        let (home, piece) = (Home::Graphs(device), Piece::new(Home::Graphs(device), size)?);
        piece.remap(None);
        Ok(Self { piece, state: (Stage::Unmapped, home.rights()).into() })
    }

    pub fn address(&self) -> u64 {
        self.piece.address
    }

    /// Gives another device these `CUmemAccess_flags` too.
    pub fn grant(&self, device: i32, flags: CUmemAccess_flags) -> Result {
        let (stage, rights) = &mut *self.state.lock();
        *rights = rights.with(device, flags | rights.flags(device))?;
        if *stage != Stage::Unmapped {
            self.piece.remap(Some(*rights));
        }
        Ok(())
    }

    /// Notes that a launch has come to its allocation.
    pub fn allocated(&self) {
        let (stage, rights) = &mut *self.state.lock();
        if std::mem::replace(stage, Stage::Allocated) == Stage::Unmapped {
            self.piece.remap(Some(*rights));
        }
    }

    /// Notes that the device has come to its free.
    pub fn freed(&self) {
        let (stage, _) = &mut *self.state.lock();
        if *stage == Stage::Allocated {
            *stage = Stage::Freed;
        }
    }

    fn trim(&self) {
        let (stage, _) = &mut *self.state.lock();
        if *stage == Stage::Freed {
            *stage = Stage::Unmapped;
            self.piece.remap(None);
        }
    }
}

impl Memory {
    /// Unmaps what a device's graphs have freed.
    pub(crate) fn trim_graphs(&self, device: i32) {
        let all: Vec<_> = self.while_unchanged(|allocations| {
            let own = allocations.filter(|allocation| allocation.device == device);
            own.filter_map(|it| if let Kind::Graph(memory) = &it.kind { memory.upgrade() } else { None })
                .collect()
        });
        all.iter().for_each(|memory| memory.piece.trim());
        self.arena.trim(Home::Graphs(device), 0);
    }
}
