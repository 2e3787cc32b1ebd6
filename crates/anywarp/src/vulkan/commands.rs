//! The two extensions behind one set of calls. They differ only in their names.

use std::ffi::{CStr, c_void};
use std::ptr::null;

use anywarp_launch::LaunchConfig;
use ash::nv::cuda_kernel_launch as nv;
use ash::nvx::binary_import as nvx;
use ash::prelude::VkResult;
use ash::vk::{self, Handle};

/// An extension's commands. Whoever loads them promises that the device outlives them.
pub(super) enum Commands {
    Nv(vk::Device, nv::DeviceFn),
    Nvx(vk::Device, nvx::DeviceFn),
}

impl Commands {
    /// # Safety
    /// `device` belongs to `instance`, and outlives the result.
    pub(super) unsafe fn load(instance: &ash::Instance, device: vk::Device) -> Option<Self> {
        // SAFETY: as the caller promises. A device has no address for an extension that it did not enable.
        let find = |name: &CStr| unsafe { instance.get_device_proc_addr(device, name.as_ptr()) };
        let address = |name: &CStr| find(name).map_or(null(), |function| function as *const c_void);
        (find(c"vkCmdCudaLaunchKernelNV").map(|_| Self::Nv(device, nv::DeviceFn::load(address)))).or_else(
            || find(c"vkCmdCuLaunchKernelNVX").map(|_| Self::Nvx(device, nvx::DeviceFn::load(address))),
        )
    }

    pub(super) fn extension(&self) -> &'static CStr {
        match self {
            Self::Nv(..) => nv::NAME,
            Self::Nvx(..) => nvx::NAME,
        }
    }

    pub(super) fn create_module(&self, code: &[u8]) -> VkResult<u64> {
        // SAFETY: the device is alive, and the code outlives the call.
        unsafe {
            match self {
                Self::Nv(device, nv) => made(|out| {
                    (nv.create_cuda_module_nv)(
                        *device,
                        &vk::CudaModuleCreateInfoNV::default().data(code),
                        null(),
                        out,
                    )
                }),
                Self::Nvx(device, nvx) => made(|out| {
                    (nvx.create_cu_module_nvx)(
                        *device,
                        &vk::CuModuleCreateInfoNVX::default().data(code),
                        null(),
                        out,
                    )
                }),
            }
        }
    }

    /// # Safety
    /// `module` came from these commands, and is alive.
    pub(super) unsafe fn create_function(&self, module: u64, name: &CStr) -> VkResult<u64> {
        // SAFETY: as the caller promises.
        unsafe {
            match self {
                Self::Nv(device, nv) => {
                    let info =
                        vk::CudaFunctionCreateInfoNV::default().module(Handle::from_raw(module)).name(name);
                    made(|out| (nv.create_cuda_function_nv)(*device, &info, null(), out))
                }
                Self::Nvx(device, nvx) => {
                    let info =
                        vk::CuFunctionCreateInfoNVX::default().module(Handle::from_raw(module)).name(name);
                    made(|out| (nvx.create_cu_function_nvx)(*device, &info, null(), out))
                }
            }
        }
    }

    /// # Safety
    /// `module` came from these commands, and is not used again.
    pub(super) unsafe fn destroy_module(&self, module: u64) {
        // SAFETY: as the caller promises.
        unsafe {
            match self {
                Self::Nv(device, nv) => {
                    (nv.destroy_cuda_module_nv)(*device, Handle::from_raw(module), null())
                }
                Self::Nvx(device, nvx) => {
                    (nvx.destroy_cu_module_nvx)(*device, Handle::from_raw(module), null())
                }
            }
        }
    }

    /// # Safety
    /// `function` came from these commands, and is not used again.
    pub(super) unsafe fn destroy_function(&self, function: u64) {
        // SAFETY: as the caller promises.
        unsafe {
            match self {
                Self::Nv(device, nv) => {
                    (nv.destroy_cuda_function_nv)(*device, Handle::from_raw(function), null())
                }
                Self::Nvx(device, nvx) => {
                    (nvx.destroy_cu_function_nvx)(*device, Handle::from_raw(function), null())
                }
            }
        }
    }

    /// # Safety
    /// The launch is valid, and each of `arguments` points to a value of its parameter's size.
    #[inline]
    pub(super) unsafe fn launch(
        &self,
        commands: vk::CommandBuffer,
        function: u64,
        config: &LaunchConfig,
        arguments: &[*const c_void],
    ) {
        macro_rules! info {
            ($structure:ident) => {
                &vk::$structure::default()
                    .function(Handle::from_raw(function))
                    .grid_dim_x(config.grid.x)
                    .grid_dim_y(config.grid.y)
                    .grid_dim_z(config.grid.z)
                    .block_dim_x(config.block.x)
                    .block_dim_y(config.block.y)
                    .block_dim_z(config.block.z)
                    .shared_mem_bytes(config.dynamic_shared)
                    .params(arguments)
            };
        }
        // SAFETY: as the caller promises.
        unsafe {
            match self {
                Self::Nv(_, nv) => (nv.cmd_cuda_launch_kernel_nv)(commands, info!(CudaLaunchInfoNV)),
                Self::Nvx(_, nvx) => (nvx.cmd_cu_launch_kernel_nvx)(commands, info!(CuLaunchInfoNVX)),
            }
        }
    }
}

fn made<H: Handle + Default>(create: impl FnOnce(*mut H) -> vk::Result) -> VkResult<u64> {
    let mut handle = H::default();
    create(&raw mut handle).result().map(|()| handle.as_raw())
}
