#!/usr/bin/env python3
"""Prints the driver's answers about contexts, streams, events and memory."""
import ctypes as C
import mmap
import struct

import cu
from cu import alloc, call, launch, lib, new, ptr, size_t, u64
from edges import HOST_FN, NOTHING, World, blob, copy3d, first, last, made, main, say

MIB = 1 << 20


def contexts():
    say("device count before cuInit", first("cuDeviceGetCount"))
    say("current context before cuInit", made("cuCtxGetCurrent"))
    say("allocate before cuInit", made("cuMemAlloc_v2", size_t(1)))
    say("cuInit 1", lib.cuInit(1))
    call("cuInit", 0)
    for name, args in [("cuMemAlloc_v2", [size_t(1)]), ("cuStreamCreate", [0]), ("cuEventCreate", [0]),
                       ("cuCtxGetDevice", []), ("cuCtxPopCurrent_v2", []), ("cuGraphCreate", [0])]:
        say(f"{name} without a context", made(name, *args))
    say("synchronize without a context", lib.cuStreamSynchronize(None))
    say("device 99", first("cuDeviceGet", 99))
    say("attribute of device 99", first("cuDeviceGetAttribute", 1, 99))
    say("device attribute 9999", first("cuDeviceGetAttribute", 9999, 0))
    say("release an inactive primary context", lib.cuDevicePrimaryCtxRelease_v2(0))
    active = lambda: last("cuDevicePrimaryCtxGetState", 0, C.byref(C.c_uint()))
    primary = new("cuDevicePrimaryCtxRetain", 0)
    call("cuCtxSetCurrent", primary)
    say("primary flags", first("cuCtxGetFlags"))
    for flags in [3, 0x100, 4]:
        say(f"set primary flags {flags}", lib.cuDevicePrimaryCtxSetFlags_v2(0, flags))
    say("primary flags after", first("cuCtxGetFlags"))
    say("API version", last("cuCtxGetApiVersion", primary))
    say("destroy the primary context", lib.cuCtxDestroy_v2(primary))
    say("reset", lib.cuDevicePrimaryCtxReset_v2(0))
    say("reset, active", active())
    say("reset, allocate", made("cuMemAlloc_v2", size_t(1)))
    say("reset, same handle", str(new("cuDevicePrimaryCtxRetain", 0).value == primary.value))
    say("retained again, allocate", made("cuMemAlloc_v2", size_t(1)))
    for turn in range(3):
        say(f"release {turn}", lib.cuDevicePrimaryCtxRelease_v2(0) or active())
    say("create with flags 3", made("cuCtxCreate_v2", 3, 0))
    own = new("cuCtxCreate_v2", 0, 0)
    say("limits", " ".join(first("cuCtxGetLimit", i, kind=size_t) for i in [0, 2, 4, 5]))
    for limit in [3, 99]:
        say(f"limit {limit}", first("cuCtxGetLimit", limit, kind=size_t))
    say("set limit 99", lib.cuCtxSetLimit(99, size_t(1)))
    say("stack of 4097", lib.cuCtxSetLimit(0, size_t(4097)) or first("cuCtxGetLimit", 0, kind=size_t))
    say("stack of 1 GiB", lib.cuCtxSetLimit(0, size_t(1 << 30)))
    say("push null", lib.cuCtxPushCurrent_v2(None))
    say("peer of itself", first("cuDeviceCanAccessPeer", 0, 0))
    say("enable access to itself", lib.cuCtxEnablePeerAccess(own, 0))
    say("disable access never enabled", lib.cuCtxDisablePeerAccess(own))
    say("destroy", lib.cuCtxDestroy_v2(own))
    say("destroy, the one below is current", str(new("cuCtxGetCurrent").value == primary.value))
    say("destroy null", lib.cuCtxDestroy_v2(None))


def two_contexts():
    w = World()
    stream, event = new("cuStreamCreate", 0), new("cuEventCreate", 0)
    new("cuCtxCreate_v2", 0, 0)
    say("another context's function", launch(w.put, 1, 1, w.args))
    say("another context's function and stream", launch(w.put, 1, 1, w.args, stream=stream))
    say("record another context's event", lib.cuEventRecord(event, None))
    say("wait for another context's event", lib.cuStreamWaitEvent(None, event, 0))
    say("synchronize another context's stream", lib.cuStreamSynchronize(stream))
    say("copy to another context's memory", lib.cuMemcpyHtoD_v2(w.out, bytes(4), size_t(4)))
    say("free another context's memory", lib.cuMemFree_v2(w.out))


