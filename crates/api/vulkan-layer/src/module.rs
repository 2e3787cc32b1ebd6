//! Modules: three of the extension's six commands.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anywarp_launch::KernelInfo;
use anywarp_ptx::{CodeKind, Image, Loadable};
use ash::prelude::VkResult;
use ash::vk::{self, Handle};

use crate::annotate::PrivateData;
use crate::cache;
use crate::device::{Backend, Device};
use crate::dispatch::{Entry, Registry, enumerate, guard};
use crate::function::FUNCTIONS;
use crate::report::Problem;

pub(crate) static MODULES: Registry<Module> = Registry::new();

pub(crate) const FAILED: vk::Result = vk::Result::ERROR_INITIALIZATION_FAILED;

pub(crate) struct Module {
    pub device: Arc<Device>,
    pub private: PrivateData,
    /// The backend's handle.
    pub raw: u64,
    code: Vec<u8>,
    /// Absent for code that only NVIDIA's driver can read.
    pub kernels: Option<Vec<KernelInfo>>,
}

pub(crate) fn hook(name: &str) -> Option<Entry> {
    hooks! { name;
        PFN_vkCreateCudaModuleNV => create_module,
        PFN_vkGetCudaModuleCacheNV => get_cache,
        PFN_vkDestroyCudaModuleNV => destroy_module,
    }
}

/// Destroys what the application left on a device.
pub(crate) fn forget(device: &Arc<Device>) {
    FUNCTIONS.remove_all(|function| Arc::ptr_eq(&function.module.device, device));
    MODULES.remove_all(|module| Arc::ptr_eq(&module.device, device));
}

/// A handle is never used twice, so a stale one is always recognised.
pub(crate) fn register<T, H: Handle>(registry: &Registry<T>, object: T) -> H {
    static NEXT: AtomicU64 = AtomicU64::new(0xc0da_0000_0000);
    let handle = NEXT.fetch_add(1, Ordering::Relaxed);
    registry.insert(handle, object);
    H::from_raw(handle)
}

/// Explains why `what` cannot be made, and gives the result for that.
pub(crate) fn refuse(device: &Device, what: &str, why: impl std::fmt::Display) -> vk::Result {
    device.report(&Problem::new(format_args!("cannot create a CUDA {what}: {why}")));
    FAILED
}

impl Module {
    fn new(device: Arc<Device>, data: &[u8]) -> VkResult<Self> {
        let refuse = |why: &dyn std::fmt::Display| refuse(&device, "module", why);
        let code = cache::open(data)
            .map_err(|why| refuse(&format_args!("the cache {why}\n  help: create it from its PTX again")))?;
        let image = Image::from_bytes(code);
        let ptx =
            image.clone().and_then(|image| anywarp_ptx::Module::load(&image, device.limits.capability()));
        let has_cubin = image.iter().flat_map(Image::contents).any(|code| code.kind == CodeKind::Cubin);
        let loadable = Loadable::new(code);
        let (start, data_size) = (loadable.bytes().as_ptr().cast(), loadable.bytes().len());

        let handle = device.next.handle;
        let unreadable = |result: vk::Result| match &ptx {
            _ if result != FAILED => result,
            Err(error) if !has_cubin => refuse(error),
            _ => refuse(
                &"NVIDIA's driver does not accept it\n  help: `ptxas` or `cuModuleLoadDataEx` says why",
            ),
        };
        // NVIDIA's driver may take what we cannot read: machine code, newer PTX, or a cache of its own.
        // SAFETY: the code is `data_size` bytes long, with a NUL after it, and outlives each call.
        let raw = unsafe {
            match (&device.backend, &ptx) {
                (Backend::Cpu(_), Err(error)) => return Err(refuse(error)),
                (Backend::BinaryImport(_), Err(error)) if !has_cubin && str::from_utf8(code).is_err() => {
                    return Err(refuse(error));
                }
                (Backend::Cpu(cpu), Ok(_)) => cpu.context.load(start).map_err(|why| refuse(&why))?,
                (Backend::BinaryImport(nvx), _) => {
                    let info = vk::CuModuleCreateInfoNVX { data_size, p_data: start, ..Default::default() };
                    made(|out| (nvx.create_cu_module_nvx)(handle, &info, ptr::null(), out))
                        .map_err(unreadable)?
                }
                (Backend::Native(nv), _) => {
                    let info = vk::CudaModuleCreateInfoNV { data_size, p_data: start, ..Default::default() };
                    made(|out| (nv.create_cuda_module_nv)(handle, &info, ptr::null(), out))
                        .map_err(unreadable)?
                }
            }
        };
        let kernels = ptx.ok().map(|ptx| ptx.kernels().cloned().collect());
        Ok(Self { device, private: PrivateData::default(), raw, code: code.to_vec(), kernels })
    }

