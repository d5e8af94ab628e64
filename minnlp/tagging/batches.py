"""Sentences as one long array of words, and batches cut from it.

These stay on the CPU, where indexing them stalls no GPU. Each layer moves what it reads to its own device.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from minnlp.errors import UsageError
from minnlp.tagging.encoders import word_mask
from minnlp.tagging.vocabulary import Vocabulary, as_tensor
from minnlp.training.task import Batch

MAX_BATCH_SENTENCES = 256


class PaddedBatch(NamedTuple):
    """A padded batch. Whatever has a value for each word of the corpus is batched by `values[indices]`."""

    indices: Tensor  # [batch, length]; the padding repeats a row's last word
    lengths: Tensor  # [batch]

    @classmethod
    def of(cls, starts: Tensor, lengths: Tensor) -> "PaddedBatch":
        offsets = torch.arange(int(lengths.max())).minimum(lengths[:, None] - 1)
        return cls(starts[:, None] + offsets, lengths)

    @property
    def is_word(self) -> Tensor:
        return word_mask(self.lengths, self.indices.shape[1])


class Corpus:
    """Each distinct word, or type, is encoded once. There must be a sentence, and none may be empty."""

    def __init__(self, sentences: Sequence[Sequence[str]], vocabulary: Vocabulary) -> None:
        self.sentences = sentences
        numbers: dict[str, int] = defaultdict(count().__next__)  # a new word takes the next number
        self.types = as_tensor(map(numbers.__getitem__, chain.from_iterable(sentences)))
        self.word_ids = vocabulary.encode(list(numbers))
        self.lengths = as_tensor(map(len, sentences))
        self.starts = self.lengths.cumsum(0) - self.lengths

    def rows(self, batch: Batch) -> PaddedBatch:
        chosen = as_tensor(batch)
        return PaddedBatch.of(self.starts[chosen], self.lengths[chosen])

    def numbers_of(self, rows: PaddedBatch) -> Batch:
        """The inverse of `rows`."""
        return torch.searchsorted(self.starts, rows.indices[:, 0].contiguous()).tolist()

    def sentences_of(self, rows: PaddedBatch) -> list[Sequence[str]]:
        return [self.sentences[number] for number in self.numbers_of(rows)]


def as_sentences(sentences: Iterable[Sequence[str]]) -> list[Sequence[str]]:
    """A string is a sequence too, and would be tagged letter by letter."""
    sentences = list(sentences)
    if any(isinstance(sentence, str) for sentence in sentences):
        raise UsageError(
            'give sentences as lists of words, such as [["Hello", "!"]], or give text to predict'
        )
    return sentences


def batches_by_length(lengths: np.ndarray, words: int, seed: int | None = None) -> list[Batch]:
    """Sentences of like length, about `words` words to a batch with its padding.

    A seed shuffles the batches, and jitters the lengths so that a sentence meets new neighbours.
    The sizes of the batches stay the same, as the trainer requires.
    """
    cuts = [0]
    for index, length in enumerate(np.sort(lengths).tolist()):
        size = index - cuts[-1]
        if size and ((size + 1) * length > words or size == MAX_BATCH_SENTENCES):
            cuts.append(index)
    random = np.random.default_rng(seed or 0)
    jitter = 1 if seed is None else random.uniform(0.9, 1.1, len(lengths))
    batches = [batch.tolist() for batch in np.split(np.argsort(lengths * jitter, kind="stable"), cuts[1:])]
    return batches if seed is None else [batches[index] for index in random.permutation(len(batches))]
