"""Writes into a KV cache, and reads out of it."""

from itertools import pairwise

import torch
from torch import Tensor

from npufuzz.tensors import wide


def scatter(key: Tensor, key_cache_ref: Tensor, slot_mapping: Tensor) -> Tensor:
    return _store(key_cache_ref, key, slot_mapping, "by_token")


def scatter_pair(
    key: Tensor,
    value: Tensor,
    key_cache_ref: Tensor,
    value_cache_ref: Tensor,
    slot_mapping: Tensor,
    cache_mode: str | None,
    scatter_mode: str | None,
) -> tuple[Tensor, Tensor | None]:
    layout = "by_head" if cache_mode == "PA_NZ" or scatter_mode == "NHSD" else "by_token"
    keys = _store(key_cache_ref, key, slot_mapping, layout)
    return keys, _store(value_cache_ref, value, slot_mapping, layout) if value.dim() else None


def _store(cache: Tensor, tokens: Tensor, slots: Tensor, layout: str) -> Tensor:
    """A cache "by_head" has the positions of a block on its last axis but one, as tiles have."""
    # PyTorch cannot assign through an index into the wider unsigned types.
    signed = {torch.uint16: torch.int16, torch.uint32: torch.int32}.get(cache.dtype, cache.dtype)
    view = cache.view(signed) if layout == "by_token" else cache.view(signed).movedim(-2, 1)
    block, slots = view.shape[1], slots.long()
    rows = tokens.to(cache.dtype).view(signed).reshape(len(slots), *view.shape[2:])
    view[slots // block, slots % block] = rows
    return cache


def gather(
    key_cache: Tensor,
    value_cache: Tensor,
    block_tables: Tensor,
    seq_lens: Tensor,
    key_ref: Tensor,
    value_ref: Tensor,
    seq_offset: Tensor | None,
    cache_mode: str,
    is_seq_lens_cumsum: bool,
) -> tuple[Tensor, Tensor]:
    lengths = seq_lens.tolist()
    if is_seq_lens_cumsum:
        lengths = [end - start for start, end in pairwise(lengths)]
    if cache_mode == "PA_NZ":
        key_cache, value_cache = key_cache.transpose(1, 2), value_cache.transpose(1, 2)
    block = key_cache.shape[1]
    sequence = torch.arange(len(lengths)).repeat_interleave(torch.tensor(lengths))
    position = torch.cat([torch.arange(length) for length in lengths])
    first = 0 if seq_offset is None else seq_offset[sequence] // block
    at = block_tables[sequence, first + position // block].long(), position % block
    return key_cache[at].reshape(key_ref.shape), value_cache[at].reshape(value_ref.shape)


def norm_rope_cache(
    kv: Tensor,
    gamma: Tensor,
    cos: Tensor,
    sin: Tensor,
    index: Tensor,
    k_cache_ref: Tensor,
    ckv_cache_ref: Tensor,
    k_rope_scale: Tensor | None,
    c_kv_scale: Tensor | None,
    k_rope_offset: Tensor | None,
    c_kv_offset: Tensor | None,
    epsilon: float,
    cache_mode: str | None,
    gives_outputs: bool,
    adds_offsets: bool,
    v: Tensor | None = None,
) -> tuple[Tensor | None, ...]:
    x = wide(kv[..., : len(gamma)])
    normed = x * (x.square().mean(-1, keepdim=True) + epsilon).rsqrt() * gamma
    if v is None:
        keys, values = _rotate(wide(kv[..., len(gamma) :]), cos, sin), normed
    else:
        width = cos.shape[-1]
        keys = torch.cat([_rotate(normed[..., :width], cos, sin), normed[..., width:]], -1)
        values = wide(v)
    caches = [
        _update(cache, rows, scale, offset if adds_offsets else None, index, cache_mode or "Norm")
        for cache, rows, scale, offset in [
            (k_cache_ref, keys, k_rope_scale, k_rope_offset),
            (ckv_cache_ref, values, c_kv_scale, c_kv_offset),
        ]
    ]
    # The pages do not say what the outputs hold for a skipped token.
    outputs = (keys, values) if gives_outputs and index.min() >= 0 else (None, None)
    return (*caches, *outputs)


def _rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    even, odd = x[..., ::2], x[..., 1::2]
    return torch.cat([even, odd], -1) * cos + torch.cat([-odd, even], -1) * sin


def _update(
    cache: Tensor,
    rows: Tensor,
    scale: Tensor | None,
    offset: Tensor | None,
    index: Tensor,
    mode: str,
) -> Tensor | None:
    """The cache with `rows` of shape [B, N, S, D] in it, or None where the pages leave that open."""
    rows = rows.transpose(1, 2)
    if scale is not None:
        if cache.is_floating_point():
            return None
        rows = (rows * scale + (0 if offset is None else offset)).round().clamp(-128, 127)
    rows = rows.to(cache.dtype)
    if mode == "Norm":
        sequence, token = (index >= 0).nonzero(as_tuple=True)
        cache[sequence, :, index[sequence, token]] = rows[sequence, token]
        return cache
    blocks, block, heads, _ = cache.shape
    if heads > 1:
        return None
    if mode.startswith("PA_BLK"):
        if (index[index >= 0] % block).any():
            return None
        position = torch.arange(rows.shape[1])
        starts = index.reshape(len(rows), -1)[:, position // block]
        index = torch.where(starts < 0, -1, starts + position % block).flatten()
    tokens, slots = rows.flatten(0, 1)[index >= 0], index[index >= 0]
    if not mode.endswith("NZ"):
        return _store(cache, tokens, slots, "by_token")
    tiles = cache.reshape(blocks, -1, block, 16 if scale is None else 32)
    return _store(tiles, tokens, slots, "by_head").reshape(cache.shape)
