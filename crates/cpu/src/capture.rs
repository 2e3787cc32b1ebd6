//! Stream capture: turning the calls made on streams into a graph, and refusing those that have no place in one.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use anywarp_sys::driver::*;
use parking_lot::{Mutex, MutexGuard};

use crate::{Dependency, EdgeData, Error, Graph, GraphMemory, Handle, Operation, Result, Stream, ensure};

static CAPTURES: Mutex<Vec<Capture>> = Mutex::new(Vec::new());
/// The length of [`CAPTURES`], so that calls pay nothing while there is no capture.
static ACTIVE: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static MODE: Cell<CaptureMode> = const { Cell::new(CaptureMode::Global) };
    static THREAD: Handle = Handle::fresh();
}

/// Which threads are kept from calls that a graph cannot replay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaptureMode {
    /// All threads that have not chosen another mode.
    Global = 0,
    /// The capturing thread.
    ThreadLocal = 1,
    /// None.
    Relaxed = 2,
}

impl TryFrom<u32> for CaptureMode {
    type Error = Error;

    fn try_from(mode: u32) -> Result<Self> {
        let modes = [Self::Global, Self::ThreadLocal, Self::Relaxed];
        Ok(*modes.get(mode as usize).ok_or(CUDA_ERROR_INVALID_VALUE)?)
    }
}

impl CaptureMode {
    /// Makes this the calling thread's mode, and gives the one that it had.
    pub fn exchange(self) -> Self {
        MODE.replace(self)
    }
}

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

struct Capture {
    id: Handle,
    graph: Arc<Graph>,
    owns_graph: bool,
    mode: CaptureMode,
    thread: Handle,
    invalidated: bool,
    /// The first is the stream that began it.
    members: Vec<Member>,
}

/// A stream that takes part in a capture.
pub(crate) struct Member {
    pub context: Handle,
    stream: Handle,
    blocking: bool,
    nodes: Vec<Handle>,
    edges: Vec<EdgeData>,
}

impl Member {
    fn new(stream: &Stream) -> Self {
        let blocking = stream.lane.blocking();
        Self {
            context: stream.context.id,
            stream: stream.handle(),
            blocking,
            nodes: Vec::new(),
            edges: Vec::new(),
        }
    }

    fn frontier(&self) -> Vec<Dependency> {
        self.nodes.iter().zip(&self.edges).map(|(&node, &data)| Dependency { node, data }).collect()
    }

    fn extend(&mut self, dependencies: &[Dependency]) {
        for dependency in dependencies {
            match self.nodes.iter().position(|node| *node == dependency.node) {
                // Waiting in two ways for one node is covered by waiting for all of it.
                Some(known) if self.edges[known] != dependency.data => {
                    self.edges[known] = EdgeData::default()
                }
                Some(_) => {}
                None => {
                    self.nodes.push(dependency.node);
                    self.edges.push(dependency.data);
                }
            }
        }
    }

    fn replace(&mut self, dependencies: &[Dependency]) {
        self.nodes.clear();
        self.edges.clear();
        self.extend(dependencies);
    }

    /// Whether using `stream` would make it wait for this member.
    fn holds_up(&self, stream: &Stream) -> bool {
        stream.is_legacy() && self.blocking && self.context == stream.context.id
    }
}

type Captures = MutexGuard<'static, Vec<Capture>>;

fn active() -> Option<Captures> {
    (ACTIVE.load(SeqCst) > 0).then(|| CAPTURES.lock())
}

/// The capture that `stream` is in, and its place among the members.
fn position(captures: &[Capture], stream: &Stream) -> Option<(usize, usize)> {
    captures.iter().enumerate().find_map(|(index, capture)| {
        Some((index, capture.members.iter().position(|member| member.stream == stream.handle())?))
    })
}

/// Invalidates the captures that `affected` picks, and fails if there are any.
fn spoil(
    captures: &mut [Capture],
    affected: impl Fn(&Capture) -> bool,
    code: CUresult,
    why: &dyn Fn() -> String,
) -> Result {
    let spoilt =
        captures.iter_mut().filter(|capture| affected(capture)).map(|capture| capture.invalidated = true);
    if spoilt.count() > 0 {
        refuse!(code, "{}; the capture is now invalid", why());
    }
    Ok(())
}

