"""Prose with tags, as in HTML, Markdown and subtitles: which tags are in a passage, and which end it."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from minnlp.translation.formats.entities import is_letter
from minnlp.translation.formats.lines import with_line_feeds
from minnlp.translation.formats.wrapping import Break, Text, TextOf, Writer, passage
from minnlp.translation.prose import Markup, Part, Piece

MAX_DEPTH = 32  # tags that are nested deeper stay outside the passages
LINE_BREAK = r"(?<![ \t])[ \t]*+(?:\r?\n[ \t]*+)++"


@dataclass(frozen=True, eq=False)
class Tag(Markup):
    raw: str  # as the file spells it
    name: str = ""  # the HTML element that it is, or stands for
    is_boundary: bool = False  # it stays where it is, and no passage runs across it
    needs_partner: bool = False  # like Markdown's `**`, it is safe only in one passage with its other half


Token = Text | Break | Tag


class Source:
    """A document, and the line of each place in it."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.view = with_line_feeds(text)  # what the parser reads
        self._line_starts = [found.end() for found in re.finditer("\n", self.view)]

    def line_at(self, offset: int) -> int:
        return 1 + bisect_right(self._line_starts, offset)


def verbatim(kind: Any, raw: str, name: str = "") -> Tag:
    """A tag with no prose of its own. `kind` is one of Markup's kinds, or "boundary"."""
    return Tag("point" if kind == "boundary" else kind, [raw], raw, name, is_boundary=kind == "boundary")


def text_tokens(raw: str, view: str, special: re.Pattern[str], unescape: Callable[[str], str]) -> list[Token]:
    """Cut the text between two tags. The groups of `special` are named "break", or for a kind of tag."""
    tokens: list[Token] = []

    def add_text(text: str) -> None:
        stripped = text.lstrip(" \t")
        words = stripped.rstrip(" \t")
        cuts = text[: len(text) - len(stripped)], words, stripped[len(words) :]
        tokens.extend(Text(cut, unescape(cut)) for cut in cuts if cut)

    start = 0
    for found in special.finditer(view):
        if (kind := found.lastgroup) and not (found[0][0] == "&" and is_letter(found[0])):
            add_text(raw[start : found.start()])
            spelling = raw[found.start() : found.end()]
            tokens.append(Break(spelling) if kind == "break" else verbatim(kind, spelling))
            start = found.end()
    add_text(raw[start:])
    return tokens


def parts_of(
    tokens: Sequence[Token], source: Source, start: int, writer_for: Callable[[list[Token]], Writer]
) -> list[Part]:
    """The passages among `tokens`, which begin at `start` in the source, and what is kept between them."""
    parts: list[Part] = []
    runs = groupby(paired(tokens), key=lambda token: isinstance(token, Tag) and token.is_boundary)
    for is_boundary, same in runs:
        run = list(same)
        for stretch, is_prose in [(run, False)] if is_boundary else stretches(run):
            if is_prose:
                parts.append(passage(stretch, source.line_at(start), unnesting_links(writer_for(stretch))))
            else:
                parts += kept(stretch)
            start += sum(len(token.raw) for token in stretch)
    return parts


def kept(tokens: Sequence[Token]) -> list[Part]:
    return [part for token in tokens for part in (token.parts if isinstance(token, Tag) else [token.raw])]


