"""Markdown as on GitHub: which blocks hold prose. pulldown-cmark, through pyromark, says where each is."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import NamedTuple
from urllib.parse import unquote

import pyromark

from minnlp.translation.formats.html import KeptTag, Page, keep_whole
from minnlp.translation.formats.inline import Source, Tag, Token, parts_of
from minnlp.translation.formats.markdown_inline import (
    GITHUB,
    INLINE_EVENTS,
    Event,
    InlineReader,
    events_of,
    with_title,
)
from minnlp.translation.formats.markdown_writing import InlineWriter
from minnlp.translation.formats.wrapping import Break, TextOf, Writer
from minnlp.translation.prose import Part, Piece

FRONT_MATTER = re.compile(
    r"\A(---|\+\+\+)[ \t]*\r?\n(?!\s*\n).*?^(?:\1|\.\.\.)[ \t]*\r?$", re.DOTALL | re.MULTILINE
)
CONTENT = {*INLINE_EVENTS, "Html"}
HEADING_MARK = re.compile(r"#{1,6}\s")
LINK_IN_PAGE = re.compile(r"""(?:\]\(<?|\]: *<?|href=["']?)#([^\s"'<>)]+)""")


class Block(NamedTuple):
    start: int
    end: int
    parts: list[Part]


def split(document: str) -> list[Part]:
    parts: list[Part] = []
    done = 0
    for block in sorted(Document(document).blocks(), key=lambda block: block.start):
        parts += [document[done : block.start], *block.parts]
        done = block.end
    return [*parts, document[done:]]


class Document:
    def __init__(self, text: str) -> None:
        self.source = Source(text)
        self.body = FRONT_MATTER.sub(lambda found: "\n" * len(found[0]), self.source.view, count=1)
        self.definitions = pyromark.reference_definitions(self.body, options=GITHUB)
        self.labels = {label.casefold() for label in self.definitions}
        self.linked_anchors = {unquote(anchor).lower() for anchor in LINK_IN_PAGE.findall(self.body)}
        self.anchors: Counter[str] = Counter()
        self.kept_until = 0  # the end of an HTML element that is not translated and holds several blocks

    def blocks(self) -> Iterator[Block]:
        opening = None  # of the block that has just started; a tight list also has text after a block's end
        for is_content, same in groupby(events_of(self.body), key=lambda event: event.name in CONTENT):
            events = list(same)
            if not is_content:
                opening = events[-1] if events[-1].edge == "Start" else None
            elif events[0].start >= self.kept_until and (block := self.block(opening, events)):
                yield block
        yield from self.titles_of_definitions()

    def block(self, opening: Event | None, content: list[Event]) -> Block | None:
        match opening:
            case Event(name="CodeBlock"):
                return None
            case Event(name="HtmlBlock"):
                return self.html_block(content)
            case Event(name="TableCell"):
                return self.text_block(content, "cell")
            case Event(name="Heading", start=start):
                place = "heading" if HEADING_MARK.match(self.body, start) else "paragraph"  # if underlined
                return self.text_block(content, place, self.anchor_of(content))
        return self.text_block(content, "paragraph")

    def text_block(self, events: list[Event], place: str, anchor: str = "") -> Block:
        alt_place = "cell" if place == "cell" else "alt"
        reader = InlineReader(self.source, events, partial(self.alt_parts, alt_place))
        anchors = [anchor] if anchor in self.linked_anchors else []  # for the first passage only

        def writer(tokens: list[Token]) -> Writer:
            line, is_whole = self.source.line_at(reader.start), len(tokens) == len(reader.tokens)
            write = InlineWriter(tokens, line, self.labels, place, is_whole)
            return partial(write_with_anchor, anchors.pop(), write) if anchors else write

        return Block(reader.start, reader.done, parts_of(reader.tokens, self.source, reader.start, writer))

    def alt_parts(self, place: str, tokens: list[Token], start: int) -> list[Part]:
        line = self.source.line_at(start)
        return parts_of(
            tokens, self.source, start, lambda run: InlineWriter(run, line, self.labels, place, False)
        )

    def anchor_of(self, heading: list[Event]) -> str:
        """The name by which GitHub links to a heading."""
        text = "".join(event.details for event in heading if event.name in ("Text", "Code"))
        name = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
        self.anchors[name] += 1
        return name if self.anchors[name] == 1 else f"{name}-{self.anchors[name] - 1}"

    def html_block(self, lines: list[Event]) -> Block:
        start, end = lines[0].start, lines[-1].end
        ends = [start, *(line.end for line in lines)]
        # Between the lines are the marks of a quotation or a list, which the HTML parser must not see.
        view = "".join(
            " " * (line.start - previous) + self.body[line.start : line.end]
            for previous, line in zip(ends, lines, strict=False)
        )
        page = Page(self.source, in_markdown=True)
        tokens = list(keep_whole(page.tokens(start, view)))
        match tokens:
            case [Tag() as first, Break(), *_]:  # alone on its line, even an inline tag starts the block
                tokens[0] = replace(first, is_boundary=True)
        if isinstance(last := tokens[-1], KeptTag) and last.is_boundary:
            self.kept_until = self.end_tag_of(last.name, end - len(last.raw))
        return Block(start, end, page.parts(tokens, start))

    def end_tag_of(self, name: str, start: int) -> int:
        depth = 0
        for tag in re.compile(rf"<(/?){re.escape(name)}(?![\w-])", re.IGNORECASE).finditer(self.body, start):
            depth += -1 if tag[1] else 1
            if not depth:
                return tag.start()
        return start if name == "p" else len(self.body)

    def titles_of_definitions(self) -> Iterator[Block]:
        encoded = self.body.encode()
        done = end = 0
        for span in (link["span"] for link in self.definitions.values() if link["title"]):
            start = end + len(encoded[done : span["start"]].decode())
            end, done = start + len(encoded[span["start"] : span["end"]].decode()), span["end"]
            yield Block(start, end, with_title(self.source.text[start:end], self.source.line_at(start)))


def write_with_anchor(anchor: str, write: Writer, pieces: Sequence[Piece], text_of: TextOf) -> str:
    """A translated heading has another anchor, so one that the page links to is also given its old one."""
    return f'<a id="{anchor}"></a>{write(pieces, text_of)}'