    pub(crate) fn of(device: &Arc<Device>, handle: vk::CudaModuleNV) -> Option<Arc<Self>> {
        MODULES.share(handle.as_raw()).filter(|module| Arc::ptr_eq(&module.device, device))
    }
}

/// The handle that a driver's creation writes.
pub(crate) fn made<H: Handle + Default>(create: impl FnOnce(*mut H) -> vk::Result) -> VkResult<u64> {
    let mut handle = H::default();
    create(&raw mut handle).result().map(|()| handle.as_raw())
}

impl Drop for Module {
    fn drop(&mut self) {
        let (handle, raw) = (self.device.next.handle, self.raw);
        // SAFETY: the device's destruction drops its modules first.
        unsafe {
            match &self.device.backend {
                Backend::Native(nv) => {
                    (nv.destroy_cuda_module_nv)(handle, Handle::from_raw(raw), ptr::null())
                }
                Backend::BinaryImport(nvx) => {
                    (nvx.destroy_cu_module_nvx)(handle, Handle::from_raw(raw), ptr::null())
                }
                Backend::Cpu(cpu) => cpu.context.unload(raw),
            }
        }
    }
}

unsafe extern "system" fn create_module(
    device: vk::Device,
    info: *const vk::CudaModuleCreateInfoNV<'_>,
    _: *const vk::AllocationCallbacks<'_>,
    out: *mut vk::CudaModuleNV,
) -> vk::Result {
    // SAFETY: the arguments are the application's, and null ones are not read.
    guard(|| unsafe {
        let device = Device::of(device).ok_or(FAILED)?;
        let info = match info.as_ref() {
            Some(info) if info.s_type == vk::StructureType::CUDA_MODULE_CREATE_INFO_NV && !out.is_null() => {
                info
            }
            _ => return Err(refuse(&device, "module", "pCreateInfo or pModule is null, or sType is wrong")),
        };
        if info.p_data.is_null() || info.data_size == 0 {
            return Err(refuse(&device, "module", "pData is null or dataSize is 0"));
        }
        let module = Module::new(device, std::slice::from_raw_parts(info.p_data.cast(), info.data_size))?;
        *out = register(&MODULES, module);
        Ok(())
    })
}

unsafe extern "system" fn get_cache(
    handle: vk::Device,
    module: vk::CudaModuleNV,
    size: *mut usize,
    out: *mut c_void,
) -> vk::Result {
    // SAFETY: the arguments are the application's. `*size` is read only if there is a buffer that it measures.
    guard(|| unsafe {
        let device = Device::of(handle).ok_or(FAILED)?;
        let Some(module) = Module::of(&device, module).filter(|_| !size.is_null()) else {
            return Err(refuse(
                &device,
                "module's cache",
                "pCacheSize is null, or the module is not this device's",
            ));
        };
        if let Backend::Native(nv) = &device.backend {
            return (nv.get_cuda_module_cache_nv)(handle, Handle::from_raw(module.raw), size, out).result();
        }
        let (cache, mut room) = (cache::seal(&module.code), if out.is_null() { 0 } else { *size });
        // Part of a cache is of no use, so none is written.
        room = if room < cache.len() { 0 } else { room };
        let result = enumerate(&cache, &mut room, out.cast());
        *size = room;
        result.result()
    })
}

unsafe extern "system" fn destroy_module(
    _: vk::Device,
    module: vk::CudaModuleNV,
    _: *const vk::AllocationCallbacks<'_>,
) {
    MODULES.remove(module.as_raw());
}
