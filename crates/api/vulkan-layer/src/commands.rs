//! The life of a command buffer, and the failure that `vkEndCommandBuffer` returns.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32};

use ash::vk::{self, Handle};
use parking_lot::Mutex;

use crate::device::Device;
use crate::dispatch::{Entry, Registry, UNKNOWN, array};
use crate::record::{Recorder, Recording};
use crate::report::Problem;

pub(crate) static BUFFERS: Registry<CommandBuffer> = Registry::new();

/// The application lets one thread at a time record, so the atomics here order nothing.
pub(crate) struct CommandBuffer {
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

pub(crate) enum Phase {
    Closed,
    Recording,
    /// Recording, between a render pass instance's suspension and its resumption.
    Suspended,
}

impl CommandBuffer {
    pub(crate) fn new(
        handle: vk::CommandBuffer,
        device: Arc<Device>,
        info: &vk::CommandBufferAllocateInfo,
        may_launch: bool,
    ) -> Self {
        Self {
            handle,
            device,
            pool: info.command_pool,
            level: info.level,
            may_launch,
            recording: Mutex::default(),
            open: false.into(),
            suspending: false.into(),
            suspended: false.into(),
            failure: 0.into(),
        }
    }

    /// # Safety
    /// The command buffer is not freed while the result is used.
    #[inline]
    pub(crate) unsafe fn of<'a>(handle: vk::CommandBuffer) -> Option<&'a Self> {
        // SAFETY: as the caller promises.
        unsafe { BUFFERS.get(handle.as_raw()) }
    }

    #[inline]
    pub(crate) fn phase(&self) -> Phase {
        match (self.open.load(Relaxed), self.suspended.load(Relaxed)) {
            (false, _) => Phase::Closed,
            (true, false) => Phase::Recording,
            (true, true) => Phase::Suspended,
        }
    }

    pub(crate) fn recorder(&self) -> Recorder<'_> {
        Recorder::new(self)
    }

    /// Has `vkEndCommandBuffer` return `result`, unless it is to return an earlier failure.
    pub(crate) fn fail(&self, result: vk::Result) {
        // A launch outside a recording spoils nothing that was recorded.
        if self.open.load(Relaxed) {
            let _ = self.failure.compare_exchange(0, result.as_raw(), Relaxed, Relaxed);
        }
    }

    /// Explains a problem and fails with `result`.
    #[cold]
    pub(crate) fn refuse(&self, result: vk::Result, problem: &Problem) -> vk::Result {
        self.device.next.instance.report(Some(self.handle), problem);
        if let crate::device::Backend::Cpu(cpu) = &self.device.backend {
            cpu.context.note_refusal(&problem.text);
        }
        self.fail(result);
        result
    }

    pub(crate) fn failure(&self) -> vk::Result {
        vk::Result::from_raw(self.failure.load(Relaxed))
    }

    /// Runs a command on the part of the buffer that is being recorded.
    pub(crate) fn record(&self, command: impl FnOnce(vk::CommandBuffer)) {
        let segment = self.recorder().segment();
        if let Some(segment) = segment {
            command(segment);
        }
    }

    /// Notes the end of what `vkCmdBeginRendering` began, and says whether the render pass is over.
    pub(crate) fn end_rendering(&self) -> bool {
        self.suspended.store(self.suspending.load(Relaxed), Relaxed);
        !self.suspending.load(Relaxed)
    }

    pub(crate) fn reset(&self) {
        self.open.store(false, Relaxed);
        self.suspended.store(false, Relaxed);
        self.failure.store(0, Relaxed);
        self.recorder().clear();
    }
}

pub(crate) fn hook(name: &str) -> Option<Entry> {
    hooks! { name;
        PFN_vkBeginCommandBuffer => begin,
        PFN_vkEndCommandBuffer => end,
        PFN_vkResetCommandBuffer => reset,
        PFN_vkCmdBeginRendering => begin_rendering,
        PFN_vkCmdEndRendering => end_rendering,
        PFN_vkCmdExecuteCommands => execute,
    }
}

/// Forgets the command buffers that the application left on a device.
pub(crate) fn forget(device: &Arc<Device>) {
    BUFFERS.remove_all(|buffer| Arc::ptr_eq(&buffer.device, device));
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
