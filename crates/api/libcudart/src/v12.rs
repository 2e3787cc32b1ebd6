//! The functions that version 12 alone has, or has in another form.

use std::ops::Deref;

use anywarp_sys::runtime::v12;

use crate::forward::forward;
use crate::prelude::*;

/// A call through `libcudart.so.12`. What has no method here is the same as in version 13.
pub struct Api12(pub Api);

impl Deref for Api12 {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.0
    }
}

forward! { Api12:
    cudaEventElapsedTime(ms: *mut f32, start: cudaEvent_t, end: cudaEvent_t) => context.cuEventElapsedTime;
    cudaEventElapsedTime_v2(ms: *mut f32, start: cudaEvent_t, end: cudaEvent_t)
        => context.cuEventElapsedTime_v2;
    cudaMemAdvise(devPtr: *const c_void, count: usize, advice: cudaMemoryAdvise, device: c_int)
        => context.cuMemAdvise;
    cudaMemAdvise_v2(devPtr: *const c_void, count: usize, advice: cudaMemoryAdvise, location: cudaMemLocation)
        => context.cuMemAdvise_v2;
    cudaMemPrefetchAsync(devPtr: *const c_void, count: usize, dstDevice: c_int, stream: cudaStream_t)
        => context.cuMemPrefetchAsync;
    cudaMemPrefetchAsync_v2(devPtr: *const c_void, count: usize, location: cudaMemLocation, flags: c_uint,
        stream: cudaStream_t) => context.cuMemPrefetchAsync_v2;
    cudaMemcpyBatchAsync(dsts: *mut *mut c_void, srcs: *mut *mut c_void, sizes: *mut usize, count: usize,
        attrs: *mut cudaMemcpyAttributes, attrsIdxs: *mut usize, numAttrs: usize, failIdx: *mut usize,
        stream: cudaStream_t) => context.cuMemcpyBatchAsync;
    cudaMemcpy3DBatchAsync(numOps: usize, opList: *mut cudaMemcpy3DBatchOp, failIdx: *mut usize,
        flags: c_ulonglong, stream: cudaStream_t) => context.cuMemcpy3DBatchAsync;
    cudaStreamGetCaptureInfo(stream: cudaStream_t, captureStatus_out: *mut cudaStreamCaptureStatus,
        id_out: *mut c_ulonglong) => context.cuStreamGetCaptureInfo;
    cudaStreamGetCaptureInfo_v2(stream: cudaStream_t, captureStatus_out: *mut cudaStreamCaptureStatus,
        id_out: *mut c_ulonglong, graph_out: *mut cudaGraph_t, dependencies_out: *mut *const cudaGraphNode_t,
        numDependencies_out: *mut usize) => context.cuStreamGetCaptureInfo_v2;
    cudaStreamGetCaptureInfo_v3(stream: cudaStream_t, captureStatus_out: *mut cudaStreamCaptureStatus,
        id_out: *mut c_ulonglong, graph_out: *mut cudaGraph_t, dependencies_out: *mut *const cudaGraphNode_t,
        edgeData_out: *mut *const cudaGraphEdgeData,
        numDependencies_out: *mut usize) => context.cuStreamGetCaptureInfo_v3;
    cudaStreamUpdateCaptureDependencies(stream: cudaStream_t, dependencies: *mut cudaGraphNode_t,
        numDependencies: usize, flags: c_uint) => context.cuStreamUpdateCaptureDependencies;
    cudaStreamUpdateCaptureDependencies_v2(stream: cudaStream_t, dependencies: *mut cudaGraphNode_t,
        dependencyData: *const cudaGraphEdgeData, numDependencies: usize,
        flags: c_uint) => context.cuStreamUpdateCaptureDependencies_v2;
    cudaGraphGetEdges(graph: cudaGraph_t, from: *mut cudaGraphNode_t, to: *mut cudaGraphNode_t,
        numEdges: *mut usize) => context.cuGraphGetEdges;
    cudaGraphGetEdges_v2(graph: cudaGraph_t, from: *mut cudaGraphNode_t, to: *mut cudaGraphNode_t,
        edgeData: *mut cudaGraphEdgeData, numEdges: *mut usize) => context.cuGraphGetEdges_v2;
    cudaGraphAddDependencies(graph: cudaGraph_t, from: *const cudaGraphNode_t, to: *const cudaGraphNode_t,
        numDependencies: usize) => context.cuGraphAddDependencies;
    cudaGraphAddDependencies_v2(graph: cudaGraph_t, from: *const cudaGraphNode_t, to: *const cudaGraphNode_t,
        edgeData: *const cudaGraphEdgeData, numDependencies: usize) => context.cuGraphAddDependencies_v2;
    cudaGraphRemoveDependencies(graph: cudaGraph_t, from: *const cudaGraphNode_t, to: *const cudaGraphNode_t,
        numDependencies: usize) => context.cuGraphRemoveDependencies;
    cudaGraphRemoveDependencies_v2(graph: cudaGraph_t, from: *const cudaGraphNode_t,
        to: *const cudaGraphNode_t, edgeData: *const cudaGraphEdgeData,
        numDependencies: usize) => context.cuGraphRemoveDependencies_v2;
    cudaGraphNodeGetDependencies(node: cudaGraphNode_t, pDependencies: *mut cudaGraphNode_t,
        pNumDependencies: *mut usize) => context.cuGraphNodeGetDependencies;
    cudaGraphNodeGetDependencies_v2(node: cudaGraphNode_t, pDependencies: *mut cudaGraphNode_t,
        edgeData: *mut cudaGraphEdgeData,
        pNumDependencies: *mut usize) => context.cuGraphNodeGetDependencies_v2;
    cudaGraphNodeGetDependentNodes(node: cudaGraphNode_t, pDependentNodes: *mut cudaGraphNode_t,
        pNumDependentNodes: *mut usize) => context.cuGraphNodeGetDependentNodes;
    cudaGraphNodeGetDependentNodes_v2(node: cudaGraphNode_t, pDependentNodes: *mut cudaGraphNode_t,
        edgeData: *mut cudaGraphEdgeData,
        pNumDependentNodes: *mut usize) => context.cuGraphNodeGetDependentNodes_v2;
}

impl Api12 {
    pub fn cudaPointerGetAttributes(
        &self,
        out: Out<v12::cudaPointerAttributes>,
        pointer: *const c_void,
    ) -> Result {
        let cudaPointerAttributes { r#type, device, devicePointer, hostPointer, .. } =
            self.pointer_attributes(pointer)?;
        out.write(v12::cudaPointerAttributes { r#type, device, devicePointer, hostPointer })
    }

    pub fn cudaGraphAddNode(
        &self,
        node: *mut cudaGraphNode_t,
        graph: cudaGraph_t,
        after: *const cudaGraphNode_t,
        count: usize,
        params: Out<cudaGraphNodeParams>,
    ) -> Result {
        self.0.cudaGraphAddNode(node, graph, after, null(), count, params)
    }

    pub fn cudaGraphAddNode_v2(
        &self,
        node: *mut cudaGraphNode_t,
        graph: cudaGraph_t,
        after: *const cudaGraphNode_t,
        edges: *const cudaGraphEdgeData,
        count: usize,
        params: Out<cudaGraphNodeParams>,
    ) -> Result {
        self.0.cudaGraphAddNode(node, graph, after, edges, count, params)
    }
}