fn spoil_implied(captures: &mut [Capture], stream: &Stream) -> Result {
    let affected = |capture: &Capture| capture.members.iter().any(|member| member.holds_up(stream));
    let why = || {
        "the legacy default stream cannot be used while a stream without the non-blocking flag is capturing"
            .into()
    };
    spoil(captures, affected, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, &why)
}

/// Calls `action` with the valid capture that `stream` is in, if it is in one, and its place there.
fn inside<T>(stream: &Stream, action: impl FnOnce(&mut Capture, usize) -> Result<T>) -> Result<Option<T>> {
    let Some(mut captures) = active() else { return Ok(None) };
    spoil_implied(&mut captures, stream)?;
    match position(&captures, stream) {
        None => Ok(None),
        Some((index, _)) if captures[index].invalidated => Err(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED.into()),
        Some((index, member)) => action(&mut captures[index], member).map(Some),
    }
}

/// Adds a node if `stream` is capturing, and says whether it is.
pub(crate) fn add(stream: &Stream, operation: &Operation) -> Result<bool> {
    let added = inside(stream, |capture, member| {
        let member = &mut capture.members[member];
        let mut dependencies = member.frontier();
        let early = matches!(operation, Operation::Kernel(launch) if launch.config.attributes.programmatic_serialization);
        for Dependency { node, data } in &mut dependencies {
            let from_kernel = || capture.graph.operation(*node).is_ok_and(|from| from.is_kernel());
            if early && *data == EdgeData::default() && from_kernel() {
                *data = EdgeData::from_port(CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC as u8);
            } else if data.kind != 0 && !operation.is_kernel() {
                *data = EdgeData::default();
            }
        }
        member.replace(&[capture.graph.add(operation.clone(), &dependencies)?.into()]);
        Ok(())
    });
    Ok(added?.is_some())
}

/// The memory for an allocation node added now, if `stream` is capturing.
pub(crate) fn memory_for(stream: &Stream, device: i32, size: u64) -> Result<Option<Arc<GraphMemory>>> {
    inside(stream, |capture, member| {
        capture.graph.memory_for(device, size, &capture.members[member].frontier())
    })
}

/// What an event recorded now stands for, if `stream` is capturing.
pub(crate) fn frontier(stream: &Stream, port: u8) -> Result<Option<(Handle, Vec<Dependency>)>> {
    inside(stream, |capture, member| {
        let mut nodes = capture.members[member].frontier();
        if port != 0 {
            nodes.iter_mut().for_each(|dependency| dependency.data = EdgeData::from_port(port));
        }
        Ok((capture.id, nodes))
    })
}

/// Makes `stream` wait for an event that was recorded in capture `id`, which draws it into that capture.
pub(crate) fn join(stream: &Stream, id: Handle, nodes: &[Dependency]) -> Result {
    let mut captures = CAPTURES.lock();
    let Some(index) = captures.iter().position(|capture| capture.id == id) else { return Err(ended()) };
    if stream.is_legacy() {
        let why = || "the legacy default stream cannot wait for a captured event".into();
        return spoil(&mut captures[index..=index], |_| true, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, &why);
    }
    if captures[index].invalidated {
        return Err(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED.into());
    }
    let member = match position(&captures, stream) {
        Some((own, member)) if own == index => member,
        Some((own, _)) => {
            let (own, why) =
                (captures[own].id, || "a stream cannot wait for an event of another capture".into());
            let affected = |capture: &Capture| [own, id].contains(&capture.id);
            return spoil(&mut captures, affected, CUDA_ERROR_STREAM_CAPTURE_MERGE, &why);
        }
        None => {
            captures[index].members.push(Member::new(stream));
            captures[index].members.len() - 1
        }
    };
    captures[index].members[member].extend(nodes);
    Ok(())
}

