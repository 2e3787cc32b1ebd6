//! Which of graphs' allocations are live, and how much memory a GPU would hold for them.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};

use anywarp_sys::driver::*;

use super::GraphMemory;
use super::layout::{CHUNK, Place};
use crate::{Handle, Operation, Platform, Result, ensure, process};

/// As it will be once the work queued so far is done.
#[derive(Default)]
pub(crate) struct Ledger {
    /// By address. An allocation that a launch did not free outlives its graph.
    live: BTreeMap<u64, (Arc<GraphMemory>, Place)>,
    /// By device.
    accounts: BTreeMap<i32, Account>,
}

/// What graphs hold on a device, in chunks. Those that nothing needs serve any launch, and count until a trim.
#[derive(Default)]
struct Account {
    /// How many live allocations each chunk of each layout holds.
    occupied: HashMap<(Handle, u64), u32>,
    /// By stream: how many more its unfinished launches need, and the last of those.
    busy: HashMap<Handle, (u64, Weak<Lease>)>,
    used: Gauge,
    reserved: Gauge,
}

#[derive(Clone, Copy, Default)]
struct Gauge {
    now: u64,
    high: u64,
}

impl Gauge {
    fn raise(&mut self, to: u64) {
        *self = Self { now: self.now.max(to), high: self.high.max(to) };
    }
}

/// Keeps a launch's chunks from other streams until it is dropped.
pub(super) struct Lease {
    stream: Handle,
}

/// The chunks that a launch uses and reserves, by device.
fn needs<'a>(operations: impl Iterator<Item = &'a Operation>) -> BTreeMap<i32, (u64, u64)> {
    let mut layouts = HashMap::<_, (u64, u64)>::new();
    for operation in operations {
        if let Operation::Allocate(memory) = operation {
            let Place { layout, used, reserved, .. } = memory.place();
            let most = layouts.entry((memory.device, layout)).or_default();
            *most = (used, reserved).max(*most);
        }
    }
    let mut devices = BTreeMap::<_, (u64, u64)>::new();
    for ((device, _), (used, reserved)) in layouts {
        let sum = devices.entry(device).or_default();
        *sum = (sum.0 + used, sum.1 + reserved);
    }
    devices
}

impl Account {
    /// The chunks that are taken, other than by the launches of `stream`.
    fn taken(&mut self, stream: Handle) -> u64 {
        self.busy.retain(|_, (_, lease)| lease.strong_count() > 0);
        let others = self.busy.iter().filter(|(other, _)| **other != stream);
        self.occupied.len() as u64 + others.map(|(_, (chunks, _))| chunks).sum::<u64>()
    }

    fn provide(&mut self, stream: Handle, (used, reserved): (u64, u64)) {
        let taken = self.taken(stream);
        self.used.raise(taken + used);
        self.reserved.raise(taken + reserved);
    }
}

impl Ledger {
    fn begin(&mut self, memory: &Arc<GraphMemory>) {
        let (place, account) = (memory.place(), self.accounts.entry(memory.device).or_default());
        place
            .chunks
            .clone()
            .for_each(|chunk| *account.occupied.entry((place.layout, chunk)).or_default() += 1);
        self.live.insert(memory.address(), (memory.clone(), place));
    }

    fn end(&mut self, address: u64) -> Option<Arc<GraphMemory>> {
        let (memory, place) = self.live.remove(&address)?;
        let occupied = &mut self.accounts.entry(memory.device).or_default().occupied;
        for key in place.chunks.map(|chunk| (place.layout, chunk)) {
            if let Some(count @ 2..) = occupied.remove(&key) {
                occupied.insert(key, count - 1);
            }
        }
        Some(memory)
    }
}

