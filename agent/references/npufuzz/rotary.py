"""Rotary position embedding."""

import torch
from torch import Tensor

from npufuzz.tensors import wide

STYLES = ("half", "interleave", "quarter", "interleave-half")


def _turn(x: Tensor, style: str) -> Tensor:
    """Each pair of channels turned by a right angle."""
    if style == "interleave":
        return torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2)
    if style == "quarter":
        return torch.cat([_turn(half, "half") for half in x.chunk(2, -1)], -1)
    first, second = x.chunk(2, -1)
    return torch.cat((-second, first), -1)


def _ordered(x: Tensor, style: str) -> Tensor:
    """The channels in the order of the result."""
    return torch.cat((x[..., ::2], x[..., 1::2]), -1) if style == "interleave-half" else x


def _rotate(x: Tensor, cos: Tensor, sin: Tensor, style: str) -> Tensor:
    x = _ordered(wide(x), style)
    return x * wide(cos) + _turn(x, style) * wide(sin)


def embed(x: Tensor, cos: Tensor, sin: Tensor, mode: int) -> Tensor:
    return _rotate(x, cos, sin, STYLES[mode])


def embed_interleaved(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    return _rotate(x, cos, sin, "interleave-half")


def embed_backward(
    dy: Tensor, cos: Tensor, sin: Tensor, x: Tensor | None, mode: int
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    style, dy = STYLES[mode], wide(dy)
    # The transpose of a turn is its negative.
    dx = dy * wide(cos) - _turn(dy * wide(sin), style)
    if style == "interleave-half":
        dx = torch.stack(dx.chunk(2, -1), -1).flatten(-2)
    if x is None:
        return dx, None, None
    x = _ordered(wide(x), style)
    return dx, (dy * x).sum_to_size(cos.shape), (dy * _turn(x, style)).sum_to_size(sin.shape)


def query_and_key(
    query_ref: Tensor, key_ref: Tensor, cos: Tensor, sin: Tensor, rotary_mode: str = "half"
) -> tuple[Tensor, Tensor]:
    if cos.shape[-1] != query_ref.shape[-1]:
        raise NotImplementedError("the page does not say which part of a head is rotated")
    return _rotate(query_ref, cos, sin, rotary_mode), _rotate(key_ref, cos, sin, rotary_mode)


def from_cache(
    positions: Tensor,
    query_in: Tensor,
    key_in: Tensor,
    cos_sin_cache: Tensor,
    mrope_section: list[int] | None,
    head_size: int,
    is_neox_style: bool,
) -> tuple[Tensor, Tensor]:
    width = cos_sin_cache.shape[-1]

    def by_channel(angles: Tensor) -> Tensor:
        if mrope_section and any(mrope_section):
            sections = torch.split(angles, mrope_section, -1)
            angles = torch.cat([section[axis] for axis, section in enumerate(sections)], -1)
        return (angles.repeat(1, 2) if is_neox_style else angles.repeat_interleave(2, -1))[:, None]

    cos, sin = map(by_channel, cos_sin_cache[positions].chunk(2, -1))

    def rotated(tokens: Tensor) -> Tensor:
        heads = torch.unflatten(wide(tokens), -1, (-1, head_size))
        front = _rotate(heads[..., :width], cos, sin, "half" if is_neox_style else "interleave")
        return torch.cat((front, heads[..., width:]), -1).flatten(-2)

    return rotated(query_in), rotated(key_in)
