//! Logical devices, and the choice of which of their commands to intercept.

use std::ffi::{CStr, c_char};
use std::sync::Arc;
use std::{mem, ptr};

use anywarp_launch::Limits;
use ash::nv::cuda_kernel_launch as extension;
use ash::nvx::binary_import;
use ash::prelude::VkResult;
use ash::vk::{self, Handle};

use crate::chain::Without;
use crate::commands;
use crate::cpu::{self, Context, Cpu};
use crate::dispatch::{Entry, Next, Registry, array, guard, key};
use crate::function;
use crate::instance::Instance;
use crate::pools::{self, Pools};
use crate::report::Problem;
use crate::route::{Route, lacks_its_cuda};
use crate::{annotate, launch, loader, module, record};

/// The rest of the chain for every device.
static CHAINS: Registry<Arc<Next>> = Registry::new();
/// The devices that enabled the extension.
static DEVICES: Registry<Device> = Registry::new();

pub(crate) struct Device {
    pub next: Arc<Next>,
    pub core: ash::Device,
    pub limits: Limits,
    pub backend: Backend,
    pub families: Vec<vk::QueueFamilyProperties>,
    pub pools: Pools,
}

pub(crate) enum Backend {
    Native(extension::DeviceFn),
    BinaryImport(binary_import::DeviceFn),
    Cpu(Box<Cpu>),
}

impl Device {
    /// # Safety
    /// `handle` is a live device, queue or command buffer.
    pub(crate) unsafe fn of(handle: impl Handle) -> Option<Arc<Self>> {
        // SAFETY: as the caller promises.
        DEVICES.share(unsafe { key(handle) })
    }

    pub(crate) fn cpu(&self) -> Option<&Cpu> {
        match &self.backend {
            Backend::Cpu(cpu) => Some(cpu),
            Backend::Native(_) | Backend::BinaryImport(_) => None,
        }
    }

    pub(crate) fn report(&self, problem: &Problem) {
        self.next.instance.report(None, problem);
    }
}

/// The rest of the chain, whether or not the device enabled the extension.
///
/// # Safety
/// `handle` is a live device, queue or command buffer, which outlives the result.
pub(crate) unsafe fn chain_of<'a>(handle: impl Handle) -> Option<&'a Next> {
    // SAFETY: a device outlives what was made from it.
    unsafe { CHAINS.get(key(handle)).map(|next| &**next) }
}

pub(crate) unsafe extern "system" fn get_proc_addr(handle: vk::Device, name: *const c_char) -> Option<Entry> {
    // SAFETY: the device is live, and the name is a C string.
    let (name, next, device) =
        unsafe { (CStr::from_ptr(name).to_str().ok()?, chain_of(handle)?, Device::of(handle)) };
    let always = hooks! { name;
        PFN_vkGetDeviceProcAddr => get_proc_addr,
        PFN_vkDestroyDevice => destroy,
    };
    let Some(device) = device else { return always.or_else(|| next.find(name)) };
    if let Some(own) = always.or_else(|| extension_hook(name)) {
        return Some(own);
    }
    let theirs = next.find(name)?;
    let everywhere = pools::hook(name)
        .or_else(|| commands::hook(name))
        .or_else(|| annotate::hook(name))
        .or_else(|| annotate::private_hook(name));
    match device.cpu() {
        Some(cpu) if everywhere.is_none() => {
            cpu::hook(name).or_else(|| record::hook(name)).or_else(|| cpu.targets.forward(name, theirs))
        }
        _ => everywhere.or(Some(theirs)),
    }
}

