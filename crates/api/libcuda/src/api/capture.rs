//! Stream capture.

use super::graph::dependencies;
use super::prelude::*;

impl Api {
    pub fn cuStreamBeginCapture(self, stream: Stream) -> Result {
        stream.begin_capture(CaptureMode::Global, None)
    }

    pub fn cuStreamBeginCapture_v2(self, stream: Stream, mode: CaptureMode) -> Result {
        stream.begin_capture(mode, None)
    }

    pub fn cuStreamBeginCaptureToGraph(
        self,
        stream: Stream,
        graph: Arc<Graph>,
        nodes: List<CUgraphNode>,
        edges: List<CUgraphEdgeData>,
        count: usize,
        mode: CaptureMode,
    ) -> Result {
        stream.begin_capture(mode, Some((graph, &dependencies(&nodes, &edges, count)?)))
    }

    pub fn cuStreamEndCapture(self, stream: Stream, graph: Option<Out<CUgraph>>) -> Result {
        graph.set(std::ptr::null_mut())?;
        graph.set(pointer(stream.end_capture()?.handle))
    }

    pub fn cuThreadExchangeStreamCaptureMode(self, mode: Out<CUstreamCaptureMode>) -> Result {
        mode.set(CaptureMode::try_from(mode.get())?.exchange() as CUstreamCaptureMode)
    }

    pub fn cuStreamIsCapturing(self, stream: Stream, status: Out<CUstreamCaptureStatus>) -> Result {
        self.cuStreamGetCaptureInfo(stream, status, None)
    }

    pub fn cuStreamGetCaptureInfo(
        self,
        stream: Stream,
        status: Out<CUstreamCaptureStatus>,
        id: Option<Out<u64>>,
    ) -> Result {
        self.cuStreamGetCaptureInfo_v2(stream, status, id, None, None, None)
    }

    pub fn cuStreamGetCaptureInfo_v2(
        self,
        stream: Stream,
        status: Out<CUstreamCaptureStatus>,
        id: Option<Out<u64>>,
        graph: Option<Out<CUgraph>>,
        nodes: Option<Out<*const CUgraphNode>>,
        count: Option<Out<usize>>,
    ) -> Result {
        self.cuStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, None, count)
    }

    pub fn cuStreamGetCaptureInfo_v3(
        self,
        stream: Stream,
        status: Out<CUstreamCaptureStatus>,
        id: Option<Out<u64>>,
        graph: Option<Out<CUgraph>>,
        nodes: Option<Out<*const CUgraphNode>>,
        edges: Option<Out<*const CUgraphEdgeData>>,
        count: Option<Out<usize>>,
    ) -> Result {
        ensure(nodes.is_some() || edges.is_none())?;
        let info = match stream.capture_info()? {
            None => return status.set(CU_STREAM_CAPTURE_STATUS_NONE),
            Some(info) if info.invalidated => return status.set(CU_STREAM_CAPTURE_STATUS_INVALIDATED),
            Some(info) => info,
        };
        if info.has_edge_data && nodes.is_some() && edges.is_none() {
            return Err(CUDA_ERROR_LOSSY_QUERY.into());
        }
        id.set(info.id.0)?;
        graph.set(pointer(info.graph))?;
        nodes.set(info.nodes.cast())?;
        edges.set(info.edges.cast())?;
        count.set(info.nodes.len())?;
        status.set(CU_STREAM_CAPTURE_STATUS_ACTIVE)
    }

    pub fn cuStreamUpdateCaptureDependencies(
        self,
        stream: Stream,
        nodes: List<CUgraphNode>,
        count: usize,
        flags: c_uint,
    ) -> Result {
        self.cuStreamUpdateCaptureDependencies_v2(stream, nodes, List::NULL, count, flags)
    }

    pub fn cuStreamUpdateCaptureDependencies_v2(
        self,
        stream: Stream,
        nodes: List<CUgraphNode>,
        edges: List<CUgraphEdgeData>,
        count: usize,
        flags: c_uint,
    ) -> Result {
        ensure(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES)?;
        let replace = flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES;
        stream.update_capture_dependencies(&dependencies(&nodes, &edges, count)?, replace)
    }
}