def streams():
    World()
    least, greatest = C.c_int(), C.c_int()
    call("cuCtxGetStreamPriorityRange", C.byref(least), C.byref(greatest))
    say("priorities", f"{least.value} {greatest.value}")
    for priority in [-100, 100]:
        say(f"priority {priority}", last("cuStreamGetPriority", new("cuStreamCreateWithPriority", 0, priority)))
    say("stream flags 2", made("cuStreamCreate", 2))
    for handle in [0, 1, 2]:
        say(f"destroy stream {handle}", lib.cuStreamDestroy_v2(ptr(handle)))
        say(f"flags of stream {handle}", last("cuStreamGetFlags", ptr(handle)))
    stream = new("cuStreamCreate", 0)
    for i in range(18):
        value = blob("")
        say(f"stream attribute {i}", lib.cuStreamGetAttribute(stream, i, value) or value.raw[:4].hex())
        say(f"stream attribute {i}, set back", lib.cuStreamSetAttribute(stream, i, value))
    for policy in [0, 4, 5]:
        say(f"synchronization policy {policy}", lib.cuStreamSetAttribute(stream, 3, blob("<I", policy)))
    for flags in [4, 8]:
        say(f"event flags {flags}", made("cuEventCreate", flags))
    event = new("cuEventCreate", 0)
    say("record null", lib.cuEventRecord(None, None))
    say("destroy a null event", lib.cuEventDestroy_v2(None))
    for flags in [1, 2]:
        say(f"record with flags {flags}", lib.cuEventRecordWithFlags(event, stream, flags))
        say(f"wait with flags {flags}", lib.cuStreamWaitEvent(stream, event, flags))
    say("null host function", lib.cuLaunchHostFunc(stream, None, None))
    say("callback flags 1", lib.cuStreamAddCallback(stream, NOTHING, None, 1))


def after_a_fault():
    w = World()
    stream, event, seen = new("cuStreamCreate", 0), new("cuEventCreate", 0), []
    launch(w.k("trapping"), 1, 1, w.args, stream=stream)
    lib.cuCtxSynchronize()
    for case, code in [("launch", launch(w.put, 1, 1, w.args)), ("query", lib.cuStreamQuery(stream)),
                       ("event query", lib.cuEventQuery(event)), ("free", lib.cuMemFree_v2(w.out)),
                       ("host function", lib.cuLaunchHostFunc(stream, HOST_FN(seen.append), None)),
                       ("cuCtxGetDevice", made("cuCtxGetDevice")), ("cuCtxGetCurrent", made("cuCtxGetCurrent")),
                       ("device attribute", made("cuDeviceGetAttribute", 1, 0)),
                       ("destroy a stream", lib.cuStreamDestroy_v2(stream)),
                       ("destroy an event", lib.cuEventDestroy_v2(event)), ("unload", lib.cuModuleUnload(w.module))]:
        say(f"after a fault: {case}", code)
    say("after a fault: reset", lib.cuDevicePrimaryCtxReset_v2(0))


def pointer_attributes():
    w = World()
    pageable, registered = mmap.mmap(-1, 4096), mmap.mmap(-1, 4096)
    at = lambda memory: C.addressof(C.c_char.from_buffer(memory))
    call("cuMemHostRegister_v2", ptr(at(registered)), size_t(4096), 0)
    for kind, base in [("device", alloc(1000).value), ("pinned", new("cuMemAllocHost_v2", size_t(1000)).value),
                       ("managed", new("cuMemAllocManaged", size_t(1000), 1).value), ("registered", at(registered)),
                       ("pooled", new("cuMemAllocAsync", size_t(1000), None).value), ("pageable", at(pageable))]:
        show = {base: "base", base + 8: "same", w.context.value: "context"}
        text = lambda value, show=show: show.get(value, str(value) if value < 1 << 32 else "handle")
        ids = [1, 2, 3, 4, 6, 8, 9, 11, 12, 13, 16]
        values = [u64() for _ in ids]
        codes = [lib.cuPointerGetAttribute(C.byref(v), i, u64(base + 8)) for i, v in zip(ids, values)]
        say(f"{kind} pointer", " ".join(f"error{c}" if c else text(v.value) for c, v in zip(codes, values)))
        values = [u64() for _ in ids]
        code = lib.cuPointerGetAttributes(len(ids), (C.c_int * len(ids))(*ids), cu.params(*values), u64(base + 8))
        say(f"{kind} pointer, all at once", code or " ".join(text(v.value) for v in values))
        say(f"{kind} address range", made("cuMemGetAddressRange_v2", None, u64(base + 8)))
        say(f"{kind} device pointer", made("cuMemHostGetDevicePointer_v2", ptr(base), 0))
        say(f"{kind} host flags", first("cuMemHostGetFlags", ptr(base)))
        say(f"{kind} memset", lib.cuMemsetD8_v2(u64(base), 0, size_t(8)))
        say(f"{kind} as HtoD's target", lib.cuMemcpyHtoD_v2(u64(base), bytes(8), size_t(8)))
        say(f"{kind} as HtoD's source", lib.cuMemcpyHtoD_v2(w.out, ptr(base), size_t(8)))
        say(f"{kind} as DtoD's source", lib.cuMemcpyDtoD_v2(w.out, u64(base), size_t(8)))
        say(f"{kind} prefetch", lib.cuMemPrefetchAsync(u64(base), size_t(8), 0, None))
        say(f"{kind} advise", lib.cuMemAdvise(u64(base), size_t(8), 1, 0))
        say(f"{kind} attach", lib.cuStreamAttachMemAsync(None, u64(base), size_t(0), 1))
        say(f"{kind} register", lib.cuMemHostRegister_v2(ptr(base), size_t(8), 0))
        say(f"{kind} unregister", lib.cuMemHostUnregister(ptr(base)))
        say(f"{kind} cuMemFreeHost", lib.cuMemFreeHost(ptr(base)))
        say(f"{kind} cuMemFree", lib.cuMemFree_v2(u64(base)))


