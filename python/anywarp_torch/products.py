"""The products and convolutions that only CUDA has, or that it lays out in its own way."""

import itertools
from typing import Any

import torch
from torch import Tensor
from torch._prims_common import suggest_memory_format

from .dtypes import FP8, HALVES, wide
from .host import computes, filled
from .views import Unsupported, aten


def _with_out_dtype(family: str) -> None:
    @computes(f"{family}.dtype", f"{family}.dtype_out")
    def product(*arguments: Any, **factors: Any) -> Tensor:
        *tensors, dtype = arguments
        given = tensors[-1].dtype
        if tensors[-2].dtype is not given:
            raise RuntimeError("input dtypes must be the same")
        if dtype is not given and not (dtype is torch.float32 and given in HALVES):
            raise RuntimeError("out_dtype must be the same as input dtype or fp32 for fp16/bf16 inputs")
        return getattr(torch, family)(*map(wide, tensors), **factors).to(dtype)


for _family in ("mm", "addmm", "bmm", "baddbmm"):
    _with_out_dtype(_family)


@computes("_int_mm", "_int_mm.out")
def integer_product(left: Tensor, right: Tensor) -> Tensor:
    if left.dim() == right.dim() == 2:
        if left.size(0) <= 16:
            raise RuntimeError(f"self.size(0) needs to be greater than 16, but got {left.size(0)}")
        for name, size in (("self", left.size(1)), ("mat2", right.size(1))):
            if size == 0 or size % 8:
                raise RuntimeError(f"{name}.size(1) needs to be greater than 0 and a multiple of 8, but got {size}")
    return aten._int_mm(left, right)


