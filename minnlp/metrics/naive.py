"""BLEU as it is defined (Papineni et al., 2002), for sentences that are already lists of words.

`bleu_score.py` gives the same score faster, and adds tokenization and smoothing.
Run this file with `python -m minnlp.metrics.naive`.
"""

import math
from collections import Counter

Words = list[str]


def ngrams(words: Words, n: int) -> Counter[tuple[str, ...]]:
    return Counter(tuple(words[start : start + n]) for start in range(len(words) - n + 1))


def precision(hypotheses: list[Words], references: list[list[Words]], n: int) -> float:
    """The share of n-grams that match. Each counts at most as often as one reference has it."""
    matches = total = 0
    for hypothesis, its_references in zip(hypotheses, references, strict=True):
        counts = ngrams(hypothesis, n)
        allowed: Counter[tuple[str, ...]] = Counter()
        for reference in its_references:
            allowed |= ngrams(reference, n)  # | keeps the higher count
        matches += (counts & allowed).total()  # & keeps the lower count, which is the clipping
        total += counts.total()
    return matches / total if total else 0.0


def brevity_penalty(hypotheses: list[Words], references: list[list[Words]]) -> float:
    """Precision rewards saying little, so output that is shorter than the references pays for it."""
    length = reference_length = 0
    for hypothesis, its_references in zip(hypotheses, references, strict=True):
        lengths = sorted(len(reference) for reference in its_references)  # so the shorter wins a tie
        length += len(hypothesis)
        reference_length += min(lengths, key=lambda candidate: abs(candidate - len(hypothesis)))
    return min(1.0, math.exp(1 - reference_length / length)) if length else 0.0


def bleu(hypotheses: list[Words], references: list[list[Words]], max_order: int = 4) -> float:
    """The brevity penalty times the geometric mean of the precisions, from 0 to 100."""
    precisions = [precision(hypotheses, references, n) for n in range(1, max_order + 1)]
    return 100 * brevity_penalty(hypotheses, references) * math.prod(precisions) ** (1 / max_order)


if __name__ == "__main__":
    hypothesis = ["the", "cat", "sat", "on", "the", "mat"]
    references = [["the", "cat", "sat", "on", "a", "mat"], ["a", "cat", "was", "sitting", "on", "the", "mat"]]
    print(f"BLEU {bleu([hypothesis], [references]):.2f}")
