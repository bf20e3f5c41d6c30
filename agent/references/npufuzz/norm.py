"""RMS normalisation, fused with a sum before it or with quantisation after it."""

import torch
from torch import Tensor

from npufuzz.rounding import quantise_rows, require_ordinary, to_integers
from npufuzz.tensors import wide

Results = tuple[Tensor | None, ...]


def _normalise(x: Tensor, axes: int, epsilon: float) -> tuple[Tensor, Tensor]:
    """`x` over its root mean square along the last `axes` axes, and the reciprocal of that."""
    require_ordinary(x)
    if x.numel() == 0 or not 1e-12 <= epsilon <= 1e6:
        raise NotImplementedError("the mean square may vanish or overflow")
    rstd = (wide(x).square().mean(list(range(-axes, 0)), keepdim=True) + epsilon).rsqrt()
    return wide(x) * rstd, rstd


def gemma_rms_norm(x: Tensor, gamma: Tensor, epsilon: float) -> Results:
    require_ordinary(gamma, limit=100)
    unit, rstd = _normalise(x, gamma.dim(), epsilon)
    return unit * (1 + wide(gamma)), rstd


def add_rms_norm(
    x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float, axes: int = 0, has_sum: bool = True
) -> Results:
    """The result, the reciprocal root and the sum. The sum is right for any input."""
    total = x1 + x2
    try:
        require_ordinary(gamma, limit=100)
        unit, rstd = _normalise(total, axes or gamma.dim(), epsilon)
    except NotImplementedError:
        if not has_sum:
            raise
        return None, None, total
    return (unit * gamma).reshape(total.shape), rstd, total


def add_rms_norm_cast(x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float) -> Results:
    y, rstd, total = add_rms_norm(x1, x2, gamma, epsilon)
    return y, y, rstd, total


def _quantise(y: Tensor, scale: Tensor, zero: Tensor | None, divides: bool) -> Tensor | None:
    """None where a large zero point or a tiny factor magnifies the rounding of `y`."""
    factor = 1 / wide(scale) if divides else wide(scale)
    shift = torch.zeros(()) if zero is None else wide(zero)
    if not ((factor.abs() <= 64).all() and (shift.abs() <= 16).all()):
        return None
    return to_integers(y * factor + shift)


def add_rms_norm_quant(
    x1: Tensor,
    x2: Tensor,
    gamma: Tensor,
    scales1: Tensor,
    scales2: Tensor | None,
    zero_points1: Tensor | None,
    zero_points2: Tensor | None,
    epsilon: float,
    div_mode: bool,
    y1_out: Tensor,
) -> Results:
    y, _, total = add_rms_norm(x1, x2, gamma, epsilon)
    if y is None or y1_out.is_floating_point():
        return None, None, total
    second = None if scales2 is None else _quantise(y, scales2, zero_points2, div_mode)
    return _quantise(y, scales1, zero_points1, div_mode), second, total


def rms_norm_quant(
    x: Tensor, gamma: Tensor, beta: Tensor, scale: Tensor, offset: Tensor, epsilon: float
) -> Results:
    """For an int8 output."""
    require_ordinary(gamma, beta, limit=2)
    y = _normalise(x, 1, epsilon)[0] * gamma.flatten() + beta.flatten()
    return (_quantise(y, scale, offset, divides=True),)


def add_rms_norm_dynamic_quant(
    x1: Tensor,
    x2: Tensor,
    gamma: Tensor,
    smooth_scale1: Tensor | None,
    smooth_scale2: Tensor | None,
    beta: Tensor | None,
    epsilon: float,
    output_mask: list[bool] | None,
    y1_out: Tensor,
    y2_out: Tensor,
    scale1_out: Tensor,
    scale2_out: Tensor,
    levels: int | None,
) -> Results:
    """`levels` is the output's largest integer, or None for float8, which has no formula."""
    y, _, total = add_rms_norm(x1, x2, gamma, epsilon)
    if y is None or levels is None:
        return None, None, total, None, None
    require_ordinary(smooth_scale1, smooth_scale2, beta, limit=100)
    shifted = y if beta is None else y + beta

    def branch(is_used: bool, smooth: Tensor | None, out: Tensor, scale_out: Tensor) -> Results:
        factor = torch.ones(()) if smooth is None else smooth
        peaks = (shifted * factor).abs().amax(-1)
        # Where beta cancels most of a row, its scale magnifies the rounding of the rest.
        if not is_used or (2 * peaks < (y * factor).abs().amax(-1)).any():
            return None, None
        integers, scales = quantise_rows(shifted * factor, levels)
        is_packed = out.dtype == torch.int32
        return None if is_packed else integers, scales.reshape(scale_out.shape)

    uses_first, uses_second = output_mask or (True, smooth_scale2 is not None)
    y1, scale1 = branch(uses_first, smooth_scale1, y1_out, scale1_out)
    y2, scale2 = branch(uses_second, smooth_scale2, y2_out, scale2_out)
    return y1, y2, total, scale1, scale2


def rms_norm_grad(dy: Tensor, x: Tensor, rstd: Tensor, gamma: Tensor) -> Results:
    require_ordinary(dy, x, rstd, gamma, limit=4)
    if x.numel() == 0:
        raise NotImplementedError("the page gives no gradient for an empty input")
    factor = rstd.reshape(-1, 1)
    grad = wide(dy).reshape(len(factor), -1)
    unit = wide(x).reshape(grad.shape) * factor
    scaled = grad * gamma.flatten()
    dx = (scaled - unit * (scaled * unit).mean(-1, keepdim=True)) * factor
    return dx.reshape(x.shape), (grad * unit).sum(0).reshape(gamma.shape)
