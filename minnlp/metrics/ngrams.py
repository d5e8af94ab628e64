"""Counting the n-grams of many lines at once: of words for BLEU, and of characters for chrF."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count

import numpy as np

# [text][line] is a list of words or a string of characters. Text 0 is the hypothesis, the rest references.
Texts = Sequence[Sequence[Sequence[str]]]


@dataclass(frozen=True)
class NgramCounts:
    """A table with a column for each different n-gram of each line. For one line's unigrams:

                                   the  cat  sat
    hypothesis  "the the the cat"    3    1    0
    reference   "the cat sat"        1    1    1
    """

    in_hypothesis: np.ndarray  # [n-grams]
    in_references: np.ndarray  # [references, n-grams]
    line_of_column: np.ndarray  # [n-grams]
    lines: int

    def sum_by_line(self, values: np.ndarray) -> np.ndarray:
        """[n-grams] -> [lines]"""
        return np.bincount(self.line_of_column, weights=values, minlength=self.lines).astype(np.int64)


def lengths_of(texts: Texts) -> np.ndarray:
    """[texts, lines]"""
    return np.array([[len(line) for line in text] for text in texts], dtype=np.int64)


def ngram_totals(lengths: np.ndarray, max_order: int) -> np.ndarray:
    """How many n-grams fit in lines of these lengths: [...] -> [..., orders]."""
    return np.maximum(lengths[..., None] - np.arange(max_order), 0)


def count_ngrams(texts: Texts, max_order: int) -> Iterator[NgramCounts]:
    """Yield the counts of 1-grams, then of 2-grams, and so on.

    An n-gram is an (n-1)-gram and one more symbol, so numbering the different pairs of those two
    numbers the n-grams. The 0-gram is the line's number, which keeps lines apart.
    """
    lengths = lengths_of(texts)
    lines = lengths.shape[1]
    symbols, alphabet = number_symbols(texts)
    text_at, line_at = (np.repeat(index, lengths.ravel()) for index in np.indices(lengths.shape))
    end_at = np.repeat(lengths.cumsum(), lengths.ravel())

    starts, columns, line_of_column = np.arange(len(symbols)), line_at, np.arange(lines)
    for offset in range(max_order):
        fits = starts + offset < end_at[starts]
        starts, columns = starts[fits], columns[fits]
        pairs, columns = np.unique(columns * alphabet + symbols[starts + offset], return_inverse=True)
        line_of_column = line_of_column[pairs // alphabet]
        cells = np.bincount(text_at[starts] * len(pairs) + columns, minlength=len(texts) * len(pairs))
        table = cells.reshape(len(texts), len(pairs))
        yield NgramCounts(table[0], table[1:], line_of_column, lines)


def number_symbols(texts: Texts) -> tuple[np.ndarray, int]:
    """Every symbol as a number, end to end, and how many different ones there are."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    symbols = chain.from_iterable(chain.from_iterable(texts))
    return np.fromiter(map(numbers.__getitem__, symbols), np.int64), len(numbers)
