//! Names, tags, private data and labels.
//!
//! The layer's modules and functions mean nothing to the driver, so their handles must not reach it. The loader
//! asks the instance for the commands of `VK_EXT_debug_utils`, so those hooks serve every device.

use ash::vk;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::commands::CommandBuffer;
use crate::device::{Device, chain_of};
use crate::dispatch::Entry;
use crate::function::FUNCTIONS;
use crate::module::MODULES;
use crate::record::Label;

pub(crate) type PrivateData = Mutex<FxHashMap<vk::PrivateDataSlot, u64>>;

pub(crate) fn hook(name: &str) -> Option<Entry> {
    hooks! { name;
        PFN_vkSetDebugUtilsObjectNameEXT => set_name,
        PFN_vkSetDebugUtilsObjectTagEXT => set_tag,
        PFN_vkCmdBeginDebugUtilsLabelEXT => begin_label,
        PFN_vkCmdInsertDebugUtilsLabelEXT => insert_label,
        PFN_vkCmdEndDebugUtilsLabelEXT => end_label,
        PFN_vkQueueBeginDebugUtilsLabelEXT => begin_queue_label,
        PFN_vkQueueInsertDebugUtilsLabelEXT => insert_queue_label,
        PFN_vkQueueEndDebugUtilsLabelEXT => end_queue_label,
    }
}

pub(crate) fn private_hook(name: &str) -> Option<Entry> {
    hooks! { name;
        PFN_vkSetPrivateData => set_private,
        PFN_vkGetPrivateData => get_private,
    }
}

fn is_ours(kind: vk::ObjectType) -> bool {
    [vk::ObjectType::CUDA_MODULE_NV, vk::ObjectType::CUDA_FUNCTION_NV].contains(&kind)
}

unsafe extern "system" fn set_name(
    device: vk::Device,
    info: *const vk::DebugUtilsObjectNameInfoEXT<'_>,
) -> vk::Result {
    // SAFETY: the arguments are the application's.
    unsafe {
        let next = chain_of(device).filter(|_| !is_ours((*info).object_type));
        next.map_or(vk::Result::SUCCESS, |next| next!(next, PFN_vkSetDebugUtilsObjectNameEXT)(device, info))
    }
}

unsafe extern "system" fn set_tag(
    device: vk::Device,
    info: *const vk::DebugUtilsObjectTagInfoEXT<'_>,
) -> vk::Result {
    // SAFETY: the arguments are the application's.
    unsafe {
        let next = chain_of(device).filter(|_| !is_ours((*info).object_type));
        next.map_or(vk::Result::SUCCESS, |next| next!(next, PFN_vkSetDebugUtilsObjectTagEXT)(device, info))
    }
}

/// Modules and functions draw their handles from one sequence.
unsafe fn private_data<'a>(object: u64) -> Option<&'a PrivateData> {
    // SAFETY: the caller does not destroy the object meanwhile.
    unsafe {
        MODULES.get(object).map(|it| &it.private).or_else(|| FUNCTIONS.get(object).map(|it| &it.private))
    }
}

unsafe extern "system" fn set_private(
    device: vk::Device,
    kind: vk::ObjectType,
    object: u64,
    slot: vk::PrivateDataSlot,
    value: u64,
) -> vk::Result {
    // SAFETY: the arguments are the application's.
    unsafe {
        if let Some(next) = chain_of(device).filter(|_| !is_ours(kind)) {
            return next!(next, PFN_vkSetPrivateData)(device, kind, object, slot, value);
        }
        let Some(data) = private_data(object) else { return vk::Result::ERROR_UNKNOWN };
        data.lock().insert(slot, value);
        vk::Result::SUCCESS
    }
}

