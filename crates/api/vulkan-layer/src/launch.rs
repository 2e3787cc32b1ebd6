//! `vkCmdCudaLaunchKernelNV`: the extension's valid-usage rules, the launch rules, and then the backend.

use std::ffi::CStr;
use std::fmt::Display;
use std::sync::Arc;

use anywarp_launch::{Arguments, Axis, Dim3, KernelSettings, LaunchConfig, Reason, Refusal, Shape};
use ash::vk::{self, Handle};

use crate::commands::{CommandBuffer, Phase};
use crate::cpu::Launch;
use crate::device::{self, Backend};
use crate::dispatch::{Entry, guard};
use crate::function::{FUNCTIONS, Function};
use crate::report::Problem;

pub(crate) fn hook(name: &str) -> Option<Entry> {
    hooks! { name; PFN_vkCmdCudaLaunchKernelNV => launch, }
}

unsafe extern "system" fn launch(commands: vk::CommandBuffer, info: *const vk::CudaLaunchInfoNV<'_>) {
    // SAFETY: the arguments are the application's, and nothing is read through a null pointer.
    unsafe {
        let Some(buffer) = CommandBuffer::of(commands) else {
            let problem =
                Problem::new("cannot launch a kernel: the device did not enable VK_NV_cuda_kernel_launch");
            device::chain_of(commands).inspect(|next| next.instance.report(Some(commands), &problem));
            return;
        };
        let outcome = guard(|| {
            let recorded = record(buffer, info.as_ref());
            recorded.map_err(|problem| buffer.refuse(vk::Result::ERROR_VALIDATION_FAILED_EXT, &problem))
        });
        if outcome != vk::Result::SUCCESS {
            buffer.fail(outcome);
        }
    }
}

#[inline]
unsafe fn record(buffer: &CommandBuffer, info: Option<&vk::CudaLaunchInfoNV>) -> Result<(), Problem> {
    let nameless = |rule, why| Problem::new(format_args!("cannot launch a kernel: {why}")).breaking(rule);
    let info = info.ok_or_else(|| {
        nameless(c"VUID-vkCmdCudaLaunchKernelNV-pLaunchInfo-parameter", "pLaunchInfo is null")
    })?;
    if info.s_type != vk::StructureType::CUDA_LAUNCH_INFO_NV {
        return Err(nameless(
            c"VUID-VkCudaLaunchInfoNV-sType-sType",
            "sType is not VK_STRUCTURE_TYPE_CUDA_LAUNCH_INFO_NV",
        ));
    }
    let stale = || {
        nameless(
            c"VUID-VkCudaLaunchInfoNV-function-parameter",
            "the function was destroyed, or is not this device's",
        )
    };
    // SAFETY: the application does not destroy the function during this call.
    let function = unsafe { FUNCTIONS.get(info.function.as_raw()) };
    let function = function.filter(|it| Arc::ptr_eq(&it.module.device, &buffer.device)).ok_or_else(stale)?;
    check_buffer(buffer, function)?;
    // SAFETY: the structure is the application's.
    let pointers = unsafe { check_arguments(info, function) }?;

    let grid = Dim3::new(info.grid_dim_x, info.grid_dim_y, info.grid_dim_z);
    let mut config = LaunchConfig::new(grid, Dim3::new(info.block_dim_x, info.block_dim_y, info.block_dim_z));
    config.dynamic_shared = info.shared_mem_bytes;
    config.check(&function.info, &KernelSettings::default(), &buffer.device.limits).map_err(refused)?;
    let block = config.block(&function.info);

    /// The two extensions' structures have the same members.
    macro_rules! translated {
        ($structure:ident) => {
            &vk::$structure { param_count: pointers.len(), p_params: info.p_params, ..Default::default() }
                .function(Handle::from_raw(function.raw))
                .grid_dim_x(grid.x)
                .grid_dim_y(grid.y)
                .grid_dim_z(grid.z)
                .block_dim_x(block.x)
                .block_dim_y(block.y)
                .block_dim_z(block.z)
                .shared_mem_bytes(info.shared_mem_bytes)
        };
    }
    // SAFETY: the launch is valid, and each pointer is to an argument of its parameter's size.
    unsafe {
        match &buffer.device.backend {
            Backend::Native(nv) => {
                (nv.cmd_cuda_launch_kernel_nv)(buffer.handle, translated!(CudaLaunchInfoNV))
            }
            Backend::BinaryImport(nvx) => {
                (nvx.cmd_cu_launch_kernel_nvx)(buffer.handle, translated!(CuLaunchInfoNVX))
            }
            Backend::Cpu(_) => {
                let read = |index: usize, size| Some(std::slice::from_raw_parts(pointers[index], size));
                let arguments = Arguments::gather(&function.info.signature, read)
                    .map_err(|reason| refused(reason.refuse(&function.info)))?;
                let function = FUNCTIONS.share(info.function.as_raw()).ok_or_else(stale)?;
                buffer.recorder().launch(Arc::new(Launch { function, config, arguments }));
            }
        }
    }
    Ok(())
}

