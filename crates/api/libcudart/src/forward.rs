//! The functions that are a driver function under another name.

use crate::prelude::*;

/// Defines methods that pass their arguments on. `context.cuF` makes a context current first; `driver.cuF` does not.
macro_rules! forward {
    ($api:ty: $($name:ident($($arg:ident: $ty:ty),*) => $need:ident.$target:ident;)*) => {
        impl $api {
            $(pub fn $name(&self, $($arg: $ty),*) -> Result {
                call!(self.$need()?, $target($($crate::same::Same::same($arg)),*))
            })*
        }

        /// Each of these functions, and the driver's that it calls.
        pub const FORWARDED: &[(&str, &str)] = &[$((stringify!($name), stringify!($target))),*];
    };
}
pub(crate) use forward;

forward! { Api:
    // Devices
    cudaDeviceSynchronize() => context.cuCtxSynchronize;
    cudaDeviceSetLimit(limit: cudaLimit, value: usize) => context.cuCtxSetLimit;
    cudaDeviceGetLimit(pValue: *mut usize, limit: cudaLimit) => context.cuCtxGetLimit;
    cudaDeviceGetCacheConfig(pCacheConfig: *mut cudaFuncCache) => context.cuCtxGetCacheConfig;
    cudaDeviceSetCacheConfig(cacheConfig: cudaFuncCache) => context.cuCtxSetCacheConfig;
    cudaDeviceGetSharedMemConfig(pConfig: *mut cudaSharedMemConfig) => context.cuCtxGetSharedMemConfig;
    cudaDeviceSetSharedMemConfig(config: cudaSharedMemConfig) => context.cuCtxSetSharedMemConfig;
    cudaDeviceGetStreamPriorityRange(leastPriority: *mut c_int, greatestPriority: *mut c_int)
        => context.cuCtxGetStreamPriorityRange;
    cudaCtxResetPersistingL2Cache() => context.cuCtxResetPersistingL2Cache;
    cudaDeviceGetAttribute(value: *mut c_int, attr: cudaDeviceAttr, device: c_int)
        => driver.cuDeviceGetAttribute;
    cudaDeviceGetByPCIBusId(device: *mut c_int, pciBusId: *const c_char) => driver.cuDeviceGetByPCIBusId;
    cudaDeviceGetPCIBusId(pciBusId: *mut c_char, len: c_int, device: c_int) => driver.cuDeviceGetPCIBusId;
    cudaDeviceCanAccessPeer(canAccessPeer: *mut c_int, device: c_int, peerDevice: c_int)
        => driver.cuDeviceCanAccessPeer;
    cudaDeviceGetP2PAttribute(value: *mut c_int, attr: cudaDeviceP2PAttr, srcDevice: c_int, dstDevice: c_int)
        => driver.cuDeviceGetP2PAttribute;
    cudaDeviceGetHostAtomicCapabilities(capabilities: *mut c_uint, operations: *const cudaAtomicOperation,
        count: c_uint, device: c_int) => driver.cuDeviceGetHostAtomicCapabilities;
    cudaDeviceGetP2PAtomicCapabilities(capabilities: *mut c_uint, operations: *const cudaAtomicOperation,
        count: c_uint, srcDevice: c_int, dstDevice: c_int) => driver.cuDeviceGetP2PAtomicCapabilities;
    cudaDeviceFlushGPUDirectRDMAWrites(target: cudaFlushGPUDirectRDMAWritesTarget,
        scope: cudaFlushGPUDirectRDMAWritesScope) => context.cuFlushGPUDirectRDMAWrites;
    cudaProfilerStart() => context.cuProfilerStart;
    cudaProfilerStop() => context.cuProfilerStop;

    // Streams and events
    cudaStreamCreateWithFlags(pStream: *mut cudaStream_t, flags: c_uint) => context.cuStreamCreate;
    cudaStreamCreateWithPriority(pStream: *mut cudaStream_t, flags: c_uint, priority: c_int)
        => context.cuStreamCreateWithPriority;
    cudaStreamDestroy(stream: cudaStream_t) => context.cuStreamDestroy_v2;
    cudaStreamGetPriority(hStream: cudaStream_t, priority: *mut c_int) => context.cuStreamGetPriority;
    cudaStreamGetFlags(hStream: cudaStream_t, flags: *mut c_uint) => context.cuStreamGetFlags;
    cudaStreamGetId(hStream: cudaStream_t, streamId: *mut c_ulonglong) => context.cuStreamGetId;
    cudaStreamGetDevice(hStream: cudaStream_t, device: *mut c_int) => context.cuStreamGetDevice;
    cudaStreamCopyAttributes(dst: cudaStream_t, src: cudaStream_t) => context.cuStreamCopyAttributes;
    cudaStreamGetAttribute(hStream: cudaStream_t, attr: cudaLaunchAttributeID,
        value_out: *mut cudaLaunchAttributeValue) => context.cuStreamGetAttribute;
    cudaStreamSetAttribute(hStream: cudaStream_t, attr: cudaLaunchAttributeID,
        value: *const cudaLaunchAttributeValue) => context.cuStreamSetAttribute;
    cudaStreamWaitEvent(stream: cudaStream_t, event: cudaEvent_t, flags: c_uint)
        => context.cuStreamWaitEvent;
    cudaStreamAddCallback(stream: cudaStream_t, callback: cudaStreamCallback_t, userData: *mut c_void,
        flags: c_uint) => context.cuStreamAddCallback;
    cudaStreamSynchronize(stream: cudaStream_t) => context.cuStreamSynchronize;
    cudaStreamQuery(stream: cudaStream_t) => context.cuStreamQuery;
    cudaStreamAttachMemAsync(stream: cudaStream_t, devPtr: *mut c_void, length: usize, flags: c_uint)
        => context.cuStreamAttachMemAsync;
    cudaLaunchHostFunc(stream: cudaStream_t, r#fn: cudaHostFn_t, userData: *mut c_void)
        => context.cuLaunchHostFunc;
    cudaEventCreateWithFlags(event: *mut cudaEvent_t, flags: c_uint) => context.cuEventCreate;
    cudaEventRecord(event: cudaEvent_t, stream: cudaStream_t) => context.cuEventRecord;
    cudaEventRecordWithFlags(event: cudaEvent_t, stream: cudaStream_t, flags: c_uint)
        => context.cuEventRecordWithFlags;
    cudaEventQuery(event: cudaEvent_t) => driver.cuEventQuery;
    cudaEventSynchronize(event: cudaEvent_t) => context.cuEventSynchronize;
    cudaEventDestroy(event: cudaEvent_t) => context.cuEventDestroy_v2;
    cudaEventElapsedTime(ms: *mut f32, start: cudaEvent_t, end: cudaEvent_t)
        => context.cuEventElapsedTime_v2;

    // Textures and surfaces
    cudaDestroyTextureObject(texObject: cudaTextureObject_t) => context.cuTexObjectDestroy;
    cudaDestroySurfaceObject(surfObject: cudaSurfaceObject_t) => context.cuSurfObjectDestroy;

    // Memory
    cudaMemGetInfo(free: *mut usize, total: *mut usize) => context.cuMemGetInfo_v2;
    cudaHostRegister(ptr: *mut c_void, size: usize, flags: c_uint) => context.cuMemHostRegister_v2;
    cudaHostUnregister(ptr: *mut c_void) => context.cuMemHostUnregister;
    cudaHostGetDevicePointer(pDevice: *mut *mut c_void, pHost: *mut c_void, flags: c_uint)
        => context.cuMemHostGetDevicePointer_v2;
    cudaHostGetFlags(pFlags: *mut c_uint, pHost: *mut c_void) => context.cuMemHostGetFlags;
    cudaMemPrefetchAsync(devPtr: *const c_void, count: usize, location: cudaMemLocation, flags: c_uint,
        stream: cudaStream_t) => context.cuMemPrefetchAsync_v2;
    cudaMemPrefetchBatchAsync(dptrs: *mut *mut c_void, sizes: *mut usize, count: usize,
        prefetchLocs: *mut cudaMemLocation, prefetchLocIdxs: *mut usize, numPrefetchLocs: usize,
        flags: c_ulonglong, stream: cudaStream_t) => context.cuMemPrefetchBatchAsync;
    cudaMemDiscardBatchAsync(dptrs: *mut *mut c_void, sizes: *mut usize, count: usize, flags: c_ulonglong,
        stream: cudaStream_t) => context.cuMemDiscardBatchAsync;
    cudaMemDiscardAndPrefetchBatchAsync(dptrs: *mut *mut c_void, sizes: *mut usize, count: usize,
        prefetchLocs: *mut cudaMemLocation, prefetchLocIdxs: *mut usize, numPrefetchLocs: usize,
        flags: c_ulonglong, stream: cudaStream_t) => context.cuMemDiscardAndPrefetchBatchAsync;
    cudaMemAdvise(devPtr: *const c_void, count: usize, advice: cudaMemoryAdvise, location: cudaMemLocation)
        => context.cuMemAdvise_v2;
    cudaMemRangeGetAttribute(data: *mut c_void, dataSize: usize, attribute: cudaMemRangeAttribute,
        devPtr: *const c_void, count: usize) => context.cuMemRangeGetAttribute;
    cudaMemRangeGetAttributes(data: *mut *mut c_void, dataSizes: *mut usize,
        attributes: *mut cudaMemRangeAttribute, numAttributes: usize, devPtr: *const c_void,
        count: usize) => context.cuMemRangeGetAttributes;
    cudaMemcpyBatchAsync(dsts: *const *mut c_void, srcs: *const *const c_void, sizes: *const usize,
        count: usize, attrs: *mut cudaMemcpyAttributes, attrsIdxs: *mut usize, numAttrs: usize,
        stream: cudaStream_t) => context.cuMemcpyBatchAsync_v2;
    cudaMemcpy3DBatchAsync(numOps: usize, opList: *mut cudaMemcpy3DBatchOp, flags: c_ulonglong,
        stream: cudaStream_t) => context.cuMemcpy3DBatchAsync_v2;
    cudaIpcGetEventHandle(handle: *mut cudaIpcEventHandle_t, event: cudaEvent_t)
        => context.cuIpcGetEventHandle;
    cudaIpcOpenEventHandle(event: *mut cudaEvent_t, handle: cudaIpcEventHandle_t)
        => context.cuIpcOpenEventHandle;
    cudaIpcGetMemHandle(handle: *mut cudaIpcMemHandle_t, devPtr: *mut c_void) => context.cuIpcGetMemHandle;
    cudaIpcOpenMemHandle(devPtr: *mut *mut c_void, handle: cudaIpcMemHandle_t, flags: c_uint)
        => context.cuIpcOpenMemHandle_v2;
    cudaIpcCloseMemHandle(devPtr: *mut c_void) => context.cuIpcCloseMemHandle;

    // Stream-ordered allocation
    cudaMallocAsync(devPtr: *mut *mut c_void, size: usize, hStream: cudaStream_t) => context.cuMemAllocAsync;
    cudaMallocFromPoolAsync(ptr: *mut *mut c_void, size: usize, memPool: cudaMemPool_t, stream: cudaStream_t)
        => context.cuMemAllocFromPoolAsync;
    cudaFreeAsync(devPtr: *mut c_void, hStream: cudaStream_t) => context.cuMemFreeAsync;
    cudaDeviceGetDefaultMemPool(memPool: *mut cudaMemPool_t, device: c_int)
        => context.cuDeviceGetDefaultMemPool;
    cudaDeviceGetMemPool(memPool: *mut cudaMemPool_t, device: c_int) => context.cuDeviceGetMemPool;
    cudaDeviceSetMemPool(device: c_int, memPool: cudaMemPool_t) => context.cuDeviceSetMemPool;
    cudaMemGetDefaultMemPool(memPool: *mut cudaMemPool_t, location: *mut cudaMemLocation,
        r#type: cudaMemAllocationType) => context.cuMemGetDefaultMemPool;
    cudaMemGetMemPool(memPool: *mut cudaMemPool_t, location: *mut cudaMemLocation,
        r#type: cudaMemAllocationType) => context.cuMemGetMemPool;
    cudaMemSetMemPool(location: *mut cudaMemLocation, r#type: cudaMemAllocationType, memPool: cudaMemPool_t)
        => context.cuMemSetMemPool;
    cudaMemPoolCreate(memPool: *mut cudaMemPool_t, poolProps: *const cudaMemPoolProps)
        => context.cuMemPoolCreate;
    cudaMemPoolDestroy(memPool: cudaMemPool_t) => context.cuMemPoolDestroy;
    cudaMemPoolTrimTo(memPool: cudaMemPool_t, minBytesToKeep: usize) => context.cuMemPoolTrimTo;
    cudaMemPoolSetAttribute(memPool: cudaMemPool_t, attr: cudaMemPoolAttr, value: *mut c_void)
        => context.cuMemPoolSetAttribute;
    cudaMemPoolGetAttribute(memPool: cudaMemPool_t, attr: cudaMemPoolAttr, value: *mut c_void)
        => context.cuMemPoolGetAttribute;
    cudaMemPoolSetAccess(memPool: cudaMemPool_t, descList: *const cudaMemAccessDesc, count: usize)
        => context.cuMemPoolSetAccess;
    cudaMemPoolGetAccess(flags: *mut cudaMemAccessFlags, memPool: cudaMemPool_t,
        location: *mut cudaMemLocation) => context.cuMemPoolGetAccess;
    cudaMemPoolExportToShareableHandle(shareableHandle: *mut c_void, memPool: cudaMemPool_t,
        handleType: cudaMemAllocationHandleType, flags: c_uint) => context.cuMemPoolExportToShareableHandle;
    cudaMemPoolImportFromShareableHandle(memPool: *mut cudaMemPool_t, shareableHandle: *mut c_void,
        handleType: cudaMemAllocationHandleType, flags: c_uint) => context.cuMemPoolImportFromShareableHandle;
    cudaMemPoolExportPointer(exportData: *mut cudaMemPoolPtrExportData, ptr: *mut c_void)
        => context.cuMemPoolExportPointer;
    cudaMemPoolImportPointer(ptr: *mut *mut c_void, memPool: cudaMemPool_t,
        exportData: *mut cudaMemPoolPtrExportData) => context.cuMemPoolImportPointer;

    // Libraries
    cudaLibraryLoadData(library: *mut cudaLibrary_t, code: *const c_void, jitOptions: *mut cudaJitOption,
        jitOptionsValues: *mut *mut c_void, numJitOptions: c_uint, libraryOptions: *mut cudaLibraryOption,
        libraryOptionValues: *mut *mut c_void, numLibraryOptions: c_uint) => context.cuLibraryLoadData;
    cudaLibraryLoadFromFile(library: *mut cudaLibrary_t, fileName: *const c_char,
        jitOptions: *mut cudaJitOption, jitOptionsValues: *mut *mut c_void, numJitOptions: c_uint,
        libraryOptions: *mut cudaLibraryOption, libraryOptionValues: *mut *mut c_void,
        numLibraryOptions: c_uint) => context.cuLibraryLoadFromFile;
    cudaLibraryUnload(library: cudaLibrary_t) => context.cuLibraryUnload;
    cudaLibraryGetKernel(pKernel: *mut cudaKernel_t, library: cudaLibrary_t, name: *const c_char)
        => context.cuLibraryGetKernel;
    cudaLibraryGetKernelCount(count: *mut c_uint, lib: cudaLibrary_t) => context.cuLibraryGetKernelCount;
    cudaLibraryEnumerateKernels(kernels: *mut cudaKernel_t, numKernels: c_uint, lib: cudaLibrary_t)
        => context.cuLibraryEnumerateKernels;
    cudaLibraryGetGlobal(dptr: *mut *mut c_void, bytes: *mut usize, library: cudaLibrary_t,
        name: *const c_char) => context.cuLibraryGetGlobal;
    cudaLibraryGetManaged(dptr: *mut *mut c_void, bytes: *mut usize, library: cudaLibrary_t,
        name: *const c_char) => context.cuLibraryGetManaged;
    cudaLibraryGetUnifiedFunction(fptr: *mut *mut c_void, library: cudaLibrary_t, symbol: *const c_char)
        => context.cuLibraryGetUnifiedFunction;

    // Capture
    cudaStreamBeginCapture(stream: cudaStream_t, mode: cudaStreamCaptureMode)
        => context.cuStreamBeginCapture_v2;
    cudaStreamBeginCaptureToGraph(stream: cudaStream_t, graph: cudaGraph_t,
        dependencies: *const cudaGraphNode_t, dependencyData: *const cudaGraphEdgeData,
        numDependencies: usize, mode: cudaStreamCaptureMode) => context.cuStreamBeginCaptureToGraph;
    cudaStreamEndCapture(stream: cudaStream_t, pGraph: *mut cudaGraph_t) => context.cuStreamEndCapture;
    cudaStreamIsCapturing(stream: cudaStream_t, pCaptureStatus: *mut cudaStreamCaptureStatus)
        => context.cuStreamIsCapturing;
    cudaStreamGetCaptureInfo(stream: cudaStream_t, captureStatus_out: *mut cudaStreamCaptureStatus,
        id_out: *mut c_ulonglong, graph_out: *mut cudaGraph_t, dependencies_out: *mut *const cudaGraphNode_t,
        edgeData_out: *mut *const cudaGraphEdgeData,
        numDependencies_out: *mut usize) => context.cuStreamGetCaptureInfo_v3;
    cudaStreamUpdateCaptureDependencies(stream: cudaStream_t, dependencies: *mut cudaGraphNode_t,
        dependencyData: *const cudaGraphEdgeData, numDependencies: usize,
        flags: c_uint) => context.cuStreamUpdateCaptureDependencies_v2;
    cudaThreadExchangeStreamCaptureMode(mode: *mut cudaStreamCaptureMode)
        => context.cuThreadExchangeStreamCaptureMode;

    // Graphs
    cudaGraphCreate(pGraph: *mut cudaGraph_t, flags: c_uint) => context.cuGraphCreate;
    cudaGraphClone(pGraphClone: *mut cudaGraph_t, originalGraph: cudaGraph_t) => context.cuGraphClone;
    cudaGraphDestroy(graph: cudaGraph_t) => context.cuGraphDestroy;
    cudaGraphDebugDotPrint(graph: cudaGraph_t, path: *const c_char, flags: c_uint)
        => context.cuGraphDebugDotPrint;
    cudaGraphGetNodes(graph: cudaGraph_t, nodes: *mut cudaGraphNode_t, numNodes: *mut usize)
        => context.cuGraphGetNodes;
    cudaGraphGetRootNodes(graph: cudaGraph_t, pRootNodes: *mut cudaGraphNode_t, pNumRootNodes: *mut usize)
        => context.cuGraphGetRootNodes;
    cudaGraphGetEdges(graph: cudaGraph_t, from: *mut cudaGraphNode_t, to: *mut cudaGraphNode_t,
        edgeData: *mut cudaGraphEdgeData, numEdges: *mut usize) => context.cuGraphGetEdges_v2;
    cudaGraphAddDependencies(graph: cudaGraph_t, from: *const cudaGraphNode_t, to: *const cudaGraphNode_t,
        edgeData: *const cudaGraphEdgeData, numDependencies: usize) => context.cuGraphAddDependencies_v2;
    cudaGraphRemoveDependencies(graph: cudaGraph_t, from: *const cudaGraphNode_t, to: *const cudaGraphNode_t,
        edgeData: *const cudaGraphEdgeData, numDependencies: usize) => context.cuGraphRemoveDependencies_v2;
    cudaGraphNodeGetDependencies(node: cudaGraphNode_t, pDependencies: *mut cudaGraphNode_t,
        edgeData: *mut cudaGraphEdgeData,
        pNumDependencies: *mut usize) => context.cuGraphNodeGetDependencies_v2;
    cudaGraphNodeGetDependentNodes(node: cudaGraphNode_t, pDependentNodes: *mut cudaGraphNode_t,
        edgeData: *mut cudaGraphEdgeData,
        pNumDependentNodes: *mut usize) => context.cuGraphNodeGetDependentNodes_v2;
    cudaGraphNodeGetType(node: cudaGraphNode_t, pType: *mut cudaGraphNodeType) => context.cuGraphNodeGetType;
    cudaGraphNodeFindInClone(pNode: *mut cudaGraphNode_t, originalNode: cudaGraphNode_t,
        clonedGraph: cudaGraph_t) => context.cuGraphNodeFindInClone;
    cudaGraphDestroyNode(node: cudaGraphNode_t) => context.cuGraphDestroyNode;
    cudaGraphKernelNodeCopyAttributes(hDst: cudaGraphNode_t, hSrc: cudaGraphNode_t)
        => context.cuGraphKernelNodeCopyAttributes;
    cudaGraphKernelNodeGetAttribute(hNode: cudaGraphNode_t, attr: cudaLaunchAttributeID,
        value_out: *mut cudaLaunchAttributeValue) => context.cuGraphKernelNodeGetAttribute;
    cudaGraphKernelNodeSetAttribute(hNode: cudaGraphNode_t, attr: cudaLaunchAttributeID,
        value: *const cudaLaunchAttributeValue) => context.cuGraphKernelNodeSetAttribute;
    cudaGraphMemsetNodeGetParams(node: cudaGraphNode_t, pNodeParams: *mut cudaMemsetParams)
        => context.cuGraphMemsetNodeGetParams;
    cudaGraphMemsetNodeSetParams(node: cudaGraphNode_t, pNodeParams: *const cudaMemsetParams)
        => context.cuGraphMemsetNodeSetParams;
    cudaGraphAddHostNode(pGraphNode: *mut cudaGraphNode_t, graph: cudaGraph_t,
        pDependencies: *const cudaGraphNode_t, numDependencies: usize,
        pNodeParams: *const cudaHostNodeParams) => context.cuGraphAddHostNode;
    cudaGraphHostNodeGetParams(node: cudaGraphNode_t, pNodeParams: *mut cudaHostNodeParams)
        => context.cuGraphHostNodeGetParams;
    cudaGraphHostNodeSetParams(node: cudaGraphNode_t, pNodeParams: *const cudaHostNodeParams)
        => context.cuGraphHostNodeSetParams;
    cudaGraphAddChildGraphNode(pGraphNode: *mut cudaGraphNode_t, graph: cudaGraph_t,
        pDependencies: *const cudaGraphNode_t, numDependencies: usize,
        childGraph: cudaGraph_t) => context.cuGraphAddChildGraphNode;
    cudaGraphChildGraphNodeGetGraph(node: cudaGraphNode_t, pGraph: *mut cudaGraph_t)
        => context.cuGraphChildGraphNodeGetGraph;
    cudaGraphAddEmptyNode(pGraphNode: *mut cudaGraphNode_t, graph: cudaGraph_t,
        pDependencies: *const cudaGraphNode_t, numDependencies: usize) => context.cuGraphAddEmptyNode;
    cudaGraphAddEventRecordNode(pGraphNode: *mut cudaGraphNode_t, graph: cudaGraph_t,
        pDependencies: *const cudaGraphNode_t, numDependencies: usize,
        event: cudaEvent_t) => context.cuGraphAddEventRecordNode;
    cudaGraphEventRecordNodeGetEvent(node: cudaGraphNode_t, event_out: *mut cudaEvent_t)
        => context.cuGraphEventRecordNodeGetEvent;
    cudaGraphEventRecordNodeSetEvent(node: cudaGraphNode_t, event: cudaEvent_t)
        => context.cuGraphEventRecordNodeSetEvent;
    cudaGraphAddEventWaitNode(pGraphNode: *mut cudaGraphNode_t, graph: cudaGraph_t,
        pDependencies: *const cudaGraphNode_t, numDependencies: usize,
        event: cudaEvent_t) => context.cuGraphAddEventWaitNode;
    cudaGraphEventWaitNodeGetEvent(node: cudaGraphNode_t, event_out: *mut cudaEvent_t)
        => context.cuGraphEventWaitNodeGetEvent;
    cudaGraphEventWaitNodeSetEvent(node: cudaGraphNode_t, event: cudaEvent_t)
        => context.cuGraphEventWaitNodeSetEvent;
    cudaGraphAddMemAllocNode(pGraphNode: *mut cudaGraphNode_t, graph: cudaGraph_t,
        pDependencies: *const cudaGraphNode_t, numDependencies: usize,
        nodeParams: *mut cudaMemAllocNodeParams) => context.cuGraphAddMemAllocNode;
    cudaGraphMemAllocNodeGetParams(node: cudaGraphNode_t, params_out: *mut cudaMemAllocNodeParams)
        => context.cuGraphMemAllocNodeGetParams;
    cudaGraphAddMemFreeNode(pGraphNode: *mut cudaGraphNode_t, graph: cudaGraph_t,
        pDependencies: *const cudaGraphNode_t, numDependencies: usize,
        dptr: *mut c_void) => context.cuGraphAddMemFreeNode;
    cudaGraphMemFreeNodeGetParams(node: cudaGraphNode_t, dptr_out: *mut c_void)
        => context.cuGraphMemFreeNodeGetParams;
    cudaDeviceGraphMemTrim(device: c_int) => context.cuDeviceGraphMemTrim;
    cudaDeviceGetGraphMemAttribute(device: c_int, attr: cudaGraphMemAttributeType, value: *mut c_void)
        => context.cuDeviceGetGraphMemAttribute;
    cudaDeviceSetGraphMemAttribute(device: c_int, attr: cudaGraphMemAttributeType, value: *mut c_void)
        => context.cuDeviceSetGraphMemAttribute;
    cudaUserObjectCreate(object_out: *mut cudaUserObject_t, ptr: *mut c_void, destroy: cudaHostFn_t,
        initialRefcount: c_uint, flags: c_uint) => context.cuUserObjectCreate;
    cudaUserObjectRetain(object: cudaUserObject_t, count: c_uint) => context.cuUserObjectRetain;
    cudaUserObjectRelease(object: cudaUserObject_t, count: c_uint) => context.cuUserObjectRelease;
    cudaGraphRetainUserObject(graph: cudaGraph_t, object: cudaUserObject_t, count: c_uint, flags: c_uint)
        => context.cuGraphRetainUserObject;
    cudaGraphReleaseUserObject(graph: cudaGraph_t, object: cudaUserObject_t, count: c_uint)
        => context.cuGraphReleaseUserObject;

    // Executable graphs
    cudaGraphInstantiate(pGraphExec: *mut cudaGraphExec_t, graph: cudaGraph_t, flags: c_ulonglong)
        => context.cuGraphInstantiateWithFlags;
    cudaGraphInstantiateWithFlags(pGraphExec: *mut cudaGraphExec_t, graph: cudaGraph_t, flags: c_ulonglong)
        => context.cuGraphInstantiateWithFlags;
    cudaGraphInstantiateWithParams(pGraphExec: *mut cudaGraphExec_t, graph: cudaGraph_t,
        instantiateParams: *mut cudaGraphInstantiateParams) => context.cuGraphInstantiateWithParams;
    cudaGraphUpload(graphExec: cudaGraphExec_t, stream: cudaStream_t) => context.cuGraphUpload;
    cudaGraphLaunch(graphExec: cudaGraphExec_t, stream: cudaStream_t) => context.cuGraphLaunch;
    cudaGraphExecUpdate(hGraphExec: cudaGraphExec_t, hGraph: cudaGraph_t,
        resultInfo: *mut cudaGraphExecUpdateResultInfo) => context.cuGraphExecUpdate_v2;
    cudaGraphExecDestroy(graphExec: cudaGraphExec_t) => context.cuGraphExecDestroy;
    cudaGraphExecGetFlags(graphExec: cudaGraphExec_t, flags: *mut c_ulonglong)
        => context.cuGraphExecGetFlags;
    cudaGraphExecHostNodeSetParams(hGraphExec: cudaGraphExec_t, node: cudaGraphNode_t,
        pNodeParams: *const cudaHostNodeParams) => context.cuGraphExecHostNodeSetParams;
    cudaGraphExecChildGraphNodeSetParams(hGraphExec: cudaGraphExec_t, node: cudaGraphNode_t,
        childGraph: cudaGraph_t) => context.cuGraphExecChildGraphNodeSetParams;
    cudaGraphExecEventRecordNodeSetEvent(hGraphExec: cudaGraphExec_t, hNode: cudaGraphNode_t,
        event: cudaEvent_t) => context.cuGraphExecEventRecordNodeSetEvent;
    cudaGraphExecEventWaitNodeSetEvent(hGraphExec: cudaGraphExec_t, hNode: cudaGraphNode_t,
        event: cudaEvent_t) => context.cuGraphExecEventWaitNodeSetEvent;
    cudaGraphNodeSetEnabled(hGraphExec: cudaGraphExec_t, hNode: cudaGraphNode_t, isEnabled: c_uint)
        => context.cuGraphNodeSetEnabled;
    cudaGraphNodeGetEnabled(hGraphExec: cudaGraphExec_t, hNode: cudaGraphNode_t, isEnabled: *mut c_uint)
        => context.cuGraphNodeGetEnabled;
}
