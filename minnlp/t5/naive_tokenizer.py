"""The unigram tokenizer as it is defined (Kudo, 2018): a word is cut into its likeliest pieces.

Pieces are taken to be independent, so their log-probabilities add up. `tokenizer.py` finds the same cuts
faster, and adds normalisation, ids and special tokens. Run this with `python -m minnlp.t5.naive_tokenizer`.
"""

import math

import numpy as np

Vocabulary = dict[str, float]  # each piece's log-probability
WORD_START = "▁"  # not an underscore, but U+2581
UNKNOWN_SCORE = -30.0


def score(piece: str, vocabulary: Vocabulary) -> float:
    """−inf for what is no piece. An unknown character is a very unlikely one, so that any word can be cut."""
    return vocabulary.get(piece, UNKNOWN_SCORE if len(piece) == 1 else -math.inf)


def log_probability(pieces: list[str], vocabulary: Vocabulary) -> float:
    """Of one segmentation."""
    return sum(score(piece, vocabulary) for piece in pieces)


def segmentations(word: str, vocabulary: Vocabulary) -> list[list[str]]:
    """Every way to cut the word into pieces. There can be exponentially many."""
    if not word:
        return [[]]
    firsts = [word[:end] for end in range(1, len(word) + 1) if score(word[:end], vocabulary) > -math.inf]
    return [[first, *rest] for first in firsts for rest in segmentations(word[len(first) :], vocabulary)]


def longest_first(word: str, vocabulary: Vocabulary) -> list[str]:
    """The greedy cut, for comparison: again and again, take the longest piece that fits."""
    pieces = []
    while word:
        end = max(end for end in range(1, len(word) + 1) if score(word[:end], vocabulary) > -math.inf)
        pieces.append(word[:end])
        word = word[end:]
    return pieces


def best_segmentation(word: str, vocabulary: Vocabulary) -> list[str]:
    """The segmentation with the highest log-probability, by the Viterbi algorithm."""
    best = [0.0]  # best[end]: the log-probability of the best cut of word[:end]
    backpointers = {}  # by end: where the last piece of that cut starts
    for end in range(1, len(word) + 1):
        totals = [best[start] + score(word[start:end], vocabulary) for start in range(end)]
        best.append(max(totals))
        backpointers[end] = totals.index(best[end])
    pieces, end = [], len(word)
    while end:
        pieces.append(word[backpointers[end] : end])
        end = backpointers[end]
    return pieces[::-1]


def log_marginal(word: str, vocabulary: Vocabulary) -> float:
    """log Σ p over all of the word's segmentations, by the forward algorithm."""
    alpha = [0.0]  # alpha[end]: the same, for word[:end]
    for end in range(1, len(word) + 1):
        totals = [alpha[start] + score(word[start:end], vocabulary) for start in range(end)]
        alpha.append(np.logaddexp.reduce(totals))
    return alpha[-1]


def tokenize(text: str, vocabulary: Vocabulary) -> list[str]:
    """The pieces of a text. A mark stands before each word, so that the spaces can be put back."""
    return [piece for word in text.split() for piece in best_segmentation(WORD_START + word, vocabulary)]


if __name__ == "__main__":
    vocabulary = {"▁un": -3.0, "▁unl": -7.0, "lock": -4.0, "ock": -6.0, "lo": -4.0, "ck": -4.0}
    for cut in (longest_first, best_segmentation):
        pieces = cut("▁unlock", vocabulary)
        print(f"{cut.__name__}: {' '.join(pieces)}, log-probability {log_probability(pieces, vocabulary):g}")