unsafe extern "system" fn get_private(
    device: vk::Device,
    kind: vk::ObjectType,
    object: u64,
    slot: vk::PrivateDataSlot,
    out: *mut u64,
) {
    // SAFETY: the arguments are the application's.
    unsafe {
        match chain_of(device).filter(|_| !is_ours(kind)) {
            Some(next) => next!(next, PFN_vkGetPrivateData)(device, kind, object, slot, out),
            None => *out = private_data(object).and_then(|data| data.lock().get(&slot).copied()).unwrap_or(0),
        }
    }
}

/// Sends a label's command to the right part of a command buffer, and returns the buffer if it may be cut.
unsafe fn label<'a>(
    handle: vk::CommandBuffer,
    command: impl FnOnce(vk::CommandBuffer),
) -> Option<&'a CommandBuffer> {
    // SAFETY: the caller's command buffer is live.
    let buffer = unsafe { CommandBuffer::of(handle) }.filter(|buffer| buffer.device.cpu().is_some());
    match buffer {
        Some(buffer) => buffer.record(command),
        None => command(handle),
    }
    buffer
}

unsafe extern "system" fn begin_label(handle: vk::CommandBuffer, info: *const vk::DebugUtilsLabelEXT<'_>) {
    // SAFETY: the arguments are the application's.
    unsafe {
        let Some(next) = chain_of(handle) else { return };
        label(handle, |segment| next!(next, PFN_vkCmdBeginDebugUtilsLabelEXT)(segment, info))
            .inspect(|buffer| buffer.recording.lock().scopes.labels.push(Label::copy(&*info)));
    }
}

unsafe extern "system" fn insert_label(handle: vk::CommandBuffer, info: *const vk::DebugUtilsLabelEXT<'_>) {
    // SAFETY: the arguments are the application's.
    unsafe {
        let Some(next) = chain_of(handle) else { return };
        label(handle, |segment| next!(next, PFN_vkCmdInsertDebugUtilsLabelEXT)(segment, info));
    }
}

unsafe extern "system" fn end_label(handle: vk::CommandBuffer) {
    // SAFETY: the argument is the application's.
    unsafe {
        let Some(next) = chain_of(handle) else { return };
        label(handle, |segment| next!(next, PFN_vkCmdEndDebugUtilsLabelEXT)(segment))
            .inspect(|buffer| drop(buffer.recording.lock().scopes.labels.pop()));
    }
}

/// Runs a command on a queue, in its turn among any submissions that the layer holds.
unsafe fn in_turn(queue: vk::Queue, command: impl FnOnce() + Send + 'static) {
    // SAFETY: the caller's queue is live.
    let device = unsafe { Device::of(queue) };
    match device.as_deref().and_then(Device::cpu) {
        Some(cpu) => cpu.queue.in_turn(Box::new(command)),
        None => command(),
    }
}

unsafe extern "system" fn begin_queue_label(queue: vk::Queue, info: *const vk::DebugUtilsLabelEXT<'_>) {
    // SAFETY: the arguments are the application's, and the device's destruction waits for its queue.
    unsafe {
        let Some(next) = chain_of(queue) else { return };
        let (begin, label) = (next!(next, PFN_vkQueueBeginDebugUtilsLabelEXT), Label::copy(&*info));
        in_turn(queue, move || begin(queue, &label.info()));
    }
}

unsafe extern "system" fn insert_queue_label(queue: vk::Queue, info: *const vk::DebugUtilsLabelEXT<'_>) {
    // SAFETY: as above.
    unsafe {
        let Some(next) = chain_of(queue) else { return };
        let (insert, label) = (next!(next, PFN_vkQueueInsertDebugUtilsLabelEXT), Label::copy(&*info));
        in_turn(queue, move || insert(queue, &label.info()));
    }
}

unsafe extern "system" fn end_queue_label(queue: vk::Queue) {
    // SAFETY: as above.
    unsafe {
        let Some(next) = chain_of(queue) else { return };
        let end = next!(next, PFN_vkQueueEndDebugUtilsLabelEXT);
        in_turn(queue, move || end(queue));
    }
}
