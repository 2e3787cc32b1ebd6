"""What the `edge_*.py` programs share: a module of small kernels, and a way to print one answer a line.

A program is a list of groups. Each runs in its own process, so that one cannot disturb the next.
"""
import ctypes as C
import struct
import subprocess
import sys

import cu
from cu import call, error_name, lib, new, ptr, size_t, u64

HEAD = ".version 8.3\n.target sm_90\n.address_size 64\n"
STORE = """(.param .u64 out, .param .u32 v) %s {
 .reg .b64 a; .reg .b32 x; %s
 ld.param.u64 a, [out]; ld.param.u32 x, [v]; st.global.u32 [a], x; ret; }
"""
PTX = HEAD + ".visible .global .u32 counter = 5;\n.visible .global .attribute(.managed) .u32 both = 6;\n" + "".join(
    f".visible .entry {name}" + STORE % (directive, body) for name, directive, body in [
        ("put", "", ""), ("put2", "", ""), ("bounded", ".maxntid 100, 1, 1", ""), ("exact", ".reqntid 64, 2, 1", ""),
        ("paired", ".reqnctapercluster 2, 1, 1", ""), ("ranked", ".maxntid 256 .maxclusterrank 2", ""),
        ("tiled", "", ".shared .align 4 .b8 s[16384]; st.volatile.shared.u32 [s], 1;"), ("trapping", "", "trap;"),
    ]) + ".visible .entry empty() { ret; }\n"
HOST_FN = C.CFUNCTYPE(None, ptr)
NOTHING = HOST_FN(lambda _: None)


class World:
    """A context with the module loaded, and a word of device memory that `put` stores to."""

    def __init__(self):
        cu.start()
        self.context, self.module, self.out = new("cuCtxGetCurrent"), cu.load(PTX), cu.alloc(4096)
        self.put, self.args = self.k("put"), self.value(7)

    def k(self, name):
        return cu.function(self.module, name)

    def value(self, v):
        return cu.params(self.out, C.c_uint(v))

    def stored(self, address=None):
        value = C.c_uint()
        call("cuCtxSynchronize")
        call("cuMemcpyDtoH_v2", C.byref(value), address or self.out, size_t(4))
        return str(value.value)

    def node(self, v=7, func=None):
        table = self.value(v)
        p = cu.NodeParams(func or self.put, (1, 1, 1), (1, 1, 1), 0, C.cast(table, ptr), None)
        p.keep = table
        return C.byref(p)


def say(case, answer):
    print(f"{case}\t{error_name(answer) if isinstance(answer, int) else answer}", flush=True)


def first(name, *args, kind=C.c_int):
    """The error, or else the result, of a function whose first parameter receives it."""
    out = kind()
    return getattr(lib, name)(C.byref(out), *args) or str(out.value)


def last(name, *args, kind=C.c_int):
    """The error, or else the result, of a function whose last parameter receives it."""
    out = kind()
    return getattr(lib, name)(*args, C.byref(out)) or str(out.value)


def made(name, *args):
    """The code of a function whose first parameter receives a handle."""
    return getattr(lib, name)(C.byref(u64()), *args)


def blob(form, *values):
    return C.create_string_buffer(struct.pack(form, *values), 256)


def copy3d(src, dst, extent, src_pitch=(0, 0), dst_pitch=(0, 0), src_at=(0, 0, 0), kinds=(2, 2)):
    side = "4Q I4x 4Q 2Q"
    return blob(f"<{side} {side} 3Q", *src_at, 0, kinds[0], src, src, 0, 0, *src_pitch,
                0, 0, 0, 0, kinds[1], dst, dst, 0, 0, *dst_pitch, *extent)


def main(*groups):
    for group in groups:
        if not sys.argv[1:]:
            if subprocess.run([sys.executable, sys.argv[0], group.__name__], check=False).returncode:
                say(group.__name__, "stopped")
        elif sys.argv[1] == group.__name__:
            group()
