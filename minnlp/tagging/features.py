"""A word's features, which depend on the word alone. So they are computed once for each distinct word."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from minnlp.tagging.batches import Corpus, PaddedBatch
from minnlp.tagging.vocabulary import CAPITALIZATIONS, Vocabulary, WordIds

CHARACTER_WIDTH, CHARACTERS_AT_ONCE = 32, 4
PROJECTED_WIDTH = 96
WORDS_AT_ONCE = 512


class WordFeatures(nn.Module):
    counts: Tensor  # of each word in the training data

    def __init__(self, vocabulary: Vocabulary, vectors: Tensor | None) -> None:
        super().__init__()
        settings = vocabulary.settings
        self.word_dropout, self.dropout = settings.word_dropout, settings.feature_dropout
        self.register_buffer("counts", torch.tensor([1, *vocabulary.entries.counts]), persistent=False)
        parts: dict[str, Feature] = {}
        if vectors is not None:
            parts["vectors"] = Pretrained(vectors, vocabulary)
        if settings.embedding and not (vectors is not None and settings.vectors_only):
            parts["words"] = Lookup("words", len(vocabulary.words) + 1, settings.embedding)
        if settings.capitals:
            parts["capitals"] = Lookup("capitals", CAPITALIZATIONS, settings.capitals)
        if settings.affixes:
            parts["affixes"] = Affixes(len(vocabulary.affixes) + 1, settings.affixes)
        if settings.characters:
            parts["characters"] = Characters(len(vocabulary.characters) + 1, settings.characters)
        self.parts = nn.ModuleDict(parts)
        self.width = sum(part.width for part in parts.values())

    def forward(self, word_ids: WordIds) -> Tensor:
        """[words, width]"""
        word_ids = word_ids.to(self.counts.device)
        if self.training and self.word_dropout:  # teaches what to do with an unknown word
            chance = self.word_dropout / (self.word_dropout + self.counts[word_ids.words])
            word_ids = word_ids._replace(words=word_ids.words * (torch.rand_like(chance) >= chance))
        parts = [part(word_ids) for part in self.parts.values()]
        if self.training and self.dropout:
            parts = [
                part * F.dropout(torch.ones(len(part), 1, device=part.device), self.dropout) for part in parts
            ]
        return torch.cat(parts, dim=1)

    def of_batch(self, corpus: Corpus, rows: PaddedBatch) -> Tensor:
        """[batch, length, width]"""
        types, numbers = corpus.types[rows.indices].unique(return_inverse=True)
        return look_up(self(corpus.word_ids.take(types)), numbers)

    def of_types(self, corpus: Corpus) -> Tensor:
        """[types, width], for tagging, when the weights stay the same from batch to batch."""
        types = torch.arange(len(corpus.word_ids.words))
        return torch.cat([self(corpus.word_ids.take(some)) for some in types.split(WORDS_AT_ONCE)])


def look_up(table: Tensor, rows: Tensor) -> Tensor:
    """table[rows], for rows that may be on another device."""
    return F.embedding(rows.to(table.device), table)


class Feature(nn.Module):
    """One kind of feature: WordIds → [words, width]"""

    width: int


def small_table(rows: int, width: int) -> nn.Parameter:
    """Small, so that the few updates of a rare word's row outweigh its random start."""
    return nn.Parameter(0.1 * torch.randn(rows, width))


class Lookup(Feature):
    def __init__(self, field: str, rows: int, width: int) -> None:
        super().__init__()
        self.field, self.table, self.width = field, small_table(rows, width), width

    def forward(self, word_ids: WordIds) -> Tensor:
        return F.embedding(getattr(word_ids, self.field), self.table)


class Affixes(Feature):
    def __init__(self, rows: int, width: int) -> None:
        super().__init__()
        self.table, self.width = small_table(rows, width), width

    def forward(self, word_ids: WordIds) -> Tensor:
        return F.embedding_bag(word_ids.affixes, self.table, mode="sum")


class Characters(Feature):
    """A convolution over the characters with max pooling: a unit finds its pattern anywhere in the word."""

    def __init__(self, rows: int, width: int) -> None:
        super().__init__()
        self.table, self.width = nn.Embedding(rows, CHARACTER_WIDTH), width
        self.patterns = nn.Linear(CHARACTERS_AT_ONCE * CHARACTER_WIDTH, width)

    def forward(self, word_ids: WordIds) -> Tensor:
        runs = self.table(word_ids.characters.unfold(1, CHARACTERS_AT_ONCE, 1)).flatten(2)
        return self.patterns(runs).amax(1).relu().float()


class Pretrained(Feature):
    """The whole table is kept, for words that the training data lacks. Tuning learns offsets to it."""

    vectors: Tensor

    def __init__(self, vectors: Tensor, vocabulary: Vocabulary) -> None:
        super().__init__()
        settings, given = vocabulary.settings, vectors.shape[1]
        self.register_buffer("vectors", vectors, persistent=False)  # checkpoints need not hold it
        self.offsets = None
        if settings.tune_vectors:
            self.offsets = nn.Parameter(torch.zeros(len(vocabulary.words) + 1, given))
        self.width = given if settings.vectors_only else PROJECTED_WIDTH
        self.projection = nn.Identity() if settings.vectors_only else nn.Linear(given, self.width)

    def forward(self, word_ids: WordIds) -> Tensor:
        vectors = F.embedding(word_ids.vectors, self.vectors)
        if self.offsets is not None:
            vectors = vectors + F.embedding(word_ids.words, self.offsets)
        return self.projection(vectors).float()
