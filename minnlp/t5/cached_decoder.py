"""The plain decoder: one padded batch at a time, on any device, with the model just as it is."""

from collections.abc import Sequence
from itertools import islice

import torch
from torch import Tensor

from minnlp.decoding.model_interface import Head
from minnlp.decoding.search import Search
from minnlp.t5.batch import pad
from minnlp.t5.cache import KeyValueCache
from minnlp.t5.config import START, Config
from minnlp.t5.hooks import padding_allowed
from minnlp.t5.model import T5, KeysValues, Source


def cache_bytes_per_token(config: Config, bytes_per_number: int = 4) -> int:
    return 2 * config.decoder_layers * config.heads * config.d_head * bytes_per_number


class PlainDecoder:
    start = START

    def __init__(self, model: T5, memory: int, max_rows: int, head: Head | None = None) -> None:
        self.model, self.memory, self.max_rows = model, memory, max_rows
        self.head = head or Head(lambda hidden: model.logits(hidden[:, None])[:, 0])
        self.device = model.embedding.weight.device
        self.origins: list[int] = []  # for each row, which of the batch's sources it decodes

    def batch_size(self, longest: Search) -> int:
        config, source, beams = self.model.config, len(longest.source), longest.settings.beams
        row = (source + longest.limit) * cache_bytes_per_token(config) + 3 * 4 * config.vocab_size
        encoder_scores = 3 * 4 * config.heads * source**2
        return max(1, min(self.max_rows // beams, self.memory // (beams * row + encoder_scores)))

    def admit(self, waiting: Sequence[Search]) -> int:
        if self.origins:
            return 0
        batch = list(islice(waiting, self.batch_size(waiting[0])))
        if not padding_allowed.get():
            batch = [search for search in batch if len(search.source) == len(batch[0].source)]
        self.source = self.model.encode(*pad([search.source for search in batch], self.device))
        config, like = self.model.config, self.source.memories[0].keys
        shape = (len(batch), config.heads, max(search.limit for search in batch), config.d_head)
        self.caches = [
            KeyValueCache(like.new_empty(shape), like.new_empty(shape)) for _ in self.source.memories
        ]
        self.origins = list(range(len(batch)))
        return len(batch)

    def step(self, tokens: list[int]) -> Tensor:
        ids = torch.tensor(tokens, device=self.device)[:, None]
        return self.model.decode(ids, self.source, self.caches)[:, 0]

    def keep(self, rows: list[int]) -> None:
        index = torch.tensor(rows, dtype=torch.long, device=self.device)
        for cache in self.caches:
            cache.keep(index)
        origins = [self.origins[row] for row in rows]
        if origins != self.origins:  # beams that only trade places still read the same source
            memories = [KeysValues(keys[index], values[index]) for keys, values in self.source.memories]
            self.source = Source(memories, self.source.bias[index])
        self.origins = origins
