"""The CPU's decoder. A waiting sentence takes the place of one that ends, so the batch stays full."""

from collections.abc import Sequence
from itertools import islice
from typing import cast

import numpy as np
import torch
from torch import Tensor

from minnlp.decoding.decoder import Head
from minnlp.decoding.search import Search
from minnlp.fast.attention import Pairs, list_pairs
from minnlp.fast.plain import cache_bytes_per_token
from minnlp.fast.pool import Pool, PoolLayer
from minnlp.t5.batch import pad
from minnlp.t5.config import START
from minnlp.t5.model import T5, Source

TOKENS_ENCODED_AT_ONCE = 512  # enough for matrix products to run at full rate


class RaggedDecoder:
    start = START

    def __init__(self, model: T5, head: Head, searches: Sequence[Search], memory: int, max_rows: int) -> None:
        self.model, self.head, self.max_rows = model, head, max_rows
        self.beams = searches[0].settings.beams
        slots = memory // cache_bytes_per_token(model.config)
        # Outputs are on average half written, so sources get two thirds of the memory.
        source_slots = min(2 * slots // 3, sum(len(search.source) for search in searches))
        target_slots = min(slots, self.beams * sum(search.limit for search in searches))
        self.sources, self.targets = (
            Pool(model.config, 1 + source_slots),
            Pool(model.config, 1 + target_slots),
        )
        self.source_pairs: Pairs | None = None
        longest = max(search.limit for search in searches)
        with torch.no_grad():  # the last query's bias, reversed, is the bias by distance: [heads, longest]
            self.bias_by_distance = model.decoder.position_bias(longest, longest - 1)[0, :, 0].flip(1).numpy()

    def admit(self, waiting: Sequence[Search]) -> int:
        admitted, rows = 0, len(self.sources.lengths)
        while admitted < len(waiting):
            longest = len(waiting[admitted].source)
            size = max(1, min(TOKENS_ENCODED_AT_ONCE // longest, self.max_rows // self.beams // 8))
            group = [search.source for search in islice(waiting, admitted, admitted + size)]
            has_rows = rows + (admitted + len(group)) * self.beams <= self.max_rows
            if rows + admitted and not (has_rows and sum(map(len, group)) <= len(self.sources.free_slots())):
                break
            self._encode(group)
            admitted += len(group)
        return admitted

    def _encode(self, sources: list[Sequence[int]]) -> None:
        ids, mask = pad(sources)
        slots = self.sources.add_rows(mask.sum(1).numpy())
        real = mask.flatten().nonzero()[:, 0]
        for stored, computed in zip(self.sources.layers, self.model.encode(ids, mask).memories, strict=True):
            for pool, heads in zip(stored, computed, strict=True):
                pool.index_copy_(0, slots, heads.transpose(1, 2).flatten(0, 1).index_select(0, real))
        self.targets.add_rows(np.zeros(len(sources), dtype=np.int64))
        self.source_pairs = None

    def step(self, tokens: list[int]) -> Tensor:
        sources, targets = self.sources, self.targets
        if self.source_pairs is None:
            no_bias = np.zeros(
                (len(tokens), self.model.config.heads, sources.slots.shape[1]), dtype=np.float32
            )
            self.source_pairs = list_pairs(sources.slots, sources.lengths, no_bias)
        new_slots = targets.lengthen_rows()
        distances = np.maximum(targets.lengths[:, None] - 1 - np.arange(targets.slots.shape[1]), 0)
        bias = np.ascontiguousarray(self.bias_by_distance[:, distances].swapaxes(0, 1))
        hidden = self.model.decoder(
            self.model.embedding(torch.tensor(tokens)[:, None]),
            list_pairs(targets.slots, targets.lengths, bias),
            Source(sources.layers, cast(Tensor, self.source_pairs)),
            [PoolLayer(memory, new_slots) for memory in targets.layers],
        )
        return hidden[:, 0]

    def keep(self, rows: list[int]) -> None:
        before = self.sources.slots
        self.sources.keep(rows)
        self.targets.keep(rows)
        if not np.array_equal(before, self.sources.slots):
            self.source_pairs = None
