//! The interface between the loader and a layer, as `vk_layer.h` declares it.
//!
//! `manifest.json` lists no extension, because the loader would then advertise that on every device.

use std::ffi::c_void;

use ash::vk;

use crate::{chain, device, instance};

const INTERFACE_VERSION: u32 = 2;
const LINK_INFO: u32 = 0;
const DATA_CALLBACK: u32 = 1;

/// `VkNegotiateLayerInterface`.
#[repr(C)]
struct Negotiation {
    kind: u32,
    next: *mut c_void,
    version: u32,
    get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    get_device_proc_addr: vk::PFN_vkGetDeviceProcAddr,
    get_physical_device_proc_addr: vk::PFN_vkVoidFunction,
}

#[unsafe(no_mangle)]
extern "system" fn anywarpNegotiateVulkanLayer(negotiation: &mut Negotiation) -> vk::Result {
    if negotiation.version < INTERFACE_VERSION {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    }
    negotiation.version = INTERFACE_VERSION;
    negotiation.get_instance_proc_addr = instance::get_proc_addr;
    negotiation.get_device_proc_addr = device::get_proc_addr;
    negotiation.get_physical_device_proc_addr = None;
    vk::Result::SUCCESS
}

/// `VkLayerInstanceLink` and `VkLayerDeviceLink`.
#[repr(C)]
pub(crate) struct Link {
    next: *mut Link,
    pub get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    /// Only a device's link holds this.
    pub get_device_proc_addr: Option<vk::PFN_vkGetDeviceProcAddr>,
}

/// `PFN_vkSetDeviceLoaderData`, which makes a dispatchable object of the layer's own usable down the chain.
pub(crate) type Adopt = unsafe extern "system" fn(vk::Device, vk::CommandBuffer) -> vk::Result;

/// The start of `VkLayerInstanceCreateInfo` and `VkLayerDeviceCreateInfo`.
#[repr(C)]
struct CreateInfo {
    header: vk::BaseOutStructure<'static>,
    function: u32,
    value: *mut c_void,
}

unsafe fn find(head: *const c_void, kind: vk::StructureType, function: u32) -> Option<*mut CreateInfo> {
    // SAFETY: the caller passes a valid chain, in which a structure of this kind has this layout.
    unsafe {
        let of_kind = chain::walk(head).filter(|entry| (**entry).s_type == kind);
        of_kind.map(|entry| entry.cast::<CreateInfo>()).find(|info| (**info).function == function)
    }
}

/// Takes this layer's link from a creation's chain, which leaves the next layer's in front.
///
/// # Safety
/// `head` is the chain that the loader passed to `vkCreateInstance` or `vkCreateDevice`, as `kind` says.
pub(crate) unsafe fn take_link<'a>(head: *const c_void, kind: vk::StructureType) -> Option<&'a Link> {
    // SAFETY: the loader's own structures are writable, and outlive the creation.
    unsafe {
        let info = find(head, kind, LINK_INFO)?;
        let link = (*info).value.cast::<Link>().as_ref()?;
        (*info).value = link.next.cast();
        Some(link)
    }
}

/// # Safety
/// `head` is the chain that the loader passed to `vkCreateDevice`.
pub(crate) unsafe fn adopter(head: *const c_void) -> Option<Adopt> {
    // SAFETY: in this entry of a device's chain the value is that function.
    unsafe {
        let info = find(head, vk::StructureType::LOADER_DEVICE_CREATE_INFO, DATA_CALLBACK)?;
        std::mem::transmute::<*mut c_void, Option<Adopt>>((*info).value)
    }
}
