//! Kernel nodes, which are reviewed as launches are.

use crate::launch::Launch;
use crate::prelude::*;
use crate::registry::loaded_kernels;

impl Api {
    /// Translates a kernel node, and gives it to `driver_call`.
    pub(super) fn with_kernel_node(
        &self,
        given: cudaKernelNodeParams,
        driver_call: impl FnOnce(&Table, &CUDA_KERNEL_NODE_PARAMS) -> Result,
    ) -> Result {
        let cudaKernelNodeParams {
            func,
            gridDim: grid,
            blockDim: block,
            sharedMemBytes,
            kernelParams,
            extra,
        } = given;
        let (driver, function) = self.function(func)?;
        let node = CUDA_KERNEL_NODE_PARAMS {
            func: function,
            gridDimX: grid.x,
            gridDimY: grid.y,
            gridDimZ: grid.z,
            blockDimX: block.x,
            blockDimY: block.y,
            blockDimZ: block.z,
            sharedMemBytes,
            kernelParams,
            extra,
            ..Default::default()
        };
        let launch =
            Launch { grid, block, shared: sharedMemBytes, params: kernelParams, extra, ..Launch::default() };
        launch.review(driver, self.kernel(func)?, driver_call(driver, &node))
    }

    pub fn cudaGraphAddKernelNode(
        &self,
        node: *mut cudaGraphNode_t,
        graph: cudaGraph_t,
        after: *const cudaGraphNode_t,
        count: usize,
        params: In<cudaKernelNodeParams>,
    ) -> Result {
        self.with_kernel_node(params.read()?, |driver, params| {
            call!(driver, cuGraphAddKernelNode_v2(node, graph, after, count, params))
        })
    }

    pub fn cudaGraphKernelNodeSetParams(
        &self,
        node: cudaGraphNode_t,
        params: In<cudaKernelNodeParams>,
    ) -> Result {
        self.with_kernel_node(params.read()?, |driver, params| {
            call!(driver, cuGraphKernelNodeSetParams_v2(node, params))
        })
    }

    pub fn cudaGraphExecKernelNodeSetParams(
        &self,
        exec: cudaGraphExec_t,
        node: cudaGraphNode_t,
        params: In<cudaKernelNodeParams>,
    ) -> Result {
        self.with_kernel_node(params.read()?, |driver, params| {
            call!(driver, cuGraphExecKernelNodeSetParams_v2(exec, node, params))
        })
    }

    pub fn cudaGraphKernelNodeGetParams(
        &self,
        node: cudaGraphNode_t,
        out: Out<cudaKernelNodeParams>,
    ) -> Result {
        let (driver, mut got) = (self.context()?, CUDA_KERNEL_NODE_PARAMS::default());
        call!(driver, cuGraphKernelNodeGetParams_v2(node, &mut got))?;
        let is_the_nodes = |kernel: CUkernel| {
            let mut function = null_mut();
            if got.kern.is_null() {
                call!(driver, cuKernelGetFunction(&mut function, kernel)).is_ok() && function == got.func
            } else {
                kernel == got.kern
            }
        };
        let mut name = null();
        let named = match got.kern.is_null() {
            true => call!(driver, cuFuncGetName(&mut name, got.func)),
            false => call!(driver, cuKernelGetName(&mut name, got.kern)),
        };
        // SAFETY: the driver gave a terminated string, which lasts as long as the kernel.
        let kernels = named.map(|()| loaded_kernels(unsafe { CStr::from_ptr(name) })).unwrap_or_default();
        let stub = kernels.into_iter().find(|&(kernel, _)| is_the_nodes(kernel)).map(|(_, stub)| stub);
        out.write(cudaKernelNodeParams {
            func: stub.unwrap_or(if got.kern.is_null() { got.func.cast() } else { got.kern.cast() }),
            gridDim: dim3 { x: got.gridDimX, y: got.gridDimY, z: got.gridDimZ },
            blockDim: dim3 { x: got.blockDimX, y: got.blockDimY, z: got.blockDimZ },
            sharedMemBytes: got.sharedMemBytes,
            kernelParams: got.kernelParams,
            extra: got.extra,
        })
    }
}
