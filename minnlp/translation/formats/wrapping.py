"""A passage that is wrapped over lines: it is translated whole, and wrapped again over the same lines."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from minnlp.translation.prose import Markup, Passage, Piece

# Spaces, or something that holds spaces and must stay on one line: a tag, a placeholder or code.
GAP_OR_UNBREAKABLE = re.compile(r"(?P<gap> +)|<[^<>]{1,200}>|\{[^{}]{1,80}\}|`[^`]{1,80}`")
CLOSING_MARKS = re.compile(r"[!?:;»%…]+[.,]?$")  # French puts a space before these
PAUSES = tuple(".!?:;,")
PAUSE_REACH = 3  # words that a line break may move to stay at a pause


class Text(NamedTuple):
    raw: str  # as the file spells it
    prose: str  # as a reader sees it


class Break(NamedTuple):
    raw: str  # a line's end, with the spaces before it and the next line's indentation


Item = Text | Break | Markup
TextOf = Callable[[Markup], str]
Writer = Callable[[Sequence[Piece], TextOf], str]


def passage(items: Sequence[Item], line: int, write_changed: Writer) -> Passage:
    """A passage that keeps its own bytes if its translation is the same, or is empty."""
    source = merged(
        item if isinstance(item, Markup) else item.prose if isinstance(item, Text) else " " for item in items
    )

    def write(pieces: Sequence[Piece], text_of: TextOf) -> str:
        pieces = merged(pieces)
        if pieces == source or all(isinstance(piece, str) and piece.isspace() for piece in pieces):
            return source_text(items, text_of)
        return write_changed(pieces, text_of)

    return Passage(source, line, write)


def merged(pieces: Iterable[Piece]) -> list[Piece]:
    """The same pieces, with neighbouring strings joined and empty ones dropped."""
    result: list[Piece] = []
    for is_prose, group in groupby(filter(None, pieces), key=lambda piece: isinstance(piece, str)):
        neighbours = list(group)
        result += ["".join(map(str, neighbours))] if is_prose else neighbours
    return result


def escaped(pieces: Iterable[Piece], escape: Callable[[str], str]) -> list[Piece]:
    return [escape(piece) if isinstance(piece, str) else piece for piece in merged(pieces)]


def source_text(items: Iterable[Item], text_of: TextOf) -> str:
    return "".join(text_of(item) if isinstance(item, Markup) else item.raw for item in items)


def rewrap(
    source: Sequence[Item],
    pieces: Sequence[Piece],
    text_of: TextOf,
    *,
    never_first: re.Pattern[str] | None = None,
    keep_empty_lines: bool = False,
) -> str:
    """Write `pieces`, whose prose is already escaped, over the lines of `source` and in their proportions.

    No new line starts with a word that `never_first` matches. With fewer words than lines, the spare lines
    are dropped, or with `keep_empty_lines` left empty.
    """
    breaks = [item.raw for item in source if isinstance(item, Break)]
    words, gaps = words_and_gaps(pieces, text_of)
    if breaks:
        usable = [
            index
            for index, (word, following) in enumerate(pairwise(words))
            if word not in ("", "«") and following and not CLOSING_MARKS.match(following)
            if not (never_first and never_first.match(following))
        ]
        for index, line_break in zip(choose_gaps(source_lines(source, text_of), words, usable), breaks):  # noqa: B905
            gaps[index] = line_break
        gaps[-1] += "".join(breaks[len(usable) :]) if keep_empty_lines else ""
    return "".join(word + gap for word, gap in zip(words, gaps, strict=True))


def words_and_gaps(pieces: Sequence[Piece], text_of: TextOf) -> tuple[list[str], list[str]]:
    """Each word, with any markup that touches it, and the spaces that follow each."""
    words: list[list[str]] = [[]]
    gaps = []
    for piece in pieces:
        if isinstance(piece, Markup):
            words[-1].append(text_of(piece))
            continue
        start = 0
        for found in GAP_OR_UNBREAKABLE.finditer(piece):
            if found["gap"]:
                words[-1].append(piece[start : found.start()])
                words.append([])
                gaps.append(found["gap"])
                start = found.end()
        words[-1].append(piece[start:])
    return ["".join(word) for word in words], [*gaps, ""]


def source_lines(source: Sequence[Item], text_of: TextOf) -> list[str]:
    lines: list[list[Item]] = [[]]
    for item in source:
        if isinstance(item, Break):
            lines.append([])
        else:
            lines[-1].append(item)
    return [source_text(line, text_of) for line in lines]


def choose_gaps(lines: list[str], words: list[str], usable: list[int]) -> list[int]:
    """For each line but the last, the index of the word that ends it, from among `usable`."""
    if len(usable) < len(lines):
        return usable
    word_ends = list(accumulate(len(word) + 1 for word in words))
    line_ends = list(accumulate(len(line) + 1 for line in lines))
    places = [word_ends[index] for index in usable]
    chosen, first = [], 0
    for number, line in enumerate(lines[:-1]):
        last = len(usable) - (len(lines) - 1 - number)  # leaves a gap for each later line
        ideal = line_ends[number] * word_ends[-1] / line_ends[-1]
        middle = bisect_left(places, ideal, first, last)
        near = range(max(first, middle - PAUSE_REACH), min(last, middle + PAUSE_REACH - 1) + 1)
        at_same_pause = [i for i in near if line.endswith(PAUSES) and words[usable[i]].endswith(line[-1])]
        _, best = min((abs(places[i] - ideal), i) for i in at_same_pause or near)
        chosen.append(usable[best])
        first = best + 1
    return chosen
