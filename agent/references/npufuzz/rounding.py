"""Tells the calls whose results rounding cannot change much from those where it can."""

import torch
from torch import Tensor


def require_ordinary(*tensors: Tensor | None, limit: float = 1e4) -> None:
    """Refuses NaN and large values, where the result depends on the order of operations."""
    for tensor in tensors:
        if tensor is not None and not bool((tensor.double().abs() <= limit).all()):
            raise NotImplementedError("the result may overflow on the way")


def has_close_ranks(scores: Tensor, k: int, margin: float) -> bool:
    """Whether rounding could change which `k` scores of a row are largest, or their order."""
    best = scores.topk(min(k + 1, scores.shape[-1])).values
    gaps = best[..., :-1] - best[..., 1:]
    return bool((gaps <= margin * best[..., :-1].abs() + 1e-30).any())


def to_integers(values: Tensor, levels: int = 127) -> Tensor:
    """Rounded, and saturated to a signed type whose largest value is `levels`."""
    return values.round().clamp(-levels - 1, levels).to(torch.int8)


def quantise_rows(values: Tensor, levels: int) -> tuple[Tensor | None, Tensor]:
    """Symmetric integers and each row's scale. A row of zeros leaves the integers undefined."""
    scale = values.abs().amax(-1, keepdim=True) / levels
    is_defined = bool((scale > 1e-12).all())
    return to_integers(values / scale, levels) if is_defined else None, scale.squeeze(-1)
