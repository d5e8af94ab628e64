"""The network of the preset t5: T5's encoder → the mean over the text → a feed-forward head.

The logits of the default n-gram model are added to the head's, since n-grams know the names and terms of
the training texts, which T5 may never have seen.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import regex
import torch
from torch import Tensor, nn

from minnlp.classification.network import Network
from minnlp.classification.tokens import normalize
from minnlp.finetuning.encoder import TextEncoder
from minnlp.t5.pieces import Pieces
from minnlp.t5.tokenizer import WORD_START

FIRST_NGRAM_WEIGHT = 0.5
PUNCTUATION_AT_EDGES = regex.compile(r"^\W+|\W+$")


class T5Head(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, width: int, classes: int, hidden: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.network = Network(width, classes, hidden, dropout)
        self.ngram_weight = nn.Parameter(torch.tensor(FIRST_NGRAM_WEIGHT))
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("deviation", torch.ones(width))

    def standardise_like(self, vectors: Tensor) -> None:
        """Texts' vectors [texts, width] are much alike, and the head learns from how they differ."""
        variance = vectors.var(dim=0, correction=0)
        self.mean, self.deviation = vectors.mean(dim=0), (variance + 0.1 * variance.mean() + 1e-8).sqrt()

    def forward(self, vectors: Tensor, ngram_logits: Tensor) -> Tensor:
        """[texts, width] and [texts, classes] → logits [texts, classes]"""
        return self.network.dense((vectors - self.mean) / self.deviation) + self.ngram_weight * ngram_logits


class T5Network(nn.Module):
    def __init__(self, encoder: TextEncoder, head: T5Head) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head

    def vectors(self, texts: Sequence[str]) -> Tensor:
        """[texts, width], without gradients."""
        return self.encoder.vectors(list(map(self.encoder.split_text, texts)))

    def word_shares(self, texts: Sequence[str]) -> Iterator[tuple[list[str], Tensor]]:
        """Each text's words, and [words, width]: what each adds to its vector's distance from the mean."""
        tokenizer, batch = self.encoder.tokenizer, list(map(self.pieces_by_word, texts))
        by_text = self.encoder.vectors(batch).split([pieces.spans for pieces in batch])
        for (ids, span_ids), vectors in zip(batch, by_text, strict=True):
            sizes = np.bincount(span_ids)
            words = map(tokenizer.decode, np.split(ids, sizes.cumsum()[:-1]))
            names = [PUNCTUATION_AT_EDGES.sub("", normalize(word)) for word in words]
            yield names, (vectors - self.head.mean) * vectors.new_tensor(sizes / len(ids))[:, None]

    def pieces_by_word(self, text: str) -> Pieces:
        """The pieces of `split_text`, with a span for each word, and one for the end token."""
        ids, spellings = self.encoder.split_text(text).ids, self.encoder.tokenizer.pieces
        starts_span = np.array([spellings[id].startswith(WORD_START) for id in ids.tolist()])
        starts_span[[0, -1]] = True
        return Pieces(ids, starts_span.cumsum(dtype=np.int32) - 1)
