//! Graphs: their shape, and their user objects.

use std::os::unix::ffi::OsStrExt;

use super::prelude::*;
use super::stream::host_call;

/// Pairs nodes with their edges' data, which may be null.
pub(super) fn dependencies(
    nodes: &List<CUgraphNode>,
    edges: &List<CUgraphEdgeData>,
    count: usize,
) -> Result<Vec<Dependency>> {
    // SAFETY: both types are eight plain bytes with the same meaning.
    let data = |edge: Out<_>| unsafe { std::mem::transmute::<CUgraphEdgeData, EdgeData>(edge.get()) };
    let pair = |(index, node)| Dependency {
        node: handle(node),
        data: edges.at(index).map(data).unwrap_or_default(),
    };
    Ok(nodes.read(count)?.enumerate().map(pair).collect())
}

fn edges(
    from: List<CUgraphNode>,
    to: List<CUgraphNode>,
    data: List<CUgraphEdgeData>,
    count: usize,
) -> Result<Vec<(Dependency, Handle)>> {
    Ok(dependencies(&from, &data, count)?.into_iter().zip(to.read(count)?.map(handle)).collect())
}

/// Answers a query in CUDA's way: with no array it counts, and otherwise it fills the array and pads it with nulls.
fn give(
    found: &[Dependency],
    nodes: &List<CUgraphNode>,
    edges: &List<CUgraphEdgeData>,
    count: &Out<usize>,
) -> Result {
    if nodes.is_null() {
        ensure(edges.is_null())?;
        return count.set(found.len());
    }
    let padded = || found.iter().copied().chain(std::iter::repeat(Handle::NULL.into())).take(count.get());
    if edges.is_null() && padded().any(|edge| edge.data != EdgeData::default()) {
        return Err(CUDA_ERROR_LOSSY_QUERY.into());
    }
    nodes.write(padded().map(|edge| pointer(edge.node)))?;
    // SAFETY: both types are eight plain bytes with the same meaning.
    let data = |edge: Dependency| unsafe { std::mem::transmute::<EdgeData, CUgraphEdgeData>(edge.data) };
    edges.write(padded().map(data))?;
    count.set(count.get().min(found.len()))
}

fn give_nodes(
    found: impl IntoIterator<Item = Handle>,
    nodes: &List<CUgraphNode>,
    count: &Out<usize>,
) -> Result {
    give(&found.into_iter().map(Dependency::from).collect::<Vec<_>>(), nodes, &List::NULL, count)
}

type Nodes = List<CUgraphNode>;
type Edges = List<CUgraphEdgeData>;

/// Defines both versions of each call about edges. The first is the second with no array for the edges' data.
macro_rules! both_versions {
    ($($old:ident, $new:ident($($arg:ident: $ty:ty),*; $data:ident, $count:ident: $size:ty) => $body:expr;)*) => {
        impl Api {$(
            pub fn $old(self, $($arg: $ty,)* $count: $size) -> Result {
                self.$new($($arg,)* List::NULL, $count)
            }

            pub fn $new(self, $($arg: $ty,)* $data: Edges, $count: $size) -> Result {
                $body
            }
        )*}
    };
}

both_versions! {
    cuGraphNodeGetDependencies, cuGraphNodeGetDependencies_v2(node: Node, nodes: Nodes; data, count: Out<usize>)
        => give(&node.dependencies()?, &nodes, &data, &count);
    cuGraphNodeGetDependentNodes, cuGraphNodeGetDependentNodes_v2(node: Node, nodes: Nodes; data, count: Out<usize>)
        => give(&node.dependents(), &nodes, &data, &count);
    cuGraphAddDependencies, cuGraphAddDependencies_v2(graph: Arc<Graph>, from: Nodes, to: Nodes; data, count: usize)
        => graph.connect(&edges(from, to, data, count)?);
    cuGraphRemoveDependencies, cuGraphRemoveDependencies_v2(graph: Arc<Graph>, from: Nodes, to: Nodes; data, count: usize)
        => graph.disconnect(&edges(from, to, data, count)?);
}

