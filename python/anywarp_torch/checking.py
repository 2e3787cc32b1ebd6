"""What `anywarp check` is told of an operator: its bytes, which of its results are unset, and its line of Python."""

import atexit
import contextlib
import itertools
import os
import re
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

import torch
from torch import Tensor

from . import CHECKED, driver, host, schemas, views
from .driver import Access, Region
from .schemas import Arguments, Parameter, Role, Schema

#: The operators that replace a tensor's values unseen.
_OVERWRITING = {
    *("fill", "zero", "copy", "uniform", "normal", "random", "bernoulli", "exponential", "cauchy", "geometric"),
    "log_normal",
}
#: Those that only move values, and the parameters that they move. An unset value may be moved, and stays unset.
_MOVING = {
    "copy": {"src"},
    "cat": {"tensors"},
    "where": {"self", "other"},
    "_index_put_impl": {"self", "values"},
    "scatter": {"self", "src"},
    **{family: {"self", "source"} for family in ("index_copy", "masked_scatter", "put")},
    **{family: {"self"} for family in ("index", "index_select", "gather", "take", "masked_select", "flip", "roll")},
    **{family: {"self"} for family in ("masked_fill", "index_fill", "tril", "triu")},
}
#: Gradients that take `self` only for its shape.
_SHAPED_BY_SELF = re.compile(r".*(_pool[23]d|_pad[123]d|nll_loss).*_backward")
_SITE = os.path.dirname(os.path.dirname(torch.__file__))
_LIBRARIES = (os.path.dirname(__file__) + os.sep, os.path.join(_SITE, "torch", ""), "<")


def _moved(schema: Schema, arguments: Arguments) -> set[str]:
    combines = any(schemas.argument(schema, arguments, name) for name in ("accumulate", "reduce"))
    return set() if combines else _MOVING.get(schema.family, set())


def _ignored(schema: Schema, arguments: Arguments) -> set[str]:
    """The operands whose values a call does not use."""
    if schema.family == "convolution_backward":
        # The gradient of each needs the other.
        wanted = schemas.argument(schema, arguments, "output_mask")
        return {name for name, is_used in zip(("weight", "input"), wanted, strict=False) if not is_used}
    is_unused = schemas.argument(schema, arguments, "beta") == 0 or _SHAPED_BY_SELF.fullmatch(schema.family)
    return {"self"} if is_unused else set()


def regions(schema: Schema, arguments: Arguments, results: Any) -> list[Region]:
    """The bytes of a call's operands and results."""
    unused, operands = _moved(schema, arguments) | _ignored(schema, arguments), schemas.operands(schema, arguments)

    def access(parameter: Parameter, tensor: Tensor) -> Access:
        needs_values = parameter.name not in unused
        if parameter.role is Role.INPUT:
            return Access.READ if needs_values else Access.MOVE
        is_replaced = parameter.role is Role.OUT or schema.family in _OVERWRITING or parameter.name == "noise"
        # A sparse tensor has new parts by now.
        is_replaced |= tensor.layout is not torch.strided
        return Access.READ_WRITE if needs_values and not is_replaced else Access.WRITE

    uses = [(parameter.name, access(parameter, tensor), tensor) for parameter, tensor in operands]
    given = {id(tensor) for _, tensor in operands}
    uses += [("result", Access.WRITE, tensor) for tensor in schemas.tensors_in(results) if id(tensor) not in given]
    dense = [(name, use, part) for name, use, tensor in uses if tensor.is_cuda for part in views.parts(tensor)]
    return [region for name, use, tensor in dense if tensor.numel() for region in _regions_of(name, use, tensor)]


def _regions_of(name: str, access: Access, tensor: Tensor) -> Iterator[Region]:
    """A region has three dimensions, so a tensor with more that cannot be joined has several."""
    size = tensor.element_size()
    steps = [[1, size]]
    for stride, count in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if stride * size == steps[-1][0] * steps[-1][1]:
            steps[-1][1] *= count
        elif stride and count > 1:
            steps.append([stride * size, count])
    width, others = steps[0][1], sorted(steps[1:], key=lambda step: -step[1])
    (pitch, rows), (layer_pitch, layers) = (*sorted(others[:2]), (0, 1), (0, 1))[:2]
    for offsets in itertools.product(*(range(0, step * count, step) for step, count in others[2:])):
        start = tensor.data_ptr() + sum(offsets)
        yield Region(driver.name(name), start, width, 0, rows, pitch, layers, layer_pitch, access, 1)


def _bytes_of(tensor: Tensor, flags: Tensor) -> Tensor:
    """Flags for a tensor's span as the tensor's shape, with a last dimension for the bytes of an element."""
    size = tensor.element_size()
    return flags.as_strided((*tensor.shape, size), (*(stride * size for stride in tensor.stride()), 1))


def moved_unset(schema: Schema, compute: host.Kernel, arguments: Arguments) -> Tensor | None:
    """Which elements of its result a call will leave unset, if any. It finds that by moving flags in place of values."""
    moved, operands = _moved(schema, arguments), schemas.operands(schema, arguments)
    if not (CHECKED and moved and all(views.is_dense(tensor) for _, tensor in operands)):
        return None
    if not any(driver.calls.find_unset(it.data_ptr(), views.span(it), None) for at, it in operands if at.name in moved):
        return None

    def flags_of(parameter: Parameter, tensor: Tensor) -> Tensor:
        if parameter.role is Role.OUT:
            return torch.empty(0, dtype=torch.bool, device=views.CPU)
        if parameter.name in moved or parameter.name in ("self", "value"):
            flags = torch.zeros(views.span(tensor), dtype=torch.bool, device=views.CPU)
            driver.calls.find_unset(tensor.data_ptr(), len(flags), flags.data_ptr())
            return _bytes_of(tensor, flags).any(-1)
        return views.on_host(tensor) if tensor.is_cuda else tensor

    flags = schemas.converted(schema, arguments, flags_of)
    if "value" in schema.parameters and not isinstance(schemas.argument(schema, flags, "value"), Tensor):
        flags[schema.parameters["value"].key] = False
    return compute(flags)


def mark_unset(result: Any, unset: Tensor | None) -> None:
    if unset is not None and result.numel():
        flags = torch.zeros(views.span(result), dtype=torch.bool, device=views.CPU)
        _bytes_of(result, flags).copy_(unset.unsqueeze(-1))
        driver.calls.mark_unset(result.data_ptr(), len(flags), flags.data_ptr())


def _users_frame(frame: FrameType | None) -> FrameType | None:
    while frame and (
        frame.f_code.co_filename.startswith(_LIBRARIES)
        or frame.f_globals.get("__name__", "").partition(".")[0] in ("triton", "contextlib")
    ):
        frame = frame.f_back
    return frame


def tell_line() -> None:
    """Autograd's threads have no frames of the program's, so theirs is the line at which the main thread waits."""
    frame = _users_frame(sys._getframe()) or _users_frame(sys._current_frames().get(threading.main_thread().ident or 0))
    if frame:
        driver.calls.host_line(driver.name(frame.f_code.co_filename), frame.f_lineno or 0)


@contextlib.contextmanager
def located() -> Iterator[None]:
    """Within this, the thread's work counts as that of the program's current line."""
    tell_line()
    try:
        yield
    finally:
        driver.calls.host_line(driver.Name(), 0)


_locate = driver.Locate(tell_line)


def locate_launches() -> None:
    driver.calls.on_launch(_locate)
    atexit.register(driver.calls.on_launch, driver.Locate())
