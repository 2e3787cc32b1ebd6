#!/usr/bin/env python3
"""Prints the driver's answers about graphs and stream capture."""
import ctypes as C
import threading

import cu
from cu import call, launch, lib, new, ptr, size_t, u64
from edges import NOTHING, World, blob, copy3d, last, made, main, say

NONE, ONE = (None, size_t(0)), size_t(1)


def after(*nodes):
    return (ptr * len(nodes))(*nodes), size_t(len(nodes))


def graph():
    return new("cuGraphCreate", 0)


def instantiate(g, flags=0):
    return new("cuGraphInstantiateWithFlags", g, u64(flags))


def count(name, g, arrays=1):
    return last(name, g, *[None] * arrays, kind=size_t)


def memset(w, value=1, element=4, width=1, height=1):
    return blob("<QQIIQQ", w.out.value, 64, value, element, width, height)


def alloc_node(g, *deps):
    p = blob("<4I72xQQQQ", 1, 0, 1, 0, 0, 0, 1024, 0)
    return new("cuGraphAddMemAllocNode", g, *after(*deps), p), u64.from_buffer_copy(p, 112)


def editing():
    w, g, other = World(), graph(), graph()
    a, b = (new("cuGraphAddKernelNode_v2", g, *NONE, w.node()) for _ in range(2))
    empty, foreign = new("cuGraphAddEmptyNode", g, *after(a)), new("cuGraphAddEmptyNode", other, *NONE)
    say("graph flags 1", made("cuGraphCreate", 1))
    say("destroy a null graph", lib.cuGraphDestroy(None))
    say("destroy a null executable", lib.cuGraphExecDestroy(None))
    say("destroy a null node", lib.cuGraphDestroyNode(None))
    say("launch a null executable", lib.cuGraphLaunch(None, None))
    say("node in a null graph", made("cuGraphAddEmptyNode", None, *NONE))
    say("node with a null function", made("cuGraphAddKernelNode_v2", g, *NONE, C.byref(cu.NodeParams())))
    say("node with a null host function", made("cuGraphAddHostNode", g, *NONE, blob("")))
    say("node with a null event", made("cuGraphAddEventRecordNode", g, *NONE, None))
    say("node of type 99", made("cuGraphAddNode", g, *NONE, blob("<I", 99)))
    say("node with reserved bytes set", made("cuGraphAddNode", g, *NONE, blob("<II", 5, 1)))
    say("dependency in another graph", made("cuGraphAddEmptyNode", g, *after(foreign)))
    say("dependency given twice", made("cuGraphAddEmptyNode", g, *after(a, a)))
    say("null dependencies", made("cuGraphAddEmptyNode", g, None, ONE))
    say("kernel parameters of an empty node", lib.cuGraphKernelNodeGetParams_v2(empty, blob("")))
    for case, p in [("element 3", memset(w, element=3)), ("width 0", memset(w, width=0)),
                    ("height 0", memset(w, height=0)), ("past the end", memset(w, width=2000)),
                    ("wide value", memset(w, value=0x1234, element=1))]:
        say(f"memset node: {case}", made("cuGraphAddMemsetNode", other, *NONE, p, w.context))
    say("memset node: no context", made("cuGraphAddMemsetNode", other, *NONE, memset(w), None))
    say("empty copy node", made("cuGraphAddMemcpyNode", other, *NONE, copy3d(w.out.value, w.out.value, (0, 1, 1)),
                                w.context))
    say("remove an absent edge", lib.cuGraphRemoveDependencies(g, C.byref(a), C.byref(b), ONE))
    for case, source, target, data in [("reserved", a, b, (0, 0, 0, 1)), ("type 2", a, b, (0, 0, 2, 0)),
                                       ("to port 1", a, b, (0, 1, 0, 0)), ("port 1, type 0", a, b, (1, 0, 0, 0)),
                                       ("port 2, type 0", a, b, (2, 0, 0, 0)), ("port 0, type 1", a, b, (0, 0, 1, 0)),
                                       ("port 2, type 1", a, b, (2, 0, 1, 0)), ("port 3", a, b, (3, 0, 1, 0)),
                                       ("programmatic to an empty node", b, empty, (1, 0, 1, 0))]:
        edge = g, C.byref(source), C.byref(target), blob("4B", *data), ONE
        say(f"edge data: {case}", lib.cuGraphAddDependencies_v2(*edge) or lib.cuGraphRemoveDependencies_v2(*edge))
    call("cuGraphAddDependencies_v2", g, C.byref(a), C.byref(b), blob("3B", 1, 0, 1), ONE)
    room = lambda: C.byref(size_t(8))
    say("count edges without their data", count("cuGraphGetEdges", g, 2))
    say("read edges without their data", lib.cuGraphGetEdges(g, blob(""), blob(""), room()))
    nodes, size = (ptr * 8)(*[1] * 8), size_t(8)
    call("cuGraphGetNodes", g, nodes, C.byref(size))
    say("nodes into a longer array", f"{size.value} {nodes[0] == a.value} {nodes[7]}")
    size = size_t(1)
    say("nodes into a shorter array", lib.cuGraphGetNodes(g, nodes, C.byref(size)) or str(size.value))
    say("find in a graph that is no clone", made("cuGraphNodeFindInClone", a, other))
    child = ptr()
    call("cuGraphChildGraphNodeGetGraph", new("cuGraphAddChildGraphNode", graph(), *NONE, g), C.byref(child))
    say("destroy a child graph", lib.cuGraphDestroy(child))
    say("DOT to a missing folder", lib.cuGraphDebugDotPrint(g, b"/no/such/file.dot", 0))


