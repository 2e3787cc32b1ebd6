//! cuBLAS and cuBLASLt on the CPU device. Each C function is the method of the same name on `Api`.
//!
//! `api` checks arguments and describes operands, `math` computes, and both use `memory`.
#![allow(non_snake_case, clippy::too_many_arguments, reason = "the functions are NVIDIA's")]

mod api;
mod math;
mod memory;

use anywarp_library::Statuses;
use anywarp_library::sys::cublas::*;

anywarp_library::exports!(
    cublas_functions,
    Statuses {
        library: "cuBLAS",
        not_supported: CUBLAS_STATUS_NOT_SUPPORTED,
        null_pointer: CUBLAS_STATUS_INVALID_VALUE,
        no_device: CUBLAS_STATUS_NOT_INITIALIZED,
        driver_failed: CUBLAS_STATUS_EXECUTION_FAILED,
        bug: CUBLAS_STATUS_INTERNAL_ERROR,
    }
);
