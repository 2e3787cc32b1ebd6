#!/usr/bin/env python3
"""Prints the driver's answers about attributes, occupancy, modules, libraries and linking."""
import ctypes as C
import struct

import cu
from cu import launch, launch_ex, lib, new, ptr, size_t, u64
from edges import HEAD, PTX, World, blob, first, last, made, main, say

HALF = struct.unpack("<I", struct.pack("<f", 0.5))[0]
TWO = struct.unpack("<I", struct.pack("<f", 2))[0]


def halves(handle):
    return [handle.value & 0xFFFFFFFF, handle.value >> 32]


def config(grid, block, cluster=None):
    table = (cu.Attr * 1)(cu.Attr(4, 0, (C.c_uint * 16)(cluster or 0, 1, 1)))
    return C.byref(cu.Config((grid, 1, 1), (block, 1, 1), 0, None, table, int(cluster is not None)))


def launch_attributes():
    w = World()
    for i, values in [(2, [2]), (3, [0, 1, 5]), (5, [1, 2, 3]), (6, [1, 2]), (9, [0x0301, 0x0400, 4]), (10, [1, 2]),
                      (13, [0, 1, 2]), (14, [0, 100, 101, -1, -2]), (15, [0]), (16, [1, 2]), (17, [0])]:
        for value in values:
            say(f"launch attribute {i} = {value}", launch_ex(w.put, 1, 1, w.args, [(i, [value])]))
    for case, tail in [("good", [256, 0, HALF, 2, 1]), ("ratio 2", [256, 0, TWO, 2, 1]), ("empty", [0, 0, 0, 0, 0]),
                       ("hit 3", [256, 0, HALF, 3, 1]), ("miss persisting", [256, 0, HALF, 2, 2]),
                       ("1 GiB", [1 << 30, 0, HALF, 2, 1])]:
        say(f"access window, {case}", launch_ex(w.put, 1, 1, w.args, [(1, halves(w.out) + tail)]))
    for i in [7, 12]:
        for case, event, flags in [("untimed", new("cuEventCreate", 2), 0), ("timed", new("cuEventCreate", 0), 0),
                                   ("null", u64(0), 0), ("external", new("cuEventCreate", 2), 1)]:
            say(f"launch attribute {i}, {case} event", launch_ex(w.put, 1, 1, w.args, [(i, [*halves(event), flags])]))
    for cluster, preferred in [(2, 4), (2, 3), (2, 16), (0, 2)]:
        attrs = [(4, [cluster, 1, 1])] * bool(cluster) + [(11, [preferred, 1, 1])]
        say(f"grid 8, cluster {cluster}, preferred {preferred}", launch_ex(w.put, 8, 32, w.args, attrs))
    say("cluster given twice, bad then good", launch_ex(w.put, 4, 32, w.args, [(4, [3, 1, 1]), (4, [2, 1, 1])]))
    say("cluster given twice, good then bad", launch_ex(w.put, 4, 32, w.args, [(4, [2, 1, 1]), (4, [3, 1, 1])]))
    say("cooperative clusters", launch_ex(w.put, 2, 32, w.args, [(2, [1]), (4, [2, 1, 1])]))
    say("bad cluster and block 1025", launch_ex(w.put, 5, 1025, w.args, [(4, [2, 1, 1])]))
    say("bad cluster and no arguments", launch_ex(w.put, 5, 1, None, [(4, [2, 1, 1])]))
    for size in [2, 4]:
        say(f"maxclusterrank 2, cluster {size}", launch_ex(w.k("ranked"), 4, 32, w.args, [(4, [size, 1, 1])]))
    say("reqntid (64, 2), block 1", launch(w.k("exact"), 1, 1, w.args))
    say("null attribute list", lib.cuLaunchKernelEx(
        C.byref(cu.Config((1, 1, 1), (1, 1, 1), 0, None, None, 1)), w.put, w.args, None))


def argument_lists():
    w = World()
    data, sizes = blob("<QI", w.out.value, 9), [size_t(0), size_t(4), size_t(12)]
    zero, four, twelve = map(C.addressof, sizes)
    extra = lambda *words: (ptr * 5)(*words)
    for case, table in [("empty", extra()), ("0 bytes", extra(1, C.addressof(data), 2, zero)),
                        ("4 bytes", extra(1, C.addressof(data), 2, four)), ("unknown key", extra(9, 0))]:
        say(f"no parameters, extra: {case}", launch(w.k("empty"), 1, 1, extra=table))
    say("no parameters, both", launch(w.k("empty"), 1, 1, w.args, extra=extra()))
    say("kernelParams and an empty extra", launch(w.put, 1, 1, w.args, extra=extra()))
    say("extra without a buffer", launch(w.put, 1, 1, extra=extra(2, twelve)))
    say("extra, size first", launch(w.put, 1, 1, extra=extra(2, twelve, 1, C.addressof(data))))


