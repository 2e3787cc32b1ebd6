//! Reports a kernel that failed on a GPU, where the driver gives a code and nothing more.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anywarp_driver::process::{MMPermissions, mappings};
use anywarp_launch::{Arguments, KernelInfo, ParamNumber};
use parking_lot::Mutex;

use crate::api::{driver_is_silent, loaded_driver};
use crate::error::say;
use crate::launch::Launch;
use crate::prelude::*;

/// How many of the latest launches are kept as suspects.
const REMEMBERED: usize = 8;
/// How long the exit waits for unfinished kernels. One may never end.
const PATIENCE: Duration = Duration::from_millis(200);

static KERNELS: Mutex<BTreeMap<usize, Arc<KernelInfo>>> = Mutex::new(BTreeMap::new());
static LATEST: Mutex<VecDeque<(Arc<KernelInfo>, Arguments)>> = Mutex::new(VecDeque::new());
static REPORTED: AtomicBool = AtomicBool::new(false);

/// Whether this is one of the errors that a running kernel causes, and that every later call returns.
pub fn is_fault(code: cudaError_t) -> bool {
    matches!(
        code,
        cudaErrorIllegalAddress | cudaErrorLaunchTimeout | cudaErrorAssert | cudaErrorHardwareStackError
            ..=cudaErrorLaunchFailure
    )
}

/// A kernel's description. The driver answers no questions after a fault, so they are asked beforehand, once.
pub fn known_kernel(driver: &Table, kernel: CUkernel) -> Option<Arc<KernelInfo>> {
    let mut name = null();
    call!(driver, cuKernelGetName(&mut name, kernel)).ok()?;
    // SAFETY: the driver gave a terminated string, which lasts as long as the kernel.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    // An unloaded library's handles are given out again, which the name shows.
    let known = KERNELS.lock().get(&(kernel as usize)).filter(|known| known.name.as_bytes() == name).cloned();
    known.or_else(|| {
        let described = Arc::new(crate::explain::describe_kernel(driver, kernel).ok()?.kernel);
        KERNELS.lock().insert(kernel as usize, described.clone());
        Some(described)
    })
}

/// Keeps a launch that the driver accepted.
pub fn remember(kernel: Arc<KernelInfo>, launch: &Launch) {
    if let Ok(arguments) = launch.arguments(&kernel.signature) {
        let mut latest = LATEST.lock();
        latest.truncate(REMEMBERED - 1);
        latest.push_front((kernel, arguments));
    }
}

/// Reports `code` if it is the first sign of a failed kernel.
pub fn notice(code: cudaError_t) {
    if !is_fault(code) || !driver_is_silent() || REPORTED.swap(true, Ordering::Relaxed) {
        return;
    }
    let mut message = format!("a kernel failed on the GPU: {}", anywarp_driver::Error::Code(code));
    let latest = LATEST.lock();
    if let Some((kernel, _)) = latest.front() {
        message += &format!("\n  note: the last launch was of `{}`", kernel.display_name());
    }
    if code == cudaErrorIllegalAddress {
        let host = host_memory();
        message.extend(latest.iter().find_map(|(kernel, arguments)| host_argument(kernel, arguments, &host)));
    }
    say(message + "\n  help: `anywarp run --device cpu` names the kernel, the thread and the address");
}

/// The private, writable mappings of a process. The driver's own are shared or inaccessible.
fn host_memory() -> Vec<Range<u64>> {
    let plain = MMPermissions::READ | MMPermissions::WRITE | MMPermissions::PRIVATE;
    mappings().iter().flatten().filter(|it| it.perms == plain).map(|it| it.address.0..it.address.1).collect()
}

fn host_argument(kernel: &KernelInfo, arguments: &[u8], host: &[Range<u64>]) -> Option<String> {
    kernel.signature.params.iter().enumerate().find_map(|(index, param)| {
        let value = u64::from_le_bytes(arguments[param.offset as usize..][..param.size as usize].try_into().ok()?);
        host.iter().any(|range| range.contains(&value)).then(|| {
            format!(
                "\n  note: parameter {} of `{}` was {value:#x}, which is host memory; unless it is registered, \
                 a kernel needs memory from `cudaMalloc` or `cudaMallocManaged`",
                ParamNumber(index),
                kernel.display_name()
            )
        })
    })
}

/// At exit, reports a failure that the program never asked about.
pub fn look_for_unreported() {
    let Ok(driver) = loaded_driver() else { return };
    let (start, mut answer) = (Instant::now(), Err(Error(cudaErrorNotReady)));
    while answer == Err(Error(cudaErrorNotReady)) && !LATEST.lock().is_empty() && start.elapsed() < PATIENCE {
        answer = call!(driver, cuStreamQuery(CU_STREAM_LEGACY));
        std::thread::yield_now();
    }
    if let Err(Error(code)) = answer {
        notice(code);
    }
}

#[cfg(test)]
mod tests {
    use anywarp_launch::{Param, ParamKind, Signature};

    use super::*;

    #[test]
    fn only_an_argument_in_private_writable_memory_is_called_host_memory() {
        let kinds = [(0, libc::MAP_PRIVATE), (3, libc::MAP_SHARED), (3, libc::MAP_PRIVATE)];
        // SAFETY: new mappings disturb nothing.
        let pages = kinds.map(|(protection, kind)| unsafe {
            libc::mmap(std::ptr::null_mut(), 4096, protection, kind | libc::MAP_ANONYMOUS, -1, 0) as u64 + 8
        });
        let host = host_memory();
        let params =
            (0..3).map(|i| Param { kind: ParamKind::Bits, offset: 8 * i, size: 8, align: 8 }).collect();
        let kernel =
            KernelInfo { name: "k".into(), signature: Signature { params }, ..KernelInfo::default() };
        let arguments = pages.map(u64::to_le_bytes).concat();
        let note = host_argument(&kernel, &arguments, &host).unwrap();
        assert!(note.contains(&format!("parameter 3 of `k` was {:#x}", pages[2])), "{note}");
    }
}
