//! Command pools, and the making and freeing of their command buffers.

use ash::vk::{self, Handle};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::commands::{BUFFERS, CommandBuffer};
use crate::device::Device;
use crate::dispatch::{Entry, UNKNOWN, array};

#[derive(Default)]
pub(crate) struct Pools(Mutex<FxHashMap<vk::CommandPool, Pool>>);

struct Pool {
    family: u32,
    buffers: FxHashSet<vk::CommandBuffer>,
}

pub(crate) fn hook(name: &str) -> Option<Entry> {
    hooks! { name;
        PFN_vkCreateCommandPool => create_pool,
        PFN_vkResetCommandPool => reset_pool,
        PFN_vkDestroyCommandPool => destroy_pool,
        PFN_vkAllocateCommandBuffers => allocate,
        PFN_vkFreeCommandBuffers => free,
    }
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
            pool.buffers.insert(handle);
            BUFFERS.insert(handle.as_raw(), CommandBuffer::new(handle, device.clone(), info, may_launch));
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
