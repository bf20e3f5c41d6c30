"""Grouped matrix products, and the operators that fuse a step of an MoE layer into one."""

from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

from npufuzz.tensors import from_tiles, scale_from_bits, unpack_int4, wide

Tensors = list[Tensor] | None


def grouped_matmul(
    x: list[Tensor],
    weight: list[Tensor],
    bias: Tensors,
    scale: Tensors,
    antiquant_scale: Tensors,
    antiquant_offset: Tensors,
    per_token_scale: Tensors,
    group_list: Tensor | None,
    group_type: int,
    group_list_type: int,
    act_type: int,
    out: list[Tensor],
    precision: str,
) -> tuple[list[Tensor], None, None]:
    """`precision` is the contract's mode, since int4 and 8-bit floats arrive in wider types."""
    if group_type == 2:
        if scale or group_list is None or weight[0].shape[0] != x[0].shape[1] or len(weight) > 1:
            raise NotImplementedError("only one unquantised weight is defined along k")
        counts = _counts(group_list, group_list_type)
        if 0 in counts:
            raise NotImplementedError("the pages do not say whether an empty group is written")
        products = _products_along_k(x[0], weight[0], counts)
        return [products] if out[0].dim() == 3 else list(products), None, None
    if group_type == -1 or len(x) > 1:
        parts = x
    else:
        parts = _split(x[0], _counts(group_list, group_list_type))

    def member(tensors: Tensors, group: int) -> Tensor | None:
        if not tensors:
            return None
        return tensors[0][group] if weight[0].dim() == 3 else tensors[group]

    results = []
    start = 0
    for group, part in enumerate(parts):
        matrix = weight[0][group] if weight[0].dim() == 3 else weight[group]
        rows = per_token_scale[0][start : start + len(part)] if per_token_scale else None
        start += len(part)
        addend = member(bias, group)
        if precision == "a8w8":
            product = _dequantise(part, matrix, addend, member(scale, group), rows, out[0].dtype)
            addend = addend if addend is not None and addend.is_floating_point() else None
        elif precision == "mx" and rows is not None:
            product = _microscaled(part, rows) @ _microscaled_weight(matrix, member(scale, group))
        elif (factor := member(antiquant_scale, group)) is not None:
            matrix = _antiquantise(matrix, factor, member(antiquant_offset, group), part.shape[-1])
            product = wide(part) @ wide(matrix)
        else:
            product = wide(part) @ wide(matrix)
        results.append(_activate(product if addend is None else product + addend, act_type))
    return results if group_type == -1 else [torch.cat(results)], None, None


def accumulate(x: Tensor, weight: Tensor, group_list: Tensor, y_ref: Tensor) -> Tensor:
    return y_ref + _products_along_k(x.T, weight, _counts(group_list, 0)).reshape(y_ref.shape)


def swiglu_quant(
    x: Tensor,
    weight: Tensor | list[Tensor],
    weight_scale: Tensor | list[Tensor],
    x_scale: Tensor,
    group_list: Tensor,
    group_list_type: int = 0,
    dequant_dtype: int = 0,
) -> tuple[Tensor, Tensor]:
    """For int8 by int8."""
    if dequant_dtype in (1, 27):
        raise NotImplementedError("the pages do not say where the product is rounded to 16 bits")
    matrices = weight if isinstance(weight, Tensor) else torch.stack(weight)
    scales = weight_scale if isinstance(weight_scale, Tensor) else torch.stack(weight_scale)
    if matrices.dim() > 4:
        matrices = from_tiles(matrices)
    matrices = matrices.reshape(len(group_list), x.shape[1], -1)
    parts = _split(x, _counts(group_list, group_list_type))
    product = _scaled_products(parts, matrices, scales) * x_scale.unsqueeze(-1)
    act, gate = product.chunk(2, -1)
    result = functional.silu(act) * gate
    scale = result.abs().amax(-1) / 127
    if scale.min() < torch.finfo(torch.float32).tiny or not scale.float().isfinite().all():
        raise NotImplementedError("a row has no scale that float32 can hold")
    return (result / scale.unsqueeze(-1)).round().to(torch.int8), scale


