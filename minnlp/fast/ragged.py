"""The CPU's decoder. A waiting sentence takes the place of one that ends, so the batch stays full."""

from collections.abc import Sequence
from itertools import islice
from typing import cast

import numpy as np
import torch
from torch import Tensor

from minnlp.decoding.decoder import Head
from minnlp.decoding.search import Search
from minnlp.fast.attention import Tiles, list_tiles
from minnlp.fast.pool import PAGE, Pool, pages_for
from minnlp.t5.batch import pad
from minnlp.t5.config import START
from minnlp.t5.decoder import cache_bytes_per_token
from minnlp.t5.model import T5, Source

TOKENS_ENCODED_AT_ONCE = 512  # enough for matrix products to run at full rate


class RaggedDecoder:
    start = START

    def __init__(self, model: T5, head: Head, searches: Sequence[Search], memory: int, max_rows: int) -> None:
        self.model, self.head, self.max_rows = model, head, max_rows
        self.beams = searches[0].settings.beams
        pages = memory // (PAGE * cache_bytes_per_token(model.config))
        # Admission goes by the sources, which get half of the memory: outputs grow to about their size.
        self.sources = Pool(
            model.config, min(pages // 2, sum(pages_for(len(search.source)) for search in searches))
        )
        self.targets = Pool(
            model.config, min(pages, self.beams * sum(pages_for(search.limit) for search in searches))
        )
        self.source_tiles: Tiles | None = None
        longest = PAGE * pages_for(max(search.limit for search in searches))
        with torch.no_grad():  # the last query's bias, reversed, is the bias by distance: [heads, longest]
            self.bias_by_distance = model.decoder.position_bias(longest, longest - 1)[0, :, 0].flip(1).numpy()

    def admit(self, waiting: Sequence[Search]) -> int:
        admitted, rows = 0, len(self.sources.lengths)
        while admitted < len(waiting):
            longest = len(waiting[admitted].source)
            size = max(1, min(TOKENS_ENCODED_AT_ONCE // longest, self.max_rows // self.beams // 8))
            group = [search.source for search in islice(waiting, admitted, admitted + size)]
            has_rows = rows + (admitted + len(group)) * self.beams <= self.max_rows
            has_pages = sum(pages_for(len(source)) for source in group) <= len(self.sources.free_pages())
            if rows + admitted and not (has_rows and has_pages):
                break
            self._encode(group)
            admitted += len(group)
        return admitted

    def _encode(self, sources: list[Sequence[int]]) -> None:
        ids, mask = pad(sources)
        self.sources.add_rows(self.model.encode(ids, mask).memories, mask.sum(1).numpy())
        self.targets.add_empty_rows(len(sources))
        self.source_tiles = None

    def step(self, tokens: list[int]) -> Tensor:
        sources, targets = self.sources, self.targets
        self.source_tiles = self.source_tiles or list_tiles(sources, bias=np.zeros(1, dtype=np.float32))
        caches = targets.lengthen_rows()
        distances = np.maximum(targets.lengths[:, None] - 1 - np.arange(targets.pages.shape[1] * PAGE), 0)
        hidden = self.model.decoder(
            self.model.embedding(torch.tensor(tokens)[:, None]),
            list_tiles(targets, bias=self.bias_by_distance[:, distances].swapaxes(0, 1)),
            Source(sources.layers, cast(Tensor, self.source_tiles)),
            caches,
        )
        return hidden[:, 0]

    def keep(self, rows: list[int]) -> None:
        before = self.sources.pages
        self.sources.keep(rows)
        self.targets.keep(rows)
        if not np.array_equal(before, self.sources.pages):
            self.source_tiles = None