pub(crate) unsafe extern "system" fn create(
    physical: vk::PhysicalDevice,
    info: *const vk::DeviceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    out: *mut vk::Device,
) -> vk::Result {
    // SAFETY: the arguments are the loader's.
    guard(|| unsafe {
        let failed = vk::Result::ERROR_INITIALIZATION_FAILED;
        let (instance, info) = (Instance::of(physical).ok_or(failed)?, &*info);
        let link =
            loader::take_link(info.p_next, vk::StructureType::LOADER_DEVICE_CREATE_INFO).ok_or(failed)?;
        let get = link.get_device_proc_addr.ok_or(failed)?;
        let create = (link.get_instance_proc_addr)(instance.core.handle(), c"vkCreateDevice".as_ptr());
        let create = mem::transmute::<Entry, vk::PFN_vkCreateDevice>(create.ok_or(failed)?);
        let create = |info: &vk::DeviceCreateInfo| {
            create(physical, info, allocator, out).result()?;
            let next = Arc::new(Next::new(instance.clone(), *out, get));
            CHAINS.insert(key(*out), next.clone());
            Ok(next)
        };

        let names = array(info.pp_enabled_extension_names, info.enabled_extension_count);
        let wanted = names.iter().any(|name| CStr::from_ptr(*name) == extension::NAME);
        match wanted.then(|| Route::of(&instance, physical)).flatten() {
            Some(route) => create_with_extension(&instance, physical, route, info, create),
            None => create(info).map(drop).inspect_err(|error| {
                if *error == failed && lacks_its_cuda(&instance, physical) {
                    let problem =
                        Problem::new("NVIDIA's Vulkan driver may have failed for want of its CUDA driver");
                    instance.report(None, &problem.help("start the program with `anywarp run --device gpu`"));
                }
            }),
        }
    })
}

unsafe fn create_with_extension(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    route: Route,
    info: &vk::DeviceCreateInfo,
    create: impl FnOnce(&vk::DeviceCreateInfo) -> VkResult<Arc<Next>>,
) -> VkResult<()> {
    let refuse = |problem: Problem| {
        instance.report(None, &problem);
        vk::Result::ERROR_INITIALIZATION_FAILED
    };
    let limits = route.limits(instance, physical).map_err(refuse)?;
    // SAFETY: `info` is the loader's, and what replaces its parts outlives the creation.
    unsafe {
        let cpu = match route {
            Route::Cpu(driver) => {
                let adopt = loader::adopter(info.p_next).ok_or(vk::Result::ERROR_INITIALIZATION_FAILED)?;
                Some(Cpu::new(Context::new(driver).map_err(refuse)?, adopt))
            }
            Route::Native | Route::BinaryImport(_) => None,
        };
        let next = if let Route::Native = route {
            create(info)?
        } else {
            let substitute = cpu.is_none().then_some(binary_import::NAME);
            let mut names = array(info.pp_enabled_extension_names, info.enabled_extension_count).to_vec();
            names.retain(|name| ![Some(extension::NAME), substitute].contains(&Some(CStr::from_ptr(*name))));
            names.extend(substitute.map(CStr::as_ptr));
            let chain = Without::new::<vk::PhysicalDeviceCudaKernelLaunchFeaturesNV>(info.p_next).map_err(
                |error| refuse(Problem::new(format_args!("cannot copy the device's features: {error}"))),
            )?;
            create(&vk::DeviceCreateInfo { p_next: chain.head, ..*info }.enabled_extension_names(&names))?
        };

        let load = |name: &CStr| next.find(&name.to_string_lossy()).map_or(ptr::null(), |entry| entry as _);
        let backend = match (cpu, route) {
            (Some(cpu), _) => Backend::Cpu(Box::new(cpu)),
            (None, Route::Native) => Backend::Native(extension::DeviceFn::load(load)),
            (None, _) => Backend::BinaryImport(binary_import::DeviceFn::load(load)),
        };
        let core = ash::Device::load_with(load, next.handle);
        let families = instance.core.get_physical_device_queue_family_properties(physical);
        DEVICES.insert(
            key(next.handle),
            Device { next, core, limits, backend, families, pools: Pools::default() },
        );
    }
    Ok(())
}

unsafe extern "system" fn destroy(handle: vk::Device, allocator: *const vk::AllocationCallbacks<'_>) {
    // SAFETY: the loader passes on no null device.
    unsafe {
        let key = key(handle);
        if let Some(device) = DEVICES.remove(key) {
            device.cpu().inspect(|cpu| cpu.close());
            commands::forget(&device);
            module::forget(&device);
        }
        if let Some(next) = CHAINS.remove(key) {
            next!(next, PFN_vkDestroyDevice)(handle, allocator);
        }
    }
}

/// The extension's own six commands.
pub(crate) fn extension_hook(name: &str) -> Option<Entry> {
    module::hook(name).or_else(|| function::hook(name)).or_else(|| launch::hook(name))
}
