"""Mixture of experts: choosing experts, sorting tokens by expert, and summing their results."""

from typing import NamedTuple

import torch
from torch import Tensor

from npufuzz.rounding import has_close_ranks, quantise_rows, require_ordinary, to_integers
from npufuzz.tensors import wide

Results = tuple[Tensor | None, ...]

# Scores that differ by less than this share may be ranked either way in float32.
_MARGIN = 1e-5


def gating_top_k(
    x: Tensor,
    bias: Tensor | None,
    k: int,
    k_group: int,
    group_count: int,
    group_select_mode: int,
    renorm: int,
    norm_type: int,
    out_flag: bool,
    routed_scaling_factor: float,
    eps: float,
) -> Results:
    require_ordinary(x, bias, limit=30)
    if not 0 <= eps <= 1 or not abs(routed_scaling_factor) <= 1e4:
        raise NotImplementedError("the weights may overflow")
    if norm_type == 0:
        scores = wide(x).softmax(-1)
    elif norm_type == 1:
        scores = wide(x).sigmoid()
    else:
        # A plain log(1 + exp(x)) loses small scores.
        require_ordinary(x, limit=6)
        scores = torch.nn.functional.softplus(wide(x)).sqrt()
    all_scores = scores if out_flag else None
    ranked = scores if bias is None else scores + bias
    if k_group < group_count:
        groups = ranked.reshape(len(x), group_count, -1)
        merits = groups.topk(1 + group_select_mode).values.sum(-1)
        if has_close_ranks(merits, k_group, _MARGIN):
            return None, None, all_scores
        kept = torch.zeros_like(merits, dtype=torch.bool)
        kept.scatter_(-1, merits.topk(k_group).indices, True)
        ranked = groups.masked_fill(~kept.unsqueeze(-1), -torch.inf).flatten(1)
    is_tied = has_close_ranks(ranked, k, _MARGIN)
    if is_tied and bias is not None:
        return None, None, all_scores
    experts = ranked.topk(k).indices
    weights = scores.gather(-1, experts)
    if norm_type != 0 or renorm == 1:
        # The page's formula sums all scores, which would leave a softmax as it is.
        weights = weights / (weights.sum(-1, keepdim=True) + eps)
    return weights * routed_scaling_factor, None if is_tied else experts, all_scores


def _chosen_experts(scores: Tensor, k: int, finished: Tensor | None) -> Tensor | None:
    if has_close_ranks(scores, k, _MARGIN):
        return None
    experts = scores.topk(k).indices
    if finished is None:
        return experts
    return experts.masked_fill(finished.unsqueeze(-1), scores.shape[-1])


def gating_softmax(x: Tensor, finished: Tensor | None, k: int) -> Results:
    require_ordinary(x)
    scores = wide(x).softmax(-1)
    # The page numbers the rows of a matrix only.
    rows = torch.arange(len(x) * k).reshape(k, len(x)).T if x.dim() == 2 else None
    return scores.topk(k).values, _chosen_experts(scores, k, finished), rows


def gating_softmax_v2(
    x: Tensor, finished: Tensor | None, k: int, renorm: int, output_softmax_result_flag: bool
) -> Results:
    require_ordinary(x)
    if renorm == 1:
        return wide(x).topk(k).values.softmax(-1), _chosen_experts(wide(x), k, finished), None
    scores = wide(x).softmax(-1)
    returned = scores if output_softmax_result_flag else None
    return scores.topk(k).values, _chosen_experts(scores, k, finished), returned


class _Routes(NamedTuple):
    """A choice is a position in the flattened expert ids, and a row one of the sorted tokens."""

    row_of_choice: Tensor
    choice_of_row: Tensor
    counts: Tensor


def _route(expert_idx: Tensor, first: int, end: int, capacity: int | None) -> _Routes:
    """Sorts the choices of the experts `first` to `end`. Others, and empty rows, get -1."""
    ids = expert_idx.flatten().long() - first
    order = ids.argsort(stable=True)
    order = order[(ids[order] >= 0) & (ids[order] < end - first)]
    counts = ids[order].bincount(minlength=end - first)
    rows, length = torch.arange(len(order)), len(ids)
    if capacity is not None:
        places = rows - (counts.cumsum(0) - counts)[ids[order]]
        rows = (ids[order] * capacity + places)[places < capacity]
        order, length = order[places < capacity], (end - first) * capacity
    row_of_choice, choice_of_row = torch.full_like(ids, -1), torch.full((length,), -1)
    row_of_choice[order], choice_of_row[rows] = rows, order
    return _Routes(row_of_choice, choice_of_row, counts)


