"""Attention from one new token per row into the pages of a pool.

Both of its products are weighted sums of a table's rows, which is what `embedding_bag` computes, at the
speed of memory: the scores are transposed keys weighted by the query, and the result is values weighted
by the pattern.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from minnlp.fast.kernels import weighted_sums
from minnlp.fast.pool import PAGE, Pool


class Tiles(NamedTuple):
    """Stands in for a bias, and says where to read. A tile is one head's part of one page of one row."""

    bias: Tensor  # [tiles, PAGE], -inf beyond the row's length
    no_scores: Tensor  # [rows × heads × most pages, PAGE], all -inf
    places: Tensor  # [tiles], into no_scores
    queries: Tensor  # [tiles], into the queries seen as [-1, d_head]
    key_rows: Tensor  # [tiles × d_head], into the keys seen as [-1, PAGE]
    key_starts: Tensor  # [tiles]
    value_rows: Tensor  # [tiles × PAGE], into the values seen as [-1, d_head]
    value_starts: Tensor  # [rows × heads]


def list_tiles(pool: Pool, bias: NDArray[np.float32]) -> Tiles:
    heads, d_head = pool.config.heads, pool.config.d_head
    rows, most_pages = pool.pages.shape
    numbers = (pool.pages[:, None, :] * heads + np.arange(heads)[:, None]).ravel()
    places = np.flatnonzero(numbers >= heads)  # page 0 means none
    tiles, queries = numbers[places, None].astype(np.int32), places // most_pages
    is_real = np.arange(most_pages * PAGE) < pool.lengths[:, None, None]
    no_scores = np.full((rows, heads, most_pages * PAGE), -np.inf, dtype=np.float32)
    arrays = (
        np.where(is_real, bias, no_scores).reshape(-1, PAGE)[places],
        no_scores.reshape(-1, PAGE),
        places,
        queries,
        (tiles * d_head + np.arange(d_head, dtype=np.int32)).ravel(),
        np.arange(len(tiles), dtype=np.int32) * d_head,
        (tiles * PAGE + np.arange(PAGE, dtype=np.int32)).ravel(),
        queries.searchsorted(np.arange(rows * heads)).astype(np.int32) * PAGE,
    )
    return Tiles(*map(torch.from_numpy, arrays))


def attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | Tiles) -> Tensor:
    """Takes the place of the model's DotProduct."""
    if not isinstance(bias, Tiles):
        return F.scaled_dot_product_attention(queries, keys, values, bias, scale=1.0)
    tiles, d_head = bias, queries.shape[-1]
    weights = queries.view(-1, d_head).index_select(0, tiles.queries).view(-1)
    dots = weighted_sums(keys.view(-1, PAGE), tiles.key_rows, tiles.key_starts, weights)
    scores = tiles.no_scores.index_copy(0, tiles.places, dots.add_(tiles.bias)).view(
        len(tiles.value_starts), -1
    )
    pattern = scores.softmax(-1).view(-1, PAGE).index_select(0, tiles.places).view(-1)
    return weighted_sums(values.view(-1, d_head), tiles.value_rows, tiles.value_starts, pattern).view_as(
        queries
    )
