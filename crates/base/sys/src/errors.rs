//! The names and descriptions of error codes.

use std::ffi::{CStr, c_uint};

use crate::generated::driver_types::*;
use crate::generated::{driver_errors, runtime_errors};

type Table = &'static [(c_uint, &'static CStr, &'static CStr)];

/// Descriptions for the codes whose name says too little. These have the same number in both APIs.
const EXPLAINED: &[(CUresult, &CStr)] = &[
    (CUDA_SUCCESS, c"no error"),
    (CUDA_ERROR_INVALID_VALUE, c"an argument is invalid"),
    (CUDA_ERROR_OUT_OF_MEMORY, c"out of memory"),
    (CUDA_ERROR_NO_DEVICE, c"there is no CUDA device"),
    (CUDA_ERROR_NO_BINARY_FOR_GPU, c"the program holds no code that this device can run"),
    (CUDA_ERROR_NOT_FOUND, c"named symbol not found"),
    (CUDA_ERROR_NOT_READY, c"the work has not finished yet"),
    (CUDA_ERROR_ILLEGAL_ADDRESS, c"a kernel accessed an illegal memory address"),
    (CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, c"the launch needs more resources than the device has"),
    (CUDA_ERROR_ASSERT, c"an assert failed in a kernel"),
    (CUDA_ERROR_MISALIGNED_ADDRESS, c"a kernel accessed a misaligned address"),
    (CUDA_ERROR_LAUNCH_FAILED, c"a kernel failed while it ran"),
    (CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, c"the cooperative grid has more blocks than can be resident"),
];

fn name(table: Table, code: c_uint) -> Option<&'static CStr> {
    table.iter().find(|row| row.0 == code).map(|row| row.1)
}

fn description(table: Table, code: c_uint) -> Option<&'static CStr> {
    let explained = EXPLAINED.iter().find(|row| row.0 == code).map(|row| row.1);
    explained.or_else(|| table.iter().find(|row| row.0 == code).map(|row| row.2))
}

/// The C name of a driver error code.
pub fn driver_error_name(code: c_uint) -> Option<&'static CStr> {
    name(driver_errors::ERRORS, code)
}

/// A few words on a driver error code.
pub fn driver_error_description(code: c_uint) -> Option<&'static CStr> {
    description(driver_errors::ERRORS, code)
}

/// The C name of a runtime error code.
pub fn runtime_error_name(code: c_uint) -> Option<&'static CStr> {
    name(runtime_errors::ERRORS, code)
}

/// A few words on a runtime error code.
pub fn runtime_error_description(code: c_uint) -> Option<&'static CStr> {
    description(runtime_errors::ERRORS, code)
}