impl Api {
    pub fn cuGraphCreate(self, graph: Out<CUgraph>, flags: c_uint) -> Result {
        ensure(flags == 0)?;
        graph.handle(Graph::create().handle)
    }

    pub fn cuGraphDestroy(self, graph: Arc<Graph>) -> Result {
        graph.destroy()
    }

    pub fn cuGraphClone(self, clone: Out<CUgraph>, graph: Arc<Graph>) -> Result {
        clone.handle(graph.duplicate()?.handle)
    }

    pub fn cuGraphNodeFindInClone(
        self,
        copy: Out<CUgraphNode>,
        original: Handle,
        clone: Arc<Graph>,
    ) -> Result {
        copy.handle(clone.copy_of(original)?)
    }

    pub fn cuGraphNodeGetType(self, node: Node, kind: Out<CUgraphNodeType>) -> Result {
        kind.set(node.operation()?.node_type())
    }

    pub fn cuGraphDestroyNode(self, node: Node) -> Result {
        node.destroy()
    }

    pub fn cuGraphGetNodes(self, graph: Arc<Graph>, nodes: Nodes, count: Out<usize>) -> Result {
        give_nodes(graph.nodes(), &nodes, &count)
    }

    pub fn cuGraphGetRootNodes(self, graph: Arc<Graph>, nodes: Nodes, count: Out<usize>) -> Result {
        give_nodes(graph.roots(), &nodes, &count)
    }

    pub fn cuGraphGetEdges(self, graph: Arc<Graph>, from: Nodes, to: Nodes, count: Out<usize>) -> Result {
        self.cuGraphGetEdges_v2(graph, from, to, List::NULL, count)
    }

    pub fn cuGraphGetEdges_v2(
        self,
        graph: Arc<Graph>,
        from: Nodes,
        to: Nodes,
        data: Edges,
        count: Out<usize>,
    ) -> Result {
        ensure(from.is_null() == to.is_null())?;
        let ((sources, targets), room): ((Vec<_>, Vec<_>), _) =
            (graph.edges().into_iter().unzip(), count.get());
        give(&sources, &from, &data, &count)?;
        count.set(room)?;
        give_nodes(targets, &to, &count)
    }

    pub fn cuGraphDebugDotPrint(self, graph: Arc<Graph>, path: &CStr, flags: c_uint) -> Result {
        if let Err(error) = std::fs::write(OsStr::from_bytes(path.to_bytes()), graph.to_dot(flags != 0)) {
            refuse!(CUDA_ERROR_OPERATING_SYSTEM, "cannot write {}: {error}", path.to_string_lossy());
        }
        Ok(())
    }

    pub fn cuUserObjectCreate(
        self,
        object: Out<CUuserObject>,
        data: *mut c_void,
        destroy: CUhostFn,
        count: c_uint,
        flags: c_uint,
    ) -> Result {
        ensure(flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)?;
        object.handle(UserObject::create(host_call(destroy, data)?, count)?.handle)
    }

    pub fn cuUserObjectRetain(self, object: Arc<UserObject>, count: c_uint) -> Result {
        object.retain(count)
    }

    pub fn cuUserObjectRelease(self, object: Arc<UserObject>, count: c_uint) -> Result {
        object.release(count)
    }

    pub fn cuGraphRetainUserObject(
        self,
        graph: Arc<Graph>,
        object: Arc<UserObject>,
        count: c_uint,
        flags: c_uint,
    ) -> Result {
        ensure(flags <= CU_GRAPH_USER_OBJECT_MOVE)?;
        graph.retain(&object, count, flags == CU_GRAPH_USER_OBJECT_MOVE)
    }

    pub fn cuGraphReleaseUserObject(
        self,
        graph: Arc<Graph>,
        object: Arc<UserObject>,
        count: c_uint,
    ) -> Result {
        graph.release(&object, count)
    }
}
