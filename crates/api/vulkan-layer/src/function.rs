//! Functions: two of the extension's six commands.

use std::ffi::CStr;
use std::ptr;
use std::sync::Arc;

use anywarp_launch::{KernelInfo, demangle};
use ash::prelude::VkResult;
use ash::vk::{self, Handle};

use crate::annotate::PrivateData;
use crate::device::{Backend, Device};
use crate::dispatch::{Entry, Registry, guard};
use crate::module::{FAILED, Module, made, refuse, register};

pub(crate) static FUNCTIONS: Registry<Function> = Registry::new();

pub(crate) struct Function {
    pub module: Arc<Module>,
    pub private: PrivateData,
    /// The backend's handle.
    pub raw: u64,
    pub info: KernelInfo,
    /// Whether `info` holds more than the name.
    pub described: bool,
}

pub(crate) fn hook(name: &str) -> Option<Entry> {
    hooks! { name;
        PFN_vkCreateCudaFunctionNV => create_function,
        PFN_vkDestroyCudaFunctionNV => destroy_function,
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

unsafe extern "system" fn destroy_function(
    _: vk::Device,
    function: vk::CudaFunctionNV,
    _: *const vk::AllocationCallbacks<'_>,
) {
    FUNCTIONS.remove(function.as_raw());
}