def allocations():
    w = World()
    say("allocate to null", lib.cuMemAlloc_v2(None, size_t(1)))
    say("0 pinned bytes", first("cuMemAllocHost_v2", size_t(0), kind=u64))
    say("0 bytes from cuMemHostAlloc", first("cuMemHostAlloc", size_t(0), 0, kind=u64))
    say("pinned flags 8", made("cuMemHostAlloc", size_t(1), 8))
    say("0 managed bytes", first("cuMemAllocManaged", size_t(0), 1, kind=u64))
    for flags in [0, 2, 4]:
        say(f"managed flags {flags}", made("cuMemAllocManaged", size_t(1), flags))
    say("free null pinned memory", lib.cuMemFreeHost(None))
    say("register null", lib.cuMemHostRegister_v2(None, size_t(8), 0))
    say("register 0 bytes", lib.cuMemHostRegister_v2(blob(""), size_t(0), 0))
    for width, height, element in [(1, 1, 4), (513, 2, 16), (1, 1, 1), (1, 1, 3), (0, 1, 4)]:
        pitch = size_t()
        say(f"pitch of {width} x {height}, element {element}",
            made("cuMemAllocPitch_v2", C.byref(pitch), size_t(width), size_t(height), element) or str(pitch.value))
    say("copy 0 bytes between nulls", lib.cuMemcpyHtoD_v2(u64(0), None, size_t(0)))
    say("copy from null", lib.cuMemcpyHtoD_v2(w.out, None, size_t(4)))
    say("copy to null", lib.cuMemcpyDtoH_v2(None, w.out, size_t(4)))
    say("copy host to host", lib.cuMemcpy(blob(""), blob(""), size_t(4)))
    say("set 0 bytes at null", lib.cuMemsetD8_v2(u64(0), 0, size_t(0)))
    say("set misaligned words", lib.cuMemsetD32_v2(u64(w.out.value + 2), 0, size_t(1)))
    say("set past the end", lib.cuMemsetD32_v2(w.out, 0, size_t(1025)))
    for pitch, width, height in [(8, 4, 2), (8, 4, 1), (18, 4, 2), (2048, 4, 3)]:
        say(f"set {width} words x {height} at pitch {pitch}",
            lib.cuMemsetD2D32_v2(w.out, size_t(pitch), 0, size_t(width), size_t(height)))
    a, b = w.out.value, alloc(4096).value
    for case, p in [("rows", copy3d(a, b, (16, 2, 2), (32, 4), (16, 2))), ("one row", copy3d(a, b, (16, 1, 1))),
                    ("empty", copy3d(a, b, (16, 0, 1))), ("no pitch", copy3d(a, b, (16, 2, 1))),
                    ("short pitch", copy3d(a, b, (16, 2, 1), (8, 2), (16, 2))),
                    ("one row, short pitch", copy3d(a, b, (16, 1, 1), (8, 1), (16, 1))),
                    ("no height", copy3d(a, b, (16, 2, 1), (16, 0), (16, 0))),
                    ("no height, two layers", copy3d(a, b, (16, 2, 2), (16, 0), (16, 0))),
                    ("short height", copy3d(a, b, (16, 2, 2), (16, 1), (16, 2))),
                    ("offset past the pitch", copy3d(a, b, (16, 2, 1), (16, 2), (16, 2), (4, 0, 0))),
                    ("offset past the height", copy3d(a, b, (16, 2, 2), (16, 2), (16, 2), (0, 1, 0))),
                    ("past the end", copy3d(a, b, (16, 3, 1), (2048, 3), (16, 3))),
                    ("memory type 9", copy3d(a, b, (16, 1, 1), kinds=(9, 2)))]:
        say(f"3D copy: {case}", lib.cuMemcpy3D_v2(p))


