//! Says why NVIDIA's driver refused a launch, by putting the same launch through the launch rules.
//!
//! A kernel is described from what the driver tells of it, so this works without PTX too.

use std::collections::BTreeMap;

use anywarp_launch::{
    ArgumentSource, Arguments, AttributeId, Dim3, KernelInfo, KernelSettings, LaunchConfig, Limits,
    Occupancy, Param, ParamKind, Reason, ShortArguments, Signature,
};
use parking_lot::Mutex;

use crate::api::{cpu_driver, driver_is_silent};
use crate::error::say;
use crate::function::attribute_of;
use crate::launch::Launch;
use crate::prelude::*;

/// The most dynamic shared memory that each function has opted in to, which the driver does not keep.
static HIGHEST_OPT_IN: Mutex<BTreeMap<usize, u32>> = Mutex::new(BTreeMap::new());

/// A kernel on the current device.
pub struct Described {
    pub kernel: KernelInfo,
    settings: KernelSettings,
    limits: Limits,
}

pub fn describe_kernel(driver: &Table, kernel: CUkernel) -> Result<Described> {
    let mut function = null_mut();
    call!(driver, cuKernelGetFunction(&mut function, kernel))?;
    describe(driver, function)
}

fn describe(driver: &Table, function: CUfunction) -> Result<Described> {
    let (mut device, mut name) = (0, null());
    call!(driver, cuCtxGetDevice(&mut device))?;
    let limits = Limits::from_attributes(|attribute| {
        let mut value = 0;
        call!(driver, cuDeviceGetAttribute(&mut value, attribute, device)).map(|()| value)
    })?;
    call!(driver, cuFuncGetName(&mut name, function))?;
    let get = |attribute| attribute_of(driver, function, attribute).map(|value| value as u32);
    let mut kernel = KernelInfo {
        // SAFETY: the driver gave a terminated string, which lasts as long as the function.
        name: unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned(),
        signature: signature(driver, function),
        static_shared: get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
        explicit_cluster: get(CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET)? != 0,
        ..KernelInfo::default()
    };
    let highest = HIGHEST_OPT_IN.lock().get(&(function as usize)).copied();
    let mut settings = KernelSettings {
        max_dynamic_shared: None,
        highest_dynamic_shared: highest.unwrap_or(0),
        non_portable_cluster: get(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED)? != 0,
        required_cluster: [
            get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH)?,
            get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT)?,
            get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)?,
        ],
        registers: get(CU_FUNC_ATTRIBUTE_NUM_REGS)?,
    };
    let dynamic_shared = get(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?;
    if dynamic_shared != settings.dynamic_shared_limit(&kernel, &limits) {
        settings.max_dynamic_shared = Some(dynamic_shared);
    }
    // A limit on threads that registers do not account for is the kernel's launch bound.
    let threads = get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
    if threads < (Occupancy { kernel: &kernel, settings: &settings, limits: &limits }).max_threads() {
        kernel.max_block = Some(threads.into());
    }
    Ok(Described { kernel, settings, limits })
}

fn signature(driver: &Table, function: CUfunction) -> Signature {
    let param = |index| {
        let (mut offset, mut size) = (0, 0);
        call!(driver, cuFuncGetParamInfo(function, index, &mut offset, &mut size)).ok()?;
        // The driver tells neither kind nor alignment. This is the largest that the size and the offset allow.
        let align = 1 << (size | offset | 16).trailing_zeros();
        let kind = if size == align && size <= 8 { ParamKind::Bits } else { ParamKind::Aggregate };
        Some(Param { kind, offset: offset as u32, size: size as u32, align: align as u32 })
    };
    Signature { params: (0..).map_while(param).collect() }
}

impl Launch {
    fn model(&self) -> std::result::Result<LaunchConfig, Reason> {
        let size = |dim3 { x, y, z }| Dim3::new(x, y, z);
        let mut config = LaunchConfig::new(size(self.grid), size(self.block));
        config.dynamic_shared = self.shared;
        config.attributes.cooperative = self.cooperative;
        for index in 0..if self.attributes.is_null() { 0 } else { self.attribute_count as usize } {
            // SAFETY: the caller gave this many attributes, and each value is 64 bytes.
            let (id, value) = unsafe {
                let attribute = self.attributes.add(index).read_unaligned();
                (attribute.id, attribute.value.pad.map(|byte| byte as u8))
            };
            config.attributes.set(AttributeId::try_from(id)?, &value)?;
        }
        Ok(config)
    }

    fn source(&self, signature: &Signature) -> std::result::Result<ArgumentSource, Reason> {
        // SAFETY: `choose` reads only the caller's list, and the size that it points to.
        let word = |address| unsafe { (address as *const usize).read_unaligned() };
        ArgumentSource::choose(signature, !self.params.is_null(), self.extra as usize, word)
    }

