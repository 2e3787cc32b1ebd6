//! NVML and `nvidia-smi` for the CPU device. Each C function is the method of the same name on `Api`.
//!
//! Nothing here initialises the driver, since programs count devices with NVML so that they can still fork.
#![allow(non_snake_case, clippy::too_many_arguments, reason = "the functions are NVIDIA's")]

mod device;
mod gpu;
mod smi;
mod system;

use anywarp_library::Statuses;
use anywarp_library::sys::nvml::*;

anywarp_library::exports!(
    nvml_functions,
    Statuses {
        library: "NVML",
        not_supported: NVML_ERROR_NOT_SUPPORTED,
        null_pointer: NVML_ERROR_INVALID_ARGUMENT,
        no_device: NVML_ERROR_DRIVER_NOT_LOADED,
        driver_failed: NVML_ERROR_UNKNOWN,
        bug: NVML_ERROR_UNKNOWN,
    }
);
