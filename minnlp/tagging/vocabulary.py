"""The words, affixes and characters of the training data, and any word as numbers.

In every table, number 0 stands for the unknown.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from minnlp.tagging.settings import TaggerSettings

MAX_WORDS, MAX_AFFIXES = 200_000, 50_000  # the commonest are kept
MIN_WORDS_WITH_AFFIX = 3
HEAD, TAIL = 6, 8  # of a longer word, the convolution reads the first and the last characters
START, END, PAD = "\2", "\3", "\0"
CAPITALIZATIONS = 4


class WordIds(NamedTuple):
    """Each feature's ids, with a row for each word. A feature that the network lacks has rows of width 0."""

    words: Tensor
    vectors: Tensor
    capitals: Tensor
    affixes: Tensor  # [words, affixes]
    characters: Tensor  # [words, characters]

    def take(self, rows: Tensor) -> "WordIds":
        return WordIds(*(column[rows] for column in self))

    def to(self, device: torch.device) -> "WordIds":
        return WordIds(*(column.to(device) for column in self))


@dataclass(frozen=True)
class Entries:
    """The vocabulary's lists, as a model's folder stores them."""

    forms: list[str]  # every word of the training data, as written
    words: list[str]  # those with an embedding, as looked up
    counts: list[int]  # of `words`
    affixes: list[str]
    characters: list[str]
    vectors: list[str]  # the words of the pretrained table

    @classmethod
    def of(cls, forms: Counter[str], vectors: list[str], settings: TaggerSettings) -> "Entries":
        words: Counter[str] = Counter()
        for word, count in zip(normalize(forms, settings), forms.values(), strict=True):
            words[word] += count
        kept = {word: count for word, count in words.most_common(MAX_WORDS) if count >= settings.min_count}
        affixes = Counter(affix for form in forms if settings.affixes for affix in affixes_of(form))
        common = [affix for affix, count in affixes.most_common(MAX_AFFIXES) if count >= MIN_WORDS_WITH_AFFIX]
        characters = sorted({START, END, PAD}.union(*forms))
        return cls(list(forms), list(kept), list(kept.values()), common, characters, vectors)


class Vocabulary:
    def __init__(self, entries: Entries, settings: TaggerSettings) -> None:
        self.entries, self.settings = entries, settings
        self.forms = set(entries.forms)
        self.words, self.vectors = numbered(entries.words), numbered(entries.vectors)
        self.affixes, self.characters = numbered(entries.affixes), numbered(entries.characters)

    def encode(self, forms: Sequence[str]) -> WordIds:
        settings = self.settings
        normalized = normalize(forms, settings)
        affixes = map(affixes_of, forms if settings.affixes else ())
        characters = map(characters_of, forms if settings.characters else ())
        affix_ids = as_tensor(self.affixes.get(each, 0) for row in affixes for each in row)
        character_ids = as_tensor(self.characters.get(each, 0) for row in characters for each in row)
        return WordIds(
            as_tensor(map(self.words.get, normalized, repeat(0))),
            as_tensor(self.vector_rows(forms, normalized)),
            as_tensor(map(capitalization, forms)),
            affix_ids.view(len(forms), -1),
            character_ids.view(len(forms), -1),
        )

    def vector_rows(self, forms: Sequence[str], normalized: list[str]) -> list[int]:
        best, *others = vector_keys(forms, normalized, self.settings)
        rows = list(map(self.vectors.get, best, repeat(0)))
        for keys in others:
            rows = [row or self.vectors.get(key, 0) for row, key in zip(rows, keys, strict=True)]
        if self.settings.min_count:
            return [row if word in self.words else 0 for row, word in zip(rows, normalized, strict=True)]
        return rows


def numbered(names: list[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(names, start=1)}


def as_tensor(numbers: Iterable[int]) -> Tensor:
    return torch.from_numpy(np.fromiter(numbers, np.int64))  # several times as quick as torch.tensor


def normalize(forms: Iterable[str], settings: TaggerSettings) -> list[str]:
    """Each word as it is looked up."""
    words = list(map(str.lower, forms) if settings.lower else forms)
    return ["0" if word.isdigit() else word for word in words] if settings.digits else words


def vector_keys(forms: Sequence[str], normalized: list[str], settings: TaggerSettings) -> list[Sequence[str]]:
    """The spellings to look for among the vectors, best first. Some files keep capitals, and some do not."""
    if settings.vectors_only and settings.lower:
        return [normalized]
    return [forms, [form.lower() for form in forms], normalized]


def capitalization(form: str) -> int:
    return 0 if form == form.lower() else 1 if form.isupper() else 2 if form[0].isupper() else 3


def affixes_of(form: str) -> list[str]:
    """The same number for every word. Each begins with a mark of its kind."""
    word = re.sub(r"\d", "0", form.lower())
    prefixes = [f"<{size}{word[:size]}" for size in (1, 2, 3)]
    suffixes = [f">{size}{word[-size:]}" for size in (1, 2, 3, 4, 5)]
    return [f"={shape(form)}", *prefixes, *suffixes]


def shape(form: str) -> str:
    """McDonald's is XxXxx'x, and 1,000 is d,dd."""
    kinds = "".join("X" if c.isupper() else "x" if c.isalpha() else "d" if c.isdigit() else c for c in form)
    return re.sub(r"(.)\1\1+", r"\1\1", kinds)[:8]


def characters_of(form: str) -> str:
    """The same number for every word, so that a word's features do not depend on its batch."""
    read = form if len(form) <= HEAD + TAIL else form[:HEAD] + form[-TAIL:]
    return (START + read + END).ljust(HEAD + TAIL + 2, PAD)
