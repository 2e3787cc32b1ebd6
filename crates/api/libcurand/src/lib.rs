//! cuRAND's host API on the CPU device. Each C function is the method of the same name on `Api`.
#![allow(non_snake_case, clippy::too_many_arguments, reason = "the functions are NVIDIA's")]

use anywarp_library::Statuses;
use anywarp_library::sys::curand::*;

anywarp_library::exports!(
    curand_functions,
    Statuses {
        library: "cuRAND",
        // cuRAND has no status that says so.
        not_supported: CURAND_STATUS_TYPE_ERROR,
        null_pointer: CURAND_STATUS_NOT_INITIALIZED,
        no_device: CURAND_STATUS_INITIALIZATION_FAILED,
        driver_failed: CURAND_STATUS_LAUNCH_FAILURE,
        bug: CURAND_STATUS_INTERNAL_ERROR,
    }
);