fn ended() -> Error {
    Error::explained(CUDA_ERROR_INVALID_VALUE, "the event was last recorded in a capture, which has ended")
}

/// The error for asking the host about an event that was recorded in capture `id`.
pub(crate) fn observed(id: Handle, action: &str) -> Error {
    let why = || format!("{action} is not allowed when it was recorded in a capture");
    let spoilt = spoil(&mut CAPTURES.lock(), |capture| capture.id == id, CUDA_ERROR_CAPTURED_EVENT, &why);
    spoilt.err().unwrap_or_else(ended)
}

/// Refuses to let a capturing stream wait for work outside its capture.
pub(crate) fn forbid_outside_dependency(stream: &Stream) -> Result {
    let why = || {
        "a capturing stream cannot wait for an event from outside its capture without the external flag"
            .into()
    };
    let spoil = |capture: &mut Capture, _| {
        spoil(std::slice::from_mut(capture), |_| true, CUDA_ERROR_STREAM_CAPTURE_ISOLATION, &why)
    };
    inside(stream, spoil).map(drop)
}

/// Refuses `action` if it involves a capturing stream, as `involved` decides.
pub(crate) fn forbid(involved: impl Fn(&Member) -> bool, action: &str) -> Result {
    let Some(mut captures) = active() else { return Ok(()) };
    let why = || format!("{action} is not allowed during stream capture");
    let affected = |capture: &Capture| capture.members.iter().any(&involved);
    spoil(&mut captures, affected, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, &why)
}

/// Refuses `action` on a capturing stream.
pub(crate) fn forbid_on(stream: &Stream, action: &str) -> Result {
    inside(stream, |_, _| Ok(()))?
        .map_or(Ok(()), |()| forbid(|member| member.stream == stream.handle(), action))
}

/// Refuses an action that no graph replays, as the modes of this thread and of the captures decide.
pub(crate) fn forbid_unsafe(action: &str) -> Result {
    let Some(mut captures) = active() else { return Ok(()) };
    let (mode, thread) = (MODE.get(), THREAD.with(|thread| *thread));
    let affected = |capture: &Capture| match (mode, capture.mode) {
        (CaptureMode::Relaxed, _) | (_, CaptureMode::Relaxed) => false,
        (CaptureMode::Global, CaptureMode::Global) => true,
        _ => capture.thread == thread,
    };
    let why = || format!("{action} is not allowed during stream capture, except in the relaxed mode");
    spoil(&mut captures, affected, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, &why)
}

/// Ends, with no graph, each capture whose first stream `gone` picks.
pub(crate) fn abandon(gone: impl Fn(&Member) -> bool) {
    while let Some(captures) = active() {
        let Some(index) = captures.iter().position(|capture| gone(&capture.members[0])) else { return };
        take(captures, index).discard();
    }
}

/// Called as a stream is destroyed. One that only took part stays a member, as its work must still be joined.
pub(crate) fn leave(stream: &Stream) {
    abandon(|member| member.stream == stream.handle());
}

fn take(mut captures: Captures, index: usize) -> Capture {
    let capture = captures.remove(index);
    ACTIVE.store(captures.len(), SeqCst);
    capture.graph.set_capturing(false);
    capture
}

impl Capture {
    fn discard(&self) {
        if self.owns_graph {
            self.graph.retire();
        }
    }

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
        let mut captures = CAPTURES.lock();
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
        let mut first = Member::new(self);
        first.extend(after);
        let (id, thread) = (Handle::fresh(), THREAD.with(|thread| *thread));
        captures.push(Capture {
            id,
            graph,
            owns_graph,
            mode,
            thread,
            invalidated: false,
            members: vec![first],
        });
        ACTIVE.store(captures.len(), SeqCst);
        Ok(())
    }

    /// Ends the capture that this stream began.
    pub fn end_capture(&self) -> Result<Arc<Graph>> {
        let mut captures = CAPTURES.lock();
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
        if captures.iter().flat_map(|capture| &capture.members).any(|member| member.holds_up(self)) {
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
