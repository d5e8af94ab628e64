"""Sentences as lists of words, and a translation as words with their alignment."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

Weights = NDArray[np.float32]
CLEAR_LINK = 0.2  # the least weight that shows where a word came from

NUMBER = r"\d+(?:[.,]\d+)*"
SPACED_NUMBER = r"\b\d{1,3}(?:[ \u00a0\u202f]\d{3}\b)+(?:[.,]\d+)?"  # 2 500 is one number, except in English
# The model misreads these, and reads the whole word instead.
SHORTENED = {
    "appt.": "appointment",
    "asst.": "assistant",
    "dept.": "department",
    "govt.": "government",
    "mgr.": "manager",
    "pkg.": "package",
    "qty.": "quantity",
}
# A number is one word with its separators, and a mark of punctuation is a word of its own.
WORD = rf"{NUMBER}|(?i:{'|'.join(map(regex.escape, SHORTENED))})(?= )|[\p{{L}}\p{{M}}\ue000]+|\S"
SPACE_AND_WORD = {
    False: regex.compile(rf"([\s\x1f]*)({WORD})"),
    True: regex.compile(rf"([\s\x1f]*)({SPACED_NUMBER}|{WORD})"),
}


class Word(NamedTuple):
    space: str  # before it
    text: str

    @property
    def is_punctuation(self) -> bool:
        return len(self.text) == 1 and not self.text.isalnum() and self.text < "\ue000"


def split_words(text: str, spaces_in_numbers: bool = True) -> list[Word]:
    return [Word(*found) for found in SPACE_AND_WORD[spaces_in_numbers].findall(text.rstrip())]


def join_words(words: Iterable[Word]) -> str:
    return "".join(space + text for space, text in words)


@dataclass
class Aligned:
    """A translation, and which of the source's words each of its own came from."""

    words: list[Word]
    weights: Weights  # [words, source words]: about 1 for a sure link

    @classmethod
    def copy_of(cls, words: Sequence[Word]) -> "Aligned":
        return cls(list(words), np.eye(len(words), dtype=np.float32))

    def rewrite(self, index: int, text: str) -> None:
        self.words[index] = self.words[index]._replace(text=text)

    def insert(self, index: int, word: Word, source: int) -> None:
        self.words.insert(index, word)
        self.weights = np.insert(self.weights, index, 0, axis=0)
        self.weights[index, source] = 1

    def delete(self, indices: Sequence[int]) -> None:
        for index in sorted(indices, reverse=True):
            gone = self.words.pop(index)
            if index < len(self.words) and (index == 0 or not self.words[index].is_punctuation):
                self.words[index] = self.words[index]._replace(space=gone.space)
        self.weights = np.delete(self.weights, list(indices), axis=0)

    def likeliest(self, source: int, candidates: Iterable[int]) -> int | None:
        """Which of some words of the translation a word of the source most likely became."""
        return max(candidates, key=lambda index: self.weights[index, source], default=None)

    def links(self) -> list[tuple[int, int]]:
        """(source word, word) for each word of the translation that clearly came from somewhere."""
        best = self.weights.argmax(1).tolist()
        return [
            (source, index) for index, source in enumerate(best) if self.weights[index, source] >= CLEAR_LINK
        ]

    def belonging(self, first: int, last: int) -> Weights:
        """For each word, how much more it came from the source's words [first, last) than from elsewhere."""
        # An article looks ahead at its noun. It loses to the noun's translation, which looks harder.
        links = self.weights**2 / (self.weights.max(0) + 1e-9)
        return (links[:, first:last].sum(1) / (links.sum(1) + CLEAR_LINK) - 0.5).astype(np.float32)


def best_run(gains: Iterable[float]) -> tuple[int, int]:
    """The run [start, end) of one or more gains with the highest sum."""
    best, start, total = (-np.inf, 0, 1), 0, 0.0
    for index, gain in enumerate(gains):
        if total <= 0:
            start, total = index, 0.0
        total += gain
        if total > best[0]:
            best = (total, start, index + 1)
    return best[1:]
