"""Attention for inference, over plain, packed and paged caches."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from npufuzz.tensors import unpack_int4, wide

_NO_LIMIT = 2**31 - 1
_MOST_ELEMENTS = 2**26
_SCORES_AT_ONCE = 2**20


def _afford(*lengths: int) -> None:
    """Small arguments can ask for scores or gathered caches that no host has the memory for."""
    if math.prod(lengths) > _MOST_ELEMENTS:
        raise NotImplementedError("too large for a reference")


def _by_head(tensor: Tensor, layout: str, heads: int) -> Tensor:
    """With the axes `[batch, head, position, width]`. Packed sequences are one batch."""
    if layout == "BSH":
        return torch.unflatten(tensor, -1, (heads, -1)).transpose(1, 2)
    if layout == "BSND":
        return tensor.transpose(1, 2)
    if layout == "NBSD":
        return tensor.transpose(0, 1)
    if layout == "TND":
        return tensor.transpose(0, 1)[None]
    return tensor[None] if layout == "NTD" else tensor


def _in_layout(tensor: Tensor, layout: str) -> Tensor:
    """The reverse of `_by_head`."""
    if layout == "BSH":
        return tensor.transpose(1, 2).flatten(2)
    if layout == "TND":
        return tensor[0].transpose(0, 1)
    return tensor[0] if layout == "NTD" else _by_head(tensor, layout, 0)


@dataclass
class _Span:
    """Where a sequence lies in a tensor of `_by_head`."""

    batch: int
    start: int
    length: int

    @property
    def positions(self) -> slice:
        return slice(self.start, self.start + self.length)

    def of(self, tensor: Tensor) -> Tensor:
        return tensor[self.batch, :, self.positions]


def _alike(rows: list[_Span], columns: list[_Span], heads: int) -> Iterator[list[int]]:
    """Sequences at the same positions. One by one, a batch of 65,536 would take half a minute."""
    groups = defaultdict(list)
    for sequence, (row, column) in enumerate(zip(rows, columns, strict=True)):
        groups[row.start, row.length, column.start, column.length].append(sequence)
    for (_, height, _, width), group in groups.items():
        most = max(_SCORES_AT_ONCE // max(heads * height * width, 1), 1)
        yield from (group[at : at + most] for at in range(0, len(group), most))


def _packed_spans(ends: list[int]) -> list[_Span]:
    return [_Span(0, start, end - start) for start, end in zip([0, *ends], ends, strict=False)]


def _padded_spans(lengths: list[int] | None, rooms: list[int]) -> list[_Span]:
    """One length may stand for all, and none for whole rows."""
    lengths = lengths or rooms
    return [_Span(batch, 0, lengths[batch % len(lengths)]) for batch in range(len(rooms))]


def _from_blocks(blocks: Tensor, table: Tensor, spans: list[_Span]) -> Tensor:
    """Each sequence's blocks in a row. `blocks` has the axes of `_by_head`."""
    size = blocks.shape[2]
    used = torch.tensor([math.ceil(span.length / size) for span in spans])
    ids = table[: len(spans), : max(int(used.max()), 1)].long()
    ids = ids.where(torch.arange(ids.shape[1]) < used[:, None], 0)
    _afford(*ids.shape, *blocks.shape[1:])
    return blocks[ids].transpose(1, 2).flatten(2, 3)


def _blocks_by_head(cache: Tensor, heads: int) -> Tensor:
    if cache.dim() == 3:
        return _by_head(cache, "BSH", heads)
    return cache.transpose(2, 3).flatten(3) if cache.dim() == 5 else cache


def _stacked(members: list[Tensor]) -> Tensor:
    """One batch out of members that differ in length."""
    room = max(member.shape[2] for member in members)
    pad = torch.nn.functional.pad
    return torch.cat([pad(member, (0, 0, 0, room - member.shape[2])) for member in members])


def _spread(factors: Tensor, mode: int, heads: int, length: int) -> Tensor:
    """Scales or offsets of antiquant modes 0 to 3, with the axes of `_by_head`."""
    if mode == 0:
        return factors.reshape(1, heads if factors.numel() > 1 else 1, 1, -1)
    if mode == 2:
        return factors.reshape(1, heads, 1, 1)
    return factors.reshape(-1, heads if mode == 3 else 1, factors.shape[-1], 1)[:, :, :length]


