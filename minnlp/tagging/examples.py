"""Sentences to learn from or to score against: from Python, and made consistent."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from minnlp.data.propositions import RoleSentence
from minnlp.data.tagged import Sentence
from minnlp.data.tagged.conll import EMPTY
from minnlp.errors import MinnlpError, MinnlpWarning, UsageError
from minnlp.metrics.spans import OUTSIDE, SPAN_TAG, convert

MAX_TRAINING_WORDS, MAX_TAGGED_WORDS = 10_000, 100_000  # in a sentence, which is in memory all at once
Pairs = Iterable[Sequence[tuple[str, str]]]  # a word and its tag, as in nltk's corpora
Source = str | Path | Pairs


def refuse_long_sentences(sentences: Iterable[Sentence | RoleSentence], name: str, limit: int) -> None:
    for number, sentence in enumerate(sentences, start=1):
        if len(sentence.lines) > limit:
            raise MinnlpError(
                f"{name}: sentence {number:,} has over {limit:,} words; end each with a blank line"
            )


def from_pairs(pairs: Pairs) -> list[Sentence]:
    """Words are numbered as a file's lines would be, were there no blank ones."""
    sentences, lines = [], count(1)
    for number, sentence in enumerate(map(list, pairs), start=1):
        if not all(map(is_pair, sentence)):
            raise UsageError(f"sentence {number}: give a list of (word, tag) pairs of strings, none empty")
        if sentence:
            words, tags = map(list, zip(*sentence, strict=True))
            sentences.append(Sentence(words, tags, [next(lines) for _ in words]))
    return sentences


def is_pair(pair: object) -> bool:
    return isinstance(pair, tuple | list) and len(pair) == 2 and all(isinstance(x, str) and x for x in pair)


def well_tagged(sentences: list[Sentence], name: str, scheme: str | None) -> list[Sentence]:
    """Those that have tags, with any spans well formed in `scheme`.

    A part of speech may be missing here and there. A span's ends cannot be told if any tag is missing.
    """
    if scheme and not any(OUTSIDE in sentence.tags for sentence in sentences):  # a blank is how it says O
        sentences = [
            replace(each, tags=[OUTSIDE if t == EMPTY else t for t in each.tags]) for each in sentences
        ]
    kept = [each for each in sentences if (EMPTY not in each.tags if scheme else set(each.tags) != {EMPTY})]
    if not kept:
        raise MinnlpError(f"{name}: has no tagged sentence; give at least one")
    if left_out := len(sentences) - len(kept):
        message = f"{name}: {left_out:,} of {len(sentences):,} sentences lack tags, and are left out"
        warnings.warn(message, MinnlpWarning, stacklevel=2)
    if not scheme:
        return kept
    refuse_other_tags(kept, name)
    return [replace(each, tags=convert(each.tags, scheme)) for each in kept]


def refuse_other_tags(sentences: list[Sentence], name: str) -> None:
    for sentence in sentences:
        for tag, line in zip(sentence.tags, sentence.lines, strict=True):
            if not SPAN_TAG.fullmatch(tag):
                raise MinnlpError(
                    f"{name}, line {line}: {tag!r} marks no span, as the other tags do; "
                    "use O, or B-, I-, E- or S- before a type"
                )
