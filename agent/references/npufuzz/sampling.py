"""Filtering a row of logits by top-k, top-p and min-p, and drawing a token from what is left."""

import torch
from torch import Tensor

from npufuzz.rounding import has_close_ranks, require_ordinary

# A sum of probabilities this close to p may fall on either side of it in float32.
_MARGIN = 1e-4


def apply_top_k_top_p(logits: Tensor, p: Tensor | None, k: Tensor | None) -> Tensor:
    require_ordinary(logits.masked_fill(logits.isneginf(), 0), logits.amax(-1))
    values, order = logits.double().sort(stable=True)
    width = logits.shape[-1]
    if k is not None:
        counts = k.long().masked_fill((k <= 0) | (k > width), width)
        values = values.masked_fill(values < values.gather(-1, width - counts[:, None]), -torch.inf)
    if p is not None:
        excess = values.softmax(-1).cumsum(-1) - (1 - p.double()[:, None])
        excess[:, -1] = 1
        if ((excess.abs() < _MARGIN) & values.isfinite()).any():
            raise NotImplementedError("rounding decides where top-p cuts")
        values = values.masked_fill(excess <= 0, -torch.inf)
    return torch.empty_like(values).scatter(-1, order, values)


def _draw(row: Tensor, k: int, p: float, min_p: float, noise: Tensor, is_logits: bool) -> Tensor:
    """The token whose probability over its noise is largest. `k` is 0 where top-k is off."""
    if k == 0 and p >= 1:
        if min_p > 0:
            raise NotImplementedError("the page does not order the tokens that min-p alone keeps")
        values, order = row, torch.arange(len(row))
    else:
        values, order = row.topk(k or len(row))
    probabilities = values.softmax(-1) if is_logits else values
    if p <= 0 or min_p >= 1:
        return order[0]
    # The pages differ on the token that crosses p, so the winner must not depend on it.
    sums, floor = probabilities.cumsum(-1), min_p * probabilities.max()
    surely = ((sums < p - _MARGIN) | (p >= 1)) & (probabilities > floor * (1 + _MARGIN))
    maybe = (sums - probabilities <= p + _MARGIN) | (p >= 1)
    maybe &= probabilities >= floor * (1 - _MARGIN)
    surely[0] = True
    merits = (probabilities / noise[: len(values)]).masked_fill(~maybe, 0)
    winner = merits.argmax()
    if not surely[winner] or has_close_ranks(merits, 1, _MARGIN):
        raise NotImplementedError("rounding decides the token")
    return order[winner]


def sample(
    logits: Tensor,
    top_k: Tensor,
    top_p: Tensor,
    q: Tensor | None,
    eps: float,
    min_ps: Tensor | None = None,
    ks_max: int = 1024,
    input_is_logits: bool = True,
    is_need_sample_result: bool = False,
) -> Tensor:
    """The token that is drawn for each row. The other outputs are only partly written."""
    require_ordinary(logits, limit=30)
    if is_need_sample_result or not 0 <= eps <= 1:
        raise NotImplementedError("no token is drawn")
    rows = logits.double()
    if q is None:
        # Every filter keeps the likeliest token.
        if has_close_ranks(rows.softmax(-1) if input_is_logits else rows, 1, _MARGIN):
            raise NotImplementedError("rounding decides the token")
        return rows.argmax(-1)
    require_ordinary(q, 1 / q.clamp(min=0))
    if (rows.sort().values.diff() == 0).any():
        raise NotImplementedError("equal logits meet their noise in any order")
    if ((top_k > ks_max) & (top_k < ks_max + 8) | (top_k >= rows.shape[-1])).any():
        raise NotImplementedError("the page does not say whether such a row is sorted")
    counts = top_k.masked_fill((top_k < 0) | (top_k > ks_max), 0)
    floors = torch.zeros(len(rows)) if min_ps is None else min_ps
    tokens = [
        _draw(row, int(k), float(p), float(floor), noise + eps, input_is_logits)
        for row, k, p, floor, noise in zip(rows, counts, top_p, floors, q.double(), strict=True)
    ]
    return torch.stack(tokens)