def old_launches():
    w = World()
    f = w.k("put2")
    say("cuLaunch with nothing set", lib.cuLaunch(w.k("empty")))
    say("block shape 0", lib.cuFuncSetBlockShape(f, 0, 1, 1))
    say("block shape 1025", lib.cuFuncSetBlockShape(f, 1025, 1, 1))
    say("block shape 1", lib.cuFuncSetBlockShape(f, 1, 1, 1))
    say("shared size 49153", lib.cuFuncSetSharedSize(f, 49153))
    say("shared size 0", lib.cuFuncSetSharedSize(f, 0))
    say("cuParamSetv", lib.cuParamSetv(f, 0, C.byref(w.out), 8))
    say("cuParamSetf", lib.cuParamSetf(f, 8, C.c_float(1)))
    say("cuParamSetSize 40000", lib.cuParamSetSize(f, 40000))
    for size in [16, 12]:
        say(f"cuParamSetSize {size}", lib.cuParamSetSize(f, size))
        say(f"cuParamSetSize {size}, cuLaunch", lib.cuLaunch(f))


def implied_shapes():
    w = World()
    for directive, register in [(".reqntid 64, 2, 1", "%ntid.x"), (".reqntid 64, 2, 1", "%nctaid.x"),
                                (".reqnctapercluster 2, 1, 1", "%cluster_nctaid.x"), ("", "%envreg2")]:
        f = cu.function(cu.load(HEAD + f""".visible .entry f(.param .u64 out) {directive} {{ .reg .b64 a; .reg .b32 x;
            ld.param.u64 a, [out]; mov.u32 x, {register}; st.global.u32 [a], x; ret; }}"""), "f")
        say(f"grid 4 block 1 {directive}: {register}", launch(f, 4, 1, cu.params(w.out)) or w.stored())


def multi_device():
    w = World()
    stream = new("cuStreamCreate", 0)
    entry = lambda s: struct.pack("<Q7I4xQQ", w.put.value, 1, 1, 1, 1, 1, 1, 0, s, C.addressof(w.args))
    for case, entries, count, flags in [
        ("one", entry(stream.value), 1, 0), ("none", entry(stream.value), 0, 0), ("null", None, 1, 0),
        ("flags 3", entry(stream.value), 1, 3), ("flags 4", entry(stream.value), 1, 4),
        ("default stream", entry(0), 1, 0), ("same device twice", entry(stream.value) * 2, 2, 0),
    ]:
        say(f"multi-device: {case}", lib.cuLaunchCooperativeKernelMultiDevice(entries, count, flags))


def function_attributes():
    w = World()
    for name in ["put", "bounded", "exact", "paired", "tiled"]:
        values = [first("cuFuncGetAttribute", i, w.k(name)) for i in [0, 1, 3, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]]
        say(f"attributes of {name}", " ".join(map(str, values)))
    say("function attribute 99", first("cuFuncGetAttribute", 99, w.put))
    for i, values in [(0, [1]), (8, [-1, 0]), (9, [-2, -1, 100, 101]), (10, [1]), (11, [-1, 64, 2]), (14, [2]),
                      (15, [2, 3]), (99, [0])]:
        for value in values:
            say(f"set function attribute {i} = {value}", lib.cuFuncSetAttribute(w.put, i, value))
    say("only a cluster width set, launch", launch(w.put, 4, 1, w.args))
    for i in [12, 13]:
        say(f"set function attribute {i} = 1", lib.cuFuncSetAttribute(w.put, i, 1))
    for grid in [4, 3]:
        say(f"cluster 2 set, grid {grid}", launch(w.put, grid, 1, w.args))
    for value in [2, 4]:
        say(f"reqnctapercluster 2, set width {value}", lib.cuFuncSetAttribute(w.k("paired"), 11, value))
    for size in [216065, 216064]:
        say(f"static 16384, opt in to {size}", lib.cuFuncSetAttribute(w.k("tiled"), 8, size))
    for value in [3, 4]:
        say(f"cache config {value}", lib.cuFuncSetCacheConfig(w.put, value))
        say(f"shared config {value - 1}", lib.cuFuncSetSharedMemConfig(w.put, value - 1))
    say("parameter size not wanted", lib.cuFuncGetParamInfo(w.put, size_t(0), C.byref(size_t()), None))
    say("attribute of null", first("cuFuncGetAttribute", 0, None))


