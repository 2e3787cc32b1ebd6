//! The life of command pools and command buffers, and the failure that `vkEndCommandBuffer` returns.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32};

use ash::vk::{self, Handle};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::device::Device;
use crate::dispatch::{Entry, Registry, array};
use crate::record::{Recorder, Recording};
use crate::report::Problem;

static BUFFERS: Registry<CommandBuffer> = Registry::new();

const UNKNOWN: vk::Result = vk::Result::ERROR_UNKNOWN;

#[derive(Default)]
pub struct Pools(Mutex<FxHashMap<vk::CommandPool, Pool>>);

struct Pool {
    family: u32,
    buffers: FxHashSet<vk::CommandBuffer>,
}

/// The application lets one thread at a time record, so the atomics here order nothing.
pub struct CommandBuffer {
    pub handle: vk::CommandBuffer,
    pub device: Arc<Device>,
    pub pool: vk::CommandPool,
    pub level: vk::CommandBufferLevel,
    /// Whether its queue family has graphics or compute.
    pub may_launch: bool,
    /// Used only over the CPU device.
    pub recording: Mutex<Recording>,
    open: AtomicBool,
    /// Whether the latest `vkCmdBeginRendering` asked to be suspended, and whether that has happened.
    suspending: AtomicBool,
    suspended: AtomicBool,
    failure: AtomicI32,
}

pub enum Phase {
    Closed,
    Recording,
    /// Recording, between a render pass instance's suspension and its resumption.
    Suspended,
}

impl CommandBuffer {
    /// # Safety
    /// The command buffer is not freed while the result is used.
    #[inline]
    pub unsafe fn of<'a>(handle: vk::CommandBuffer) -> Option<&'a Self> {
        // SAFETY: as the caller promises.
        unsafe { BUFFERS.get(handle.as_raw()) }
    }

    #[inline]
    pub fn phase(&self) -> Phase {
        match (self.open.load(Relaxed), self.suspended.load(Relaxed)) {
            (false, _) => Phase::Closed,
            (true, false) => Phase::Recording,
            (true, true) => Phase::Suspended,
        }
    }

    pub fn recorder(&self) -> Recorder<'_> {
        Recorder::new(self)
    }

    /// Has `vkEndCommandBuffer` return `result`, unless it is to return an earlier failure.
    pub fn fail(&self, result: vk::Result) {
        // A launch outside a recording spoils nothing that was recorded.
        if self.open.load(Relaxed) {
            let _ = self.failure.compare_exchange(0, result.as_raw(), Relaxed, Relaxed);
        }
    }

    /// Explains a problem and fails with `result`.
    #[cold]
    pub fn refuse(&self, result: vk::Result, problem: &Problem) -> vk::Result {
        self.device.next.instance.report(Some(self.handle), problem);
        self.fail(result);
        result
    }

    pub fn failure(&self) -> vk::Result {
        vk::Result::from_raw(self.failure.load(Relaxed))
    }

    /// Runs a command on the part of the buffer that is being recorded.
    pub fn record(&self, command: impl FnOnce(vk::CommandBuffer)) {
        let segment = self.recorder().segment();
        if let Some(segment) = segment {
            command(segment);
        }
    }

    /// Notes the end of what `vkCmdBeginRendering` began, and says whether the render pass is over.
    pub fn end_rendering(&self) -> bool {
        self.suspended.store(self.suspending.load(Relaxed), Relaxed);
        !self.suspending.load(Relaxed)
    }

    fn reset(&self) {
        self.open.store(false, Relaxed);
        self.suspended.store(false, Relaxed);
        self.failure.store(0, Relaxed);
        self.recorder().clear();
    }
}

