"""Attention for training, forward and backward. A sequence is `[heads, tokens, head size]`."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from npufuzz.tensors import wide

# Each statistic of the softmax is stored this many times.
COPIES = 8
LARGEST_MATRIX = 1 << 26
MOST_SCORE = 1000
MOST_WEIGHT = 16


def _split(x: Tensor, layout: str, heads: int, ends: list[int] | None) -> list[Tensor]:
    x = wide(x)
    if layout == "TND":
        return [x[start:end].transpose(0, 1) for start, end in pairwise([0, *(ends or [])])]
    if layout in ("BSH", "SBH"):
        x = torch.unflatten(x, -1, (heads, -1))
    if layout == "SBH":
        x = x.transpose(0, 1)
    return list(x if layout == "BNSD" else x.transpose(1, 2))


def _join(sequences: list[Tensor], layout: str) -> Tensor:
    if layout == "BNSD":
        return torch.stack(sequences)
    by_token = [sequence.transpose(0, 1) for sequence in sequences]
    if layout == "TND":
        return torch.cat(by_token)
    joined = torch.stack(by_token, 1 if layout == "SBH" else 0)
    return joined if layout == "BSND" else joined.flatten(-2)


@dataclass
class _Call:
    """The arguments that decide the scores."""

    query: Tensor
    key: Tensor
    query_rope: Tensor | None
    key_rope: Tensor | None
    bias: Tensor | None
    mask: Tensor | None
    query_ends: list[int] | None
    key_ends: list[int] | None
    scale: float
    keep_prob: float
    before: int
    after: int
    heads: int
    layout: str
    sparse_mode: int
    pse_type: int

    def __post_init__(self) -> None:
        if self.keep_prob != 1:
            raise NotImplementedError("the pages do not say which scores are dropped")
        if self.pse_type > 1:
            raise NotImplementedError("the pages give no formula for a bias made from slopes")
        self.group = self.heads // self.key.shape[1]
        if self.layout in ("BSH", "SBH"):
            self.group = self.query.shape[-1] // self.key.shape[-1]
        elif self.layout == "BSND":
            self.group = self.heads // self.key.shape[2]

    def by_query(self, x: Tensor, rope: Tensor | None = None) -> list[Tensor]:
        parts = [
            _split(t, self.layout, self.heads, self.query_ends) for t in (x, rope) if t is not None
        ]
        return [torch.cat(sequence, -1) for sequence in zip(*parts, strict=True)]

    def by_key(self, x: Tensor, rope: Tensor | None = None) -> list[Tensor]:
        """With each head repeated for the queries that share it."""
        heads = self.heads // self.group
        parts = [_split(t, self.layout, heads, self.key_ends) for t in (x, rope) if t is not None]
        return [
            torch.cat(sequence, -1).repeat_interleave(self.group, 0)
            for sequence in zip(*parts, strict=True)
        ]

    def hidden(self, sequence: int, rows: int, columns: int, is_split: bool) -> Tensor:
        ahead = torch.arange(columns) - torch.arange(rows)[:, None]
        if self.mask is None:
            return torch.zeros_like(ahead, dtype=torch.bool)
        if self.sparse_mode in (0, 1):
            mask = self.mask if self.mask.dim() == 2 else self.mask[sequence % len(self.mask)]
            mask = mask[..., :rows, :columns] != 0
            outside = (ahead > self.after) | (ahead < -self.before)
            if self.sparse_mode == 0 and (outside & ~mask).any():
                raise NotImplementedError("the mask keeps scores outside the band")
            return mask
        if self.sparse_mode in (5, 6):
            raise NotImplementedError("the result depends on a mask that matches the prefixes")
        from_end = ahead - (columns - rows)
        if self.sparse_mode == 4 or is_split:
            return (from_end > self.after) | (from_end < -self.before)
        return (ahead if self.sparse_mode in (2, 8) else from_end) > 0

    def sequences(self) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """The queries, keys and masked scores of each."""
        queries = self.by_query(self.query, self.query_rope)
        keys = self.by_key(self.key, self.key_rope)
        nonempty = [at for at, query in enumerate(queries) if query.numel()]
        split = {7: nonempty[-1], 8: nonempty[0]}.get(self.sparse_mode)
        start = 0
        for at, (query, key) in enumerate(zip(queries, keys, strict=True)):
            rows, columns = query.shape[1], key.shape[1]
            if self.heads * rows * columns > LARGEST_MATRIX:
                raise NotImplementedError("too many scores to hold")
            scores = query @ key.mT * self.scale
            if self.bias is not None:
                if self.bias.dim() == 1:
                    bias = self.bias[start : start + scores.numel()].view_as(scores)
                    start += scores.numel()
                elif self.layout != "TND" and self.bias.shape[2] in (1, rows):
                    bias = self.bias[at % len(self.bias)]
                else:
                    raise NotImplementedError("the pages do not say how a compressed bias expands")
                scores = scores + wide(bias) * (self.scale if self.pse_type == 1 else 1)
            if not (scores.abs() < MOST_SCORE).all():
                raise NotImplementedError("rounding decides the softmax of such large scores")
            hidden = self.hidden(at, rows, columns, at == split)
            if hidden.all(-1).any():
                raise NotImplementedError("a query sees no key")
            yield query, key, scores.masked_fill(hidden, -torch.inf)


def forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    real_shift: Tensor | None,
    atten_mask: Tensor | None,
    scale_value: float,
    keep_prob: float,
    pre_tokens: int,
    next_tokens: int,
    head_num: int,
    input_layout: str,
    sparse_mode: int,
    drop_mask: Tensor | None = None,
    pse_type: int = 1,
    sink: Tensor | None = None,
    query_rope: Tensor | None = None,
    key_rope: Tensor | None = None,
    actual_seq_q_len: list[int] | None = None,
    actual_seq_kv_len: list[int] | None = None,
    softmax_out_layout: str = "",
) -> tuple[Tensor | None, Tensor | None, None, Tensor]:
    if drop_mask is not None:
        raise NotImplementedError("the pages do not give the order of a dropout mask's bits")
    call = _Call(
        query,
        key,
        query_rope,
        key_rope,
        real_shift,
        atten_mask,
        actual_seq_q_len,
        actual_seq_kv_len,
        scale_value,
        keep_prob,
        pre_tokens,
        next_tokens,
        head_num,
        input_layout,
        sparse_mode,
        pse_type,
    )
    peaks, sums, results = [], [], []
    for (_, _, scores), values in zip(call.sequences(), call.by_key(value), strict=True):
        logit = scores.new_full((head_num,), -torch.inf) if sink is None else sink.to(scores.dtype)
        logits = torch.cat((scores, logit[:, None, None].expand(-1, scores.shape[1], 1)), -1)
        peak = logits.amax(-1, keepdim=True)
        weights = (logits - peak).exp()
        total = weights.sum(-1, keepdim=True)
        # Kernels round the weights to the inputs' dtype for the second product.
        results.append(wide(weights[..., :-1].to(value.dtype)) @ values / total)
        peaks.append(peak.expand(-1, -1, COPIES))
        sums.append(total.expand(-1, -1, COPIES))
    out = _join(results, input_layout)
    if input_layout == "TND" and softmax_out_layout != "same_as_input":
        # The pages disagree on the order of packed statistics.
        return None, None, None, out
    order = "TND" if input_layout == "TND" else "BNSD"
    return _join(peaks, order), _join(sums, order), None, out


def _statistic(stored: Tensor, call: _Call) -> list[Tensor]:
    packed = call.layout == "TND"
    if (stored != (stored.flatten()[0] if packed else stored[..., :1])).any():
        raise NotImplementedError("a statistic's copies differ, or its order is not known")
    return [stored.flatten()[0]] * len(call.query_ends or []) if packed else list(stored[..., :1])


def backward(
    query: Tensor,
    key_in: Tensor,
    value: Tensor,
    dy: Tensor,
    pse_shift: Tensor | None,
    atten_mask: Tensor | None,
    softmax_max: Tensor,
    softmax_sum: Tensor,
    attention_in: Tensor,
    scale_value: float,
    keep_prob: float,
    pre_tokens: int,
    next_tokens: int,
    head_num: int,
    input_layout: str,
    sparse_mode: int,
    drop_mask: Tensor | None = None,
    pse_type: int = 1,
    query_rope: Tensor | None = None,
    key_rope: Tensor | None = None,
    actual_seq_q_len: list[int] | None = None,
    actual_seq_kv_len: list[int] | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of query, key and value.

    Like the kernels, it takes the softmax from the forward pass's statistics and result, so those
    need not come from a real forward pass. A sink acts only through them.
    """
    if drop_mask is not None:
        raise NotImplementedError("the pages do not give the order of a dropout mask's bits")
    call = _Call(
        query,
        key_in,
        query_rope,
        key_rope,
        pse_shift,
        atten_mask,
        actual_seq_q_len,
        actual_seq_kv_len,
        scale_value,
        keep_prob,
        pre_tokens,
        next_tokens,
        head_num,
        input_layout,
        sparse_mode,
        pse_type,
    )
    values, dys, results = call.by_key(value), call.by_query(dy), call.by_query(attention_in)
    peaks, sums = _statistic(softmax_max, call), _statistic(softmax_sum, call)
    size = call.by_query(query)[0].shape[-1]
    dq, dk, dv = [], [], []
    for at, (queries, keys, scores) in enumerate(call.sequences()):
        weights = (scores - peaks[at]).exp() / sums[at]
        if not ((weights >= 0) & (weights < MOST_WEIGHT)).all():
            raise NotImplementedError("the statistics are far from those of these scores")
        mean = (dys[at] * results[at]).sum(-1, keepdim=True)
        dscores = weights * (dys[at] @ values[at].mT - mean)
        # Kernels round both to the inputs' dtype for the last products.
        weights, dscores = wide(weights.to(dy.dtype)), wide(dscores.to(dy.dtype)) * scale_value
        dq.append(dscores @ keys[..., :size])
        dk.append(torch.unflatten(dscores.mT @ queries[..., :size], 0, (-1, call.group)).sum(1))
        dv.append(torch.unflatten(weights.mT @ dys[at], 0, (-1, call.group)).sum(1))
    return _join(dq, input_layout), _join(dk, input_layout), _join(dv, input_layout)
