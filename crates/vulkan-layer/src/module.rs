//! Modules and functions: five of the extension's six commands.

use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anywarp_launch::{KernelInfo, demangle};
use anywarp_ptx::{CodeKind, Image};
use ash::prelude::VkResult;
use ash::vk::{self, Handle};

use crate::annotate::PrivateData;
use crate::cache;
use crate::device::{Backend, Device};
use crate::dispatch::{Entry, Registry, enumerate, guard};
use crate::report::Problem;

pub static MODULES: Registry<Module> = Registry::new();
pub static FUNCTIONS: Registry<Function> = Registry::new();

const FAILED: vk::Result = vk::Result::ERROR_INITIALIZATION_FAILED;

pub struct Module {
    pub device: Arc<Device>,
    pub private: PrivateData,
    /// The backend's handle.
    raw: u64,
    code: Vec<u8>,
    /// Absent for code that only NVIDIA's driver can read.
    kernels: Option<Vec<KernelInfo>>,
}

pub struct Function {
    pub module: Arc<Module>,
    pub private: PrivateData,
    /// The backend's handle.
    pub raw: u64,
    pub info: KernelInfo,
    /// Whether `info` holds more than the name.
    pub described: bool,
}

pub fn hook(name: &str) -> Option<Entry> {
    hooks! { name;
        PFN_vkCreateCudaModuleNV => create_module,
        PFN_vkGetCudaModuleCacheNV => get_cache,
        PFN_vkDestroyCudaModuleNV => destroy_module,
        PFN_vkCreateCudaFunctionNV => create_function,
        PFN_vkDestroyCudaFunctionNV => destroy_function,
    }
}

/// Destroys what the application left on a device.
pub fn forget(device: &Arc<Device>) {
    FUNCTIONS.remove_all(|function| Arc::ptr_eq(&function.module.device, device));
    MODULES.remove_all(|module| Arc::ptr_eq(&module.device, device));
}

/// A handle is never used twice, so a stale one is always recognised.
fn register<T, H: Handle>(registry: &Registry<T>, object: T) -> H {
    static NEXT: AtomicU64 = AtomicU64::new(0xc0da_0000_0000);
    let handle = NEXT.fetch_add(1, Ordering::Relaxed);
    registry.insert(handle, object);
    H::from_raw(handle)
}

/// Explains why `what` cannot be made, and gives the result for that.
fn refuse(device: &Device, what: &str, why: impl std::fmt::Display) -> vk::Result {
    device.report(&Problem::new(format_args!("cannot create a CUDA {what}: {why}")));
    FAILED
}

