//! Which host memory kernels may touch: each allocation in which a buffer's address has been taken.
//!
//! On lavapipe a buffer's device address is its host address, so it also gives that of the whole allocation.

use std::ops::Range;

use ash::vk;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{Context, with};
use crate::dispatch::{Entry, UNKNOWN, array};

#[derive(Default)]
pub(super) struct Memory(Mutex<Tables>);

#[derive(Default)]
struct Tables {
    sizes: FxHashMap<vk::DeviceMemory, u64>,
    bindings: FxHashMap<vk::Buffer, (vk::DeviceMemory, u64)>,
    /// The allocations whose address is known and that this device has not registered.
    waiting: FxHashMap<vk::DeviceMemory, Range<u64>>,
    registered: FxHashMap<vk::DeviceMemory, u64>,
}

impl Memory {
    /// Called before kernels run, so that an application that launches none pays nothing.
    pub(super) fn register(&self, context: &Context) {
        let Tables { waiting, registered, .. } = &mut *self.0.lock();
        // SAFETY: freeing an allocation takes this lock, and unregisters it first.
        let done = waiting.extract_if(|_, range| unsafe { context.register(range.clone()) });
        registered.extend(done.map(|(memory, range)| (memory, range.start)));
    }
}

pub(super) fn hook(name: &str) -> Option<Entry> {
    hooks! { name;
        PFN_vkAllocateMemory => allocate,
        PFN_vkFreeMemory => free,
        PFN_vkBindBufferMemory => bind,
        PFN_vkBindBufferMemory2 => bind_several,
        PFN_vkDestroyBuffer => destroy_buffer,
        PFN_vkGetBufferDeviceAddress => address,
    }
}

unsafe extern "system" fn allocate(
    handle: vk::Device,
    info: *const vk::MemoryAllocateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    out: *mut vk::DeviceMemory,
) -> vk::Result {
    // SAFETY: the arguments are the application's.
    unsafe {
        let allocated = with(handle, |device, cpu| {
            let result = (device.core.fp_v1_0().allocate_memory)(handle, info, allocator, out);
            if result == vk::Result::SUCCESS {
                cpu.memory.0.lock().sizes.insert(*out, (*info).allocation_size);
            }
            result
        });
        allocated.unwrap_or(UNKNOWN)
    }
}

unsafe extern "system" fn free(
    handle: vk::Device,
    memory: vk::DeviceMemory,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    // SAFETY: the arguments are the application's.
    unsafe {
        with(handle, |device, cpu| {
            let mut tables = cpu.memory.0.lock();
            tables.sizes.remove(&memory);
            tables.waiting.remove(&memory);
            let registered = tables.registered.remove(&memory);
            // Unregistering waits for running kernels, and other threads need not.
            drop(tables);
            registered.into_iter().for_each(|address| cpu.context.unregister(address));
            device.core.free_memory(memory, allocator.as_ref());
        });
    }
}

unsafe extern "system" fn bind(
    handle: vk::Device,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    offset: u64,
) -> vk::Result {
    // SAFETY: the arguments are the application's.
    unsafe {
        let bound = with(handle, |device, cpu| {
            let result = (device.core.fp_v1_0().bind_buffer_memory)(handle, buffer, memory, offset);
            if result == vk::Result::SUCCESS {
                cpu.memory.0.lock().bindings.insert(buffer, (memory, offset));
            }
            result
        });
        bound.unwrap_or(UNKNOWN)
    }
}

unsafe extern "system" fn bind_several(
    handle: vk::Device,
    count: u32,
    all: *const vk::BindBufferMemoryInfo<'_>,
) -> vk::Result {
    // SAFETY: the arguments are the application's.
    unsafe {
        let bound = with(handle, |device, cpu| {
            let result = next!(device.next, PFN_vkBindBufferMemory2)(handle, count, all);
            if result == vk::Result::SUCCESS {
                let bindings = array(all, count).iter().map(|it| (it.buffer, (it.memory, it.memory_offset)));
                cpu.memory.0.lock().bindings.extend(bindings);
            }
            result
        });
        bound.unwrap_or(UNKNOWN)
    }
}

unsafe extern "system" fn destroy_buffer(
    handle: vk::Device,
    buffer: vk::Buffer,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    // SAFETY: the arguments are the application's.
    unsafe {
        with(handle, |device, cpu| {
            cpu.memory.0.lock().bindings.remove(&buffer);
            device.core.destroy_buffer(buffer, allocator.as_ref());
        });
    }
}

unsafe extern "system" fn address(
    handle: vk::Device,
    info: *const vk::BufferDeviceAddressInfo<'_>,
) -> vk::DeviceAddress {
    // SAFETY: the arguments are the application's.
    unsafe {
        let address = with(handle, |device, cpu| {
            let address = next!(device.next, PFN_vkGetBufferDeviceAddress)(handle, info);
            let tables = &mut *cpu.memory.0.lock();
            if let Some((memory, offset)) = tables.bindings.get(&(*info).buffer)
                && let (Some(size), Some(start)) = (tables.sizes.get(memory), address.checked_sub(*offset))
                && !tables.registered.contains_key(memory)
            {
                tables.waiting.insert(*memory, start..start + size);
            }
            address
        });
        address.unwrap_or(0)
    }
}
