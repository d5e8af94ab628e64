"""BLEU (Papineni et al., 2002): what share of a translation's word n-grams its references have.

    BLEU = brevity penalty × geometric mean of the 1- to 4-gram precisions

Counts are summed over the corpus before any division, so corpus BLEU is not a mean of sentence BLEUs.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minnlp.errors import MinnlpError, UsageError
from minnlp.metrics.corpus import References, Result, score_corpus
from minnlp.metrics.ngrams import NgramCounts, count_ngrams, lengths_of, ngram_totals
from minnlp.metrics.tokenizers import TOKENIZERS

# Methods 3, 1 and 2 of Chen and Cherry (2014), with the constant that each takes by default.
SMOOTHING = {"exp": None, "floor": 0.1, "add-k": 1.0, "none": None}


def clipped_matches(ngrams: NgramCounts) -> np.ndarray:
    """An n-gram earns credit at most as often as one reference has it: "the the the" gains nothing."""
    most_in_a_reference = ngrams.in_references.max(axis=0)
    return ngrams.sum_by_line(np.minimum(ngrams.in_hypothesis, most_in_a_reference))


def closest_length(hypothesis_length: int, reference_lengths: Iterable[int]) -> int:
    """The reference length nearest to the hypothesis's. The shorter one wins a tie."""
    return min(reference_lengths, key=lambda length: (abs(length - hypothesis_length), length))


def brevity_penalty(hypothesis_length: int, reference_length: int) -> float:
    """Precision alone would reward saying little, so output shorter than the references pays for it."""
    if hypothesis_length >= reference_length:
        return 1.0
    return math.exp(1 - reference_length / hypothesis_length) if hypothesis_length else 0.0


def smoothed_precisions(matches: list[int], totals: list[int], method: str, constant: float) -> list[float]:
    """Percentages, for each order that has any n-grams. Unsmoothed, one without a match makes BLEU 0."""
    precisions = []
    misses = 0
    for order, (matched, total) in enumerate(zip(matches, totals, strict=True), start=1):
        added = constant if method == "add-k" and order > 1 else 0
        if total + added == 0:
            break
        credit = matched + added
        if credit == 0 and method == "floor":
            credit = constant
        elif credit == 0 and method == "exp":
            misses += 1
            credit = 1 / 2**misses
        precisions.append(100 * credit / (total + added))
    return precisions


def geometric_mean(values: list[float]) -> float:
    if not values or min(values) == 0:
        return 0.0
    return math.exp(sum(map(math.log, values)) / len(values))


@dataclass(frozen=True)
class BleuResult(Result):
    """A BLEU score with the counts behind it. Printing it gives the line that `minnlp score` prints.

    Attributes:
        score: BLEU, from 0 to 100.
        signature: The settings. Two scores can be compared only if their signatures are equal.
        matches: For each order, the clipped number of n-grams that match, before smoothing.
        totals: For each order, the number of n-grams in the hypotheses.
        precisions: For each order, the smoothed precision as a percentage.
        brevity_penalty: The factor, from 0 to 1, by which short output is penalised.
        hypothesis_length: The number of words in the hypotheses.
        reference_length: The number of words in the references that are closest to them in length.
    """

    name = "BLEU"
    matches: list[int]
    totals: list[int]
    precisions: list[float]
    brevity_penalty: float
    hypothesis_length: int
    reference_length: int

    @property
    def reason(self) -> str | None:
        """Why the score is 0, if it is."""
        if self.score > 0:
            return None
        if not any(self.matches):
            return "no word matches a reference"
        if 0 in self.totals:
            return f"no hypothesis has {self.totals.index(0) + 1} words; use sentence BLEU or chrF"
        if 0 in self.matches:
            return f"no {self.matches.index(0) + 1}-gram matches a reference"
        return "the hypotheses are far shorter than the references"

    def __str__(self) -> str:
        reason = f" ({self.reason})" if self.reason else ""
        orders = zip(self.precisions, self.matches, self.totals, strict=True)
        precisions = " ".join(f"{percent:.1f} ({matched}/{total})" for percent, matched, total in orders)
        return (
            f"BLEU {self.score:.2f}{reason}  precisions {precisions}  "
            f"brevity penalty {self.brevity_penalty:.3f} ({self.hypothesis_length}/{self.reference_length})  "
            f"{self.signature}"
        )


