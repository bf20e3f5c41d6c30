"""Gated activations, which halve an axis."""

import torch
from torch import Tensor
from torch.nn import functional

from npufuzz.tensors import wide


def swiglu(x: Tensor, dim: int = -1, activate_left: bool = True) -> Tensor:
    gate, linear = _halves(x, dim, activate_left)
    return functional.silu(gate) * linear


def swiglu_grad(y_grad: Tensor, x: Tensor, dim: int) -> Tensor:
    gate, linear = _halves(x, dim)
    sigmoid, upstream = gate.sigmoid(), _moderate(y_grad)
    slope = sigmoid + sigmoid * (1 - sigmoid) * gate
    return torch.cat([upstream * slope * linear, upstream * sigmoid * gate], dim)


def geglu(x: Tensor, dim: int, approximate: int, activate_left: bool) -> tuple[Tensor, Tensor]:
    gate, linear = _halves(x, dim, activate_left)
    activated = functional.gelu(gate, approximate="tanh" if approximate else "none")
    return activated * linear, activated


def clipped_swiglu(
    x: Tensor,
    group_index: Tensor | None,
    dim: int,
    alpha: float,
    limit: float,
    bias: float,
    interleaved: bool,
) -> Tensor:
    dim %= x.dim()
    if group_index is not None and group_index.sum() < x.shape[:dim].numel():
        raise NotImplementedError("rows past the last group are not written")
    if not max(abs(alpha), abs(bias), limit) < 1e4:
        raise NotImplementedError("the attributes may overflow")
    if interleaved and x.shape[dim + 1 :].numel() != 1:
        raise NotImplementedError("off the last axis, the page interleaves elements and not slices")
    if interleaved:
        gate, linear = torch.unflatten(_moderate(x), dim, (x.shape[dim] // 2, 2)).unbind(dim + 1)
    else:
        gate, linear = _halves(x, dim)
    gate = gate.clamp(max=limit)
    return gate * (alpha * gate).sigmoid() * (linear.clamp(-limit, limit) + bias)


def _halves(x: Tensor, dim: int, gate_first: bool = True) -> tuple[Tensor, Tensor]:
    first, second = _moderate(x).tensor_split(2, dim)
    return (first, second) if gate_first else (second, first)


def _moderate(x: Tensor) -> Tensor:
    """At infinity the formulas give NaN or a limit, by the order in which they are evaluated."""
    if not (wide(x).abs() < 1e12).all():
        raise NotImplementedError("an input is not finite, or its products may not be")
    return wide(x)
