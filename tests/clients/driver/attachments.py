"""Prints what `cuCtxAttach` and `cuCtxDetach` answer. `attachments.tsv` is an H200's."""

import ctypes as C

lib = C.CDLL("libcuda.so.1")
names = {None: "none"}


def say(what: str, status: int) -> None:
    current = C.c_void_p()
    lib.cuCtxGetCurrent(C.byref(current))
    print(what, status, names.get(current.value, "other"), sep="\t")


def context(name: str, make) -> C.c_void_p:
    made = C.c_void_p()
    assert make(C.byref(made)) == 0
    names[made.value] = name
    return made


out = C.c_void_p()
lib.cuInit(0)
say("attach with no context", lib.cuCtxAttach(C.byref(out), 0))
say("detach null", lib.cuCtxDetach(None))
first = context("first", lambda it: lib.cuCtxCreate_v2(it, 0, 0))
say("attach with flags", lib.cuCtxAttach(C.byref(out), 1))
say("attach into null", lib.cuCtxAttach(None, 0))
say("detach null beside a context", lib.cuCtxDetach(None))
say("attach", lib.cuCtxAttach(C.byref(out), 0))
print("attached to", names[out.value], sep="\t")
second = context("second", lambda it: lib.cuCtxCreate_v2(it, 0, 0))
say("detach another", lib.cuCtxDetach(first))
say("detach the last user", lib.cuCtxDetach(second))
say("detach one of two users", lib.cuCtxDetach(first))
say("wait", lib.cuCtxSynchronize())
say("detach the other", lib.cuCtxDetach(first))
say("wait", lib.cuCtxSynchronize())
primary = context("primary", lambda it: lib.cuDevicePrimaryCtxRetain(it, 0))
lib.cuCtxPushCurrent_v2(primary)
say("attach to the primary", lib.cuCtxAttach(C.byref(out), 0))
for _ in range(2):
    say("detach the primary", lib.cuCtxDetach(primary))
    say("wait", lib.cuCtxSynchronize())
