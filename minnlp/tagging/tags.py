"""The tags that a network chooses from.

Spans are learned as BIOES, which tells the network where they end, and come back in the file's own scheme.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
import torch
from torch import Tensor

from minnlp.data.tagged.conll import EMPTY
from minnlp.metrics.spans import OUTSIDE, SCHEMES, convert, span_scheme

MISSING = -100  # what torch's cross-entropy ignores


@dataclass(frozen=True)
class TagSet:
    names: list[str]
    scheme: str | None = None  # of the training file, if its tags mark spans

    def __post_init__(self) -> None:
        if not (all(isinstance(name, str) for name in self.names) and self.scheme in (None, *SCHEMES)):
            raise ValueError("the tags or their scheme are not valid")

    @classmethod
    def of(cls, tags: Iterable[str]) -> "TagSet":
        seen = set(tags) - {EMPTY}
        scheme = span_scheme(seen)
        if not scheme:
            return cls(sorted(seen))
        types = sorted({tag[1:] for tag in seen - {OUTSIDE}})
        return cls([OUTSIDE, *(mark + type for type in types for mark in "BIES")], scheme)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    def encode(self, tags: Sequence[str]) -> list[int]:
        return [self.numbers.get(tag, MISSING) for tag in (convert(tags, "bioes") if self.scheme else tags)]

    def decode(self, numbers: np.ndarray, lengths: list[int]) -> list[list[str]]:
        """`numbers` holds the tags of sentences of these lengths, end to end."""
        names = np.array(self.names, object)[numbers].tolist()
        sentences = [names[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]
        return [convert(tags, self.scheme) for tags in sentences] if self.scheme else sentences

    def forbidden(self) -> Tensor:
        """[from, to], True where the step would break a span. The last tag is the sentence's edge."""
        names = [*self.names, OUTSIDE]
        if not self.scheme:
            return torch.zeros(len(names), len(names), dtype=torch.bool)
        return torch.tensor([[not may_follow(before, after) for after in names] for before in names])


def may_follow(before: str, after: str) -> bool:
    if before[0] in "BI":  # the span is open
        return after[0] in "IE" and after[1:] == before[1:]
    return after[0] in "OBS"