def _expand(tokens: Tensor, routes: _Routes, rows: int) -> Tensor:
    """The token of each of the first `rows` rows, and zeros for an empty one."""
    choices = routes.choice_of_row[:rows]
    expanded = tokens[choices.clamp(min=0) // (len(routes.row_of_choice) // len(tokens))]
    expanded[choices < 0] = 0
    return expanded


def _quantise(
    rows: Tensor,
    experts: Tensor,
    is_padding: Tensor,
    scale: Tensor | None,
    offset: Tensor | None,
    levels: int,
) -> tuple[Tensor | None, Tensor | None]:
    """Static with an offset, else dynamic with smoothing by expert. Padding stays zero."""
    require_ordinary(rows, scale, limit=200)
    if offset is not None and scale is not None:
        # The kernels compute this in float16.
        require_ordinary(offset, limit=128)
        integers = to_integers(wide(rows) * scale + offset)
        return None if is_padding.any() else integers, None
    smoothed = wide(rows)
    if scale is not None:
        smoothed = smoothed * (scale if len(scale) == 1 else scale[experts])
    quantised, scales = quantise_rows(smoothed.masked_fill(is_padding[:, None], 1), levels)
    if quantised is not None:
        quantised[is_padding] = 0
    return quantised, None if is_padding.any() else scales


def _shaped(result: Tensor | None, out: Tensor | None) -> Tensor | None:
    return None if result is None or out is None else result.reshape(out.shape)


def _route_v2(
    x: Tensor, expert_idx: Tensor, expert_num: int, expert_capacity: int, drop_pad_mode: int
) -> _Routes:
    if x.numel() == 0:
        raise NotImplementedError("the page gives no results for an empty input")
    if expert_num == 0:
        # The ids have no bound, so only their order counts.
        expert_idx = torch.searchsorted(expert_idx.flatten().sort().values, expert_idx)
        expert_num = expert_idx.numel()
    return _route(expert_idx, 0, expert_num, expert_capacity if drop_pad_mode else None)


def _histograms(counts: Tensor, drop_pad_mode: int, kind: int, before_capacity: bool) -> Results:
    if drop_pad_mode:
        return None, counts if before_capacity else None
    return (None, counts.cumsum(0), counts)[kind], None


def init_routing_v2(
    x: Tensor,
    expert_idx: Tensor,
    expert_capacity: int,
    expert_num: int,
    drop_pad_mode: int,
    expert_tokens_count_or_cumsum_flag: int,
    expert_tokens_before_capacity_flag: bool,
    expanded_x_out: Tensor,
) -> Results:
    routes = _route_v2(x, expert_idx, expert_num, expert_capacity, drop_pad_mode)
    expanded = _expand(x, routes, expanded_x_out.shape[:-1].numel())
    flags = expert_tokens_count_or_cumsum_flag, expert_tokens_before_capacity_flag
    histograms = _histograms(routes.counts, drop_pad_mode, *flags)
    return _shaped(expanded, expanded_x_out), routes.row_of_choice, *histograms


def init_routing_quant_v2(
    x: Tensor,
    expert_idx: Tensor,
    scale: Tensor | None,
    offset: Tensor | None,
    expert_capacity: int,
    expert_num: int,
    drop_pad_mode: int,
    expert_tokens_count_or_cumsum_flag: int,
    expert_tokens_before_capacity_flag: bool,
    expanded_x_out: Tensor,
    is_int4: bool,
) -> Results:
    routes = _route_v2(x, expert_idx, expert_num, expert_capacity, drop_pad_mode)
    choices = routes.choice_of_row[: expanded_x_out.shape[:-1].numel()]
    rows, experts = _expand(x, routes, len(choices)), expert_idx.flatten()[choices]
    # The page's formulas are those of int8.
    quantised, scales = (
        (None, None) if is_int4 else _quantise(rows, experts, choices < 0, scale, offset, 127)
    )
    flags = expert_tokens_count_or_cumsum_flag, expert_tokens_before_capacity_flag
    histograms = _histograms(routes.counts, drop_pad_mode, *flags)
    return _shaped(quantised, expanded_x_out), routes.row_of_choice, *histograms, scales


def init_routing_v3(
    x: Tensor,
    expert_idx: Tensor,
    scale: Tensor | None,
    offset: Tensor | None,
    expert_capacity: int,
    expert_num: int,
    drop_pad_mode: int,
    expert_tokens_num_type: int,
    expert_tokens_num_flag: bool,
    quant_mode: int,
    active_expert_range: list[int] | None,
    row_idx_type: int,
    expanded_x_out: Tensor,
    expanded_scale_out: Tensor,
) -> Results:
    """An output with an unwritten tail is not compared, nor are rows quantised to short floats."""
    first, end = active_expert_range or (0, expert_num)
    routes = _route(expert_idx, first, end, expert_capacity if drop_pad_mode else None)
    counts: Tensor | None = None
    if expert_tokens_num_flag and expert_tokens_num_type != 2:
        counts = routes.counts if expert_tokens_num_type == 1 else routes.counts.cumsum(0)
    if x.numel() == 0:
        return None, None, counts if len(x) == 0 else None, None
    choices = routes.choice_of_row[: expanded_x_out.shape[:-1].numel()]
    index: Tensor | None = routes.row_of_choice
    if row_idx_type == 1:
        index = None if (routes.choice_of_row < 0).any() else routes.choice_of_row
    if not drop_pad_mode and (choices < 0).any():
        return None, index, counts, None
    expanded = _expand(x, routes, len(choices))
    rows, scales = None, None
    if quant_mode == -1:
        rows = expanded
        if scale is not None and not (choices < 0).any():
            scales = _expand(scale, routes, len(choices))
    elif quant_mode in (0, 1, 13):
        experts = (expert_idx.flatten()[choices] - first).clamp(0, end - first - 1)
        levels = 7 if quant_mode == 13 else 127
        rows, scales = _quantise(expanded, experts, choices < 0, scale, offset, levels)
    return _shaped(rows, expanded_x_out), index, counts, _shaped(scales, expanded_scale_out)


def finalize_routing(
    expanded_x: Tensor,
    expanded_row_idx: Tensor,
    x1: Tensor | None,
    x2: Tensor | None,
    bias: Tensor | None,
    scales: Tensor | None,
    expert_idx: Tensor | None,
    drop_pad_mode: int,
    out: Tensor,
) -> Tensor:
    require_ordinary(expanded_x, x1, x2, bias, scales, limit=16)
    if drop_pad_mode < 2:
        index = expanded_row_idx.reshape(-1, len(out)).T
    else:
        index = expanded_row_idx.reshape(len(out), -1)
    rows = wide(expanded_x).flatten(0, -2)[index].masked_fill(index.unsqueeze(-1) < 0, 0)
    if bias is not None and expert_idx is not None:
        if (index < 0).any():
            raise NotImplementedError("the page does not say whether a dropped token gets its bias")
        rows = rows + bias[expert_idx]
    total = (rows if scales is None else rows * scales.unsqueeze(-1)).sum(1)
    for shared in (x1, x2):
        if shared is not None:
            total = total + shared
    return total


def expert_ends(sorted_experts: Tensor, num_experts: int) -> Tensor:
    return sorted_experts.bincount(minlength=num_experts).cumsum(0)


def permute(tokens: Tensor, indices: Tensor, permute_tokens_out: Tensor) -> Results:
    order = indices.flatten().argsort(stable=True)
    choices = indices.shape[1] if indices.dim() == 2 else 1
    rows = tokens[order[: len(permute_tokens_out)] // choices]
    return rows.reshape(permute_tokens_out.shape), order.argsort()


def permute_grad(permuted_output_grad: Tensor, sorted_indices: Tensor, num_topk: int) -> Tensor:
    require_ordinary(permuted_output_grad, limit=16)
    return wide(permuted_output_grad)[sorted_indices.reshape(-1, num_topk)].sum(1)


def unpermute(permuted_tokens: Tensor, sorted_indices: Tensor, probs: Tensor | None) -> Tensor:
    if probs is None:
        return permuted_tokens[sorted_indices]
    require_ordinary(permuted_tokens, probs, limit=16)
    rows = wide(permuted_tokens)[sorted_indices.reshape(probs.shape)]
    return (rows * probs.unsqueeze(-1)).sum(1)


def unpermute_grad(
    permute_tokens: Tensor | None,
    unpermuted_tokens_grad: Tensor,
    sorted_indices: Tensor,
    probs: Tensor | None,
) -> Results:
    choice_of_row = sorted_indices.argsort()
    if probs is None or permute_tokens is None:
        return unpermuted_tokens_grad[choice_of_row], None
    require_ordinary(permute_tokens, unpermuted_tokens_grad, probs, limit=16)
    grad = wide(unpermuted_tokens_grad).unsqueeze(1)
    rows = wide(permute_tokens)[sorted_indices.reshape(probs.shape)]
    return (grad * probs.unsqueeze(-1)).flatten(0, 1)[choice_of_row], (grad * rows).sum(-1)
