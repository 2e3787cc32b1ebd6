//! How a running kernel or copy finds the bytes of an address.

use std::collections::HashMap;
use std::sync::Arc;

use anywarp_exec::Mapping;
use anywarp_sys::interface::Strided;
use parking_lot::{Mutex, RwLockReadGuard};

use super::registered::Registration;
use super::{Kind, Memory};
use crate::{Context, Platform};

/// One piece of work's hold on memory. What it has found stays accessible until it is dropped, whatever the host does.
pub(crate) struct Reach {
    memory: &'static Memory,
    registrations: Mutex<HashMap<u64, Arc<Registration>>>,
    _running: RwLockReadGuard<'static, ()>,
}

impl Reach {
    pub fn new() -> Self {
        let memory = &Platform::started().memory;
        Self { memory, registrations: Mutex::default(), _running: memory.arena.running.read_recursive() }
    }

    /// The stretch that holds `address` and allows the access, to a context's kernels or else to a copy.
    pub fn mapping(&self, context: Option<&Context>, address: u64, write: bool) -> Option<Mapping> {
        let arena = &self.memory.arena;
        if let Some((addresses, rights)) = arena.spans.find(address) {
            let host = arena.space.byte(addresses.start);
            return rights.allow(context, write).then_some(Mapping { addresses, host, lasting: true });
        }
        let (registration, mapping) = self.memory.registered.find(address, write)?;
        self.registrations.lock().entry(Arc::as_ptr(&registration) as u64).or_insert(registration);
        Some(mapping)
    }

    /// Where the address of some rows is for the host, if a context's kernels may use them all and they lie there as
    /// they do on the device. Otherwise the first address that is not so.
    pub fn whole(&self, context: &Context, rows: Strided, write: bool) -> Result<*mut u8, u64> {
        let find = |address| {
            let Mapping { addresses, host, .. } =
                self.mapping(Some(context), address, write).ok_or(address)?;
            Ok::<_, u64>((host.wrapping_sub(addresses.start), addresses))
        };
        let (shift, mut known) = find(rows.each_row().next().map_or(rows.address, |row| row.start))?;
        if !rows.bounds().is_some_and(|all| known.start <= all.start && all.end <= known.end) {
            for mut row in rows.each_row() {
                while !row.is_empty() {
                    if !known.contains(&row.start) {
                        known = find(row.start).ok().filter(|next| next.0 == shift).ok_or(row.start)?.1;
                    }
                    row.start = known.end;
                }
            }
        }
        Ok(rows.address.wrapping_add(shift) as *mut u8)
    }

    pub fn withdrawals(&self) -> u64 {
        self.memory.arena.spans.withdrawals()
    }
}

/// Follows one end of a copy or a fill.
pub(super) struct Cursor<'a> {
    reach: &'a Reach,
    write: bool,
    last: Option<Mapping>,
}

impl<'a> Cursor<'a> {
    /// With `pageable`, the addresses are the host's own.
    pub fn new(reach: &'a Reach, write: bool, pageable: bool) -> Self {
        Self {
            reach,
            write,
            last: pageable.then_some(Mapping { addresses: 0..u64::MAX, host: 0, lasting: true }),
        }
    }

    /// Where the byte with this address is, and how many follow it there, itself included.
    pub fn at(&mut self, address: u64) -> Option<(*mut u8, u64)> {
        if !self.last.as_ref().is_some_and(|last| last.lasting && last.addresses.contains(&address)) {
            self.last = self.reach.mapping(None, address, self.write);
        }
        let Mapping { addresses, host, .. } = self.last.as_ref()?;
        Some(((host + (address - addresses.start)) as *mut u8, addresses.end - address))
    }
}

impl Memory {
    /// Why a context's kernels may not make an access to memory that exists, and what to do.
    pub(crate) fn why_barred(&self, context: &Context, address: u64, write: bool) -> Option<String> {
        let device = context.device.ordinal;
        let Some((_, rights)) = self.arena.spans.find(address) else {
            return match self.find(address).map(|found| found.kind.clone()) {
                Some(Kind::Graph(_)) => Some("its graph has not been launched, or has freed it".into()),
                _ => self
                    .is_reserved(address)
                    .then(|| "the address is reserved, and nothing is mapped there".into()),
            };
        };
        let found = self.find(address).filter(|_| !rights.allow(Some(context), write))?;
        let (what, call) = match found.kind {
            Kind::Mapped(_) => ("a mapping", "cuMemSetAccess"),
            Kind::Graph(_) => ("a graph's allocation", "its node's accessDescs"),
            Kind::Pooled(_) => ("a pool", "cudaMemPoolSetAccess"),
            _ => ("an allocation", "cudaDeviceEnablePeerAccess"),
        };
        let allowed = if rights.allow(Some(context), false) { "may only read" } else { "has no access to" };
        Some(format!(
            "it is in {what} of device {}, which device {device} {allowed}: see {call}",
            found.device
        ))
    }
}
