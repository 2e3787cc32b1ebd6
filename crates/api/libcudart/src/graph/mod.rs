//! Graph nodes whose parameters differ from the driver's. The other graph functions are in `forward`.

mod copy;
mod kernel;

use crate::prelude::*;
use crate::same::Same;

/// What needs only a context added, and is as far implemented as the driver's function is.
pub const FORWARDED: &[(&str, &str)] =
    &[("cudaGraphConditionalHandleCreate", "cuGraphConditionalHandleCreate")];

impl Api {
    /// Translates a node of any type, and gives it to `driver_call`.
    fn with_node(
        &self,
        given: cudaGraphNodeParams,
        driver_call: impl FnOnce(&Table, &mut CUgraphNodeParams) -> Result,
    ) -> Result {
        let (driver, context) = self.current()?;
        let mut node: CUgraphNodeParams = given.same();
        // SAFETY: any bytes are a value of each of these records, and the type says which one is meant.
        let (kernel, copy) = unsafe { (given.anon.kernel, given.anon.memcpy) };
        match given.r#type {
            cudaGraphNodeTypeKernel => {
                return self.with_kernel_node(kernel.same(), |driver, kernel| {
                    node.anon.kernel = (*kernel).same();
                    driver_call(driver, &mut node)
                });
            }
            cudaGraphNodeTypeMemcpy => {
                let copyParams = self.driver_copy(&copy.copyParams)?;
                node.anon = CUgraphNodeParams_anon::default();
                node.anon.memcpy =
                    CUDA_MEMCPY_NODE_PARAMS { flags: copy.flags, reserved: 0, copyCtx: context, copyParams };
            }
            // These two are the runtime's records with a context after them.
            cudaGraphNodeTypeMemset => node.anon.memset.ctx = context,
            cudaGraphNodeTypeConditional => node.anon.conditional.ctx = context,
            _ => {}
        }
        driver_call(driver, &mut node)
    }

    pub fn cudaGraphAddNode(
        &self,
        node: *mut cudaGraphNode_t,
        graph: cudaGraph_t,
        after: *const cudaGraphNode_t,
        edges: *const cudaGraphEdgeData,
        count: usize,
        params: Out<cudaGraphNodeParams>,
    ) -> Result {
        let mut given = params.read()?;
        self.with_node(given, |driver, added| {
            call!(driver, cuGraphAddNode_v2(node, graph, after, edges.same(), count, added))?;
            // SAFETY: any bytes are a value of these records.
            let (allocation, branches) =
                unsafe { (added.anon.alloc.dptr, added.anon.conditional.phGraph_out) };
            match given.r#type {
                cudaGraphNodeTypeMemAlloc => given.anon.alloc.dptr = allocation as *mut c_void,
                cudaGraphNodeTypeConditional => given.anon.conditional.phGraph_out = branches,
                _ => return Ok(()),
            }
            params.write(given)
        })
    }

    pub fn cudaGraphNodeSetParams(&self, node: cudaGraphNode_t, params: In<cudaGraphNodeParams>) -> Result {
        self.with_node(params.read()?, |driver, params| call!(driver, cuGraphNodeSetParams(node, params)))
    }

    pub fn cudaGraphExecNodeSetParams(
        &self,
        exec: cudaGraphExec_t,
        node: cudaGraphNode_t,
        params: In<cudaGraphNodeParams>,
    ) -> Result {
        self.with_node(params.read()?, |driver, params| {
            call!(driver, cuGraphExecNodeSetParams(exec, node, params))
        })
    }

    pub fn cudaGraphAddMemsetNode(
        &self,
        node: *mut cudaGraphNode_t,
        graph: cudaGraph_t,
        after: *const cudaGraphNode_t,
        count: usize,
        params: In<cudaMemsetParams>,
    ) -> Result {
        let (params, (driver, context)) = (params.read()?.same(), self.current()?);
        call!(driver, cuGraphAddMemsetNode(node, graph, after, count, &params, context))
    }

    pub fn cudaGraphExecMemsetNodeSetParams(
        &self,
        exec: cudaGraphExec_t,
        node: cudaGraphNode_t,
        params: In<cudaMemsetParams>,
    ) -> Result {
        let (params, (driver, context)) = (params.read()?.same(), self.current()?);
        call!(driver, cuGraphExecMemsetNodeSetParams(exec, node, &params, context))
    }

    pub fn cudaGraphConditionalHandleCreate(
        &self,
        handle: *mut cudaGraphConditionalHandle,
        graph: cudaGraph_t,
        default: c_uint,
        flags: c_uint,
    ) -> Result {
        let (driver, context) = self.current()?;
        call!(driver, cuGraphConditionalHandleCreate(handle, graph, context, default, flags))
    }
}
