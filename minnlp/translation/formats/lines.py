"""Plain text in which every line stands alone."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from minnlp.translation.prose import Markup, Part, Passage, Piece


class Line(NamedTuple):
    number: int
    text: str
    end: str  # empty on a last line that has none


def split(document: str) -> list[Part]:
    parts: list[Part] = []
    for number, text, end in lines_of(document):
        parts += [Passage([text], number, write_plainly) if text.strip() else text, end]
    return parts


def write_plainly(pieces: Sequence[Piece], text_of: Callable[[Markup], str]) -> str:
    return "".join(piece if isinstance(piece, str) else text_of(piece) for piece in pieces)


def lines_of(document: str) -> list[Line]:
    """Lines end with LF or CRLF. A lone CR ends one only in a file that has no LF."""
    cuts = [*re.split(r"(\r?\n)" if "\n" in document else r"(\r)", document), ""]
    pairs = zip(cuts[::2], cuts[1::2], strict=True)
    return [Line(number, text, end) for number, (text, end) in enumerate(pairs, start=1) if text or end]


def with_line_feeds(document: str) -> str:
    """For parsers that know only LF and CRLF. Every character keeps its place."""
    return document if "\n" in document else document.replace("\r", "\n")
