"""Writing translated prose as Markdown.

Whether `*` or `[` means something depends on all that is around it. Instead of repeating those rules, we ask
the parser: of three spellings, from the plainest to the safest, the first that reads back right is used.
"""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from minnlp.errors import MinnlpWarning
from minnlp.translation.formats import entities
from minnlp.translation.formats.html import INLINE
from minnlp.translation.formats.inline import Source, Tag, Token, kept
from minnlp.translation.formats.markdown_inline import (
    PUNCTUATION,
    SPECIAL,
    URL,
    InlineReader,
    LabelledEnd,
    WordlessLink,
    events_of,
)
from minnlp.translation.formats.wrapping import Break, Text, TextOf, escaped, merged, rewrap, source_text
from minnlp.translation.prose import Markup, Piece

STARTS_ESCAPE = re.compile(rf"\\(?={PUNCTUATION}|\s|$)|&(?=#?\w+;)|<(?=[!?])")
ESCAPED_MARK = re.compile(r"\\([*_\[\]<>#$~`|])")
COULD_BE_MARKUP = re.compile(
    r"[`*\[\]~$]|(?<![^\W_])_|_(?![^\W_])|<(?! )|!$|^\(|\{(?=[{%])|:(?=//|\w[\w+-]*:)|(?<=www)\.|(?<!\w)@"
)
INLINE_TAG = rf"</?(?:{'|'.join(sorted(INLINE - {'textarea'}))})[\s/>]"
STARTS_BLOCK = re.compile(rf"(?:[-+*_=:#]+|\d+[.)])$|[>|]|[-:]+\||```|~~~|\$\$|\[\^|(?!{INLINE_TAG}|<http)<")
BLOCK_MARK = re.compile(r"^(\d*)([-+#>=:|]|(?<=\d)[.)](?= |$))")
# A paragraph alone may start with these, but not one in a list or under another line.
CHANGES_CONTAINER = re.compile(r"\[[ xX]\](?![(\[])|[-+*_=:| ]+(?:\r|\n|$)")
AFTER_URL = re.compile(r"[?!.,:;)'\"]*(?:\s|$)")


@dataclass(frozen=True)
class InlineWriter:
    tokens: list[Token]
    line: int
    labels: set[str]  # of the document's link definitions, in lower case
    place: str  # "paragraph", or for what starts no line of its own "heading", "cell" or "alt"
    is_whole_block: bool  # otherwise a bare `*` could pair up with one in another passage

    def __call__(self, pieces: Sequence[Piece], text_of: TextOf) -> str:
        pieces = tidied(pieces)
        for text in self.spellings(pieces, text_of):
            if self.reads_as(text, pieces):
                return text
        message = f"line {self.line}: left untranslated, because its translation would break the Markdown"
        warnings.warn(message, MinnlpWarning, stacklevel=2)
        return source_text(self.tokens, text_of)

    def spellings(self, pieces: list[Piece], text_of: TextOf) -> Iterator[str]:
        if self.is_whole_block or not any(isinstance(p, str) and COULD_BE_MARKUP.search(p) for p in pieces):
            yield self.spell(pieces, text_of, escape_all=False)
        yield self.spell(pieces, text_of, escape_all=True)
        yield self.spell(pieces, partial(as_html, text_of), escape_all=True)

    def spell(self, pieces: list[Piece], text_of: TextOf, escape_all: bool) -> str:
        letters = entities.spellings_in(self.tokens)
        source = "".join(token.raw for token in self.tokens if isinstance(token, Text))
        always = {*ESCAPED_MARK.findall(source), *(mark for mark in "|~" if mark not in source)}

        def escape(prose: str) -> str:
            places = {found.start() for found in STARTS_ESCAPE.finditer(prose)}
            if escape_all:
                places |= {found.start() for found in COULD_BE_MARKUP.finditer(prose)}
            marked = ("\\" * (place in places or mark in always) + mark for place, mark in enumerate(prose))
            return "".join(marked).translate(letters)

        written = escaped(pieces, escape)
        if escape_all and self.place == "paragraph" and isinstance(written[0], str):
            written[0] = BLOCK_MARK.sub(r"\1\\\2", written[0])
        text = rewrap(self.tokens, written, partial(with_label, text_of), never_first=STARTS_BLOCK)
        for end in (piece for piece in pieces if isinstance(piece, LabelledEnd)):  # a name is its own label
            text = text.replace(f"[{end.label}][{end.label}]", f"[{end.label}{end.raw}", 1)
        return re.sub(r"(?<!\S)#+$", r"\\\g<0>", text) if self.place == "heading" else text

    def reads_as(self, text: str, pieces: list[Piece]) -> bool:
        """Whether the parser finds one paragraph in `text`, with this prose and as many tags between it."""
        if self.place == "paragraph" and CHANGES_CONTAINER.match(text):
            return False
        opening = "" if self.place == "paragraph" else "x "
        source = Source(opening + re.sub(r"[\r\n]+[ \t>]*", "\n", text))
        events = list(events_of(source.view, self.resolve_label))
        blocks = [(event.name, event.start, event.end) for event in events[:1]]
        if blocks != [("Paragraph", 0, len(source.view))]:
            return False
        tokens = InlineReader(source, events[1:-1], lambda alt, _: kept(alt)).tokens
        return outline(tokens) == outline([opening, *pieces])

    def resolve_label(self, link: dict[str, str]) -> tuple[str, str] | None:
        return ("", "") if link["reference"].casefold() in self.labels else None