def node_attributes():
    w, g = World(), graph()
    a, b = (new("cuGraphAddKernelNode_v2", g, *NONE, w.node()) for _ in range(2))
    for i in range(18):
        value = blob("")
        say(f"node attribute {i}", lib.cuGraphKernelNodeGetAttribute(a, i, value) or value.raw[:4].hex())
        say(f"node attribute {i}, set back", lib.cuGraphKernelNodeSetAttribute(a, i, value))
    say("node cluster that does not divide", lib.cuGraphKernelNodeSetAttribute(b, 4, blob("<3I", 2, 1, 1)))
    value = blob("<i", -100)
    say("node priority -100", lib.cuGraphKernelNodeSetAttribute(a, 8, value)
        or lib.cuGraphKernelNodeGetAttribute(a, 8, value) or value.raw[:4].hex())
    call("cuGraphKernelNodeSetParams_v2", a, w.node(8))
    say("priority after new parameters", lib.cuGraphKernelNodeGetAttribute(a, 8, value) or value.raw[:4].hex())
    say("kernel node set as a memset", lib.cuGraphMemsetNodeSetParams(a, memset(w)))


def executables():
    w = World()

    def build(kind="kernel", v=1, edge=True, func=None, height=1):
        g = graph()
        root = new("cuGraphAddEmptyNode", g, *NONE)
        deps = after(root) if edge else NONE
        if kind == "kernel":
            return g, root, new("cuGraphAddKernelNode_v2", g, *deps, w.node(v, func))
        return g, root, new("cuGraphAddMemsetNode", g, *deps, memset(w, v, height=height), w.context)

    def run(e):
        call("cuGraphLaunch", e, None)
        return w.stored()

    def update(e, g):
        info = (C.c_int * 6)()
        return f"{lib.cuGraphExecUpdate_v2(e, g, info)} {info[0]} {bool(info[2])} {run(e)}"

    g, root, node = build()
    e = instantiate(g)
    for flags in [1, 2, 8, 16]:
        say(f"instantiate with flags {flags}", made("cuGraphInstantiateWithFlags", g, u64(flags)))
    say("launch an empty graph", lib.cuGraphLaunch(instantiate(graph()), None))
    say("disable an empty node", lib.cuGraphNodeSetEnabled(e, root, 0))
    say("set a node of another graph", lib.cuGraphExecKernelNodeSetParams_v2(e, build()[2], w.node()))
    say("set a kernel node as a memset", lib.cuGraphExecMemsetNodeSetParams(e, node, memset(w), w.context))
    say("update: argument", update(e, build(v=2)[0]))
    say("update: function", update(e, build(v=3, func=w.k("put2"))[0]))
    say("update: node type", update(e, build("memset")[0]))
    say("update: edge removed", update(e, build(edge=False)[0]))
    cooperative = build(v=4)
    call("cuGraphKernelNodeSetAttribute", cooperative[2], 2, blob("<I", 1))
    say("update: made cooperative", update(e, cooperative[0]))
    other = build(v=5)
    update(e, other[0])
    say("after an update, set the new graph's node", lib.cuGraphExecKernelNodeSetParams_v2(e, other[2], w.node(5)))
    say("disable", lib.cuGraphNodeSetEnabled(e, node, 0))
    say("update while disabled", update(e, build(v=6)[0]))
    say("still disabled", last("cuGraphNodeGetEnabled", e, node))
    say("enable", lib.cuGraphNodeSetEnabled(e, node, 1) or run(e))
    e = instantiate(build("memset", height=2)[0])
    say("update: memset value", update(e, build("memset", 9, height=2)[0]))
    say("update: memset height", update(e, build("memset", 10, height=3)[0]))


