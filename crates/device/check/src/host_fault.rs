//! The host's own code has faulted on one of the device's addresses.

use anywarp_findings::{Finding, Kind};

use crate::host::host_place;
use crate::{Caller, Checker, Session};

const DEVICE_HELP: &str = "copy it with cudaMemcpy, or allocate it with cudaMallocManaged or cudaMallocHost";

impl Checker {
    /// Reports that the host's code faulted on `address`.
    pub fn host_faulted(&self, session: &Session, address: u64, caller: &Caller) {
        let allocations = &self.world.lock().allocations;
        let near =
            allocations.holding(address).or_else(|| allocations.near(address)).map(|id| allocations.get(id));
        let (kind, message, help) = match near {
            Some(near) if near.shadow.is_none() => (Kind::UseAfterFree, "memory that has been freed", None),
            Some(near) if near.is_host_visible() => {
                (Kind::OutOfBounds, "an address outside its allocation", None)
            }
            _ => (Kind::InvalidAddress, "device memory", Some(DEVICE_HELP)),
        };
        session.report(kind, [host_place("fault", 0), caller.id()], || {
            let site = caller.site("a load or store by the host", None);
            let mut finding = Finding::new(kind, format!("the host dereferences {message}"), [site]);
            (finding.memory, finding.help) = (near.map(|near| near.describe(address)), help.map(Into::into));
            finding
        });
    }
}