def occupancy():
    w = World()
    count = new("cuDeviceGetAttribute", 16, 0, kind=C.c_int).value
    for name, block, shared in [("put", 0, 0), ("put", -1, 0), ("put", 1025, 0), ("put", 128, 49153), ("put", 1, 0),
                                ("bounded", 256, 0), ("tiled", 32, 0)]:
        say(f"occupancy of {name}, block {block} shared {shared}",
            first("cuOccupancyMaxActiveBlocksPerMultiprocessor", w.k(name), block, size_t(shared)))
    say("occupancy flags 2", first("cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags", w.put, 32, size_t(0), 2))
    for name, shared, limit in [("put", 0, 0), ("put", 0, 200), ("put", 0, 1000), ("put", 49152, 256), ("put", 0, -1),
                                ("put", 60000, 0), ("bounded", 0, 0)]:
        grid, block = C.c_int(), C.c_int()
        code = lib.cuOccupancyMaxPotentialBlockSize(
            C.byref(grid), C.byref(block), w.k(name), None, size_t(shared), limit)
        say(f"best block of {name}, shared {shared} limit {limit}", code or f"{grid.value // count} x {block.value}")
    say("shared memory for 8 blocks with 16384 static",
        first("cuOccupancyAvailableDynamicSMemPerBlock", w.k("tiled"), 8, 128, kind=size_t))
    for blocks, block in [(1, 128), (7, 128), (8, 128), (16, 128), (17, 128), (0, 128), (1, 0)]:
        say(f"shared memory for {blocks} blocks of {block}",
            first("cuOccupancyAvailableDynamicSMemPerBlock", w.put, blocks, block, kind=size_t))
    for name in ["put", "paired", "ranked"]:
        say(f"largest cluster of {name}", first("cuOccupancyMaxPotentialClusterSize", w.k(name), config(16, 32)))
    for cluster in [None, 2, 16]:
        say(f"active clusters of {cluster}", made("cuOccupancyMaxActiveClusters", w.put, config(16, 32, cluster)))


def modules():
    w = World()
    address, size = u64(), size_t()
    say("global", lib.cuModuleGetGlobal_v2(C.byref(address), C.byref(size), w.module, b"counter"))
    say("global's size and value", f"{size.value} {w.stored(address)}")
    say("free a global", lib.cuMemFree_v2(address))
    say("copy past a global", lib.cuMemcpyHtoD_v2(address, bytes(8), size_t(8)))
    say("global, nothing wanted", lib.cuModuleGetGlobal_v2(None, None, w.module, b"counter"))
    say("missing global", made("cuModuleGetGlobal_v2", None, w.module, b"absent"))
    say("function of null", made("cuModuleGetFunction", None, b"put"))
    say("function named null", made("cuModuleGetFunction", w.module, None))
    say("function count", first("cuModuleGetFunctionCount", w.module))
    say("same function twice", str(w.k("put").value == w.put.value))
    say("load null", made("cuModuleLoadData", None))
    say("load a missing file", made("cuModuleLoad", b"/no/such/file.ptx"))
    say("load sm_100", made("cuModuleLoadData", PTX.replace("8.3", "8.7").replace("sm_90", "sm_100").encode()))
    say("load sm_90a", made("cuModuleLoadData", PTX.replace("sm_90", "sm_90a").encode()))
    say("load with option 999", made("cuModuleLoadDataEx", PTX.encode(), 1, (C.c_int * 1)(999), (ptr * 1)()))
    log = C.create_string_buffer(256)
    values = (ptr * 2)(C.addressof(log), 256)
    say("load with a log", made("cuModuleLoadDataEx", (HEAD + "frob").encode(), 2, (C.c_int * 2)(5, 6), values))
    say("log filled, size beyond its text", f"{bool(log.value)} {(values[1] or 0) - len(log.value)}")
    say("unload null", lib.cuModuleUnload(None))