def allocation_nodes():
    w, g = World(), graph()
    node, address = alloc_node(g)
    say("free node of ordinary memory", made("cuGraphAddMemFreeNode", g, *after(node), w.out))
    say("clone with an allocation", made("cuGraphClone", g))
    say("child with an allocation", made("cuGraphAddChildGraphNode", graph(), *NONE, g))
    say("destroy an allocation node", lib.cuGraphDestroyNode(node))
    e = instantiate(g)
    say("instantiate an allocation twice", made("cuGraphInstantiateWithFlags", g, u64(0)))
    say("launch", lib.cuGraphLaunch(e, None))
    say("launch again without freeing", lib.cuGraphLaunch(e, None))
    say("use the graph's allocation", lib.cuMemsetD32_v2(address, 3, ONE) or w.stored(address))
    say("free the graph's allocation", lib.cuMemFreeAsync(address, None))
    say("launch after freeing", lib.cuGraphLaunch(e, None))
    say("free it with cuMemFree", lib.cuMemFree_v2(address))
    call("cuGraphExecDestroy", e)
    e = instantiate(g, 1)
    say("launch twice, freeing on launch", lib.cuGraphLaunch(e, None) or lib.cuGraphLaunch(e, None))
    g = graph()
    node, address = alloc_node(g)
    say("free node", made("cuGraphAddMemFreeNode", g, *after(node), address))
    say("second free node", made("cuGraphAddMemFreeNode", g, *after(node), address))
    e = instantiate(g)
    say("allocate and free, twice", lib.cuGraphLaunch(e, None) or lib.cuGraphLaunch(e, None))


