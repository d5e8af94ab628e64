"""Puts a passage together again: its sentences, what was protected, and the tags round the aligned words."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from minnlp.translation.prose import Piece
from minnlp.translation.protect import IMPLIED_BREAK, IMPLIED_SPACE, MASK, Masked, Tag
from minnlp.translation.words import CLEAR_LINK, Aligned, Weights, Word, best_run, join_words

NO_IMPLIED = str.maketrans("", "", IMPLIED_BREAK + IMPLIED_SPACE)
LITTLE = 3  # letters, in an article or a preposition
NEIGHBOURS = 50  # a tag may move past this many of its siblings


class Translated(NamedTuple):
    """A sentence that stood at [start, end) in the masked text."""

    start: int
    end: int
    source: list[Word]
    aligned: Aligned


def word_spans(words: Sequence[Word], offset: int) -> list[tuple[int, int]]:
    ends = accumulate(len(space) + len(text) for space, text in words)
    return [(offset + end - len(word.text), offset + end) for word, end in zip(words, ends, strict=True)]


class Projection:
    """Finds, for offsets in a passage, the offsets in its translation."""

    def __init__(self, source: str, sentences: Sequence[Translated]) -> None:
        self.source, self.sentences = source, []
        self.targets: list[tuple[int, int]] = []  # where each sentence stands in the translation
        texts, done, shift = [], 0, 0
        for start, end, words, aligned in sentences:
            text = join_words(aligned.words)
            if text != source[start:end]:  # in one that is unchanged, the tags stay just where they were
                texts += [source[done:start], text]
                self.sentences.append(Translated(start, end, words, aligned))
                self.targets.append((start + shift, start + shift + len(text)))
                done, shift = end, shift + len(text) - (end - start)
        self.text = "".join(texts) + source[done:]
        self.starts = [sentence.start for sentence in self.sentences]

    def span(self, start: int, end: int, free: Sequence[tuple[int, int]]) -> tuple[int, int]:
        """Where the translation of source[start:end] stands, within one of the `free` stretches."""
        (first, is_first_exact), (last, is_last_exact) = self._locate(start), self._locate(end)
        if not is_first_exact and not is_last_exact and first == last:
            return self._words(first, start, end, free)
        low = first if is_first_exact else self._words(first, start, end, free)[0]
        high = last if is_last_exact else self._words(last, start, end, free)[1]
        # A tag from a sentence's edge into its middle goes round the right words, wherever they moved.
        if is_first_exact and not is_last_exact and start == self.sentences[last].start:
            return self._words(last, start, end, free)
        if is_last_exact and not is_first_exact and end == self.sentences[first].end:
            return self._words(first, start, end, free)
        return fit(low, high, free)

    def point(self, offset: int, free: Sequence[tuple[int, int]]) -> int:
        """The gap between two words that best separates what came before the offset from what came after."""
        number, is_exact = self._locate(offset)
        if is_exact:
            return fit(number, number, free)[0]
        start, _, words, aligned = self.sentences[number]
        spans = word_spans(aligned.words, self.targets[number][0])
        before = bisect_right([high for _, high in word_spans(words, start)], offset)
        leanings = aligned.weights[:, :before].sum(1) - aligned.weights[:, before:].sum(1)
        gap = int(np.argmax(leanings.cumsum()[:-1])) if len(spans) > 1 else 0
        follows_space = self.source[offset - 1].isspace() and gap + 1 < len(spans)
        place = spans[gap + 1][0] if follows_space else spans[gap][1]
        return fit(place, place, free)[0]

    def _locate(self, offset: int) -> tuple[int, bool]:
        """(the offset in the translation, True), or inside a sentence (that sentence's number, False)."""
        number = bisect_left(self.starts, offset) - 1
        if number < 0:
            return offset, True
        if offset < self.sentences[number].end:
            return number, False
        return self.targets[number][1] + offset - self.sentences[number].end, True

    def _words(self, number: int, start: int, end: int, free: Sequence[tuple[int, int]]) -> tuple[int, int]:
        """`span`, for the part of [start, end) that lies in one sentence."""
        first, _, words, aligned = self.sentences[number]
        inside = [
            index for index, (low, high) in enumerate(word_spans(words, first)) if low < end and high > start
        ]
        spans = word_spans(aligned.words, self.targets[number][0])
        if not inside:
            return (self.point(max(start, first), free),) * 2
        gains = aligned.belonging(inside[0], inside[-1] + 1)
        if len(words[inside[0]].text) > LITTLE:
            pass_over_articles(gains, aligned, inside[0])
        if not any(
            words[index].is_punctuation for index in inside
        ):  # then it may hold some, but gains nothing
            gains = np.where(
                [word.is_punctuation for word in aligned.words], np.minimum(gains, 0) - 0.2, gains
            )
        options = []
        for low, high in free:
            usable = [index for index, (left, right) in enumerate(spans) if low <= left and right <= high]
            if usable:
                left, right = best_run(gains[usable].tolist())
                options.append(
                    (gains[usable][left:right].sum(), spans[usable[left]][0], spans[usable[right - 1]][1])
                )
        return max(options)[1:] if options else fit(spans[-1][1], spans[-1][1], free)


def pass_over_articles(gains: Weights, aligned: Aligned, source: int) -> None:
    """An article that the source lacks looks at its noun, often harder than the noun's translation does."""
    words = aligned.words
    for index in np.flatnonzero(aligned.weights[:, source] > CLEAR_LINK).tolist():
        noun = index
        while noun < len(words) and len(words[noun].text) <= LITTLE and not words[noun].text.isdecimal():
            noun += 1
        if index < noun < min(len(words), index + 4) and aligned.weights[noun, source] > CLEAR_LINK:
            gains[noun], gains[index] = max(gains[noun], gains[index]), min(gains[index], -0.05)


def fit(start: int, end: int, free: Sequence[tuple[int, int]]) -> tuple[int, int]:
    """As much of [start, end) as one free stretch holds."""
    low, high = max(free, key=lambda stretch: min(end, stretch[1]) - max(start, stretch[0]))
    start = min(max(start, low), high)
    return start, min(max(end, start), high)


def place_tags(
    tags: Sequence[Tag], projection: Projection, low: int, high: int
) -> Iterator[tuple[int, Piece]]:
    """Each tag with its offset, in order. A tag stays inside its parent, and clear of its siblings."""
    free, placed = [(low, high)], []
    for tag in tags:
        near = free[-NEIGHBOURS:]
        if tag.end > tag.start:
            start, end = projection.span(tag.start, tag.end, near)
        else:
            start = end = projection.point(tag.start, near)
        index = max(
            index
            for index in range(len(free) - len(near), len(free))
            if free[index][0] <= start <= end <= free[index][1]
        )
        free[index : index + 1] = [(free[index][0], start), (end, free[index][1])]
        placed.append((start, end, tag))
    for start, end, tag in sorted(placed, key=lambda each: each[:2]):
        yield start, tag.open
        yield from place_tags(tag.children, projection, start, end)
        if tag.close is not None:
            yield end, tag.close


def restore(masked: Masked, sentences: Sequence[Translated]) -> list[Piece]:
    projection = Projection(masked.text, sentences)
    text, done = projection.text, 0
    pieces: list[Piece] = []
    for offset, tag in [*place_tags(masked.tags, projection, 0, len(text)), (len(text), "")]:
        for index, piece in enumerate(MASK.split(text[done:offset])):
            pieces.append(masked.masks[piece].piece if index % 2 else piece.translate(NO_IMPLIED))
        pieces.append(tag)
        done, next_character = max(done, offset), text[offset : offset + 1]
        if tag in masked.spaced and next_character.strip():
            pieces.append(" ")
        elif tag in masked.spacers and next_character == " ":
            done = offset + 1
    return [piece for piece in pieces if piece]
