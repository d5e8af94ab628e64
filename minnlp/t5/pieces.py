"""Texts and words as the pieces that the encoder reads, and long ones as overlapping windows.

A span is a run of pieces that gets one vector, the mean of their states: a word, or a whole text.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from minnlp.t5.config import END, UNKNOWN
from minnlp.t5.tokenizer import WORD_START, Tokenizer

WINDOW = 512  # pieces; T5 was pretrained on no longer inputs
CONTEXT = 64  # pieces at either side of a window that are read only so that the others can attend to them
NO_SPAN = -1
JOINED_TO_THE_LEFT = tuple(
    ".,;:!?)]'’%-/"
)  # in running text, which is what T5 knows, no space precedes these


class Pieces(NamedTuple):
    """Both are [pieces]."""

    ids: NDArray[np.int32]
    span_ids: NDArray[np.int32]  # the span that each piece belongs to, or NO_SPAN

    @property
    def spans(self) -> int:
        return int(self.span_ids.max()) + 1


def one_span(ids: Sequence[int]) -> Pieces:
    return Pieces(np.array(ids, np.int32), np.zeros(len(ids), np.int32))


def split_words(tokenizer: Tokenizer, words: Sequence[str]) -> Pieces:
    """A span for each word. Words are cut one by one, so no two share a piece, not even an unknown one."""
    cuts = [cut_word(tokenizer, word) for word in words]
    ids = np.array([*chain.from_iterable(cuts), END], np.int32)
    return Pieces(ids, np.array([*range(len(cuts)), NO_SPAN], np.int32).repeat([*map(len, cuts), 1]))


def cut_word(tokenizer: Tokenizer, word: str) -> list[int]:
    """At least one piece, even for a word such as a zero-width space, of which normalising leaves nothing."""
    ids = tokenizer.encode(word)[:-1] or [UNKNOWN]
    if word.startswith(JOINED_TO_THE_LEFT) and len(ids) > 1 and tokenizer.pieces[ids[0]] == WORD_START:
        return ids[1:]
    return ids


def windows_of(batch: Sequence[Pieces]) -> list[Pieces]:
    """Inputs of at most WINDOW pieces, with the spans numbered through the whole batch."""
    windows: list[Pieces] = []
    first_span = 0
    for pieces in batch:
        span_ids = np.where(pieces.span_ids == NO_SPAN, NO_SPAN, pieces.span_ids + first_span)
        windows += cut_into_windows(pieces._replace(span_ids=span_ids))
        first_span += pieces.spans
    return windows


def cut_into_windows(pieces: Pieces) -> Iterator[Pieces]:
    """Every piece counts for its span in exactly one window. Every window has an end token."""
    length, stride = len(pieces.ids), WINDOW - 2 * CONTEXT - 1
    if length <= WINDOW:
        yield pieces
        return
    for start in range(0, length, stride):
        places = np.arange(max(0, start - CONTEXT), min(length, start + stride + CONTEXT))
        counts = (start <= places) & (places < start + stride)
        ids, span_ids = pieces.ids[places], np.where(counts, pieces.span_ids[places], NO_SPAN)
        if places[-1] < length - 1:
            ids, span_ids = np.append(ids, END), np.append(span_ids, NO_SPAN)
        yield Pieces(ids, span_ids)


class SpanMeans:
    """Adds up the states of each span's pieces, which may arrive in several batches."""

    def __init__(self, batch: Sequence[Pieces], width: int, device: torch.device) -> None:
        sizes = [np.bincount(pieces.span_ids[pieces.span_ids != NO_SPAN]) for pieces in batch]
        self.sizes = torch.from_numpy(np.concatenate([np.zeros(0, int), *sizes])).to(device)
        # A spare first row takes the pieces of no span, since a GPU would have to stop to leave them out.
        self.sums = torch.zeros(1 + len(self.sizes), width, device=device)

    def add(self, states: Tensor, span_ids: Tensor) -> None:
        """[rows, length, width] and [rows, length]."""
        self.sums.index_add_(0, span_ids.flatten() - NO_SPAN, states.flatten(0, 1).float())

    def result(self) -> Tensor:
        """[spans, width]. The sums are divided in place, so call it once."""
        return self.sums[1:].div_(self.sizes[:, None])