pub fn hook(name: &str) -> Option<Entry> {
    hooks! { name;
        PFN_vkCreateCommandPool => create_pool,
        PFN_vkResetCommandPool => reset_pool,
        PFN_vkDestroyCommandPool => destroy_pool,
        PFN_vkAllocateCommandBuffers => allocate,
        PFN_vkFreeCommandBuffers => free,
        PFN_vkBeginCommandBuffer => begin,
        PFN_vkEndCommandBuffer => end,
        PFN_vkResetCommandBuffer => reset,
        PFN_vkCmdBeginRendering => begin_rendering,
        PFN_vkCmdEndRendering => end_rendering,
        PFN_vkCmdExecuteCommands => execute,
    }
}

/// Forgets the command buffers that the application left on a device.
pub fn forget(device: &Arc<Device>) {
    BUFFERS.remove_all(|buffer| Arc::ptr_eq(&buffer.device, device));
}

unsafe extern "system" fn create_pool(
    handle: vk::Device,
    info: *const vk::CommandPoolCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    out: *mut vk::CommandPool,
) -> vk::Result {
    // SAFETY: the arguments are the application's.
    unsafe {
        let Some(device) = Device::of(handle) else { return UNKNOWN };
        let result = (device.core.fp_v1_0().create_command_pool)(handle, info, allocator, out);
        if result == vk::Result::SUCCESS {
            let pool = Pool { family: (*info).queue_family_index, buffers: FxHashSet::default() };
            device.pools.0.lock().insert(*out, pool);
        }
        result
    }
}

unsafe extern "system" fn reset_pool(
    handle: vk::Device,
    pool: vk::CommandPool,
    flags: vk::CommandPoolResetFlags,
) -> vk::Result {
    // SAFETY: the arguments are the application's, which has the pool and its buffers to itself.
    unsafe {
        let Some(device) = Device::of(handle) else { return UNKNOWN };
        let buffers = device.pools.0.lock().get(&pool).map(|pool| pool.buffers.clone());
        buffers.into_iter().flatten().filter_map(|it| CommandBuffer::of(it)).for_each(CommandBuffer::reset);
        (device.core.fp_v1_0().reset_command_pool)(handle, pool, flags)
    }
}

unsafe extern "system" fn destroy_pool(
    handle: vk::Device,
    pool: vk::CommandPool,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    // SAFETY: the arguments are the application's. The pool takes the layer's own buffers with it.
    unsafe {
        let Some(device) = Device::of(handle) else { return };
        let removed = device.pools.0.lock().remove(&pool);
        removed.into_iter().flat_map(|pool| pool.buffers).for_each(|it| drop(BUFFERS.remove(it.as_raw())));
        device.core.destroy_command_pool(pool, allocator.as_ref());
    }
}

unsafe extern "system" fn allocate(
    handle: vk::Device,
    info: *const vk::CommandBufferAllocateInfo<'_>,
    out: *mut vk::CommandBuffer,
) -> vk::Result {
    // SAFETY: the arguments are the application's.
    unsafe {
        let Some(device) = Device::of(handle) else { return UNKNOWN };
        let (result, info) = ((device.core.fp_v1_0().allocate_command_buffers)(handle, info, out), &*info);
        let mut pools = device.pools.0.lock();
        let (vk::Result::SUCCESS, Some(pool)) = (result, pools.get_mut(&info.command_pool)) else {
            return result;
        };
        let able = vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE;
        let may_launch =
            device.families.get(pool.family as usize).is_some_and(|it| it.queue_flags.intersects(able));
        for &handle in array(out, info.command_buffer_count) {
            let buffer = CommandBuffer {
                handle,
                device: device.clone(),
                pool: info.command_pool,
                level: info.level,
                may_launch,
                recording: Mutex::default(),
                open: false.into(),
                suspending: false.into(),
                suspended: false.into(),
                failure: 0.into(),
            };
            pool.buffers.insert(handle);
            BUFFERS.insert(handle.as_raw(), buffer);
        }
        result
    }
}

