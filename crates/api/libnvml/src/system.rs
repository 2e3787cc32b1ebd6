//! Starting NVML, and what it says of the whole machine.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use anywarp_library::sys::nvml::*;
use anywarp_library::{Error, Out, Result, Value, require};

use crate::Api;
use crate::gpu::{DRIVER_VERSION, Gpu, cuda_version};

/// How many calls of `nvmlInit` have not been matched by one of `nvmlShutdown`.
static USERS: AtomicUsize = AtomicUsize::new(0);
/// Whether the first of them asked for devices.
static IS_ATTACHED: AtomicBool = AtomicBool::new(false);

pub(crate) fn attached() -> Result<Vec<Gpu>> {
    started()?;
    if IS_ATTACHED.load(Ordering::Relaxed) { Gpu::all() } else { Ok(Vec::new()) }
}

fn started() -> Result {
    require!(USERS.load(Ordering::Relaxed) > 0, NVML_ERROR_UNINITIALIZED, "nvmlInit must be called first");
    Ok(())
}

pub(crate) fn write_text(buffer: Out<c_char>, size: c_uint, text: &str) -> Result {
    let (buffer, needed) = (buffer.required("the buffer")?, text.len() + 1);
    require!(
        size as usize >= needed,
        NVML_ERROR_INSUFFICIENT_SIZE,
        "the buffer has {size} bytes, and must have {needed}"
    );
    buffer.cast().write_array(format!("{text}\0").as_bytes())
}

impl Api {
    pub(crate) fn nvmlInitWithFlags(&self, flags: c_uint) -> Result {
        const NO_ATTACH: c_uint = 2;
        Gpu::all()?;
        if USERS.fetch_add(1, Ordering::Relaxed) == 0 {
            IS_ATTACHED.store(flags & NO_ATTACH == 0, Ordering::Relaxed);
        }
        Ok(())
    }

    pub(crate) fn nvmlInit_v2(&self) -> Result {
        self.nvmlInitWithFlags(0)
    }

    pub(crate) fn nvmlInit(&self) -> Result {
        self.nvmlInitWithFlags(0)
    }

    pub(crate) fn nvmlShutdown(&self) -> Result {
        let users = USERS.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |users| users.checked_sub(1));
        users.map(drop).map_err(|_| Error::silent(NVML_ERROR_UNINITIALIZED))
    }

    pub(crate) fn nvmlSystemGetDriverVersion(&self, version: Out<c_char>, size: c_uint) -> Result {
        started().and_then(|()| write_text(version, size, DRIVER_VERSION))
    }

    pub(crate) fn nvmlSystemGetNVMLVersion(&self, version: Out<c_char>, size: c_uint) -> Result {
        write_text(version, size, &format!("{}.{DRIVER_VERSION}", cuda_version()? / 1000))
    }

    pub(crate) fn nvmlSystemGetCudaDriverVersion(&self, version: Out<c_int>) -> Result {
        started().and_then(|()| version.write(cuda_version()?))
    }

    pub(crate) fn nvmlSystemGetCudaDriverVersion_v2(&self, version: Out<c_int>) -> Result {
        self.nvmlSystemGetCudaDriverVersion(version)
    }

    pub(crate) fn nvmlSystemGetProcessName(&self, pid: c_uint, name: Out<c_char>, size: c_uint) -> Result {
        started()?;
        let command =
            std::fs::read(format!("/proc/{pid}/cmdline")).map_err(|_| Error::silent(NVML_ERROR_NOT_FOUND))?;
        require!(size > 0, NVML_ERROR_INVALID_ARGUMENT, "length is 0, and must leave room for a NUL");
        // It is cut to fit.
        let program = command.into_iter().take_while(|&byte| byte != 0).take(size as usize - 1);
        name.cast().write_array(&Vec::from_iter(program.chain([0])))
    }

    pub(crate) fn nvmlErrorString(&self, status: nvmlReturn_t) -> Value<*const c_char> {
        let text: &CStr = match status {
            NVML_SUCCESS => c"Success",
            NVML_ERROR_UNINITIALIZED => c"Uninitialized",
            NVML_ERROR_INVALID_ARGUMENT => c"Invalid Argument",
            NVML_ERROR_NOT_SUPPORTED => c"Not Supported",
            NVML_ERROR_NOT_FOUND => c"Not Found",
            NVML_ERROR_INSUFFICIENT_SIZE => c"Insufficient Size",
            NVML_ERROR_DRIVER_NOT_LOADED => c"Driver Not Loaded",
            NVML_ERROR_FUNCTION_NOT_FOUND => c"Function Not Found",
            // No function here returns any of the rest.
            _ => c"Unknown Error",
        };
        Value(text.as_ptr())
    }
}
