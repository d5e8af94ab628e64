"""Documents as the rows of a sparse matrix: only the features that occur are stored."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

Bag = tuple[np.ndarray, np.ndarray]  # one document's feature numbers, and their values
CHUNK_CHARACTERS = 50_000  # a chunk's arrays stay in the processor's cache
CHUNK_TEXTS = 2048


class Bags(NamedTuple):
    ids: np.ndarray  # int32 [entries]
    values: np.ndarray  # float32 [entries]
    offsets: np.ndarray  # int32 [documents + 1]: document d owns the entries offsets[d]:offsets[d + 1]

    @classmethod
    def from_lengths(cls, ids: np.ndarray, values: np.ndarray, lengths: Sequence[int] | np.ndarray) -> "Bags":
        offsets = np.zeros(len(lengths) + 1, np.int32)
        np.cumsum(lengths, out=offsets[1:])
        return cls(ids.astype(np.int32, copy=False), values.astype(np.float32, copy=False), offsets)

    @classmethod
    def stack(cls, bags: Sequence[Bag]) -> "Bags":
        ids, values = zip(*bags, strict=True)
        return cls.from_lengths(np.concatenate(ids), np.concatenate(values), list(map(len, ids)))

    def unstack(self) -> list[Bag]:
        return [
            (self.ids[start:end], self.values[start:end]) for start, end in pairwise(self.offsets.tolist())
        ]


def chunks(texts: Sequence[str], characters: int = CHUNK_CHARACTERS) -> Iterator[Sequence[str]]:
    """Runs of texts that are long enough to be worth an array operation, and no longer."""
    start = size = 0
    for end, text in enumerate(texts, start=1):
        size += len(text)
        if size >= characters or end - start == CHUNK_TEXTS or end == len(texts):
            yield texts[start:end]
            start, size = end, 0
