//! The state that descriptors and push constants make up, whose commands point to structures that point on.

use std::ffi::c_void;
use std::ptr;

use ash::vk::{self, DescriptorType as Kind, Handle, PipelineBindPoint as Point, PipelineLayout as Layout};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::state::{Kept, kept};
use crate::chain;
use crate::device::Device;
use crate::dispatch::{Entry, array};

/// How many bytes of data each descriptor update template reads.
pub(crate) type Templates = Mutex<FxHashMap<vk::DescriptorUpdateTemplate, usize>>;

pub(super) fn hook(name: &str) -> Option<Entry> {
    let templates = hooks! { name;
        PFN_vkCreateDescriptorUpdateTemplate => create_template,
        PFN_vkDestroyDescriptorUpdateTemplate => destroy_template,
    };
    templates.or(kept! { name, device;
        PFN_vkCmdBindDescriptorSets(
            point: Point, layout: Layout, first: u32, count: u32, sets: *const vk::DescriptorSet | count,
            offsets: u32, offset: *const u32 | offsets
        ) sets [point.as_raw() as u32, first, count];
        PFN_vkCmdBindDescriptorSets2KHR(info: *const vk::BindDescriptorSetsInfoKHR<'_> | 1 => bound_sets)
            sets [(*info).stage_flags.as_raw(), (*info).first_set, (*info).descriptor_set_count];
        PFN_vkCmdPushConstants2KHR(info: *const vk::PushConstantsInfoKHR<'_> | 1 => constants)
            sets [(*info).stage_flags.as_raw(), (*info).offset, (*info).size];

        PFN_vkCmdPushDescriptorSetKHR(
            point: Point, layout: Layout, set: u32, count: u32, all: *const vk::WriteDescriptorSet<'_> | count => write
        ) sets [point.as_raw() as u32, set].into_iter().chain(written(array(all, count)));
        PFN_vkCmdPushDescriptorSet2KHR(info: *const vk::PushDescriptorSetInfoKHR<'_> | 1 => pushed_set)
            sets [(*info).stage_flags.as_raw(), (*info).set]
                .into_iter()
                .chain(written(array((*info).p_descriptor_writes, (*info).descriptor_write_count)));
        PFN_vkCmdPushDescriptorSetWithTemplateKHR(
            template: vk::DescriptorUpdateTemplate, layout: Layout, set: u32,
            data: *const c_void | data_size(device, template)
        ) sets [template.as_raw(), set.into()];
        PFN_vkCmdPushDescriptorSetWithTemplate2KHR(
            info: *const vk::PushDescriptorSetWithTemplateInfoKHR<'_> | 1 => pushed_template
        ) sets [(*info).descriptor_update_template.as_raw(), (*info).set.into()];

        PFN_vkCmdBindDescriptorBuffersEXT(count: u32, all: *const vk::DescriptorBufferBindingInfoEXT<'_> | count => buffer);
        PFN_vkCmdSetDescriptorBufferOffsetsEXT(
            point: Point, layout: Layout, first: u32, count: u32, indices: *const u32 | count,
            offsets: *const vk::DeviceSize | count
        ) sets [point.as_raw() as u32, first, count];
        PFN_vkCmdSetDescriptorBufferOffsets2EXT(info: *const vk::SetDescriptorBufferOffsetsInfoEXT<'_> | 1 => offsets)
            sets [(*info).stage_flags.as_raw(), (*info).first_set, (*info).set_count];
        PFN_vkCmdBindDescriptorBufferEmbeddedSamplersEXT(point: Point, layout: Layout, set: u32)
            sets [point.as_raw() as u32, set];
    })
}

// Each function below is given a copy of a valid structure, and makes it own what it points to. The only thing that
// may extend most of them is a pipeline layout's description, with a feature that lavapipe lacks.

unsafe fn bound_sets(_: &Device, kept: &mut Kept, info: &mut vk::BindDescriptorSetsInfoKHR) {
    info.p_next = ptr::null();
    // SAFETY: see above.
    unsafe {
        kept.own(&mut info.p_descriptor_sets, info.descriptor_set_count);
        kept.own(&mut info.p_dynamic_offsets, info.dynamic_offset_count);
    }
}

unsafe fn constants(_: &Device, kept: &mut Kept, info: &mut vk::PushConstantsInfoKHR) {
    info.p_next = ptr::null();
    // SAFETY: see above.
    unsafe { kept.own(&mut info.p_values, info.size) };
}

unsafe fn pushed_set(device: &Device, kept: &mut Kept, info: &mut vk::PushDescriptorSetInfoKHR) {
    let count = info.descriptor_write_count as usize;
    info.p_next = ptr::null();
    // SAFETY: see above.
    info.p_descriptor_writes =
        unsafe { kept.copy(info.p_descriptor_writes, count, |kept, it| write(device, kept, &mut *it)) };
}

unsafe fn pushed_template(
    device: &Device,
    kept: &mut Kept,
    info: &mut vk::PushDescriptorSetWithTemplateInfoKHR,
) {
    info.p_next = ptr::null();
    // SAFETY: see above.
    unsafe { kept.own(&mut info.p_data, data_size(device, info.descriptor_update_template) as u32) };
}

unsafe fn offsets(_: &Device, kept: &mut Kept, info: &mut vk::SetDescriptorBufferOffsetsInfoEXT) {
    info.p_next = ptr::null();
    // SAFETY: see above.
    unsafe {
        kept.own(&mut info.p_buffer_indices, info.set_count);
        kept.own(&mut info.p_offsets, info.set_count);
    }
}

unsafe fn buffer(_: &Device, kept: &mut Kept, info: &mut vk::DescriptorBufferBindingInfoEXT) {
    // SAFETY: see above.
    unsafe {
        let usage =
            chain::find::<vk::BufferUsageFlags2CreateInfoKHR>(info.p_next).map_or(ptr::null(), ptr::from_ref);
        info.p_next = kept.copy(usage, 1, |_, usage| (*usage).p_next = ptr::null()) as _;
    }
}

/// Only the array that suits the descriptor's type need be valid.
unsafe fn write(_: &Device, kept: &mut Kept, write: &mut vk::WriteDescriptorSet) {
    let (count, next) = (write.descriptor_count, std::mem::replace(&mut write.p_next, ptr::null()));
    // SAFETY: see above.
    unsafe {
        match Form::of(write.descriptor_type) {
            Form::Image => kept.own(&mut write.p_image_info, count),
            Form::Buffer => kept.own(&mut write.p_buffer_info, count),
            Form::Handle if write.descriptor_type != Kind::ACCELERATION_STRUCTURE_KHR => {
                kept.own(&mut write.p_texel_buffer_view, count);
            }
            Form::Handle => {
                let structures = chain::find::<vk::WriteDescriptorSetAccelerationStructureKHR>(next);
                let deepen = |kept: &mut Kept, it: *mut vk::WriteDescriptorSetAccelerationStructureKHR| {
                    (*it).p_next = ptr::null();
                    kept.own(&mut (*it).p_acceleration_structures, count);
                };
                write.p_next = kept.copy(structures.map_or(ptr::null(), ptr::from_ref), 1, deepen).cast();
            }
        }
    }
}

fn written(writes: &[vk::WriteDescriptorSet]) -> Vec<u32> {
    writes
        .iter()
        .flat_map(|write| [write.dst_binding, write.dst_array_element, write.descriptor_count])
        .collect()
}

/// What describes one descriptor that can be pushed.
enum Form {
    Image,
    Buffer,
    Handle,
}

impl Form {
    fn of(kind: Kind) -> Self {
        match kind {
            Kind::UNIFORM_BUFFER | Kind::STORAGE_BUFFER => Self::Buffer,
            Kind::UNIFORM_TEXEL_BUFFER | Kind::STORAGE_TEXEL_BUFFER | Kind::ACCELERATION_STRUCTURE_KHR => {
                Self::Handle
            }
            _ => Self::Image,
        }
    }

    fn size(self) -> usize {
        match self {
            Self::Image => size_of::<vk::DescriptorImageInfo>(),
            Self::Buffer => size_of::<vk::DescriptorBufferInfo>(),
            Self::Handle => size_of::<u64>(),
        }
    }
}

fn data_size(device: &Device, template: vk::DescriptorUpdateTemplate) -> usize {
    device.cpu().and_then(|cpu| cpu.templates.lock().get(&template).copied()).unwrap_or(0)
}

unsafe extern "system" fn create_template(
    handle: vk::Device,
    info: *const vk::DescriptorUpdateTemplateCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    out: *mut vk::DescriptorUpdateTemplate,
) -> vk::Result {
    // SAFETY: the arguments are the application's.
    unsafe {
        let Some(device) = Device::of(handle) else { return vk::Result::ERROR_UNKNOWN };
        let result = next!(device.next, PFN_vkCreateDescriptorUpdateTemplate)(handle, info, allocator, out);
        if let (vk::Result::SUCCESS, Some(cpu)) = (result, device.cpu()) {
            let entries = array((*info).p_descriptor_update_entries, (*info).descriptor_update_entry_count);
            let ends = entries.iter().filter_map(|entry| {
                let last = entry.descriptor_count.checked_sub(1)? as usize;
                Some(entry.offset + last * entry.stride + Form::of(entry.descriptor_type).size())
            });
            cpu.templates.lock().insert(*out, ends.max().unwrap_or(0));
        }
        result
    }
}

unsafe extern "system" fn destroy_template(
    handle: vk::Device,
    template: vk::DescriptorUpdateTemplate,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    // SAFETY: the arguments are the application's.
    unsafe {
        let Some(device) = Device::of(handle) else { return };
        device.cpu().map(|cpu| cpu.templates.lock().remove(&template));
        next!(device.next, PFN_vkDestroyDescriptorUpdateTemplate)(handle, template, allocator);
    }
}
