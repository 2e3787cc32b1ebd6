//! Instances, and what physical devices say about the extension.

use std::ffi::{CStr, CString, c_char};
use std::sync::Arc;
use std::{mem, ptr};

use ash::nv::cuda_kernel_launch as extension;
use ash::vk;

use crate::dispatch::{Entry, Registry, array, enumerate, key};
use crate::route::{Route, lacks_its_cuda};
use crate::{annotate, chain, device, loader};

/// The revision of the extension that the layer provides.
const REVISION: u32 = 2;

static INSTANCES: Registry<Instance> = Registry::new();

pub(crate) struct Instance {
    pub core: ash::Instance,
    /// Present if the application enabled `VK_EXT_debug_utils`.
    pub submit_message: Option<vk::PFN_vkSubmitDebugUtilsMessageEXT>,
    pub features2: Option<vk::PFN_vkGetPhysicalDeviceFeatures2>,
    pub properties2: Option<vk::PFN_vkGetPhysicalDeviceProperties2>,
    get: vk::PFN_vkGetInstanceProcAddr,
}

impl Instance {
    /// # Safety
    /// `handle` is a live instance or physical device.
    pub(crate) unsafe fn of(handle: impl vk::Handle) -> Option<Arc<Self>> {
        // SAFETY: as the caller promises.
        INSTANCES.share(unsafe { key(handle) })
    }

    /// The next layer's function with this name.
    pub(crate) fn find(&self, name: &str) -> Option<Entry> {
        let name = CString::new(name).ok()?;
        // SAFETY: the instance outlives its devices, and the name ends in a NUL.
        unsafe { (self.get)(self.core.handle(), name.as_ptr()) }
    }
}

pub(crate) unsafe extern "system" fn get_proc_addr(
    handle: vk::Instance,
    name: *const c_char,
) -> Option<Entry> {
    // SAFETY: the name is a C string.
    let name = unsafe { CStr::from_ptr(name) }.to_str().ok()?;
    let always = hooks! { name;
        PFN_vkGetInstanceProcAddr => get_proc_addr,
        PFN_vkCreateInstance => create,
        PFN_vkDestroyInstance => destroy,
        PFN_vkEnumerateDeviceExtensionProperties => extensions,
        PFN_vkCreateDevice => device::create,
        PFN_vkGetDeviceProcAddr => device::get_proc_addr,
    };
    if always.is_some() || handle == vk::Instance::null() {
        return always;
    }
    // SAFETY: the instance is live.
    let Some(next) = unsafe { Instance::of(handle) }?.find(name) else {
        // A loader that predates the extension offers its commands only if some layer admits to them.
        return device::extension_hook(name);
    };
    let wrapped = hooks! { name;
        PFN_vkGetPhysicalDeviceFeatures2 => features,
        PFN_vkGetPhysicalDeviceProperties2 => properties,
    };
    wrapped.or_else(|| annotate::hook(name)).or(Some(next))
}

unsafe extern "system" fn create(
    info: *const vk::InstanceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    out: *mut vk::Instance,
) -> vk::Result {
    // SAFETY: the arguments are the loader's, and each function is cast to the type that its name gives.
    unsafe {
        let Some(link) = loader::take_link((*info).p_next, vk::StructureType::LOADER_INSTANCE_CREATE_INFO)
        else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let get = link.get_instance_proc_addr;
        let Some(create) = get(vk::Instance::null(), c"vkCreateInstance".as_ptr()) else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let result = mem::transmute::<Entry, vk::PFN_vkCreateInstance>(create)(info, allocator, out);
        if result != vk::Result::SUCCESS {
            return result;
        }

        let names = array((*info).pp_enabled_extension_names, (*info).enabled_extension_count);
        let enabled = |wanted: &CStr| names.iter().any(|name| CStr::from_ptr(*name) == wanted);
        let find = |name: &CStr| get(*out, name.as_ptr());
        let version = (*info).p_application_info.as_ref().map_or(0, |application| application.api_version);
        let second = |core: &CStr, khr: &CStr| match enabled(ash::khr::get_physical_device_properties2::NAME)
        {
            true => find(khr),
            false => find(core).filter(|_| version >= vk::API_VERSION_1_1),
        };
        let instance = Instance {
            core: ash::Instance::load_with(|name| find(name).map_or(ptr::null(), |entry| entry as _), *out),
            submit_message: find(c"vkSubmitDebugUtilsMessageEXT")
                .filter(|_| enabled(ash::ext::debug_utils::NAME))
                .map(|entry| mem::transmute::<Entry, vk::PFN_vkSubmitDebugUtilsMessageEXT>(entry)),
            features2: second(c"vkGetPhysicalDeviceFeatures2", c"vkGetPhysicalDeviceFeatures2KHR")
                .map(|entry| mem::transmute::<Entry, vk::PFN_vkGetPhysicalDeviceFeatures2>(entry)),
            properties2: second(c"vkGetPhysicalDeviceProperties2", c"vkGetPhysicalDeviceProperties2KHR")
                .map(|entry| mem::transmute::<Entry, vk::PFN_vkGetPhysicalDeviceProperties2>(entry)),
            get,
        };
        INSTANCES.insert(key(*out), instance);
        result
    }
}

