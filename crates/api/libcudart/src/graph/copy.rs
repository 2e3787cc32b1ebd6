//! Copy nodes. Each of four ways to describe a copy can add a node, change one, or change an executable's.

use crate::copy::Linear;
use crate::prelude::*;

macro_rules! copy_nodes {
    ($($add:ident, $set:ident, $set_executable:ident: |$api:ident, $($arg:ident: $ty:ty),*| $copy:expr;)*) => {
        impl Api {$(
            pub fn $add(
                &self,
                node: *mut cudaGraphNode_t,
                graph: cudaGraph_t,
                after: *const cudaGraphNode_t,
                count: usize,
                $($arg: $ty),*
            ) -> Result {
                let ($api, (driver, context)) = (self, self.current()?);
                let copy = self.driver_copy(&$copy)?;
                call!(driver, cuGraphAddMemcpyNode(node, graph, after, count, &copy, context))
            }

            pub fn $set(&self, node: cudaGraphNode_t, $($arg: $ty),*) -> Result {
                let ($api, driver) = (self, self.context()?);
                let copy = self.driver_copy(&$copy)?;
                call!(driver, cuGraphMemcpyNodeSetParams(node, &copy))
            }

            pub fn $set_executable(&self, exec: cudaGraphExec_t, node: cudaGraphNode_t, $($arg: $ty),*) -> Result {
                let ($api, (driver, context)) = (self, self.current()?);
                let copy = self.driver_copy(&$copy)?;
                call!(driver, cuGraphExecMemcpyNodeSetParams(exec, node, &copy, context))
            }
        )*}
    };
}

copy_nodes! {
    cudaGraphAddMemcpyNode, cudaGraphMemcpyNodeSetParams,
    cudaGraphExecMemcpyNodeSetParams:
        |_api, copy: In<cudaMemcpy3DParms>|
        copy.read()?;

    cudaGraphAddMemcpyNode1D, cudaGraphMemcpyNodeSetParams1D,
    cudaGraphExecMemcpyNodeSetParams1D:
        |_api, to: *mut c_void, from: *const c_void, size: usize, kind: cudaMemcpyKind|
        Linear { to, from, size, kind }.into();

    cudaGraphAddMemcpyNodeToSymbol, cudaGraphMemcpyNodeSetParamsToSymbol,
    cudaGraphExecMemcpyNodeSetParamsToSymbol:
        |api, symbol: *const c_void, from: *const c_void, size: usize, offset: usize, kind: cudaMemcpyKind|
        api.symbol_write(symbol, from, size, offset, kind)?.into();

    cudaGraphAddMemcpyNodeFromSymbol, cudaGraphMemcpyNodeSetParamsFromSymbol,
    cudaGraphExecMemcpyNodeSetParamsFromSymbol:
        |api, to: *mut c_void, symbol: *const c_void, size: usize, offset: usize, kind: cudaMemcpyKind|
        api.symbol_read(to, symbol, size, offset, kind)?.into();
}

impl Api {
    pub fn cudaGraphMemcpyNodeGetParams(&self, node: cudaGraphNode_t, out: Out<cudaMemcpy3DParms>) -> Result {
        let mut copy = CUDA_MEMCPY3D::default();
        call!(self.context()?, cuGraphMemcpyNodeGetParams(node, &mut copy))?;
        out.write(self.runtime_copy(&copy)?)
    }
}