    /// A copy of the launch's arguments.
    pub fn arguments(&self, signature: &Signature) -> std::result::Result<Arguments, Reason> {
        // SAFETY: the caller's arguments are as large as the kernel's parameters, or as `extra` says.
        let bytes = |start: *const u8, size| unsafe { std::slice::from_raw_parts(start, size) };
        match self.source(signature)? {
            ArgumentSource::Pointers => Arguments::gather(signature, |index, size| {
                // SAFETY: `kernelParams` has an entry for each parameter.
                let argument = unsafe { self.params.add(index).read_unaligned() };
                (!argument.is_null()).then(|| bytes(argument.cast(), size))
            }),
            ArgumentSource::Buffer { address, size } => {
                Arguments::from_buffer(signature, size, || bytes(address as *const u8, size))
            }
        }
    }

    fn broken_rule(&self, Described { kernel, settings, limits }: &Described) -> Option<Reason> {
        let checked =
            self.model().and_then(|config| config.check(kernel, settings, limits).map_err(|no| no.reason));
        checked.and_then(|()| self.arguments(&kernel.signature)).err()
    }
}

/// Explains a launch or a kernel node that the driver refused with `error`, if the driver has not.
#[cold]
pub fn refused(driver: &Table, kernel: CUkernel, launch: &Launch, error: Error) {
    cpu_driver().inspect(|driver| driver.kernel_lost(error.0));
    if !driver_is_silent() || crate::fault::is_fault(error.0) {
        return;
    }
    match describe_kernel(driver, kernel).map(|described| (launch.broken_rule(&described), described.kernel))
    {
        Ok((Some(reason), kernel)) => say(reason.refuse(&kernel)),
        Ok((None, kernel)) => {
            say(format_args!(
                "cannot launch `{}`: {}",
                kernel.display_name(),
                anywarp_driver::Error::Code(error.0)
            ));
        }
        Err(Error(cudaErrorInvalidResourceHandle)) => {
            say(format_args!(
                "cannot launch {kernel:p}: it is neither a `__global__` function nor a `cudaKernel_t`"
            ));
        }
        Err(other) => load_failed(&other),
    }
}

/// Whether the grid or the block is one that the device allows no kernel.
#[cold]
pub fn has_bad_shape(driver: &Table, kernel: CUkernel, launch: &Launch) -> bool {
    let reason = describe_kernel(driver, kernel).ok().and_then(|described| launch.broken_rule(&described));
    matches!(reason, Some(Reason::Empty { .. } | Reason::Dimension { .. } | Reason::Threads { .. }))
}

/// A GPU accepts a packed buffer that is too short.
pub fn warn_of_short_arguments(driver: &Table, kernel: CUkernel, launch: &Launch) {
    if driver_is_silent()
        && let Some(kernel) = crate::fault::known_kernel(driver, kernel)
        && let Ok(ArgumentSource::Buffer { size, .. }) = launch.source(&kernel.signature)
        && let Some(warning) = ShortArguments::detect(&kernel, size)
    {
        say(format_args!("warning: {warning}"));
    }
}

/// Notes a function's new limit on dynamic shared memory, or explains why the driver refused it.
pub fn opted_in(driver: &Table, function: CUfunction, bytes: c_int, answer: Result) {
    let Some(bytes) = u32::try_from(bytes).ok().filter(|_| driver_is_silent()) else { return };
    if answer.is_ok() {
        HIGHEST_OPT_IN
            .lock()
            .entry(function as usize)
            .and_modify(|most| *most = bytes.max(*most))
            .or_insert(bytes);
    } else if let Ok(Described { kernel, mut settings, limits }) = describe(driver, function)
        && let Err(reason) = settings.opt_in(bytes, &kernel, &limits)
    {
        say(format_args!(
            "cannot raise the shared memory of `{}`: {reason}\n  help: {}",
            kernel.display_name(),
            reason.help()
        ));
    }
}

pub fn load_failed(&Error(code): &Error) {
    cpu_driver().inspect(|driver| driver.kernel_lost(code));
    let help = match code {
        cudaErrorNoKernelImageForDevice => {
            "build with `-arch=native`, or add PTX with `-gencode arch=compute_75,code=compute_75`"
        }
        cudaErrorUnsupportedPtxVersion => {
            "update NVIDIA's driver, or build with `-arch=native`, which needs no PTX"
        }
        _ => return,
    };
    if driver_is_silent() {
        say(format_args!(
            "cannot load the program's device code: {}\n  help: {help}",
            anywarp_driver::Error::Code(code)
        ));
    }
}