def capture():
    w = World()
    pinned, pageable, spare = new("cuMemAllocHost_v2", size_t(8)), blob(""), cu.alloc(8)
    idle, plain = new("cuStreamCreate", 1), graph()
    new("cuGraphAddKernelNode_v2", plain, *NONE, w.node())
    executable, outside = instantiate(plain), new("cuEventCreate", 0)
    call("cuEventRecord", outside, idle)
    allocate = lambda _: made("cuMemAlloc_v2", size_t(8))

    def recorded(s):
        event = new("cuEventCreate", 0)
        call("cuEventRecord", event, s)
        return event

    def elsewhere(action):
        def run(s):
            codes = []
            thread = threading.Thread(target=lambda: codes.append(lib.cuCtxSetCurrent(w.context) or action(s)))
            thread.start()
            thread.join()
            return codes[0]
        return run

    def relaxed(s):
        mode = C.c_int(2)
        call("cuThreadExchangeStreamCaptureMode", C.byref(mode))
        code = allocate(s)
        call("cuThreadExchangeStreamCaptureMode", C.byref(mode))
        return code

    def merge(s):
        other = new("cuStreamCreate", 1)
        call("cuStreamBeginCapture_v2", other, 2)
        code = lib.cuStreamWaitEvent(other, recorded(s), 0)
        lib.cuStreamEndCapture(other, C.byref(ptr()))
        return code

    def fork(s, then):
        other = new("cuStreamCreate", 1)
        call("cuStreamWaitEvent", other, recorded(s), 0)
        return then(other)

    put = lambda s: launch(w.put, 1, 1, w.args, stream=s)
    end = lambda s: lib.cuStreamEndCapture(s, C.byref(ptr()))
    for case, mode, flags, action in [
        ("context synchronize", 0, 0, lambda _: lib.cuCtxSynchronize()),
        ("context synchronize, relaxed", 2, 1, lambda _: lib.cuCtxSynchronize()),
        ("synchronize another stream", 0, 0, lambda _: lib.cuStreamSynchronize(idle)),
        ("query another stream", 0, 0, lambda _: lib.cuStreamQuery(idle)),
        ("query an outside event", 0, 0, lambda _: lib.cuEventQuery(outside)),
        ("synchronize an outside event", 0, 0, lambda _: lib.cuEventSynchronize(outside)),
        ("synchronize the legacy stream", 2, 0, lambda _: lib.cuStreamSynchronize(None)),
        ("legacy launch beside a non-blocking stream", 0, 1, lambda _: put(None)),
        ("blocking copy beside a non-blocking stream", 0, 1, lambda _: lib.cuMemcpyHtoD_v2(w.out, pageable, ONE)),
        ("blocking copy", 0, 0, lambda _: lib.cuMemcpyHtoD_v2(w.out, pageable, ONE)),
        ("is the legacy stream capturing", 0, 0, lambda _: last("cuStreamIsCapturing", None)),
        ("allocate, thread-local", 1, 0, allocate), ("allocate, relaxed", 2, 0, allocate),
        ("allocate on a relaxed thread", 0, 0, relaxed), ("allocate elsewhere", 0, 0, elsewhere(allocate)),
        ("allocate elsewhere, thread-local", 1, 0, elsewhere(allocate)),
        ("allocate pinned", 0, 0, lambda _: made("cuMemAllocHost_v2", ONE)),
        ("free", 0, 0, lambda _: lib.cuMemFree_v2(spare)),
        ("load a module", 0, 0, lambda _: made("cuModuleLoadData", b".version 8.0\n.target sm_75\n.address_size 64\n")),
        ("query a captured event", 0, 0, lambda s: lib.cuEventQuery(recorded(s))),
        ("synchronize a captured event", 0, 0, lambda s: lib.cuEventSynchronize(recorded(s))),
        ("wait for an outside event", 0, 0, lambda s: lib.cuStreamWaitEvent(s, outside, 0)),
        ("wait for an unrecorded event", 0, 0, lambda s: lib.cuStreamWaitEvent(s, new("cuEventCreate", 0), 0)),
        ("external wait", 0, 0, lambda s: lib.cuStreamWaitEvent(s, outside, 1)),
        ("external record", 0, 0, lambda s: lib.cuEventRecordWithFlags(new("cuEventCreate", 0), s, 1)),
        ("legacy stream waits for it", 0, 1, lambda s: lib.cuStreamWaitEvent(None, recorded(s), 0)),
        ("merge two captures", 2, 1, merge), ("fork with no work", 0, 0, lambda s: fork(s, lambda _: 0)),
        ("end on the forked stream", 0, 0, lambda s: fork(s, end)), ("end elsewhere", 0, 0, elsewhere(end)),
        ("fork and join", 0, 0, lambda s: fork(s, lambda o: put(o) or lib.cuStreamWaitEvent(s, recorded(o), 0))),
        ("pinned copy", 0, 0, lambda s: lib.cuMemcpyHtoDAsync_v2(w.out, pinned, ONE, s)),
        ("pageable copy", 0, 0, lambda s: lib.cuMemcpyDtoHAsync_v2(pageable, w.out, ONE, s)),
        ("empty copy", 0, 0, lambda s: lib.cuMemcpyHtoDAsync_v2(w.out, pinned, size_t(0), s)),
        ("bad copy", 0, 0, lambda s: lib.cuMemcpyHtoDAsync_v2(u64(0), pinned, ONE, s)),
        ("host function", 0, 0, lambda s: lib.cuLaunchHostFunc(s, NOTHING, None)),
        ("callback", 0, 0, lambda s: lib.cuStreamAddCallback(s, NOTHING, None, 0)),
        ("graph launch", 0, 0, lambda s: lib.cuGraphLaunch(executable, s)),
        ("allocate and free in order", 0, 0,
         lambda s: lib.cuMemFreeAsync(new("cuMemAllocAsync", ONE, s, kind=u64), s)),
        ("free ordinary memory in order", 0, 0, lambda s: lib.cuMemFreeAsync(spare, s)),
        ("launch after a failure", 0, 0, lambda s: lib.cuStreamQuery(s) and put(s)),
        ("status after a failure", 0, 0, lambda s: lib.cuStreamQuery(s) and last("cuStreamIsCapturing", s)),
    ]:
        stream, g = new("cuStreamCreate", flags), ptr()
        call("cuStreamBeginCapture_v2", stream, mode)
        say(f"capturing: {case}", action(stream))
        say(f"capturing: {case}, end", lib.cuStreamEndCapture(stream, C.byref(g)) or count("cuGraphGetNodes", g))
    say("end without a capture", end(idle))
    say("capture mode 3", lib.cuStreamBeginCapture_v2(idle, 3))
    say("update dependencies without a capture", lib.cuStreamUpdateCaptureDependencies(idle, *NONE, 0))
    call("cuStreamBeginCapture_v2", idle, 0)
    event, g = recorded(idle), ptr()
    call("cuStreamGetCaptureInfo_v2", idle, C.byref(C.c_int()), None, C.byref(g), None, None)
    say("destroy a graph being captured", lib.cuGraphDestroy(g))
    end(idle)
    say("query an event of an ended capture", lib.cuEventQuery(event))
    say("wait for an event of an ended capture", lib.cuStreamWaitEvent(idle, event, 0))
    end(idle)
    stream, g = new("cuStreamCreate", 1), ptr()
    call("cuStreamBeginCapture_v2", stream, 0)
    table = (cu.Attr * 1)(cu.Attr(6, 0, (C.c_uint * 16)(1)))
    for _ in range(2):
        call("cuLaunchKernelEx", C.byref(cu.Config((1, 1, 1), (1, 1, 1), 0, stream, table, 1)), w.put, w.args, None)
    call("cuStreamEndCapture", stream, C.byref(g))
    data = blob("")
    call("cuGraphGetEdges_v2", g, blob(""), blob(""), data, C.byref(size_t(1)))
    say("edge of a captured programmatic launch", data.raw[:3].hex())


main(editing, node_attributes, executables, allocation_nodes, capture)
