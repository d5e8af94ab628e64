"""Attention that reads only real tokens, wherever in the cache they lie."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from minnlp.fast import kernels


class Pairs(NamedTuple):
    """Stands in for a bias: it lists each (query, key) pair, head by head, that is not hidden."""

    queries: Tensor  # [pairs], into queries seen as [rows × heads, d_head]
    keys: Tensor  # [pairs], into the cache seen as [slots × heads, d_head]
    starts: Tensor  # [rows × heads], where each query's pairs begin
    cells: Tensor  # [pairs], into the flattened bias
    bias: Tensor  # [rows, heads, longest], -inf beyond each row's length


def list_pairs(slots: NDArray[np.int64], lengths: NDArray[np.int64], bias: NDArray[np.float32]) -> Pairs:
    """Row r attends to slots[r, :lengths[r]]. `bias` is [rows, heads, longest]."""
    rows, heads, longest = bias.shape
    counts = lengths.repeat(heads)
    starts = counts.cumsum() - counts
    queries = np.arange(rows * heads).repeat(counts)
    cells = np.arange(len(queries)) + (np.arange(rows * heads) * longest - starts).repeat(counts)
    keys = (slots[:, None, :longest] * heads + np.arange(heads)[:, None]).take(cells)
    bias = np.where(np.arange(longest) < lengths[:, None, None], bias, np.float32(-np.inf))
    return Pairs(*map(torch.from_numpy, (queries, keys, starts, cells, bias)))


def attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | Pairs) -> Tensor:
    """Takes the place of the model's DotProduct."""
    if not isinstance(bias, Pairs):
        return F.scaled_dot_product_attention(queries, keys, values, bias, scale=1.0)
    pairs, d_head = bias, queries.shape[-1]
    dots = kernels.paired_dots(queries.reshape(-1, d_head), keys.view(-1, d_head), pairs.queries, pairs.keys)
    scores = pairs.bias.view(-1).scatter_add(0, pairs.cells, dots).view_as(pairs.bias)
    pattern = scores.softmax(-1).take(pairs.cells)
    return kernels.weighted_sums(values.view(-1, d_head), pairs.keys, pairs.starts, pattern).view(
        queries.shape
    )
