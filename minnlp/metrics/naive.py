"""BLEU as it is defined (Papineni et al., 2002), for sentences that are already lists of words.

`bleu_score.py` gives the same score faster, and adds tokenization and other kinds of smoothing.
Run this file with `python -m minnlp.metrics.naive`.
"""

import math
from collections import Counter

Words = list[str]


def ngrams(words: Words, n: int) -> list[tuple[str, ...]]:
    """Each run of n words, from left to right."""
    return [tuple(words[start : start + n]) for start in range(len(words) - n + 1)]


def clipped_matches(hypothesis: Words, references: list[Words], n: int) -> int:
    """How many n-grams match. Each counts at most as often as one reference has it."""
    allowed: Counter[tuple[str, ...]] = Counter()
    for reference in references:
        allowed |= Counter(ngrams(reference, n))  # | keeps the higher count
    return (Counter(ngrams(hypothesis, n)) & allowed).total()  # & keeps the lower count: the clipping


def precision(hypotheses: list[Words], references: list[list[Words]], n: int) -> float:
    """The share of the whole corpus's n-grams that match."""
    matches = total = 0
    for hypothesis, its_references in zip(hypotheses, references, strict=True):
        matches += clipped_matches(hypothesis, its_references, n)
        total += len(ngrams(hypothesis, n))
    return matches / total if total else 0.0


def closest_length(hypothesis_length: int, reference_lengths: list[int]) -> int:
    """The reference length nearest to the hypothesis's. The shorter one wins a tie."""
    return min(reference_lengths, key=lambda length: (abs(length - hypothesis_length), length))


def brevity_penalty(hypotheses: list[Words], references: list[list[Words]]) -> float:
    """Precision rewards saying little, so output that is shorter than the references pays for it."""
    length = reference_length = 0
    for hypothesis, its_references in zip(hypotheses, references, strict=True):
        length += len(hypothesis)
        reference_length += closest_length(len(hypothesis), [len(words) for words in its_references])
    return min(1.0, math.exp(1 - reference_length / length)) if length else 0.0


def bleu(hypotheses: list[Words], references: list[list[Words]], max_order: int = 4) -> float:
    """The brevity penalty times the geometric mean of the precisions, from 0 to 100."""
    precisions = [precision(hypotheses, references, n) for n in range(1, max_order + 1)]
    return 100 * brevity_penalty(hypotheses, references) * math.prod(precisions) ** (1 / max_order)


def smoothed_bleu(hypothesis: Words, references: list[Words], max_order: int = 4) -> float:
    """BLEU for one sentence, which seldom has a matching 4-gram. From n = 2 on, both counts gain 1."""
    product = precision([hypothesis], [references], 1)
    for n in range(2, max_order + 1):
        product *= (clipped_matches(hypothesis, references, n) + 1) / (len(ngrams(hypothesis, n)) + 1)
    return 100 * brevity_penalty([hypothesis], [references]) * product ** (1 / max_order)


if __name__ == "__main__":
    hypothesis = ["the", "cat", "sat", "on", "the", "mat"]
    references = [["the", "cat", "sat", "on", "a", "mat"], ["a", "cat", "was", "sitting", "on", "the", "mat"]]
    print(f"BLEU {bleu([hypothesis], [references]):.2f}")
