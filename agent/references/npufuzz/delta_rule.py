"""The gated delta rule of linear attention. A state is `[heads, value size, key size]`."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from npufuzz.tensors import wide


def _decays(query: Tensor, beta: Tensor, g: Tensor | None, gk: Tensor | None) -> Tensor:
    """By token, head and key channel."""
    exponent = wide(query).new_zeros(*beta.shape, 1)
    if g is not None:
        exponent = exponent + g[..., None]
    return (exponent if gk is None else exponent + gk).exp()


def _scaled(out: Tensor, scale: float) -> Tensor:
    if not math.isfinite(scale):
        raise NotImplementedError("the result depends on where the scale is applied")
    return out * scale


def _sequences(lengths: Tensor) -> Iterator[range]:
    start = 0
    for length in lengths.tolist():
        yield range(start, start + length)
        start += length


def _step(
    state: Tensor, query: Tensor, key: Tensor, value: Tensor, beta: Tensor, decay: Tensor
) -> tuple[Tensor, Tensor]:
    """One token's unscaled output, and the state after it."""
    query, key = (wide(x).repeat_interleave(len(value) // len(x), 0)[:, None] for x in (query, key))
    if (wide(beta) * key.square().sum((1, 2)) > 2).any():
        raise NotImplementedError("such long keys amplify rounding errors at every step")
    state = state * decay[:, None]
    error = wide(value) - (state * key).sum(-1)
    state = state + (wide(beta)[:, None] * error)[..., None] * key
    return (state * query).sum(-1), state


def recurrent(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    beta: Tensor,
    state_ref: Tensor,
    actual_seq_lengths: Tensor,
    ssm_state_indices: Tensor,
    g: Tensor | None,
    gk: Tensor | None,
    num_accepted_tokens: Tensor | None,
    scale_value: float,
) -> tuple[Tensor, Tensor]:
    """A sequence resumes from the slot of its last accepted token, and each token fills its own."""
    decays, slots = _decays(query, beta, g, gk), ssm_state_indices.tolist()
    out, states = torch.zeros_like(wide(value)), wide(state_ref).clone()
    for sequence, tokens in enumerate(_sequences(actual_seq_lengths)):
        accepted = 1 if num_accepted_tokens is None else int(num_accepted_tokens[sequence])
        state = wide(state_ref[slots[tokens[accepted - 1]]])
        for t in tokens:
            out[t], state = _step(state, query[t], key[t], value[t], beta[t], decays[t])
            states[slots[t]] = state
    return _scaled(out, scale_value), states


def chunked(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    beta: Tensor,
    initial_state: Tensor,
    actual_seq_lengths: Tensor,
    g: Tensor | None,
    scale_value: float,
) -> tuple[Tensor, Tensor]:
    decays = _decays(query, beta, g, None)
    out, states = torch.zeros_like(wide(value)), wide(initial_state).clone()
    for sequence, tokens in enumerate(_sequences(actual_seq_lengths)):
        state = states[sequence]
        for t in tokens:
            out[t], state = _step(state, query[t], key[t], value[t], beta[t], decays[t])
        states[sequence] = state
    return _scaled(out, scale_value), states
