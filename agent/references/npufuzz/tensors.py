"""What the references of several families need to read their arguments."""

import torch
from torch import Tensor


def wide(tensor: Tensor) -> Tensor:
    """In the type that kernels accumulate in: float32, or float64 if the call was widened."""
    return tensor if tensor.dtype == torch.float64 else tensor.float()


def from_tiles(blocked: Tensor) -> Tensor:
    """The matrices of a FRACTAL_NZ view `[..., column tiles, row tiles, 16, width]`."""
    return blocked.movedim(-4, -2).flatten(-4, -3).flatten(-2, -1)


def unpack_int4(packed: Tensor, axis: int = -1) -> Tensor:
    """The signed nibbles of an integer tensor, low first, as int8 along `axis`."""
    shifts = torch.arange(0, 8 * packed.element_size(), 4)
    nibbles = (packed.movedim(axis, -1).long().unsqueeze(-1) >> shifts) & 15
    return ((nibbles ^ 8) - 8).flatten(-2).movedim(-1, axis).to(torch.int8)


def pack_int4(nibbles: Tensor, dtype: torch.dtype = torch.int32) -> Tensor:
    """The reverse of `unpack_int4` along the last axis."""
    shifts = torch.arange(0, 8 * dtype.itemsize, 4)
    words = torch.unflatten(nibbles.long() & 15, -1, (-1, len(shifts)))
    return (words << shifts).sum(-1).to(dtype)


def scale_from_bits(scale: Tensor) -> Tensor:
    """A scale as a float. One of 64 bits has a float32 in its low half, of which 19 bits count."""
    if scale.is_floating_point():
        return scale
    return (scale.view(torch.int64) & 0xFFFFE000).to(torch.int32).view(torch.float32)