def outline(items: Iterable[Piece | Token]) -> str:
    """The prose without its white space, and a NUL for each tag."""

    def show(item: Piece | Token) -> str:
        if isinstance(item, Markup):
            return outline(item.tokens) if isinstance(item, WordlessLink) else "\0"
        return item.prose if isinstance(item, Text) else "" if isinstance(item, Break) else item

    return "".join("".join(map(show, items)).split())


def tidied(pieces: Sequence[Piece]) -> list[Piece]:
    """Put single spaces where Markdown needs them: outside emphasis, and not at the ends."""
    result: list[Piece] = []
    has_space = False  # one is due before the next word
    for piece in spaced_out(merged(pieces)):
        if isinstance(piece, str) and piece[0] in " \t":
            has_space = True
            continue
        if has_space and not is_kind(piece, "close") and not is_kind(piece, "open"):
            start = len(result)
            while start and is_kind(result[start - 1], "open"):
                start -= 1
            result[start:start] = [" "] if start else []
            has_space = False
        result.append(piece)
    return merged(result)


def spaced_out(pieces: list[Piece]) -> Iterator[Piece]:
    """The words, spaces and markup one by one, with a space added between any that would run together."""
    for before, piece in pairwise(["", *pieces]):
        if run_together(before, piece):
            yield " "
        yield from filter(None, re.split(r"([ \t]+)", piece)) if isinstance(piece, str) else [piece]


def run_together(before: Piece, after: Piece) -> bool:
    left, right = (piece.raw if isinstance(piece, Tag) else str(piece) for piece in (before, after))
    if is_url(before):
        return not is_kind(after, "close") and not AFTER_URL.match(right)
    if isinstance(after, Tag) and left[-1:].isalnum() and SPECIAL.fullmatch(right):
        return after.kind == "word" and not right.startswith("&")
    if (is_kind(after, "open") and right[0] == "~") or (is_kind(before, "close") and left[0] == "~"):
        return left[-1:].isalnum() or right[0].isalnum()  # parsers disagree about strikethrough inside a word
    return left[-1:] == right[0] and right[0] in "`$"


def is_kind(piece: Piece, kind: str) -> bool:
    return isinstance(piece, Markup) and piece.kind == kind


def is_url(piece: Piece) -> bool:
    return isinstance(piece, Tag) and bool(re.match(URL, piece.raw))


def with_label(text_of: TextOf, markup: Markup) -> str:
    return f"][{markup.label}]" if isinstance(markup, LabelledEnd) else text_of(markup)


def as_html(text_of: TextOf, markup: Markup) -> str:
    """Emphasis and hard breaks as HTML, which works where `**` does not, as in `**Hello!**world`."""
    if isinstance(markup, Tag) and markup.needs_partner and markup.name != "a":
        return f"<{markup.name}>" if markup.kind == "open" else f"</{markup.name}>"
    is_hard_break = isinstance(markup, Tag) and markup.name == "br" and not markup.raw.startswith("<")
    return "<br>" if is_hard_break else text_of(markup)
