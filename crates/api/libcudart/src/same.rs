//! The runtime's types that are a driver type under another name.

use crate::prelude::*;

/// A value that the driver takes as a `T` with the same bytes.
pub trait Same<T> {
    fn same(self) -> T;
}

impl<T> Same<T> for T {
    fn same(self) -> T {
        self
    }
}

macro_rules! same_records {
    ($($runtime:ty = $driver:ty;)*) => {$(
        impl Same<$driver> for $runtime {
            fn same(self) -> $driver {
                // SAFETY: both are plain C records, and `transmute` checks that their sizes agree.
                unsafe { std::mem::transmute::<$runtime, $driver>(self) }
            }
        }

        same_addresses! { *mut $runtime = *mut $driver; *const $runtime = *const $driver; }
    )*};
}

macro_rules! same_addresses {
    ($($runtime:ty = $driver:ty;)*) => {$(
        impl Same<$driver> for $runtime {
            fn same(self) -> $driver {
                self as $driver
            }
        }
    )*};
}

same_records! {
    cudaGraphEdgeData = CUgraphEdgeData;
    cudaGraphExecUpdateResultInfo = CUgraphExecUpdateResultInfo;
    cudaGraphInstantiateParams = CUDA_GRAPH_INSTANTIATE_PARAMS;
    cudaGraphNodeParams = CUgraphNodeParams;
    cudaHostNodeParams = CUDA_HOST_NODE_PARAMS;
    cudaIpcEventHandle_t = CUipcEventHandle;
    cudaIpcMemHandle_t = CUipcMemHandle;
    cudaKernelNodeParamsV2 = cudaKernelNodeParams;
    CUDA_KERNEL_NODE_PARAMS_v2 = CUDA_KERNEL_NODE_PARAMS_v3;
    cudaLaunchAttribute = CUlaunchAttribute;
    cudaLaunchAttributeValue = CUlaunchAttributeValue;
    cudaMemAccessDesc = CUmemAccessDesc;
    cudaMemAllocNodeParams = CUDA_MEM_ALLOC_NODE_PARAMS;
    cudaMemLocation = CUmemLocation;
    cudaMemPoolProps = CUmemPoolProps;
    cudaMemPoolPtrExportData = CUmemPoolPtrExportData;
    cudaMemcpy3DBatchOp = CUDA_MEMCPY3D_BATCH_OP;
    cudaMemcpyAttributes = CUmemcpyAttributes;
    cudaMemsetParams = CUDA_MEMSET_NODE_PARAMS;
}

same_addresses! {
    *const c_void = CUdeviceptr;
    *mut c_void = CUdeviceptr;
    *mut c_void = *mut CUdeviceptr;
    *mut *mut c_void = *mut CUdeviceptr;
    *const *mut c_void = *mut CUdeviceptr;
    *const *const c_void = *mut CUdeviceptr;
    *const usize = *mut usize;
    *mut *const cudaGraphEdgeData = *mut *const CUgraphEdgeData;
}

/// Some flags are wider in the driver.
impl Same<c_ulonglong> for c_uint {
    fn same(self) -> c_ulonglong {
        self.into()
    }
}