def pools():
    World()
    default = new("cuDeviceGetDefaultMemPool", 0)
    say("pool attributes", " ".join(str(last("cuMemPoolGetAttribute", default, i, kind=u64)) for i in range(10)))
    say("0 bytes from a pool", first("cuMemAllocAsync", size_t(0), None, kind=u64))
    say("free null in order", lib.cuMemFreeAsync(u64(0), None))
    say("free cuMemAlloc's in order", lib.cuMemFreeAsync(alloc(8), None))
    block = new("cuMemAllocAsync", size_t(1000), None, kind=u64)
    say("used", last("cuMemPoolGetAttribute", default, 7, kind=u64))
    say("free in order", lib.cuMemFreeAsync(block, None))
    say("free in order again", lib.cuMemFreeAsync(block, None))
    call("cuCtxSynchronize")
    say("reserved, used and its peak", " ".join(last("cuMemPoolGetAttribute", default, i, kind=u64) for i in [5, 7, 8]))
    for attribute, value in [(8, 1), (8, 0), (7, 0), (4, 99)]:
        say(f"set pool attribute {attribute} = {value}",
            lib.cuMemPoolSetAttribute(default, attribute, C.byref(u64(value))))
    say("destroy the default pool", lib.cuMemPoolDestroy(default))
    say("destroy a null pool", lib.cuMemPoolDestroy(None))
    for case, kind, place, device in [("good", 1, 1, 0), ("type 0", 0, 1, 0), ("place 0", 1, 0, 0),
                                      ("device 99", 1, 1, 99)]:
        say(f"create a pool: {case}", made("cuMemPoolCreate", blob("<4I", kind, 0, place, device)))
    small = new("cuMemPoolCreate", blob("<4IQQ", 1, 0, 1, 0, 0, 32 * MIB))
    say("over a pool's size", made("cuMemAllocFromPoolAsync", size_t(256 * MIB), small, None))
    say("pool's access", first("cuMemPoolGetAccess", small, blob("<2I", 1, 0)))
    say("deny a pool's own device", lib.cuMemPoolSetAccess(small, blob("<3I", 1, 0, 0), size_t(1)))


def mappings():
    w = World()
    prop, size = blob("<4I", 1, 0, 1, 0), size_t(2 * MIB)
    say("granularity", first("cuMemGetAllocationGranularity", prop, 0, kind=size_t))
    say("reserve 1000 bytes", made("cuMemAddressReserve", size_t(1000), size_t(0), u64(0), u64(0)))
    say("create 4096 bytes", made("cuMemCreate", size_t(4096), prop, u64(0)))
    base = new("cuMemAddressReserve", size_t(4 * MIB), size_t(0), u64(0), u64(0), kind=u64)
    alias, handle = u64(base.value + 2 * MIB), new("cuMemCreate", size, prop, u64(0), kind=u64)
    for case, address in [("first", base), ("again", base), ("alias", alias)]:
        say(f"map: {case}", lib.cuMemMap(address, size, size_t(0), handle, u64(0)))
    say("set access", lib.cuMemSetAccess(base, size_t(4 * MIB), blob("<3I", 1, 0, 3), size_t(1)))
    say("release while mapped", lib.cuMemRelease(handle))
    launch(w.put, 1, 1, cu.params(base, C.c_uint(8)))
    say("read through the alias", w.stored(alias))
    say("set across two mappings", lib.cuMemsetD8_v2(base, 0, size_t(4 * MIB)))
    say("free a mapped range", lib.cuMemAddressFree(base, size_t(4 * MIB)))
    say("unmap both", lib.cuMemUnmap(base, size_t(4 * MIB)))
    say("free the range", lib.cuMemAddressFree(base, size_t(4 * MIB)))


def managed_hints():
    World()
    base, size = new("cuMemAllocManaged", size_t(8192), 1, kind=u64), size_t(8192)

    def read(attribute):
        value = blob("")
        return lib.cuMemRangeGetAttribute(value, size_t(4), attribute, base, size) or struct.unpack_from("i", value)[0]

    say("hints at first", str([read(i) for i in range(1, 5)]))
    for advice, device in [(1, 0), (3, -1), (5, 0), (9, 0), (3, 99)]:
        say(f"advice {advice} for {device}", lib.cuMemAdvise(base, size, advice, device))
    say("prefetch", lib.cuMemPrefetchAsync(base, size, 0, None))
    say("prefetch to device 99", lib.cuMemPrefetchAsync(base, size, 99, None))
    say("hints after", str([read(i) for i in range(1, 5)]))
    say("attach singly to the legacy stream", lib.cuStreamAttachMemAsync(None, base, size_t(0), 4))
    say("attach a part", lib.cuStreamAttachMemAsync(None, base, size_t(8), 1))


main(contexts, two_contexts, streams, after_a_fault, pointer_attributes, allocations, pools, mappings, managed_hints)
