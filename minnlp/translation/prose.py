"""What a file format tells the translator: where the prose is, and what markup stands inside it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, eq=False)
class Markup:
    """Something inside a passage that is not prose. It comes back exactly once.

    A "word", such as code or an image, has a place in the sentence. An "open" and its "close" go round the
    translation of the words that they enclosed. A "point", such as <br>, only stands between two words.
    """

    kind: Literal["word", "open", "close", "point"]
    parts: Sequence["Part"]  # its text, which may hold passages of its own, such as an `alt` attribute


Piece = str | Markup  # a str is prose, with the format's escapes undone


@dataclass(frozen=True, eq=False)
class Passage:
    """A stretch that is translated as a whole: a paragraph, a cue, a cell. Its tags are well nested."""

    pieces: Sequence[Piece]
    line: int  # where it starts in the file, from 1
    # From the translated pieces, and a function that gives any Markup's finished text, to the file's text.
    write: Callable[[Sequence[Piece], Callable[[Markup], str]], str]


Part = str | Passage  # a document is a list of parts, and a str is kept as it is


def passages_in(parts: Sequence[Part]) -> Iterator[Passage]:
    for part in parts:
        if isinstance(part, Passage):
            yield part
            for piece in part.pieces:
                if isinstance(piece, Markup):
                    yield from passages_in(piece.parts)


def render(parts: Sequence[Part], translation_of: Callable[[Passage], Sequence[Piece]]) -> str:
    """The document's text, with each passage's translation in its place."""

    def text_of(markup: Markup) -> str:
        return render(markup.parts, translation_of)

    return "".join(
        part if isinstance(part, str) else part.write(translation_of(part), text_of) for part in parts
    )