/// Enters a launch's allocations and frees: all of them, or none. `earlier` is the same executable's last launch.
pub(super) fn launch<'a>(
    operations: impl Iterator<Item = &'a Operation>,
    auto_free: bool,
    stream: Handle,
    earlier: &Weak<Lease>,
) -> Result<Option<Arc<Lease>>> {
    let operations = Vec::from_iter(operations.filter(|operation| operation.manages_memory()));
    if operations.is_empty() {
        return Ok(None);
    }
    let mut ledger = process().ledger.lock();
    // What the launch leaves at each address that it touches, and the addresses whose last life it ends first.
    let (mut left, mut renewed) = (HashMap::new(), Vec::new());
    for operation in &operations {
        let (Operation::Allocate(memory) | Operation::Free(memory)) = operation else { continue };
        let (address, allocates) = (memory.address(), matches!(operation, Operation::Allocate(_)));
        let before = left.insert(address, allocates.then_some(memory));
        match (allocates, before.map_or_else(|| ledger.live.contains_key(&address), |it| it.is_some())) {
            (true, true) if auto_free => renewed.push(address),
            (true, true) => refuse!(
                CUDA_ERROR_INVALID_VALUE,
                "cannot launch a graph whose last launch's memory has not been freed\n  \
                 help: free it, or instantiate with cudaGraphInstantiateFlagAutoFreeOnLaunch"
            ),
            (false, false) => {
                refuse!(
                    CUDA_ERROR_INVALID_VALUE,
                    "cannot launch a graph that frees memory that is not allocated"
                )
            }
            _ => {}
        }
    }
    renewed.into_iter().for_each(|address| drop(ledger.end(address)));
    let (needs, lease) = (needs(operations.iter().copied()), Arc::new(Lease { stream }));
    for (device, need) in &needs {
        let account = ledger.accounts.entry(*device).or_default();
        // An executable's launches run one at a time, so its chunks go with it to another stream.
        if let Some((chunks, _)) = earlier.upgrade().and_then(|lease| account.busy.get_mut(&lease.stream)) {
            *chunks = chunks.saturating_sub(need.0);
        }
        account.provide(stream, *need);
    }
    left.keys().for_each(|address| drop(ledger.end(*address)));
    let occupied = |ledger: &Ledger, device| ledger.accounts[device].occupied.len() as u64;
    let before = Vec::from_iter(needs.keys().map(|device| occupied(&ledger, device)));
    left.into_values().flatten().for_each(|memory| ledger.begin(memory));
    for ((device, (used, _)), before) in needs.iter().zip(before) {
        let passing = used.saturating_sub(occupied(&ledger, device) - before);
        let busy = ledger.accounts.entry(*device).or_default().busy.entry(stream).or_default();
        *busy = (busy.0.max(passing), Arc::downgrade(&lease));
    }
    Ok(Some(lease))
}

/// Takes the memory that a launch in `stream` would.
pub(super) fn upload<'a>(operations: impl Iterator<Item = &'a Operation>, stream: Handle) {
    for (device, need) in needs(operations) {
        process().ledger.lock().accounts.entry(device).or_default().provide(stream, need);
    }
}

fn with_account<T>(device: i32, action: impl FnOnce(&mut Account) -> T) -> T {
    action(process().ledger.lock().accounts.entry(device).or_default())
}

impl GraphMemory {
    /// Frees it outside any graph. The result keeps the bytes from being reused.
    pub(crate) fn end(memory: &Weak<Self>) -> Result<Arc<Self>> {
        let address = memory.upgrade().ok_or(CUDA_ERROR_INVALID_VALUE)?.address();
        match process().ledger.lock().end(address) {
            Some(memory) => Ok(memory),
            None => refuse!(
                CUDA_ERROR_INVALID_VALUE,
                "cannot free {address:#x}: its graph has not allocated it, or it was freed"
            ),
        }
    }

    /// The value of a `CUgraphMem_attribute` on a device.
    pub fn attribute(device: i32, attribute: CUgraphMem_attribute) -> Result<u64> {
        let (used, reserved) = with_account(device, |account| (account.used, account.reserved));
        let chunks = match attribute {
            CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT => used.now,
            CU_GRAPH_MEM_ATTR_USED_MEM_HIGH => used.high,
            CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT => reserved.now,
            CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH => reserved.high,
            _ => return Err(CUDA_ERROR_INVALID_VALUE.into()),
        };
        Ok(chunks * CHUNK)
    }

    /// Brings one of the two high-water marks down to the present figure.
    pub fn reset_attribute(device: i32, attribute: CUgraphMem_attribute) -> Result {
        with_account(device, |account| {
            let gauge = match attribute {
                CU_GRAPH_MEM_ATTR_USED_MEM_HIGH => &mut account.used,
                CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH => &mut account.reserved,
                _ => return ensure(false),
            };
            gauge.high = gauge.now;
            Ok(())
        })
    }

    /// Stops counting the memory that no live allocation and no unfinished launch needs.
    pub fn trim(device: i32) {
        Platform::started().memory.trim_graphs(device);
        with_account(device, |account| {
            account.used.now = account.taken(Handle::NULL).min(account.used.now);
            account.reserved.now = account.used.now;
        });
    }
}
