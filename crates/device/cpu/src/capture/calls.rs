//! Beginning and ending a capture, and asking about it.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use anywarp_sys::driver::*;

use super::{Capture, CaptureMode, Member, THREAD, active, inside, position, spoil, take};
use crate::{Dependency, EdgeData, Graph, Handle, Result, Stream, ensure, process};

/// The state of a capturing stream. The arrays last until the next call on the stream.
pub struct CaptureInfo {
    /// The capture's own number.
    pub id: Handle,
    /// The graph so far.
    pub graph: Handle,
    /// Whether an error has spoilt the capture.
    pub invalidated: bool,
    /// The nodes that the next operation will depend on.
    pub nodes: *const [Handle],
    /// The data of each of those edges.
    pub edges: *const [EdgeData],
    /// Whether any of that data is not the default.
    pub has_edge_data: bool,
}

impl Capture {
    fn verdict(&self) -> Result {
        if self.mode != CaptureMode::Relaxed && self.thread != THREAD.with(|thread| *thread) {
            refuse!(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "a capture must end on the thread that began it");
        }
        if self.invalidated {
            return Err(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED.into());
        }
        let joined = self.graph.ancestry(&self.members[0].nodes);
        if !self.members[1..].iter().flat_map(|member| &member.nodes).all(|node| joined.contains(node)) {
            refuse!(
                CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
                "the capture has work on a stream that never rejoined the one that began it\n  \
                 help: record an event on each forked stream, and make the first stream wait for it"
            );
        }
        Ok(())
    }
}

impl Stream {
    /// Begins to capture: into a new graph, or into the one given, after the nodes given.
    pub fn begin_capture(&self, mode: CaptureMode, into: Option<(Arc<Graph>, &[Dependency])>) -> Result {
        if self.is_legacy() {
            refuse!(
                CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                "the legacy default stream cannot be captured\n  help: create a stream, or use cudaStreamPerThread"
            );
        }
        let mut captures = process().captures.lock();
        let busy = |(graph, _): &(Arc<Graph>, _)| {
            captures.iter().any(|capture| capture.graph.handle == graph.handle)
        };
        if position(&captures, self).is_some() || into.as_ref().is_some_and(busy) {
            return Err(CUDA_ERROR_ILLEGAL_STATE.into());
        }
        let owns_graph = into.is_none();
        let (graph, after) = into.unwrap_or_else(|| (Graph::create(), &[]));
        ensure(after.iter().all(|dependency| graph.operation(dependency.node).is_ok()))?;
        graph.set_capturing(true);
        let (id, thread) = (Handle::fresh(), THREAD.with(|thread| *thread));
        let (members, places) = Default::default();
        let mut capture =
            Capture { id, graph, owns_graph, mode, thread, invalidated: false, members, places };
        let first = capture.admit(self);
        capture.members[first].extend(after);
        captures.push(capture);
        process().capturing.store(captures.len(), SeqCst);
        Ok(())
    }

    /// Ends the capture that this stream began.
    pub fn end_capture(&self) -> Result<Arc<Graph>> {
        let mut captures = process().captures.lock();
        let (index, member) = position(&captures, self).ok_or(CUDA_ERROR_ILLEGAL_STATE)?;
        if member != 0 {
            let why = || "a capture must end on the stream that began it".into();
            spoil(&mut captures[index..=index], |_| true, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, &why)?;
        }
        let capture = take(captures, index);
        capture.verdict().inspect_err(|_| capture.discard())?;
        Ok(capture.graph)
    }

    /// Whether work on this stream goes into a graph. Like such work, it fails if the capture is invalid.
    pub fn is_capturing(&self) -> Result<bool> {
        Ok(inside(self, |_, _| Ok(()))?.is_some())
    }

    /// The state of the stream's capture, if it is in one. Asking spoils nothing.
    pub fn capture_info(&self) -> Result<Option<CaptureInfo>> {
        let Some(captures) = active() else { return Ok(None) };
        if captures.iter().any(|capture| capture.holds_up(self)) {
            return Err(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT.into());
        }
        Ok(position(&captures, self).map(|(index, member)| {
            let (capture, member) = (&captures[index], &captures[index].members[member]);
            CaptureInfo {
                id: capture.id,
                graph: capture.graph.handle,
                invalidated: capture.invalidated,
                nodes: &member.nodes[..],
                edges: &member.edges[..],
                has_edge_data: member.edges.iter().any(|data| *data != EdgeData::default()),
            }
        }))
    }

    /// Adds to, or replaces, the nodes that the next captured operation depends on.
    pub fn update_capture_dependencies(&self, dependencies: &[Dependency], replace: bool) -> Result {
        let updated = inside(self, |capture, member| {
            ensure(dependencies.iter().all(|dependency| capture.graph.operation(dependency.node).is_ok()))?;
            let update = if replace { Member::replace } else { Member::extend };
            update(&mut capture.members[member], dependencies);
            Ok(())
        });
        Ok(updated?.ok_or(CUDA_ERROR_ILLEGAL_STATE)?)
    }

    /// Invalidates the stream's capture, if it is in one, as a refused launch does.
    pub fn invalidate_capture(&self) {
        if let Some(mut captures) = active()
            && let Some((index, _)) = position(&captures, self)
        {
            captures[index].invalidated = true;
        }
    }
}