#[cold]
fn broken(function: &Function, rule: &'static CStr, why: impl Display) -> Problem {
    Problem::new(format_args!("cannot launch `{}`: {why}", function.info.display_name())).breaking(rule)
}

#[inline]
fn check_buffer(buffer: &CommandBuffer, function: &Function) -> Result<(), Problem> {
    let (rule, why, help) = match buffer.phase() {
        Phase::Recording if buffer.may_launch => return Ok(()),
        Phase::Recording => (
            c"VUID-vkCmdCudaLaunchKernelNV-commandBuffer-cmdpool",
            "the command pool's queue family has neither graphics nor compute",
            "create the pool for a family with VK_QUEUE_COMPUTE_BIT",
        ),
        Phase::Closed => (
            c"VUID-vkCmdCudaLaunchKernelNV-commandBuffer-recording",
            "the command buffer is not recording",
            "call vkBeginCommandBuffer first",
        ),
        Phase::Suspended => (
            c"VUID-vkCmdCudaLaunchKernelNV-suspended",
            "a render pass instance is suspended",
            "launch before it begins, or after it has been resumed",
        ),
    };
    Err(broken(function, rule, why).help(help))
}

/// The address of each argument.
#[inline]
unsafe fn check_arguments<'a>(
    info: &'a vk::CudaLaunchInfoNV,
    function: &Function,
) -> Result<&'a [*const u8], Problem> {
    const NO_EXTRAS: &str =
        "this extension takes no packed buffer: pass the address of each argument in pParams";
    const TABLE: &CStr = c"VUID-VkCudaLaunchInfoNV-pParams-09410";
    let (count, expected) = (info.param_count, function.info.signature.params.len());
    if !info.p_next.is_null() {
        return Err(broken(function, c"VUID-VkCudaLaunchInfoNV-pNext-pNext", "pNext is not null"));
    }
    if info.extra_count != 0 {
        let why = format_args!("extraCount is {}, and must be 0", info.extra_count);
        return Err(broken(function, c"VUID-VkCudaLaunchInfoNV-extraCount-09411", why).help(NO_EXTRAS));
    }
    if !info.p_extras.is_null() {
        return Err(
            broken(function, c"VUID-VkCudaLaunchInfoNV-pExtras-09412", "pExtras is not null").help(NO_EXTRAS)
        );
    }
    if function.described && count != expected {
        let why = format_args!("it has {expected} parameters, and paramCount is {count}");
        return Err(broken(function, c"VUID-VkCudaLaunchInfoNV-paramCount-09409", why));
    }
    if count == 0 {
        return Ok(&[]);
    }
    if info.p_params.is_null() {
        return Err(broken(function, TABLE, format_args!("paramCount is {count}, and pParams is null")));
    }
    // SAFETY: the table has `paramCount` entries.
    let pointers = unsafe { std::slice::from_raw_parts(info.p_params.cast::<*const u8>(), count) };
    match pointers.iter().position(|pointer| pointer.is_null()) {
        Some(index) => Err(broken(function, TABLE, format_args!("pParams[{index}] is null"))
            .help(Reason::NullArgument { index, expected }.help())),
        None => Ok(pointers),
    }
}

#[cold]
fn refused(refusal: Refusal) -> Problem {
    let problem = Problem::new(&refusal);
    match refusal.reason {
        Reason::Dimension { shape: Shape::Grid, axis, .. } => problem.breaking(match axis {
            Axis::X => c"VUID-VkCudaLaunchInfoNV-gridDimX-09406",
            Axis::Y => c"VUID-VkCudaLaunchInfoNV-gridDimY-09407",
            Axis::Z => c"VUID-VkCudaLaunchInfoNV-gridDimZ-09408",
        }),
        _ => problem,
    }
}
