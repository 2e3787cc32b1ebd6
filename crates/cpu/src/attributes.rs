//! The answers to `cuDeviceGetAttribute`.

use anywarp_launch::{AccessPolicyWindow, Attributes};
use anywarp_sys::driver::*;

use crate::{Device, Platform, Result};

impl Device {
    /// The value of a `CUdevice_attribute`. Limits are those of the generation presented, figures about speed are
    /// an H100's, and a feature that the device lacks is 0, as are the limits of textures and surfaces.
    pub fn attribute(&self, attribute: CUdevice_attribute) -> Result<i32> {
        let limits = Platform::started().limits;
        if let Some(limit) = limits.attribute(attribute) {
            return Ok(limit as i32);
        }
        Ok(match attribute {
            CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY | CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK => 65536,
            CU_DEVICE_ATTRIBUTE_WARP_SIZE | CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT => 32,
            CU_DEVICE_ATTRIBUTE_MAX_PITCH => i32::MAX,
            CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT | CU_DEVICE_ATTRIBUTE_SURFACE_ALIGNMENT => 512,
            CU_DEVICE_ATTRIBUTE_CLOCK_RATE => 1_980_000,
            CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE => 2_619_000,
            CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH => 5120,
            CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE => 50 << 20,
            CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE if limits.major >= 8 => 32_768_000,
            CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE if limits.major >= 8 => {
                AccessPolicyWindow::MAX_BYTES as i32
            }
            CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT => 3,
            CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO => 2,
            CU_DEVICE_ATTRIBUTE_MEM_SYNC_DOMAIN_COUNT if limits.major >= 9 => Attributes::SYNC_DOMAINS.into(),
            CU_DEVICE_ATTRIBUTE_PCI_BUS_ID => self.bus() as i32,
            CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD_GROUP_ID => self.slot as i32,
            CU_DEVICE_ATTRIBUTE_NUMA_ID => -1,
            CU_DEVICE_ATTRIBUTE_GPU_OVERLAP
            | CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY
            | CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS
            | CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING
            | CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_GLOBAL_L1_CACHE_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_LOCAL_L1_CACHE_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY
            | CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS
            | CU_DEVICE_ATTRIBUTE_COMPUTE_PREEMPTION_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM
            | CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH
            | CU_DEVICE_ATTRIBUTE_COOPERATIVE_MULTI_DEVICE_LAUNCH
            | CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED
            | CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS
            | CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR
            | CU_DEVICE_ATTRIBUTE_MEM_SYNC_DOMAIN_COUNT => 1,
            1..CU_DEVICE_ATTRIBUTE_MAX => 0,
            _ => return Err(CUDA_ERROR_INVALID_VALUE.into()),
        })
    }
}
