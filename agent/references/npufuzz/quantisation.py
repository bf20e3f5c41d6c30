"""Quantisation of activations, alone or after SwiGLU."""

import torch
from torch import Tensor

from npufuzz.activation import clipped_swiglu, swiglu
from npufuzz.tensors import wide

# By aclDataType: int8, int4 packed in int32, int4, and the floats e5m2, e4m3fn, e2m1 and e1m2.
_INTEGER_MAX = {2: 127, 3: 7, 29: 7}
_FLOAT_MAX = {35: 57344.0, 36: 448.0, 40: 6.0, 41: 1.75}
_PACKED_INT4 = 3

Quantised = tuple[Tensor | None, Tensor | None]


def dynamic_quant(
    x: Tensor,
    smooth_scales: Tensor | None,
    dst_type: int,
    group_index: Tensor | None = None,
    offset_out: Tensor | None = None,
    quant_mode: str = "pertoken",
) -> tuple[Tensor | None, Tensor, None]:
    """The offset is not compared, since it is a difference of nearly equal numbers."""
    if not x.numel():
        raise NotImplementedError("an empty row has no scale")
    values = wide(x)
    if smooth_scales is not None and group_index is not None:
        values = values * _by_row(smooth_scales, _counts(group_index), x)
    elif smooth_scales is not None:
        values = values * (
            smooth_scales.unsqueeze(-1) if quant_mode == "perchannel" else smooth_scales
        )
    axis = -2 if quant_mode == "perchannel" else -1
    if quant_mode == "pertensor":
        values = values.reshape(1, -1)
    top = _largest(dst_type)
    if offset_out is None:
        scale, offset = _usable(values.abs().amax(axis, keepdim=True) / top), None
        scaled = values / scale
    else:
        low, high = values.aminmax(dim=axis, keepdim=True)
        scale = _usable((high - low) / (2 * top + (dst_type in _INTEGER_MAX)))
        offset = top - high / scale
        if (offset.abs() > 1e5).any():
            raise NotImplementedError("the offset cancels the digits of the result")
        scaled = values / scale + offset
    return _cast(scaled.reshape(x.shape), dst_type), scale.squeeze(axis), None


def dynamic_quant_per_token(x: Tensor, smooth_scales: Tensor | None, dst_type: int) -> Quantised:
    return dynamic_quant(x, smooth_scales, dst_type)[:2]