@dataclass(frozen=True)
class Bleu:
    """BLEU's settings. The defaults are sacreBLEU's."""

    tokenize: str = "13a"
    lowercase: bool = False
    smoothing: str = "exp"
    smoothing_value: float | None = None  # for "floor" and "add-k"
    max_order: int = 4
    effective_order: bool = False  # leave out the orders that the hypotheses are too short to have

    def __post_init__(self) -> None:
        if self.tokenize not in TOKENIZERS:
            raise UsageError(f"no tokenizer {self.tokenize!r}; choose from {', '.join(TOKENIZERS)}")
        if self.smoothing not in SMOOTHING:
            raise UsageError(f"no smoothing {self.smoothing!r}; choose from {', '.join(SMOOTHING)}")
        if self.smoothing_value is not None and SMOOTHING[self.smoothing] is None:
            raise UsageError(f"smoothing {self.smoothing!r} takes no value; choose floor or add-k")
        if not 0 <= self.constant < math.inf:
            raise UsageError(f"the smoothing value is {self.constant}; give 0 or more")
        if self.max_order < 1:
            raise UsageError(f"max_order is {self.max_order}; give 1 or more")

    @property
    def constant(self) -> float:
        return (SMOOTHING[self.smoothing] or 0.0) if self.smoothing_value is None else self.smoothing_value

    def words(self, line: str) -> list[str]:
        return TOKENIZERS[self.tokenize]((line.lower() if self.lowercase else line).rstrip())

    def count(self, texts: Sequence[Sequence[str]]) -> np.ndarray:
        """For each line: the matches per order, the n-grams per order, and the reference length."""
        words = [[self.words(line) for line in text] for text in texts]
        lengths = lengths_of(words)
        matches = [clipped_matches(ngrams) for ngrams in count_ngrams(words, self.max_order)]
        closest = [closest_length(hypothesis, references) for hypothesis, *references in lengths.T.tolist()]
        return np.column_stack([*matches, ngram_totals(lengths[0], self.max_order), closest])

    def result(self, counts: np.ndarray, references: str) -> BleuResult:
        matches, totals = counts[: self.max_order].tolist(), counts[self.max_order : -1].tolist()
        length, reference_length = totals[0], int(counts[-1])
        # Smoothing is no reason to give credit to output that has nothing right.
        known = smoothed_precisions(matches, totals, self.smoothing, self.constant) if any(matches) else []
        precisions = known + [0.0] * (self.max_order - len(known))
        penalty = brevity_penalty(length, reference_length)
        score = penalty * geometric_mean(known if self.effective_order else precisions)
        signature = self.signature(references)
        return BleuResult(score, signature, matches, totals, precisions, penalty, length, reference_length)

    def signature(self, references: str) -> str:
        """The settings as sacreBLEU writes them."""
        case, effective = "lc" if self.lowercase else "mixed", "yes" if self.effective_order else "no"
        smoothing = self.smoothing + (f"[{self.constant:.2f}]" if SMOOTHING[self.smoothing] else "")
        order = "" if self.max_order == 4 else f"|order:{self.max_order}"
        return f"nrefs:{references}|case:{case}|eff:{effective}|tok:{self.tokenize}|smooth:{smoothing}{order}"


def bleu(hypotheses: Iterable[str], references: References, **settings: Any) -> BleuResult:
    """Corpus BLEU. Each hypothesis has one reference or a list of them; `settings` are those of `Bleu`."""
    return score_corpus(Bleu(**settings), hypotheses, references)


def sentence_bleu(hypothesis: str, references: str | Sequence[str], **settings: Any) -> BleuResult:
    """BLEU of one sentence, over the orders that it is long enough to have."""
    if not isinstance(hypothesis, str):
        raise MinnlpError("sentence_bleu takes one string as its hypothesis; call bleu for a list")
    return bleu([hypothesis], [references], **{"effective_order": True, **settings})
