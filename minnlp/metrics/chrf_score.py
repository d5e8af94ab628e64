"""chrF (Popović, 2015): an F-score of character n-grams, so a nearly right word still earns credit."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minnlp.errors import UsageError
from minnlp.metrics.corpus import References, Result, score_corpus
from minnlp.metrics.ngrams import count_ngrams, lengths_of, ngram_totals


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, where a denominator of 0 comes only with a numerator of 0 and gives 0."""
    return numerator / np.where(denominator > 0, denominator, 1)


def f_score(counts: np.ndarray, beta: float) -> np.ndarray:
    """[..., counts] -> [...]. Precision and recall are averaged over the orders that both sides have."""
    matches, in_hypothesis, in_reference = np.split(counts, 3, axis=-1)
    orders = ((in_hypothesis > 0) & (in_reference > 0)).sum(axis=-1)
    precision = ratio(ratio(matches, in_hypothesis).sum(axis=-1), orders)
    recall = ratio(ratio(matches, in_reference).sum(axis=-1), orders)
    return 100 * ratio((1 + beta**2) * precision * recall, beta**2 * precision + recall)


@dataclass(frozen=True)
class ChrfResult(Result):
    """A chrF `score` from 0 to 100, and the `signature` of the settings that gave it."""

    name = "chrF"

    def __str__(self) -> str:
        return f"chrF {self.score:.2f}  {self.signature}"


@dataclass(frozen=True)
class Chrf:
    """chrF's settings. The defaults are sacreBLEU's."""

    lowercase: bool = False
    max_order: int = 6
    beta: float = 2  # recall weighs this many times as much as precision

    def __post_init__(self) -> None:
        if self.max_order < 1:
            raise UsageError(f"max_order is {self.max_order}; give 1 or more")
        if not 0 <= self.beta < math.inf:
            raise UsageError(f"beta is {self.beta}; give 0 or more")

    def characters(self, line: str) -> str:
        return "".join((line.lower() if self.lowercase else line).split())

    def count(self, texts: Sequence[Sequence[str]]) -> np.ndarray:
        """For each line and its best reference: the matches per order, then each side's n-grams."""
        characters = [[self.characters(line) for line in text] for text in texts]
        by_order = [
            [ngrams.sum_by_line(shared) for shared in np.minimum(ngrams.in_hypothesis, ngrams.in_references)]
            for ngrams in count_ngrams(characters, self.max_order)
        ]
        matches = np.stack(by_order, axis=-1)  # [references, lines, orders]
        totals = ngram_totals(lengths_of(characters), self.max_order)
        # An n-gram is not held against the hypothesis if the reference is too short to have any.
        in_hypothesis, in_reference = totals[0] * (totals[1:] > 0), totals[1:]
        counts = np.concatenate([matches, in_hypothesis, in_reference], axis=-1)
        best = f_score(counts, self.beta).argmax(axis=0)
        return counts[best, np.arange(len(best))]

    def result(self, counts: np.ndarray, references: str) -> ChrfResult:
        case, beta = "lc" if self.lowercase else "mixed", "" if self.beta == 2 else f"|beta:{self.beta:g}"
        signature = f"nrefs:{references}|case:{case}|eff:yes|nc:{self.max_order}|nw:0|space:no{beta}"
        return ChrfResult(float(f_score(counts, self.beta)), signature)


def chrf(hypotheses: Iterable[str], references: References, **settings: Any) -> ChrfResult:
    """Corpus chrF. Each hypothesis has one reference or a list of them; `settings` are those of `Chrf`."""
    return score_corpus(Chrf(**settings), hypotheses, references)
