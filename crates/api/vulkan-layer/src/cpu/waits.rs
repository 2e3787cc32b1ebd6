//! The commands that observe a queue. They must allow for what is held, and report a lost device.

use std::ffi::{c_int, c_void};
use std::time::{Duration, Instant};

use ash::prelude::VkResult;
use ash::vk;

use super::{Cpu, with};
use crate::dispatch::{Entry, array};

/// How long lavapipe may keep a waiting thread from noticing what only the layer knows.
const SLICE: Duration = Duration::from_millis(5);

/// Hooks that pass their command on once `$first` has succeeded.
macro_rules! after {
    ($name:expr, $cpu:ident; $($kind:ident($handle:ident: $owner:ty $(, $arg:ident: $type:ty)*) => $first:expr;)*) => {
        None$(.or_else(|| {
            unsafe extern "system" fn hook($handle: $owner, $($arg: $type),*) -> vk::Result {
                // SAFETY: the arguments are the application's.
                unsafe {
                    flat(with($handle, |device, $cpu| {
                        $first?;
                        next!(device.next, $kind)($handle, $($arg),*).result()
                    }))
                }
            }
            hooks! { $name; $kind => hook, }
        }))*
    };
}

fn flat(result: Option<VkResult<()>>) -> vk::Result {
    result.map_or(vk::Result::ERROR_UNKNOWN, |result| result.err().unwrap_or(vk::Result::SUCCESS))
}

pub(super) fn hook(name: &str) -> Option<Entry> {
    let timed = hooks! { name;
        PFN_vkWaitForFences => wait_for_fences,
        PFN_vkWaitSemaphores => wait_for_semaphores,
    };
    timed.or(after! { name, cpu;
        PFN_vkQueueWaitIdle(queue: vk::Queue) => cpu.queue.drain();
        PFN_vkDeviceWaitIdle(handle: vk::Device) => cpu.queue.drain();
        PFN_vkQueuePresentKHR(queue: vk::Queue, info: *const vk::PresentInfoKHR<'_>) => cpu.queue.drain();
        PFN_vkQueueBindSparse(queue: vk::Queue, count: u32, all: *const vk::BindSparseInfo<'_>, fence: vk::Fence)
            => cpu.queue.drain();
        // A file that stands for a signal can be made only of one that lavapipe knows to be coming.
        PFN_vkGetFenceFdKHR(handle: vk::Device, info: *const vk::FenceGetFdInfoKHR<'_>, out: *mut c_int)
            => cpu.given((*info).fence, None);
        PFN_vkGetSemaphoreFdKHR(handle: vk::Device, info: *const vk::SemaphoreGetFdInfoKHR<'_>, out: *mut c_int)
            => cpu.queue.drain();

        PFN_vkGetFenceStatus(handle: vk::Device, fence: vk::Fence)
            => cpu.given(fence, Some(Instant::now())).map_err(not_ready);
        PFN_vkGetEventStatus(handle: vk::Device, event: vk::Event) => cpu.queue.check();
        PFN_vkGetSemaphoreCounterValue(handle: vk::Device, semaphore: vk::Semaphore, out: *mut u64)
            => cpu.queue.check();
        PFN_vkGetQueryPoolResults(
            handle: vk::Device, pool: vk::QueryPool, first: u32, count: u32, size: usize, out: *mut c_void,
            stride: vk::DeviceSize, flags: vk::QueryResultFlags
        ) => if flags.contains(vk::QueryResultFlags::WAIT) { cpu.queue.drain() } else { cpu.queue.check() };
    })
}

fn not_ready(result: vk::Result) -> vk::Result {
    if result == vk::Result::TIMEOUT { vk::Result::NOT_READY } else { result }
}

impl Cpu {
    /// Waits until `fence` is not among those that are held.
    fn given(&self, fence: vk::Fence, deadline: Option<Instant>) -> VkResult<()> {
        self.queue.wait(deadline, |state| !state.fences.contains(&fence)).map(drop)
    }
}

fn deadline(nanoseconds: u64) -> Option<Instant> {
    Instant::now().checked_add(Duration::from_nanos(nanoseconds)).filter(|_| nanoseconds != u64::MAX)
}

/// Repeats `attempt`, which is given the nanoseconds that it may take, for as long as it times out.
fn in_slices(deadline: Option<Instant>, mut attempt: impl FnMut(u64) -> VkResult<()>) -> VkResult<()> {
    loop {
        let left =
            deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
        match attempt(left.min(SLICE).as_nanos() as u64) {
            Err(vk::Result::TIMEOUT) if left > SLICE => {}
            outcome => return outcome,
        }
    }
}

unsafe extern "system" fn wait_for_fences(
    handle: vk::Device,
    count: u32,
    fences: *const vk::Fence,
    all: vk::Bool32,
    timeout: u64,
) -> vk::Result {
    // SAFETY: the arguments are the application's.
    unsafe {
        let (fences, all, deadline) = (array(fences, count), all != vk::FALSE, deadline(timeout));
        let needed = if all { fences.len() } else { 1 };
        let given =
            |held: &[vk::Fence]| fences.iter().copied().filter(|it| !held.contains(it)).collect::<Vec<_>>();
        flat(with(handle, |device, cpu| {
            in_slices(deadline, |slice| {
                let ready =
                    given(&cpu.queue.wait(deadline, |state| given(&state.fences).len() >= needed)?.fences);
                device.core.wait_for_fences(&ready, all, slice)
            })
        }))
    }
}

unsafe extern "system" fn wait_for_semaphores(
    handle: vk::Device,
    info: *const vk::SemaphoreWaitInfo<'_>,
    timeout: u64,
) -> vk::Result {
    // SAFETY: the arguments are the application's.
    unsafe {
        flat(with(handle, |device, cpu| {
            let wait = next!(device.next, PFN_vkWaitSemaphores);
            in_slices(deadline(timeout), |slice| {
                cpu.queue.check().and_then(|()| wait(handle, info, slice).result())
            })?;
            // The application may now destroy what was submitted, so the call that submitted it must have returned.
            drop(cpu.queue.submitting.lock());
            Ok(())
        }))
    }
}
