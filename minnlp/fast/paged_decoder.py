"""The CPU's decoder, with continuous batching: a waiting sentence takes the place of one that ends."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from minnlp.decoding.model_interface import Head
from minnlp.decoding.search import Search
from minnlp.fast.paged_attention import PagedAttention
from minnlp.fast.paged_cache import PAGE, PagedCache, pages_for
from minnlp.fast.swapping import swap_at
from minnlp.t5.batch import pad
from minnlp.t5.cached_decoder import cache_bytes_per_token
from minnlp.t5.config import START
from minnlp.t5.hooks import HookFunction
from minnlp.t5.model import T5, Source, apply_mask

TOKENS_ENCODED_AT_ONCE = 512  # enough for matrix products to run at full rate


class PagedDecoder:
    start = START

    def __init__(
        self,
        model: T5,
        head: Head,
        searches: Sequence[Search],
        memory: int,
        max_rows: int,
        hooks: Mapping[int, HookFunction] | None = None,
        is_lossy: bool = False,
    ) -> None:
        """`hooks` read the cross-attention patterns of some layers. A lossy cache is half the size."""
        self.head, self.max_rows, self.beams = head, max_rows, searches[0].settings.beams
        dtype = np.dtype(np.float16 if is_lossy else np.float32)
        pages = memory // (PAGE * cache_bytes_per_token(model.config, dtype.itemsize))
        source_pages = sum(pages_for(len(search.source)) for search in searches)
        target_pages = sum(pages_for(search.limit) for search in searches) * self.beams
        # Admission goes by the sources. They get half of the memory, as outputs grow to about their size,
        # or more if the outputs must stay shorter.
        for_sources = max(pages // 2, pages * source_pages // (source_pages + target_pages))
        self.sources = PagedCache(model.config, min(for_sources, source_pages), dtype)
        self.targets = PagedCache(model.config, min(pages, target_pages), dtype)
        self.source: Source | None = None  # as the model reads self.sources, until their rows change

        self.self_attention, self.cross_attention = PagedAttention(self.targets), PagedAttention(self.sources)
        for layer in range(model.config.decoder_layers):
            cross_attention = partial(self.cross_attention, hook=(hooks or {}).get(layer))
            model = swap_at(model, f"decoder.layers.{layer}.self_attention.dot_product", self.self_attention)
            model = swap_at(model, f"decoder.layers.{layer}.cross_attention.dot_product", cross_attention)
        self.model = model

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
        self.source = None

    def step(self, tokens: list[int]) -> Tensor:
        if self.source is None:
            no_bias = torch.zeros(self.model.config.heads, 1, 1, dtype=torch.float32)
            self.source = Source(self.sources.layers, apply_mask(no_bias, self.sources.mask()))
            self.cross_attention.follow_cache()
        caches = self.targets.lengthen_rows()
        self.self_attention.follow_cache()
        return self.model.decode(torch.tensor(tokens)[:, None], self.source, caches)[:, 0]

    def keep(self, rows: list[int]) -> None:
        before = self.sources.pages
        self.sources.keep(rows)
        self.targets.keep(rows)
        if not np.array_equal(before, self.sources.pages):
            self.source = None