def _scaled(matrix: Tensor, scale: Tensor) -> Tensor:
    """A factor with its depth last, times a scale for all of it, each row, or each block of 1 or 128 rows by 128."""
    if scale.dtype is not torch.float32:
        raise RuntimeError(f"Invalid scaling configuration. Scales must be float on this device, not {scale.dtype}")
    if scale.numel() == 1:
        return matrix.float() * scale.reshape(())
    rows, depth = matrix.shape
    blocks = -(-rows // 128), -(-depth // 128)
    if scale.shape not in ((rows, 1), (rows, blocks[1]), blocks):
        raise RuntimeError(f"Invalid scaling configuration. A {rows}x{depth} factor has scales {list(scale.shape)}")
    scale = scale if len(scale) == rows else scale.repeat_interleave(128, 0)[:rows]
    return matrix.float() * (scale if scale.size(1) == 1 else scale.repeat_interleave(128, 1)[:, :depth])


@computes("_scaled_mm", "_scaled_mm.out")
def scaled_product(left: Tensor, right: Tensor, left_scale: Tensor, right_scale: Tensor, *rest: Any) -> Tensor:
    bias, result_scale, dtype = filled(rest, 3, None, None, None)
    shapes = ["x".join(map(str, it.shape)) for it in (left, right)]
    if left.dim() != 2 or right.dim() != 2 or left.size(1) != right.size(0):
        raise RuntimeError(f"mat1 and mat2 shapes cannot be multiplied ({shapes[0]} and {shapes[1]})")
    if left.size(1) % 16:
        raise RuntimeError(f"Expected trailing dimension of mat1 to be divisible by 16 but got mat1 shape: ({shapes[0]}).")
    if right.size(1) % 16:
        raise RuntimeError(f"mat2 shape ({shapes[1]}) must be divisible by 16")
    for name, factor in (("mat1", left), ("mat2", right)):
        if factor.dtype not in FP8:
            raise RuntimeError(f"Expected {name} to be Float8 or Float4_x2 matrix got {factor.dtype}")
    if left.dtype is right.dtype is torch.float8_e5m2:
        raise ValueError("Multiplication of two Float8_e5m2 matrices is not supported")
    if left.numel() * right.numel() and (left.stride(1) != 1 or right.stride(0) != 1):
        raise RuntimeError("Only multiplication of row-major and column-major matrices is supported by cuBLASLt")
    result = _scaled(left, left_scale) @ _scaled(right.t(), right_scale.t()).t()
    result, dtype = result if bias is None else result + bias.float(), dtype or left.dtype
    if dtype in FP8:
        limit = torch.finfo(dtype).max
        result = (result if result_scale is None else result * result_scale).clamp_(-limit, limit)
    return result.to(dtype)


@computes("_scaled_mm_v2", "_scaled_mm_v2.out")
def scaled_product_by_recipe(left: Tensor, right: Tensor, *rest: Any) -> Tensor:
    left_scales, _, _, right_scales, _, _, bias, dtype = rest[:8]
    if len(left_scales) != 1 or len(right_scales) != 1:
        raise Unsupported("a factor has scales at two levels")
    left_scale, right_scale, blocks = left_scales[0], right_scales[0], -(-left.size(-1) // 128)
    # Here the scales of blocks have their depth last or are padded along it, by the recipe.
    if left_scale.dim() == 2 and left_scale.size(0) != len(left) and left_scale.numel() > 1:
        left_scale = left_scale[:blocks].t()
    if right_scale.dim() == 2 and right_scale.numel() > 1:
        right_scale = right_scale.t() if right_scale.shape == (right.size(-1), blocks) else right_scale[:blocks]
    return scaled_product(left, right, left_scale, right_scale, bias, None, dtype)


@computes("_scaled_grouped_mm")
def scaled_grouped_product(left: Tensor, right: Tensor, left_scale: Tensor, right_scale: Tensor, *rest: Any) -> Tensor:
    ends = rest[0] if rest else None
    if left.dim() == right.dim() == 2 and ends is not None:
        groups = [slice(*span) for span in itertools.pairwise([0, *ends.tolist()])]
        products = torch.stack([left[:, group].float() @ right[group].float() for group in groups])
        scales = left_scale.reshape(len(groups), -1, 1) * right_scale.reshape(len(groups), 1, -1)
        return (products * scales).bfloat16()
    factors = left.float() * left_scale.unsqueeze(-1), right.float() * right_scale.unsqueeze(-2)
    return aten._grouped_mm(*factors, ends).bfloat16()


@computes("bmm.out", key="SparseCsrCUDA")
def sparse_batches(left: Tensor, right: Tensor) -> Tensor:
    return left.to_dense() @ right.to_dense()


@computes("baddbmm.out", key="SparseCsrCUDA")
def add_sparse_batches(*tensors: Tensor, **factors: Any) -> Tensor:
    return torch.baddbmm(*(it.to_dense() for it in tensors), **factors)


def convolution_layout(data: Tensor, weight: Tensor, *_: object) -> torch.memory_format:
    """As with cuDNN, channels are last if they are in either operand."""
    layouts = {suggest_memory_format(it) for it in (data, weight) if data.dtype is not torch.float64}
    return next(iter(layouts - {torch.contiguous_format}), torch.contiguous_format)


@computes("convolution")
def convolution(data: Tensor, weight: Tensor, *rest: Any) -> Tensor:
    return aten.convolution(data, weight, *rest).contiguous(memory_format=convolution_layout(data, weight))


@computes("convolution_backward")
def convolution_backward(gradient: Tensor, data: Tensor, weight: Tensor, *rest: Any) -> tuple[Tensor | None, ...]:
    *shape, (*wanted, wants_bias) = rest
    *gradients, _ = aten.convolution_backward(gradient, data, weight, *shape, [*wanted, False])
    # CUDA's is such a sum, which on a large image is far more exact than the CPU's running total.
    of_bias = gradient.sum([0, *range(2, gradient.dim())]) if wants_bias else None
    layout = convolution_layout(data, weight)
    return *(it if it is None else it.contiguous(memory_format=layout) for it in gradients), of_bias


@computes("_conv_depthwise2d", "_conv_depthwise2d.out", "conv_depthwise3d")
def depthwise(data: Tensor, weight: Tensor, _: list[int], bias: Any, *steps: list[int]) -> Tensor:
    arguments = wide(data), wide(weight), wide(bias), *steps, False, [0] * len(steps[0]), data.size(1)
    return aten.convolution(*arguments).to(data.dtype).contiguous()


@computes("cudnn_convolution", "cudnn_convolution.out")
def cudnn_convolution(data: Tensor, weight: Tensor, padding: Any, stride: Any, dilation: Any, *rest: Any) -> Tensor:
    steps = stride, padding, dilation, False, [0] * len(stride), rest[0]
    return convolution(wide(data), wide(weight), None, *steps).to(data.dtype)