unsafe extern "system" fn free(
    handle: vk::Device,
    pool: vk::CommandPool,
    count: u32,
    all: *const vk::CommandBuffer,
) {
    // SAFETY: the arguments are the application's.
    unsafe {
        let Some(device) = Device::of(handle) else { return };
        for buffer in array(all, count).iter().filter_map(|it| BUFFERS.remove(it.as_raw())) {
            buffer.reset();
            device.pools.0.lock().get_mut(&pool).map(|pool| pool.buffers.remove(&buffer.handle));
        }
        (device.core.fp_v1_0().free_command_buffers)(handle, pool, count, all);
    }
}

unsafe extern "system" fn begin(
    handle: vk::CommandBuffer,
    info: *const vk::CommandBufferBeginInfo<'_>,
) -> vk::Result {
    // SAFETY: the arguments are the application's.
    unsafe {
        let Some(buffer) = CommandBuffer::of(handle) else { return UNKNOWN };
        buffer.reset();
        let result = (buffer.device.core.fp_v1_0().begin_command_buffer)(handle, info);
        if result == vk::Result::SUCCESS {
            buffer.open.store(true, Relaxed);
            buffer.recorder().begin(&*info);
        }
        result
    }
}

unsafe extern "system" fn end(handle: vk::CommandBuffer) -> vk::Result {
    // SAFETY: the argument is the application's.
    let Some(buffer) = (unsafe { CommandBuffer::of(handle) }) else { return UNKNOWN };
    buffer.recorder().end();
    buffer.open.store(false, Relaxed);
    buffer.failure()
}

unsafe extern "system" fn reset(handle: vk::CommandBuffer, flags: vk::CommandBufferResetFlags) -> vk::Result {
    // SAFETY: the arguments are the application's.
    unsafe {
        let Some(buffer) = CommandBuffer::of(handle) else { return UNKNOWN };
        buffer.reset();
        (buffer.device.core.fp_v1_0().reset_command_buffer)(handle, flags)
    }
}

unsafe extern "system" fn begin_rendering(handle: vk::CommandBuffer, info: *const vk::RenderingInfo<'_>) {
    // SAFETY: the arguments are the application's.
    unsafe {
        let Some(buffer) = CommandBuffer::of(handle) else { return };
        buffer.suspending.store((*info).flags.contains(vk::RenderingFlags::SUSPENDING), Relaxed);
        buffer.suspended.store(false, Relaxed);
        buffer.record(|segment| next!(buffer.device.next, PFN_vkCmdBeginRendering)(segment, info));
        buffer.recorder().set_in_pass(true);
    }
}

unsafe extern "system" fn end_rendering(handle: vk::CommandBuffer) {
    // SAFETY: the argument is the application's.
    unsafe {
        let Some(buffer) = CommandBuffer::of(handle) else { return };
        buffer.record(|segment| next!(buffer.device.next, PFN_vkCmdEndRendering)(segment));
        buffer.recorder().set_in_pass(!buffer.end_rendering());
    }
}

unsafe extern "system" fn execute(handle: vk::CommandBuffer, count: u32, all: *const vk::CommandBuffer) {
    // SAFETY: the arguments are the application's.
    unsafe {
        let Some(buffer) = CommandBuffer::of(handle) else { return };
        if buffer.device.cpu().is_none() {
            (buffer.device.core.fp_v1_0().cmd_execute_commands)(handle, count, all);
        }
        for secondary in array(all, count).iter().filter_map(|it| CommandBuffer::of(*it)) {
            if secondary.failure() != vk::Result::SUCCESS {
                let problem =
                    Problem::new("cannot execute a secondary command buffer whose recording failed");
                _ = buffer.refuse(secondary.failure(), &problem);
            }
            // Whatever follows a suspension must resume it, so the secondary's word is the last.
            buffer.suspended.store(secondary.suspended.load(Relaxed), Relaxed);
            if buffer.device.cpu().is_some() && secondary.handle != handle {
                buffer.recorder().execute(secondary);
            }
        }
    }
}
