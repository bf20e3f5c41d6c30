"""Matrix products with quantised or tiled operands."""

import torch
from torch import Tensor

from npufuzz.tensors import scale_from_bits, unpack_int4, wide

_FLOAT16_MAX = 65504
# In a 64-bit scale, this bit asks for a signed result. The nine below it hold an offset.
_SIGNED_BIT = 1 << 46


def matmul(left: Tensor, right: Tensor) -> Tensor:
    return wide(left) @ wide(right)


def transpose_batch_matmul(
    x1: Tensor,
    x2: Tensor,
    scale: Tensor | None,
    perm_x1: list[int],
    perm_x2: list[int],
    batch_split_factor: int,
) -> Tensor:
    if scale is not None:
        raise NotImplementedError("the page has no formula for a quantised result")
    by_row = matmul(x1.permute(perm_x1), x2.permute(perm_x2)).transpose(0, 1)
    if batch_split_factor == 1:
        return by_row
    return by_row.reshape(len(by_row), batch_split_factor, -1).transpose(0, 1)


def weight_quant_matmul(
    x: Tensor,
    weight: Tensor,
    antiquant_scale: Tensor,
    antiquant_offset: Tensor | None,
    quant_scale: Tensor | None,
    bias: Tensor | None,
    antiquant_group_size: int,
    y: Tensor,
) -> Tensor:
    depth, columns = x.shape[1], y.shape[1]
    if quant_scale is not None or not antiquant_scale.is_floating_point():
        raise NotImplementedError("the page leaves the rounding of 64-bit scales open")
    if weight.dtype == torch.int32:
        weight = _unpack(weight, depth)
    if weight.shape != (depth, columns):
        raise NotImplementedError("float4 that is packed in float32")

    def spread(parameter: Tensor) -> Tensor:
        return (
            _repeat(parameter, antiquant_group_size, 0, depth)
            if antiquant_group_size
            else parameter
        )

    weight = weight.to(wide(x).dtype)
    if antiquant_offset is not None:
        weight = weight + spread(antiquant_offset)
    weight = _within_float16(weight * spread(antiquant_scale))
    product = wide(x) @ weight
    return _within_float16(product if bias is None else product + bias)


def quant_matmul(
    x1: Tensor,
    x2: Tensor,
    x1_scale: Tensor | None,
    x2_scale: Tensor,
    x2_offset: Tensor | None,
    bias: Tensor | None,
    transpose_x1: bool,
    transpose_x2: bool,
    out: Tensor,
    y_scale: Tensor | None = None,
    y_offset: Tensor | None = None,
) -> Tensor:
    if y_offset is not None and y_offset.numel():
        raise NotImplementedError(
            "the result is only defined for one yOffset, derived from the weight"
        )
    left = unpack_int4(x1) if x1.dtype == torch.int32 else x1
    left = (left.mT if transpose_x1 else left).double()
    right = x2.mT if transpose_x2 else x2
    right = (_unpack(right, left.shape[-1]) if x2.dtype == torch.int32 else right).double()
    if x2_scale.dim() == 1:
        result = _scale_product(left @ right, x1_scale, x2_scale, x2_offset, bias, out.dtype)
        return result if not out.is_floating_point() else _within_float16(result)

    depth, columns = right.shape[-2:]
    if x1_scale is None:
        assert y_scale is not None
        groups = x2_scale.mT if transpose_x2 else x2_scale
        result = left @ (right * _repeat(groups, 32, 0, depth)) * scale_from_bits(y_scale)
    elif x2_offset is not None:
        weight = (right - _repeat(x2_offset, 256, 0, depth)) * _repeat(x2_scale, 256, 0, depth)
        result = left @ weight * x1_scale
    elif x1_scale.dim() > x1.dim():
        left = left * _repeat(_unpair(x1_scale, k_first=transpose_x1), 32, -1, depth)
        right = right * _repeat(_unpair(x2_scale, k_first=not transpose_x2), 32, -1, depth).mT
        result = left @ right
    else:
        rows = left.shape[-2]
        x1_scale = x1_scale.mT if transpose_x1 else x1_scale
        x2_scale = x2_scale.mT if transpose_x2 else x2_scale
        x1_scale = _repeat(x1_scale, 1 if x1_scale.shape[-2] == rows else 128, -2, rows)
        x2_scale = _repeat(x2_scale, 128, -1, columns)
        result = (left * _repeat(x1_scale, 128, -1, depth)) @ (
            right * _repeat(x2_scale, 128, -2, depth)
        )
    return _within_float16(result if bias is None else result + bias)


def _scale_product(
    product: Tensor,
    row_scale: Tensor | None,
    scale: Tensor,
    offset: Tensor | None,
    bias: Tensor | None,
    dtype: torch.dtype,
) -> Tensor:
    """A bias goes before the scales if it is an integer or they have 64 bits, and else after them."""
    if offset is not None:
        raise NotImplementedError(
            "the offset is given twice: by itself, and in the bits of the scale"
        )
    if bias is not None and not (bias.is_floating_point() and scale.is_floating_point()):
        product, bias = product + bias, None
    if dtype == torch.int32:
        return product.to(dtype)
    product = product * scale_from_bits(scale)
    if dtype == torch.int8:
        if (scale.view(torch.int64) >> 32 << 32 != _SIGNED_BIT).any():
            raise NotImplementedError("the scale asks for an offset or an unsigned result")
        return product.round().clamp(-128, 127).to(dtype)
    if row_scale is not None:
        product = product * row_scale.unsqueeze(-1)
    return product if bias is None else product + bias


def _unpack(weight: Tensor, depth: int) -> Tensor:
    """The int4 elements of `[K, N / 8]`, or of the transposed view `[K / 8, N]`."""
    return unpack_int4(weight, -1 if weight.shape[-2] == depth else -2)


def _unpair(scale: Tensor, k_first: bool) -> Tensor:
    """MX scales as `[..., M or N, groups]`."""
    return (scale.transpose(-3, -2) if k_first else scale).flatten(-2)


def _repeat(groups: Tensor, size: int, axis: int, length: int) -> Tensor:
    """A value for each element. The last group may be short."""
    return groups.index_select(axis, torch.arange(length) // size)


def _within_float16(values: Tensor) -> Tensor:
    if not (values.abs() <= _FLOAT16_MAX).all():
        raise NotImplementedError("the pages do not say whether an overflow saturates")
    return values