def paired(tokens: Sequence[Token]) -> list[Token]:
    """Make each tag a boundary unless its partner is in the same run of prose, so that runs are well nested.

    Between tags that need their partner there can be no boundary, so there it becomes a point.
    """
    result = list(tokens)
    waiting: list[tuple[int, Tag]] = []
    protected = 0  # how many of the waiting tags need their partner

    def leave_alone(index: int, tag: Tag) -> None:
        result[index] = replace(tag, kind="point", is_boundary=not protected)

    for index, tag in enumerate(tokens):
        if not isinstance(tag, Tag) or (tag.kind in ("word", "point") and not tag.is_boundary):
            continue
        if tag.kind == "close" and tag.needs_partner and protected:
            while not waiting[-1][1].needs_partner:
                leave_alone(*waiting.pop())
            waiting.pop()
            protected -= 1
        elif tag.kind == "open" and not tag.is_boundary and (tag.needs_partner or len(waiting) < MAX_DEPTH):
            waiting.append((index, tag))
            protected += tag.needs_partner
        elif waiting and closes(tag, waiting[-1][1]):
            waiting.pop()
        else:
            leave_alone(index, tag)
            while waiting and not protected:
                leave_alone(*waiting.pop())
    protected = 0
    while waiting:
        leave_alone(*waiting.pop())
    return result


def closes(tag: Tag, opening: Tag) -> bool:
    return tag.kind == "close" and tag.name == opening.name and not (tag.is_boundary or opening.needs_partner)


def stretches(run: list[Token]) -> Iterator[tuple[list[Token], bool]]:
    """A well nested run in stretches, and whether each is a passage. What only surrounds the prose is not."""
    elements = list(top_level(run))
    worded = [element for element in elements if first_letter(element)]
    if not worded:
        yield run, False
    elif all(len(element) > 1 for element in worded) and is_menu(worded) and len(elements) > 1:
        for element in elements:
            yield from stretches(element)
    elif len(elements) == 1 and isinstance(run[0], Tag) and not run[0].needs_partner:
        yield run[:1], False
        yield from stretches(run[1:-1])
        yield run[-1:], False
    else:
        visible = [index for index, element in enumerate(elements) if any(map(is_visible, element))]
        start = sum(map(len, elements[: visible[0]]))
        end = sum(map(len, elements[: visible[-1] + 1]))
        yield run[:start], False
        yield run[start:end], True
        yield run[end:], False


def top_level(run: list[Token]) -> Iterator[list[Token]]:
    """Each token that is inside no pair of tags, and each outermost pair with all that is inside it."""
    start = depth = 0
    for end, token in enumerate(run, start=1):
        if isinstance(token, Tag):
            depth += (token.kind == "open") - (token.kind == "close")
        if not depth:
            yield run[start:end]
            start = end


def is_menu(elements: list[list[Token]]) -> bool:
    """Whether elements side by side, such as the links Home and About, each make sense alone."""
    return not any(first_letter(element).islower() for element in elements[1:])


def first_letter(tokens: Sequence[Token]) -> str:
    words = (token.prose for token in tokens if isinstance(token, Text))
    return next((character for word in words for character in word if character.isalpha()), "")


def is_visible(token: Token) -> bool:
    if isinstance(token, Text):
        return not token.raw.isspace()
    return isinstance(token, Tag) and token.kind == "word"


def unnesting_links(write: Writer) -> Writer:
    """A link cannot hold a link, so one that a translation moved around another is closed before it."""

    def write_unnested(pieces: Sequence[Piece], text_of: TextOf) -> str:
        partners, waiting = {}, []
        for piece in pieces:
            if isinstance(piece, Markup) and piece.kind == "open":
                waiting.append(piece)
            elif isinstance(piece, Markup) and piece.kind == "close":
                partners[waiting.pop()] = piece
        result: list[Piece] = []
        for piece in pieces:
            while is_link(piece) and any(map(is_link, waiting)):
                result.append(partners[waiting.pop()])
            if isinstance(piece, Markup) and piece.kind == "open":
                waiting.append(piece)
            elif isinstance(piece, Markup) and piece.kind == "close":
                if not waiting or partners[waiting[-1]] is not piece:
                    continue  # it was closed early
                waiting.pop()
            result.append(piece)
        return write(result, text_of)

    return write_unnested


def is_link(piece: Piece) -> bool:
    return isinstance(piece, Tag) and piece.name == "a" and piece.kind != "close"
