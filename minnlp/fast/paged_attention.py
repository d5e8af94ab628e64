"""Attention from one new token per row into a paged cache.

Both of its products are weighted sums of a table's rows, which is what `embedding_bag` computes, at the
speed of memory: the scores are transposed keys weighted by the query, and the result is values weighted
by the pattern.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from minnlp.fast.kernels import weighted_sums
from minnlp.fast.paged_cache import PAGE, PagedCache
from minnlp.t5.hooks import HookFunction


class Tiles(NamedTuple):
    """Where attention reads. A tile is one head's part of one page of one row."""

    places: Tensor  # [tiles], into the scores seen as [-1, PAGE]
    queries: Tensor  # [tiles], into the queries seen as [-1, d_head]
    key_rows: Tensor  # [tiles × d_head], into the keys seen as [-1, PAGE]
    key_starts: Tensor  # [tiles]
    value_rows: Tensor  # [tiles × PAGE], into the values seen as [-1, d_head]
    value_starts: Tensor  # [rows × heads]


def list_tiles(cache: PagedCache) -> Tiles:
    heads, d_head = cache.config.heads, cache.config.d_head
    rows, most_pages = cache.pages.shape
    numbers = (cache.pages[:, None, :] * heads + np.arange(heads)[:, None]).ravel()
    places = np.flatnonzero(numbers >= heads)  # page 0 means none
    tiles, queries = numbers[places, None].astype(np.int32), places // most_pages
    arrays = (
        places,
        queries,
        (tiles * d_head + np.arange(d_head, dtype=np.int32)).ravel(),
        np.arange(len(tiles), dtype=np.int32) * d_head,
        (tiles * PAGE + np.arange(PAGE, dtype=np.int32)).ravel(),
        queries.searchsorted(np.arange(rows * heads)).astype(np.int32) * PAGE,
    )
    return Tiles(*map(torch.from_numpy, arrays))


class PagedAttention:
    """Takes the place of the model's DotProduct, in all the layers that read one paged cache."""

    def __init__(self, cache: PagedCache) -> None:
        self.cache = cache
        self.follow_cache()

    def follow_cache(self) -> None:
        """To be called when the cache's page table has changed."""
        self.tiles = list_tiles(self.cache)

    def __call__(
        self, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor, hook: HookFunction | None = None
    ) -> Tensor:
        """Keys and values are one layer's pages. The bias, [rows, heads, 1, most pages × PAGE], masks
        whatever lies beyond a row's length. The hook may read the pattern.
        """
        tiles, d_head, bias_by_page = self.tiles, queries.shape[-1], bias.view(-1, PAGE)
        weights = queries.type_as(keys).view(-1, d_head).index_select(0, tiles.queries).view(-1)
        dots = weighted_sums(keys.view(-1, PAGE), tiles.key_rows, tiles.key_starts, weights).float()
        dots += bias_by_page.index_select(0, tiles.places)
        pattern = bias_by_page.index_copy(0, tiles.places, dots).view_as(bias).softmax(-1)
        if hook:
            hook("pattern", pattern)
        weights = pattern.view(-1, PAGE).index_select(0, tiles.places).view(-1).type_as(values)
        mixed = weighted_sums(values.view(-1, d_head), tiles.value_rows, tiles.value_starts, weights)
        return mixed.float().view_as(queries)