impl Module {
    fn new(device: Arc<Device>, data: &[u8]) -> VkResult<Self> {
        let refuse = |why: &dyn std::fmt::Display| refuse(&device, "module", why);
        let code = cache::open(data)
            .map_err(|why| refuse(&format_args!("the cache {why}\n  help: create it from its PTX again")))?;
        let capability = device.limits.major * 10 + device.limits.minor;
        let image = Image::from_bytes(code);
        let ptx = image.clone().and_then(|image| anywarp_ptx::Module::load(&image, capability));
        let has_cubin = image.iter().flat_map(Image::contents).any(|code| code.kind == CodeKind::Cubin);
        let is_text =
            image.iter().flat_map(Image::contents).any(|code| code.capability.is_none()) && !has_cubin;

        // Drivers want text to end in a NUL and have no byte order mark, and the rest to be aligned.
        let texts =
            image.as_ref().ok().filter(|_| is_text && ptx.is_ok()).and_then(|it| it.ptx(capability).ok());
        let bytes = if let Some([text]) = texts.as_deref() { text } else { code };
        let mut aligned = vec![0_u64; bytes.len() / 8 + 1];
        // SAFETY: `aligned` is longer than `bytes`.
        unsafe { aligned.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        let terminate = is_text && str::from_utf8(bytes).is_ok() && bytes.last() != Some(&0);
        let (start, data_size) = (aligned.as_ptr().cast::<c_void>(), bytes.len() + usize::from(terminate));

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

    fn of(device: &Arc<Device>, handle: vk::CudaModuleNV) -> Option<Arc<Self>> {
        MODULES.share(handle.as_raw()).filter(|module| Arc::ptr_eq(&module.device, device))
    }
}

/// The handle that a driver's creation writes.
fn made<H: Handle + Default>(create: impl FnOnce(*mut H) -> vk::Result) -> VkResult<u64> {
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

impl Function {
    fn new(module: Arc<Module>, name: &CStr) -> VkResult<Self> {
        let (device, symbol) = (&module.device, name.to_string_lossy());
        let refuse = |why: &dyn std::fmt::Display| refuse(device, "function", why);
        let info = match &module.kernels {
            Some(kernels) => match kernels.iter().find(|kernel| kernel.name == symbol) {
                Some(kernel) => kernel.clone(),
                None => return Err(refuse(&missing(&symbol, kernels))),
            },
            None => KernelInfo { name: symbol.to_string(), ..KernelInfo::default() },
        };
        let absent = |result| match result {
            FAILED => refuse(&format_args!("NVIDIA's driver finds no kernel named `{symbol}` in the module")),
            other => other,
        };
        let (handle, raw) = (device.next.handle, module.raw);
        // SAFETY: the module is loaded, and the name outlives each call.
        let raw = unsafe {
            match &device.backend {
                Backend::Native(nv) => {
                    let info =
                        vk::CudaFunctionCreateInfoNV::default().module(Handle::from_raw(raw)).name(name);
                    made(|out| (nv.create_cuda_function_nv)(handle, &info, ptr::null(), out))
                        .map_err(absent)?
                }
                Backend::BinaryImport(nvx) => {
                    let info =
                        vk::CuFunctionCreateInfoNVX::default().module(Handle::from_raw(raw)).name(name);
                    made(|out| (nvx.create_cu_function_nvx)(handle, &info, ptr::null(), out))
                        .map_err(absent)?
                }
                Backend::Cpu(cpu) => cpu.context.function(raw, name).map_err(|why| refuse(&why))?,
            }
        };
        Ok(Self { described: module.kernels.is_some(), module, private: PrivateData::default(), raw, info })
    }
}

fn missing(symbol: &str, kernels: &[KernelInfo]) -> String {
    const LISTED: usize = 8;
    let spelled = |kernel: &&KernelInfo| demangle(&kernel.name).split(['(', '<']).next() == Some(symbol);
    let help = match kernels.iter().find(spelled) {
        Some(kernel) => format!("pass its mangled name, `{}`, or declare it extern \"C\"", kernel.name),
        None if kernels.is_empty() => "it has no kernels at all".into(),
        None => {
            let names: Vec<_> =
                kernels.iter().take(LISTED).map(|kernel| format!("`{}`", kernel.name)).collect();
            format!("it has {}{}", names.join(", "), if kernels.len() > LISTED { " and more" } else { "" })
        }
    };
    format!("the module has no kernel named `{symbol}`\n  help: {help}")
}

impl Drop for Function {
    fn drop(&mut self) {
        let (handle, raw) = (self.module.device.next.handle, self.raw);
        // SAFETY: the device's destruction drops its functions first.
        unsafe {
            match &self.module.device.backend {
                Backend::Native(nv) => {
                    (nv.destroy_cuda_function_nv)(handle, Handle::from_raw(raw), ptr::null())
                }
                Backend::BinaryImport(nvx) => {
                    (nvx.destroy_cu_function_nvx)(handle, Handle::from_raw(raw), ptr::null());
                }
                Backend::Cpu(_) => {}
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
        let mut room = if out.is_null() { 0 } else { *size };
        let result = enumerate(&cache::seal(&module.code), &mut room, out.cast());
        *size = room;
        result.result()
    })
}

unsafe extern "system" fn create_function(
    device: vk::Device,
    info: *const vk::CudaFunctionCreateInfoNV<'_>,
    _: *const vk::AllocationCallbacks<'_>,
    out: *mut vk::CudaFunctionNV,
) -> vk::Result {
    // SAFETY: the arguments are the application's, and null ones are not read.
    guard(|| unsafe {
        let device = Device::of(device).ok_or(FAILED)?;
        let refuse = |why| refuse(&device, "function", why);
        let info = match info.as_ref() {
            Some(info)
                if info.s_type == vk::StructureType::CUDA_FUNCTION_CREATE_INFO_NV && !out.is_null() =>
            {
                info
            }
            _ => return Err(refuse("pCreateInfo or pFunction is null, or sType is wrong")),
        };
        let module = Module::of(&device, info.module);
        let module = module.ok_or_else(|| refuse("the module was destroyed, or is not this device's"))?;
        let name = info.name_as_c_str().ok_or_else(|| refuse("pName is null"))?;
        *out = register(&FUNCTIONS, Function::new(module, name)?);
        Ok(())
    })
}

unsafe extern "system" fn destroy_module(
    _: vk::Device,
    module: vk::CudaModuleNV,
    _: *const vk::AllocationCallbacks<'_>,
) {
    MODULES.remove(module.as_raw());
}

unsafe extern "system" fn destroy_function(
    _: vk::Device,
    function: vk::CudaFunctionNV,
    _: *const vk::AllocationCallbacks<'_>,
) {
    FUNCTIONS.remove(function.as_raw());
}