def _outside_band(rows: int, columns: int, shift: int, before: int, after: int) -> Tensor:
    ahead = torch.arange(columns) - torch.arange(rows)[:, None] - shift
    return (ahead < -min(before, _NO_LIMIT)) | (ahead > min(after, _NO_LIMIT))


def _attend(scores: Tensor, values: Tensor, sink: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """The weighted values and the log-sum-exp. A row of -inf gives zeros and +inf."""
    counted = scores
    if sink is not None:
        counted = torch.cat([scores, sink[:, None, None].expand(-1, scores.shape[1], 1)], -1)
    total = counted.logsumexp(-1, keepdim=True)
    total = total.masked_fill(total == -math.inf, math.inf)
    return _grouped_product((scores - total).exp(), values), total


def _grouped_product(left: Tensor, right: Tensor) -> Tensor:
    """Each head of `right` serves a run of the heads of `left`."""
    heads, rows, width = left.shape
    _afford(heads, rows, right.shape[-1])
    grouped = left.reshape(len(right), heads // len(right) * rows, width) @ right
    return grouped.reshape(heads, rows, right.shape[-1])


def fused_infer(
    query: Tensor,
    key: list[Tensor],
    value: list[Tensor],
    num_heads: int,
    num_key_value_heads: int,
    scale_value: float,
    input_layout: str,
    attention_out: Tensor,
    pse_shift: Tensor | None = None,
    atten_mask: Tensor | None = None,
    actual_seq_lengths: list[int] | None = None,
    actual_seq_lengths_kv: list[int] | None = None,
    block_table: Tensor | None = None,
    query_padding_size: Tensor | None = None,
    kv_padding_size: Tensor | None = None,
    antiquant_scale: Tensor | None = None,
    antiquant_offset: Tensor | None = None,
    antiquant_mode: int = 0,
    key_antiquant_scale: Tensor | None = None,
    key_antiquant_offset: Tensor | None = None,
    key_antiquant_mode: int = 0,
    value_antiquant_scale: Tensor | None = None,
    value_antiquant_offset: Tensor | None = None,
    value_antiquant_mode: int = 0,
    key_shared_prefix: Tensor | None = None,
    value_shared_prefix: Tensor | None = None,
    actual_shared_prefix_len: list[int] | None = None,
    query_rope: Tensor | None = None,
    key_rope: Tensor | None = None,
    quant_scale2: Tensor | None = None,
    dequant_scale_query: Tensor | None = None,
    learnable_sink: Tensor | None = None,
    pre_tokens: int = _NO_LIMIT,
    next_tokens: int = _NO_LIMIT,
    sparse_mode: int = 0,
    inner_precise: int = 0,
    softmax_lse_flag: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """All versions of aclnnFusedInferAttentionScore."""
    if not query.is_floating_point() or dequant_scale_query is not None or quant_scale2 is not None:
        raise NotImplementedError("the page does not say how quantised products are rounded")
    if not abs(scale_value) <= 1:
        raise NotImplementedError("scores so large that their rounding decides the result")
    layout, out_layout = input_layout.split("_")[0], input_layout.split("_")[-1]
    is_packed = layout in ("TND", "NTD")
    kv_heads = num_key_value_heads or num_heads
    queries = _by_head(wide(query), layout, num_heads)
    is_decode = not is_packed and queries.shape[2] == 1

    if is_packed:
        rows = _packed_spans(actual_seq_lengths or [])
    else:
        rows = _padded_spans(actual_seq_lengths, [queries.shape[2]] * len(queries))
        if query_padding_size is not None or any(row.length < queries.shape[2] for row in rows):
            raise NotImplementedError("the page does not say what the padding of the output holds")
    if is_packed and block_table is None:
        columns = _packed_spans(actual_seq_lengths_kv or [])
    else:
        rooms = [member.shape[2 if layout == "BNSD" else 1] for member in key]
        columns = _padded_spans(actual_seq_lengths_kv, rooms * (len(rows) // len(key)))
        if kv_padding_size is not None and actual_seq_lengths_kv:
            for span in columns:
                span.start = rooms[0] - max(int(kv_padding_size), 0) - span.length

    def gathered(members: list[Tensor]) -> Tensor:
        members = [unpack_int4(each) if each.dtype == torch.int32 else each for each in members]
        if block_table is None:
            cache = _stacked([_by_head(member, layout, kv_heads) for member in members])
        else:
            cache = _from_blocks(_blocks_by_head(members[0], kv_heads), block_table, columns)
        return cache.to(queries.dtype)

    def restored(cache: Tensor, scale: Tensor | None, offset: Tensor | None, mode: int) -> Tensor:
        def spread(factors: Tensor) -> Tensor:
            if mode < 4:
                return _spread(factors, mode, kv_heads, cache.shape[2]).to(cache.dtype)
            if mode > 5 or block_table is None:
                raise NotImplementedError("scales for groups of channels")
            blocks = factors.reshape(len(factors), -1, factors.shape[-1], 1)
            return _from_blocks(blocks, block_table, columns).to(cache.dtype)

        if scale is None:
            return cache
        return (cache if offset is None else cache + spread(offset)) * spread(scale)

    if key_antiquant_scale is None and antiquant_scale is not None:
        key_antiquant_scale, value_antiquant_scale = antiquant_scale.unbind()
        key_antiquant_mode = value_antiquant_mode = antiquant_mode
        if antiquant_offset is not None:
            key_antiquant_offset, value_antiquant_offset = antiquant_offset.unbind()
    keys = restored(gathered(key), key_antiquant_scale, key_antiquant_offset, key_antiquant_mode)
    values = gathered(value)
    values = restored(values, value_antiquant_scale, value_antiquant_offset, value_antiquant_mode)
    if query_rope is not None and key_rope is not None:
        queries = torch.cat([queries, _by_head(wide(query_rope), layout, num_heads)], -1)
        keys = torch.cat([keys, gathered([key_rope])], -1)
    if key_shared_prefix is not None and value_shared_prefix is not None:
        if key_antiquant_scale is not None:
            raise NotImplementedError("the page gives a prefix no scales")
        _afford(len(keys), key_shared_prefix.numel())
        used = actual_shared_prefix_len[0] if actual_shared_prefix_len else None
        key_prefix, value_prefix = (
            _by_head(wide(prefix), layout, kv_heads)[:, :, :used].expand(len(keys), -1, -1, -1)
            for prefix in (key_shared_prefix, value_shared_prefix)
        )
        keys, values = torch.cat([key_prefix, keys], 2), torch.cat([value_prefix, values], 2)
        for span in columns:
            span.length += key_prefix.shape[2]

    def hidden_from(sequences: Tensor, row: _Span, column: _Span) -> Tensor:
        size, shift = (row.length, column.length), column.length - row.length
        if atten_mask is None:
            return torch.zeros(size, dtype=torch.bool)
        if sparse_mode in (2, 3, 4):
            if kv_padding_size is not None or (is_decode and sparse_mode != 3):
                raise NotImplementedError("the page does not say where the diagonal lies")
            reach = (pre_tokens, next_tokens) if sparse_mode == 4 else (_NO_LIMIT, 0)
            return _outside_band(*size, 0 if sparse_mode == 2 else shift, *reach)
        if sparse_mode == 9:
            raise NotImplementedError("the page does not say which keys a tree mask covers")
        height = 1 if is_decode and atten_mask.dim() == 2 else atten_mask.shape[-2]
        masks = atten_mask.reshape(-1, height, atten_mask.shape[-1])
        hidden = masks[sequences % len(masks), : row.length, column.positions] != 0
        if sparse_mode == 0 and (_outside_band(*size, 0, pre_tokens, next_tokens) & ~hidden).any():
            raise NotImplementedError("the mask keeps what preTokens and nextTokens leave out")
        return hidden

    out = queries.new_zeros(*queries.shape[:3], values.shape[3])
    lse = queries.new_zeros(*queries.shape[:3], 1)
    sink = None if learnable_sink is None else learnable_sink.to(queries.dtype)
    has_idle_rows = False
    for group in _alike(rows, columns, num_heads):
        sequences, row, column = torch.tensor(group), rows[group[0]], columns[group[0]]
        at_rows = (torch.tensor([rows[it].batch for it in group]), slice(None), row.positions)
        at_columns = (
            torch.tensor([columns[it].batch for it in group]),
            slice(None),
            column.positions,
        )
        # The sequences count as further heads.
        scores = _grouped_product(queries[at_rows].flatten(0, 1), keys[at_columns].flatten(0, 1).mT)
        scores = torch.unflatten(scores * scale_value, 0, (len(group), queries.shape[1]))
        if pse_shift is not None:
            scores = (
                scores + pse_shift[sequences % len(pse_shift), :, : row.length, column.positions]
            )
        hidden = hidden_from(sequences, row, column)
        if hidden.all(-1).any():
            has_idle_rows = True
            if column.length and sparse_mode in (0, 1) and (inner_precise < 2 or is_decode):
                raise NotImplementedError("a row that is wholly masked, and not corrected")
        scores = scores.masked_fill(hidden.unsqueeze(-3), -math.inf)
        sinks = None if sink is None else sink.repeat(len(group))
        results = _attend(scores.flatten(0, 1), values[at_columns].flatten(0, 1), sinks)
        out[at_rows], lse[at_rows] = (torch.unflatten(it, 0, scores.shape[:2]) for it in results)
    result = _in_layout(out, out_layout).reshape(attention_out.shape)
    # The pages leave open whether a sink counts, and which infinity marks an idle row.
    if not softmax_lse_flag or sink is not None or has_idle_rows:
        return result, None
    return result, _in_layout(lse, "TND") if is_packed else lse


def incremental(
    query: Tensor,
    key: list[Tensor],
    value: list[Tensor],
    pse_shift: Tensor | None,
    atten_mask: Tensor | None,
    actual_seq_lengths: list[int] | None,
    quant_scale2: Tensor | None,
    antiquant_scale: Tensor | None,
    antiquant_offset: Tensor | None,
    block_table: Tensor | None,
    kv_padding_size: Tensor | None,
    num_heads: int,
    num_key_value_heads: int,
    scale_value: float,
    input_layout: str,
    attention_out: Tensor,
) -> Tensor:
    """aclnnIncreFlashAttentionV4, whose lengths are those of the keys."""
    return fused_infer(
        query,
        key,
        value,
        num_heads,
        num_key_value_heads,
        scale_value,
        input_layout,
        attention_out,
        pse_shift=pse_shift,
        atten_mask=atten_mask,
        actual_seq_lengths_kv=actual_seq_lengths,
        block_table=block_table,
        kv_padding_size=kv_padding_size,
        antiquant_scale=antiquant_scale,
        antiquant_offset=antiquant_offset,
        quant_scale2=quant_scale2,
    )[0]


def prompt(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    pse_shift: Tensor | None,
    atten_mask: Tensor | None,
    actual_seq_lengths: list[int] | None,
    actual_seq_lengths_kv: list[int] | None,
    quant_scale2: Tensor | None,
    num_heads: int,
    num_key_value_heads: int,
    scale_value: float,
    pre_tokens: int,
    next_tokens: int,
    input_layout: str,
    sparse_mode: int,
    inner_precise: int,
    attention_out: Tensor,
) -> Tensor:
    """aclnnPromptFlashAttentionV3, whose keys and values are single tensors."""
    return fused_infer(
        query,
        [key],
        [value],
        num_heads,
        num_key_value_heads,
        scale_value,
        input_layout,
        attention_out,
        pse_shift=pse_shift,
        atten_mask=atten_mask,
        actual_seq_lengths=actual_seq_lengths,
        actual_seq_lengths_kv=actual_seq_lengths_kv,
        quant_scale2=quant_scale2,
        pre_tokens=pre_tokens,
        next_tokens=next_tokens,
        sparse_mode=sparse_mode,
        inner_precise=inner_precise,
    )[0]


def sparse(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_indices: Tensor,
    block_table: Tensor | None,
    actual_seq_lengths_query: Tensor | None,
    actual_seq_lengths_kv: Tensor | None,
    query_rope: Tensor,
    key_rope: Tensor,
    scale_value: float,
    sparse_block_size: int,
    layout_query: str,
    layout_kv: str,
    sparse_mode: int,
) -> Tensor:
    """aclnnSparseFlashAttention: each token attends to the runs of keys that its ids name."""
    if not torch.equal(key, value):
        raise NotImplementedError("with absorbed weights the keys are the values too")

    def spans(lengths: Tensor | None, layout: str, tensor: Tensor) -> list[_Span]:
        given = [] if lengths is None else lengths.tolist()
        if layout == "TND":
            return _packed_spans(given)
        return _padded_spans(given, [tensor.shape[1]] * (len(given) or len(tensor)))

    rows = spans(actual_seq_lengths_query, layout_query, query)
    columns = spans(actual_seq_lengths_kv, layout_kv, key)
    if sum(row.length for row in rows) < query.shape[:-2].numel():
        raise NotImplementedError("the page does not say what the padding of the output holds")
    queries = _by_head(wide(torch.cat([query, query_rope], -1)), layout_query, 0)
    keys = _by_head(wide(torch.cat([key, key_rope], -1)), layout_kv.removeprefix("PA_"), 0)
    if block_table is not None:
        keys = _from_blocks(keys, block_table, columns)
    width = query.shape[-1]
    out = queries.new_zeros(*queries.shape[:3], width)
    for row, column in zip(rows, columns, strict=True):
        ids = row.of(_by_head(sparse_indices.long(), layout_query, 0))[0]
        seen = torch.full((row.length, 1), column.length)
        if sparse_mode == 3:
            seen -= torch.arange(row.length).flip(0)[:, None]
        if (ids * sparse_block_size >= seen).any() or (ids[:, 0] < 0).any():
            raise NotImplementedError("an id that its token cannot see, or a row without any")
        _afford(row.length, column.length)
        times = ids.new_zeros(row.length, column.length + 1)
        times.scatter_add_(1, ids + 1, (ids >= 0).long())
        if (times > 1).any():
            raise NotImplementedError("an id twice in a row")
        positions = torch.arange(column.length)
        hidden = (times[:, 1 + positions // sparse_block_size] == 0) | (positions >= seen)
        scores = _grouped_product(row.of(queries), column.of(keys).mT) * scale_value
        values = column.of(keys)[..., :width]
        row.of(out)[:] = _attend(scores.masked_fill(hidden, -math.inf), values)[0]
    return _in_layout(out, layout_query)


def merge_parts(
    lse: list[Tensor], local_out: list[Tensor], update_type: int
) -> tuple[Tensor, Tensor | None]:
    """aclnnAttentionUpdate: attention over all keys, from attention over each part of them."""
    parts = torch.stack(lse)
    out = (wide(torch.stack(local_out)) * parts.softmax(0)[..., None]).sum(0)
    return out, parts.logsumexp(0) if update_type else None


def latent_query(
    token_x: Tensor,
    weight_dq: Tensor,
    weight_uq_qr: Tensor,
    weight_uk: Tensor,
    rmsnorm_gamma_cq: Tensor,
    rmsnorm_epsilon_cq: float,
    dequant_scale_w_uq_qr: Tensor | None,
    qc_qr_scale: float = 1.0,
) -> Tensor:
    """The query of aclnnMlaProlog. Its pages do not say which channels the rotary part pairs."""
    if dequant_scale_w_uq_qr is not None:
        raise NotImplementedError("the page does not say how the normalised tokens are quantised")

    def stored(tensor: Tensor) -> Tensor:
        return wide(tensor.to(token_x.dtype))

    down = stored(wide(token_x) @ wide(weight_dq))
    down = down * (down.square().mean(-1, keepdim=True) + rmsnorm_epsilon_cq).rsqrt()
    up = stored(stored(down * wide(rmsnorm_gamma_cq) * qc_qr_scale) @ wide(weight_uq_qr))
    heads, width, _ = weight_uk.shape
    by_head = torch.unflatten(up, -1, (heads, -1))[..., :width]
    return torch.einsum("...nd,ndc->...nc", by_head, wide(weight_uk))