def dynamic_block_quant(
    x: Tensor, min_scale: float, dst_type: int, row_block_size: int, col_block_size: int
) -> Quantised:
    rows, columns = x.shape[-2:]
    peak = _block_peaks(_block_peaks(wide(x), col_block_size).mT, row_block_size).mT
    scale = _usable(peak / _largest(dst_type))
    if (scale * min_scale > 1).any():
        raise NotImplementedError(
            "the page caps the scale, and does not say how the elements then overflow"
        )
    by_row = scale[..., torch.arange(rows) // row_block_size, :]
    return _cast(x / by_row[..., torch.arange(columns) // col_block_size], dst_type), scale


def dynamic_mx_quant(
    x: Tensor, axis: int, round_mode: str | None, dst_type: int, blocksize: int, scale_alg: int
) -> Quantised:
    axis %= x.dim()
    values, top = x.double().movedim(axis, -1), _largest(dst_type)
    length = values.shape[-1]
    peak = _usable(_block_peaks(values, blocksize))
    if scale_alg == 0:
        exponent = torch.frexp(peak).exponent - torch.frexp(torch.tensor(top)).exponent
    else:
        mantissa, exponent = torch.frexp(peak / top)
        if ((mantissa < 0.5 + 1e-6) | (mantissa > 1 - 1e-6)).any():
            raise NotImplementedError("rounding in float32 decides the exponent")
    scale = torch.exp2(exponent.double())
    y = (values / scale[..., torch.arange(length) // blocksize]).clamp(-top, top).movedim(-1, axis)
    # The padding is a byte of 0, which stands for the least power of two.
    scale = torch.nn.functional.pad(scale, (0, scale.shape[-1] % 2), value=2.0**-127)
    pairs = torch.unflatten(scale, -1, (-1, 2)).movedim(-2, axis)
    return y if round_mode in (None, "rint") else None, pairs


def ascend_quant(
    x: Tensor,
    scale: Tensor,
    offset: Tensor | None,
    sqrt_mode: bool,
    round_mode: str,
    dst_type: int,
    axis: int,
) -> Tensor | None:
    if dst_type not in (2, 29):
        raise NotImplementedError("a step of rounding is only allowed for in int8 and int4")
    shape = [1] * x.dim()
    shape[axis] = scale.numel()
    scaled = wide(x) * wide(scale).reshape(shape) ** (2 if sqrt_mode else 1)
    if offset is not None:
        scaled = scaled + offset.reshape(shape)
    if not (scaled.abs() < _largest(dst_type)).all():
        raise NotImplementedError("the page does not say what an overflow gives")
    rounding = {
        "round": torch.round,
        "ceil": torch.ceil,
        "floor": torch.floor,
        "trunc": torch.trunc,
    }
    return _cast(rounding[round_mode](scaled), dst_type)


def trans_quant_param(scale: Tensor, offset: Tensor | None, out: Tensor) -> Tensor:
    bits = scale.float().view(torch.int32).long() & 0xFFFFE000 | 1 << 46
    if offset is not None:
        if ((offset - offset.floor()) == 0.5).any():
            raise NotImplementedError("the page does not say how ties round")
        bits = bits | (offset.round().clamp(-256, 255).long() & 0x1FF) << 37
    return bits.view(out.dtype)


def swiglu_quant(
    x: Tensor,
    smooth_scales: Tensor | None,
    offsets: Tensor | None,
    group_index: Tensor | None,
    activate_left: bool,
    quant_mode: str,
    group_list_type: int = 0,
    dst_type: int = 2,
) -> Quantised:
    counts = group_index if group_index is None or group_list_type == 1 else _counts(group_index)
    values = swiglu(x, -1, activate_left)
    if smooth_scales is not None:
        values = values * _by_row(smooth_scales, counts, x)
    if quant_mode == "dynamic":
        # This operator returns the factor that it multiplies by.
        y, scale, _ = dynamic_quant(values, None, dst_type)
        return y, 1 / scale
    if offsets is not None:
        values = values + _by_row(offsets, counts, x)
    if not (values.abs() < _largest(dst_type)).all():
        raise NotImplementedError("the page does not say what an overflow gives")
    return _cast(values, dst_type), None


def dequant_swiglu_quant(
    x: Tensor,
    weight_scale: Tensor | None,
    activation_scale: Tensor | None,
    bias: Tensor | None,
    quant_scale: Tensor | None,
    group_index: Tensor | None,
    activate_left: bool,
    quant_mode: str | None,
    dst_type: int = 2,
    swiglu_mode: int = 0,
    clamp_limit: float = 7.0,
    glu_alpha: float = 1.702,
    glu_bias: float = 1.0,
) -> Quantised:
    if quant_mode != "dynamic" or bias is not None:
        raise NotImplementedError("the page does not say how a static scale or a bias is applied")
    if swiglu_mode and not activate_left:
        raise NotImplementedError("the page gives the variants for a gate on the left only")
    values = wide(x)
    if weight_scale is not None:
        values = values * _by_row(weight_scale.reshape(-1, x.shape[-1]), group_index, x)
    if activation_scale is not None:
        values = values * activation_scale.reshape(*x.shape[:-1], 1)
    if swiglu_mode == 0:
        values = swiglu(values, -1, activate_left)
    elif swiglu_mode == 3:
        gate, linear = values.tensor_split(2, -1)
        values = torch.nn.functional.silu(gate).clamp(max=clamp_limit) * linear.clamp(
            -clamp_limit, clamp_limit
        )
    else:
        values = clipped_swiglu(
            values, None, -1, glu_alpha, clamp_limit, glu_bias, swiglu_mode == 1
        )
    if quant_scale is not None:
        values = values * _by_row(quant_scale.reshape(-1, values.shape[-1]), group_index, x)
    return dynamic_quant_per_token(values, None, dst_type)


def _block_peaks(values: Tensor, size: int) -> Tensor:
    """The largest magnitude in each block of the last axis. The last block may be short."""
    size = min(size, values.shape[-1])
    padded = torch.nn.functional.pad(values.abs(), (0, -values.shape[-1] % size))
    return torch.unflatten(padded, -1, (-1, size)).amax(-1)


def _counts(ends: Tensor) -> Tensor:
    return ends.diff(prepend=ends.new_zeros(1))


def _by_row(by_group: Tensor, counts: Tensor | None, x: Tensor) -> Tensor:
    """For each row of `x`, the row or the number that its group has."""
    by_group = by_group.reshape(len(by_group), -1)
    if counts is None:
        return by_group[0]
    if counts.sum() != x.shape[:-1].numel():
        raise NotImplementedError("rows past the last group are not written")
    return by_group.repeat_interleave(counts.long(), 0).reshape(*x.shape[:-1], -1)


def _largest(dst_type: int) -> float:
    if dst_type not in _INTEGER_MAX and dst_type not in _FLOAT_MAX:
        raise NotImplementedError("the page does not give the largest value of this dtype")
    return _INTEGER_MAX.get(dst_type) or _FLOAT_MAX[dst_type]


def _usable(scale: Tensor) -> Tensor:
    if not ((scale > 1e-30) & (scale < 1e30)).all():
        raise NotImplementedError("a scale is zero or not finite, or nearly so in float32")
    return scale


def _cast(scaled: Tensor, dst_type: int) -> Tensor | None:
    """Packed results are not compared: a step in one nibble is a large change of the word."""
    if dst_type == _PACKED_INT4:
        return None
    top = _largest(dst_type)
    if dst_type in _FLOAT_MAX:
        return scaled.clamp(-top, top)
    return scaled.round().clamp(-top - 1, top).to(torch.int8)