unsafe extern "system" fn destroy(handle: vk::Instance, allocator: *const vk::AllocationCallbacks<'_>) {
    // SAFETY: the loader passes on no null instance.
    unsafe {
        if let Some(instance) = INSTANCES.remove(key(handle)) {
            instance.core.destroy_instance(allocator.as_ref());
        }
    }
}

unsafe extern "system" fn extensions(
    physical: vk::PhysicalDevice,
    layer: *const c_char,
    count: *mut u32,
    out: *mut vk::ExtensionProperties,
) -> vk::Result {
    // SAFETY: the arguments are the application's. `*count` is read only if there is a list that it measures.
    unsafe {
        let Some(instance) = Instance::of(physical) else { return vk::Result::ERROR_INITIALIZATION_FAILED };
        let (add, hide) = (added(&instance, physical).is_some(), lacks_its_cuda(&instance, physical));
        if layer.as_ref().is_some_and(|first| *first != 0) || !(add || hide) {
            return (instance.core.fp_v1_0().enumerate_device_extension_properties)(
                physical, layer, count, out,
            );
        }
        let mut all = match instance.core.enumerate_device_extension_properties(physical) {
            Ok(all) => all,
            Err(error) => return error,
        };
        if add {
            all.extend(
                vk::ExtensionProperties::default().spec_version(REVISION).extension_name(extension::NAME),
            );
        } else {
            let unusable = [Ok(extension::NAME), Ok(ash::nvx::binary_import::NAME)];
            all.retain(|it| !unusable.contains(&it.extension_name_as_c_str()));
        }
        let mut room = if out.is_null() { 0 } else { *count as usize };
        let result = enumerate(&all, &mut room, out);
        *count = room as u32;
        result
    }
}

/// The route of a device that has the extension only through this layer.
fn added(instance: &Instance, physical: vk::PhysicalDevice) -> Option<Route> {
    Route::of(instance, physical).filter(|route| !matches!(route, Route::Native))
}

unsafe extern "system" fn features(physical: vk::PhysicalDevice, out: *mut vk::PhysicalDeviceFeatures2<'_>) {
    type Ours<'a> = vk::PhysicalDeviceCudaKernelLaunchFeaturesNV<'a>;
    // SAFETY: the arguments are the application's.
    unsafe {
        let Some(instance) = Instance::of(physical) else { return };
        let query = || {
            instance.features2.unwrap_or(instance.core.fp_v1_1().get_physical_device_features2)(physical, out)
        };
        if chain::find::<Ours>(out.cast()).is_none() || added(&instance, physical).is_none() {
            return query();
        }
        if let Some(ours) = chain::answer::<Ours>(out.cast(), query) {
            ours.cuda_kernel_launch_features = vk::TRUE;
        }
    }
}

unsafe extern "system" fn properties(
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceProperties2<'_>,
) {
    type Ours<'a> = vk::PhysicalDeviceCudaKernelLaunchPropertiesNV<'a>;
    // SAFETY: the arguments are the application's.
    unsafe {
        let Some(instance) = Instance::of(physical) else { return };
        let query = || {
            instance.properties2.unwrap_or(instance.core.fp_v1_1().get_physical_device_properties2)(
                physical, out,
            )
        };
        let Some(route) = chain::find::<Ours>(out.cast()).and_then(|_| added(&instance, physical)) else {
            return query();
        };
        if let Some(ours) = chain::answer::<Ours>(out.cast(), query) {
            let limits = route.limits(&instance, physical).inspect_err(|why| instance.report(None, why));
            (ours.compute_capability_major, ours.compute_capability_minor) =
                limits.map_or((0, 0), |limits| (limits.major, limits.minor));
        }
    }
}
