"""Each word's state in a pretrained T5: the mean of the encoder's outputs for the word's pieces.

Unlike the features of features.py, it depends on the whole sentence. The network reads both, side by side.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import torch
from torch import Tensor

from minnlp.errors import MinnlpError
from minnlp.finetuning.encoder import TextEncoder
from minnlp.tagging.batches import Corpus, PaddedBatch
from minnlp.tagging.features import look_up

MAX_KEPT_NUMBERS = 2**31  # 8 GiB

Words = tuple[str, ...]


class T5States:
    """It is no part of the network's module, because T5 is saved apart, and may be left out of training."""

    def __init__(self, encoder: TextEncoder) -> None:
        self.encoder = encoder
        self.kept_sentences: list[Words] = []

    def keep(self, sentences: Iterable[Sequence[str]]) -> None:
        """T5 will not change, so compute these sentences' states only once, when they are first needed."""
        self.kept_sentences = list(dict.fromkeys(map(tuple, sentences)))
        words, limit = sum(map(len, self.kept_sentences)), MAX_KEPT_NUMBERS // self.encoder.width
        if words > limit:
            raise MinnlpError(
                f"--freeze keeps T5's states for up to {limit:,} words, and the data has {words:,}; "
                "train without --freeze, or on part of the data"
            )

    @cached_property
    def kept(self) -> dict[Words, Tensor]:
        states = self._compute(self.kept_sentences).cpu().split(list(map(len, self.kept_sentences)))
        return dict(zip(self.kept_sentences, states, strict=True))

    def of_batch(self, corpus: Corpus, rows: PaddedBatch) -> Tensor:
        """[batch, length, width], for training."""
        if self.kept_sentences:
            return next(self.of_batches(corpus, [rows]))
        pieces = [self.encoder.split_words(words) for words in corpus.sentences_of(rows)]
        return as_rows(self.encoder(pieces), rows.lengths)

    def of_batches(self, corpus: Corpus, batches: Sequence[PaddedBatch]) -> Iterator[Tensor]:
        """The same without gradients. T5 reads them all at once, and sorts them by their pieces."""
        sentences = [tuple(words) for rows in batches for words in corpus.sentences_of(rows)]
        if self.kept_sentences and all(words in self.kept for words in sentences):
            states = torch.cat([self.kept[words] for words in sentences]).to(self.encoder.device)
        else:
            states = self._compute(sentences)
        parts = states.split([int(rows.lengths.sum()) for rows in batches])
        return (as_rows(part, rows.lengths) for part, rows in zip(parts, batches, strict=True))

    def _compute(self, sentences: Sequence[Words]) -> Tensor:
        return self.encoder.vectors([self.encoder.split_words(words) for words in sentences])


def as_rows(states: Tensor, lengths: Tensor) -> Tensor:
    """Sentences end to end [words, width] → [batch, length, width]"""
    return look_up(states, PaddedBatch.of(lengths.cumsum(0) - lengths, lengths).indices)
