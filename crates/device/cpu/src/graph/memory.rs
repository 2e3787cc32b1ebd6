//! Memory that graphs allocate. Its address is fixed when its node is made, and is the same in every launch.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use anywarp_sys::driver::*;
use parking_lot::Mutex;

use super::frees::{Free, Frees};
use super::layout::{Layout, Place};
use super::{Dependency, Graph};
use crate::memory::GraphPiece;
use crate::{Allocation, Handle, Kind, Operation, Platform, Result, ensure, process};

/// The memory of one allocation node.
pub struct GraphMemory {
    /// The ordinal of its device.
    pub device: i32,
    /// Its size in bytes.
    pub size: u64,
    pub(crate) piece: GraphPiece,
    freed_in: Mutex<Handle>,
    /// That of the last node to allocate it.
    place: Mutex<Option<Place>>,
}

impl GraphMemory {
    fn create(device: i32, size: u64) -> Result<Arc<Self>> {
        ensure(size > 0)?;
        let (freed_in, place) = (Handle::NULL.into(), Mutex::default());
        let memory = Arc::new(Self { device, size, piece: GraphPiece::new(device, size)?, freed_in, place });
        let kind = Kind::Graph(Arc::downgrade(&memory));
        Platform::started().memory.insert(Allocation::new(
            memory.address(),
            size,
            kind,
            Handle::NULL,
            device,
        ));
        Ok(memory)
    }

    /// The memory that starts at this address.
    pub fn at(address: u64) -> Result<Arc<Self>> {
        let found = Platform::get()?.memory.find(address).filter(|found| found.address == address);
        if let Some(Kind::Graph(memory)) = found.as_ref().map(|found| &found.kind)
            && let Some(memory) = memory.upgrade()
        {
            return Ok(memory);
        }
        refuse!(
            CUDA_ERROR_INVALID_VALUE,
            "a graph can free only what a graph allocated, and {address:#x} is not that"
        )
    }

    /// Its address.
    pub fn address(&self) -> u64 {
        self.piece.address()
    }

    /// Gives another device these `CUmemAccess_flags`.
    pub fn grant(&self, device: i32, flags: CUmemAccess_flags) -> Result {
        self.piece.grant(device, flags)
    }

    pub(super) fn place(&self) -> Place {
        self.place.lock().clone().expect("only a node's memory is launched")
    }

    /// Only one node may free it.
    pub(super) fn claim_free_node(&self, graph: &Graph) -> Result {
        let mut freed_in = self.freed_in.lock();
        ensure(process().graphs.get(*freed_in).is_none())?;
        *freed_in = graph.handle;
        Ok(())
    }
}

/// The memory that one graph's nodes allocate and free.
#[derive(Default)]
pub(super) struct Allocations {
    frees: Frees,
    /// By device.
    layouts: HashMap<i32, Layout>,
    /// By address.
    lives: HashMap<u64, Life>,
    /// What has been freed, and not allocated again.
    spare: BTreeMap<Spare, Arc<GraphMemory>>,
}

/// A device, a size, and the node that freed so much there.
type Spare = (i32, u64, Free);

enum Life {
    /// It has these bytes of its layout.
    Allocated(Range<u64>),
    Freed(Spare),
}

impl Allocations {
    /// Takes note of a new node.
    pub fn add(&mut self, node: Handle, operation: &Operation, after: &[Dependency]) {
        if self.lives.is_empty() && !operation.manages_memory() {
            return;
        }
        let mut past = self.frees.before(after);
        match operation {
            Operation::Allocate(memory) => {
                let (bytes, place) =
                    self.layouts.entry(memory.device).or_default().allocate(memory.size, &past);
                // This is another life, which another node may end.
                (*memory.place.lock(), *memory.freed_in.lock()) = (Some(place), Handle::NULL);
                if let Some(Life::Freed(spare)) = self.lives.insert(memory.address(), Life::Allocated(bytes))
                {
                    self.spare.remove(&spare);
                }
            }
            Operation::Free(memory) => {
                if let Some(Life::Allocated(bytes)) = self.lives.get(&memory.address()) {
                    let free = self.frees.add_to(&mut past);
                    self.layouts.entry(memory.device).or_default().free(bytes.clone(), free, &past);
                    let spare = (memory.device, memory.size, free);
                    self.lives.insert(memory.address(), Life::Freed(spare));
                    self.spare.insert(spare, memory.clone());
                }
            }
            _ => {}
        }
        self.frees.keep(node, past);
    }

    /// Takes note of a new edge. Only the nodes that are added later gain by it.
    pub fn connect(&mut self, from: Dependency, to: Handle) {
        self.frees.keep(to, self.frees.before(&[from, to.into()]));
    }
}

impl Graph {
    /// Memory for an allocation node that will run after these nodes. Where one of their ancestors frees as much,
    /// it is that memory again, so that a long chain of temporary buffers takes the room of one.
    pub fn memory_for(&self, device: i32, size: u64, after: &[Dependency]) -> Result<Arc<GraphMemory>> {
        let state = self.state.lock();
        let Allocations { frees, spare, .. } = &state.allocations;
        let in_chain = |last: Free| {
            spare.range((device, size, Free { number: 0, ..last })..=(device, size, last)).next()
        };
        let found = frees.before(after).latest().find_map(in_chain).map(|(_, memory)| memory.clone());
        drop(state);
        found.map_or_else(|| GraphMemory::create(device, size), Ok)
    }
}

impl Drop for GraphMemory {
    fn drop(&mut self) {
        let _ = Platform::started().memory.remove(self.address());
    }
}