def libraries():
    w = World()
    library = new("cuLibraryLoadData", PTX.encode(), None, None, 0, None, None, 0)
    kernel = new("cuLibraryGetKernel", library, b"put")
    function = new("cuKernelGetFunction", kernel)
    say("missing library kernel", made("cuLibraryGetKernel", library, b"absent"))
    say("kernel count", first("cuLibraryGetKernelCount", library))
    say("launch a CUkernel", launch(kernel, 1, 1, w.value(3)))
    say("launch a CUkernel, stored", w.stored())
    say("set a function attribute of a CUkernel", lib.cuFuncSetAttribute(kernel, 9, 50))
    say("parameters of a CUkernel", lib.cuFuncGetParamInfo(kernel, size_t(0), C.byref(size_t()), C.byref(size_t())))
    say("kernel attribute of a function", first("cuKernelGetAttribute", 0, function, 0))
    say("function attribute of a CUkernel", first("cuFuncGetAttribute", 0, kernel))
    say("occupancy of a CUkernel", first("cuOccupancyMaxActiveBlocksPerMultiprocessor", kernel, 1024, size_t(0)))
    say("opt a CUkernel in", lib.cuKernelSetAttribute(8, 60000, kernel, 0))
    say("its function's limit", first("cuFuncGetAttribute", 8, function))
    say("opt its function in", lib.cuFuncSetAttribute(function, 8, 70000))
    say("opt the CUkernel in again", lib.cuKernelSetAttribute(8, 80000, kernel, 0))
    say("both limits", f"{first('cuKernelGetAttribute', 8, kernel, 0)} {first('cuFuncGetAttribute', 8, function)}")
    say("kernel attribute on device 99", first("cuKernelGetAttribute", 0, kernel, 99))
    for call in ["cuLibraryGetGlobal", "cuLibraryGetManaged"]:
        for name in ["counter", "both"]:
            say(f"{call} {name}", made(call, None, library, name.encode()))
    say("unload a library's module", lib.cuModuleUnload(new("cuLibraryGetModule", library)))
    say("unload a library", lib.cuLibraryUnload(library))
    say("unload a null library", lib.cuLibraryUnload(None))
    for case, text in [("text that is not PTX", "hello"), ("bad PTX", HEAD + ".visible .entry f() { frob; }")]:
        library = ptr()
        say(f"library of {case}", lib.cuLibraryLoadData(C.byref(library), text.encode(), None, None, 0, None, None, 0))
        say(f"library of {case}, kernel", made("cuLibraryGetKernel", library, b"f"))
    say("library of bad PTX, with a log", made(
        "cuLibraryLoadData", text.encode(), (C.c_int * 2)(5, 6), (ptr * 2)(C.addressof(log := blob("")), 256), 2,
        None, None, 0) or str(bool(log.value)))


def linking():
    w = World()
    callee = HEAD + ".visible .func (.param .b32 r) seven() { st.param.b32 [r], 7; ret; }"
    caller = HEAD + """.extern .func (.param .b32 r) seven();
        .visible .entry f(.param .u64 out) { .reg .b64 a; .reg .b32 x; .param .b32 r; call (r), seven, ();
         ld.param.b32 x, [r]; ld.param.u64 a, [out]; st.global.u32 [a], x; ret; }"""
    for case, kind, texts in [("two parts", 1, [caller, callee]), ("undefined", 1, [caller]), ("nothing", 1, []),
                              ("defined twice", 1, [callee, callee]), ("not PTX", 1, ["hello"]),
                              ("syntax error", 1, [HEAD + "frob"]), ("input type 99", 99, [callee])]:
        state, image = ptr(), ptr()
        cu.call("cuLinkCreate_v2", 0, None, None, C.byref(state))
        added = [lib.cuLinkAddData_v2(state, kind, t.encode(), size_t(len(t) + 1), b"part", 0, None, None)
                 for t in texts]
        say(f"link {case}", max(added, default=0) or lib.cuLinkComplete(state, C.byref(image), C.byref(size_t())))
        if case == "two parts":
            launch(cu.function(new("cuModuleLoadData", image), "f"), 1, 1, cu.params(w.out))
            say("linked kernel stored", w.stored())
            say("link a missing file", lib.cuLinkAddFile_v2(state, 1, b"/no/such/file.ptx", 0, None, None))
        cu.call("cuLinkDestroy", state)


def entry_points():
    for name, version, flags in [(b"cuInit", 13000, 0), (b"cuAbsent", 13000, 0), (b"cuLaunchKernelEx", 10000, 0),
                                 (b"cuMemAlloc_v2", 13000, 0), (b"cuInit", 99000, 0), (b"cuInit", 13000, 8)]:
        address, status = ptr(), C.c_int(-1)
        code = lib.cuGetProcAddress_v2(name, C.byref(address), version, u64(flags), C.byref(status))
        say(f"look up {name.decode()} {version} {flags}", code or f"{bool(address)} {status.value}")
    say("name of error 12345", last("cuGetErrorName", 12345, kind=C.c_char_p))


main(launch_attributes, argument_lists, old_launches, implied_shapes, multi_device, function_attributes, occupancy,
     modules, libraries, linking, entry_points)