def finalize_routing(
    x1: Tensor,
    x2: Tensor,
    scale: Tensor,
    pertoken_scale: Tensor | None,
    group_list: Tensor,
    shared_input: Tensor | None,
    logit: Tensor,
    row_index: Tensor,
    shared_input_weight: float,
    shared_input_offset: int,
    group_list_type: int,
    out: Tensor,
) -> Tensor:
    """For int8 by int8."""
    rows = _scaled_products(_split(x1, _counts(group_list, group_list_type)), x2, scale)
    factors = logit.double() if pertoken_scale is None else logit.double() * pertoken_scale
    result = out.double().index_add(0, row_index.long(), rows * factors.unsqueeze(-1))
    if shared_input is not None:
        end = shared_input_offset + len(shared_input)
        result[shared_input_offset:end] += shared_input_weight * shared_input.double()
    return result


def _scaled_products(parts: list[Tensor], weights: Tensor, scales: Tensor) -> Tensor:
    groups = zip(parts, weights, scales.reshape(len(weights), -1), strict=True)
    return torch.cat([part.double() @ weight.double() * scale for part, weight, scale in groups])


def _counts(group_list: Tensor | None, list_type: int) -> list[int]:
    """The size of each group, from running sums, sizes, or rows of a number and a size."""
    if group_list is None:
        raise NotImplementedError("no groups")
    if list_type == 0:
        return [end - start for start, end in pairwise([0, *group_list.tolist()])]
    if list_type == 1:
        return list(group_list.tolist())
    used = [(group, size) for group, size in group_list.tolist() if size]
    if used != sorted(used) or not group_list[: len(used), 1].all():
        raise NotImplementedError("the pages list the groups that have rows first, and in order")
    sizes = dict(used)
    return [sizes.get(group, 0) for group in range(len(group_list))]


def _split(x: Tensor, counts: list[int]) -> list[Tensor]:
    if sum(counts) != len(x):
        raise NotImplementedError("rows past the last group are not written")
    return list(torch.split(x, counts))


def _products_along_k(x: Tensor, weight: Tensor, counts: list[int]) -> Tensor:
    columns = torch.split(wide(x)[:, : sum(counts)], counts, 1)
    rows = torch.split(wide(weight)[: sum(counts)], counts)
    return torch.stack([left @ right for left, right in zip(columns, rows, strict=True)])


def _dequantise(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    scale: Tensor | None,
    rows: Tensor | None,
    dtype: torch.dtype,
) -> Tensor:
    """An int8 product with its int32 bias and its scales. A float bias comes after them."""
    product = x.double() @ weight.double()
    if bias is not None and not bias.is_floating_point():
        product = product + bias
    if product.numel() and product.abs().max() >= 2**31:
        raise NotImplementedError("the accumulator overflows")
    if dtype == torch.int32 and scale is None:
        return product.to(dtype)
    if scale is None or not dtype.is_floating_point:
        raise NotImplementedError("the pages give no rounding for a scaled integer result")
    product = product * scale_from_bits(scale)
    return product if rows is None else product * rows.unsqueeze(-1)


def _antiquantise(weight: Tensor, scale: Tensor, offset: Tensor | None, k: int) -> Tensor:
    """In the type of the scale, which is that of x: kernels round the weight before the product."""
    if weight.dtype == torch.int32:
        weight = unpack_int4(weight, -1 if len(weight) == k else 0)

    def spread(values: Tensor) -> Tensor:
        return values if values.dim() == 1 else values.repeat_interleave(k // len(values), 0)

    weight = weight.to(scale.dtype)
    return (weight if offset is None else weight + spread(offset)) * spread(scale)


def _microscaled(x: Tensor, scale: Tensor) -> Tensor:
    """Rows with a scale for each 32 elements, given in pairs."""
    return x.double() * scale.flatten(-2).repeat_interleave(32, -1)[:, : x.shape[-1]]


def _microscaled_weight(weight: Tensor, scale: Tensor | None) -> Tensor:
    if scale is None:
        raise NotImplementedError("no scale")
    return _microscaled(weight.T, scale.transpose(0, 1)).T


def _activate(x: Tensor, act_type: int) -> Tensor:
    if act_type == 0:
        return x
    if act_type == 1:
        return x.relu()
    if act_type == 2:
        return functional.gelu(x, approximate="tanh")
    if act_type == 5:
        return functional.silu(x)
    raise NotImplementedError("the pages give no formula for the fast GELU")
