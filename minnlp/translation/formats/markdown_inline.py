"""The inside of a Markdown paragraph, heading or cell: its parser's events as tokens."""

import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import pyromark
from pyromark import Options

from minnlp.data.sentences import word_set
from minnlp.translation.formats import entities
from minnlp.translation.formats.html import TEMPLATE_STATEMENT, TEMPLATE_VALUE, Page, keep_whole
from minnlp.translation.formats.inline import Source, Tag, Token, first_letter, kept, text_tokens, verbatim
from minnlp.translation.formats.wrapping import TextOf, escaped, passage, rewrap
from minnlp.translation.prose import Part, Piece

GITHUB = (
    Options.ENABLE_TABLES
    | Options.ENABLE_FOOTNOTES
    | Options.ENABLE_STRIKETHROUGH
    | Options.ENABLE_TASKLISTS
    | Options.ENABLE_MATH
    | Options.ENABLE_GFM
)
ELEMENTS = {"Emphasis": "em", "Strong": "strong", "Strikethrough": "del", "Link": "a", "Image": "img"}
INLINE_EVENTS = {*ELEMENTS} | word_set(
    "Text Code InlineMath DisplayMath InlineHtml FootnoteReference SoftBreak HardBreak"
)

PUNCTUATION = r"[!-/:-@\[-`{-~]"
MARGIN = re.compile(r"[ \t>]*")
# GitHub gives these a meaning, though the parser takes them for text.
URL = r"(?<![^\W_])(?:https?://|www\.)(?:[^\s<()]*\([^\s<()]*\))*(?:[^\s<()]*[^\s<()?!.,:;*_~'\"\]])?"
EMOJI_CODE = r"(?<![\w:]):[a-z][a-z0-9_+-]*:(?![\w:])"
MENTION = r"(?<![\w.+-])@[A-Za-z0-9][\w/-]*"
FOOTNOTE = r"\[\^[^\s\[\]]+\]"
# Alerts and tables of contents, and the admonitions of MkDocs and Docusaurus.
DIRECTIVE = r'\[![A-Za-z]+\]|\[TOC\]|\[\[_TOC_\]\]|(?m:^(?::::.*|(?:!!!|\?\?\?\+?) [a-z]+(?: ".*")?\r?)$)'
SPECIAL = re.compile(
    rf"\\{PUNCTUATION}|(?P<break>(?<![ \t])[ \t]*+\r?\n{MARGIN.pattern})|(?P<point>{FOOTNOTE})"
    rf"|(?P<word>{URL}|{EMOJI_CODE}|{MENTION}|{TEMPLATE_VALUE}|{entities.ENTITY.pattern})"
    rf"|(?P<boundary>{TEMPLATE_STATEMENT}|{DIRECTIVE})"
)
SPECIAL_IN_TITLE = re.compile(rf"\\{PUNCTUATION}|(?P<word>{entities.ENTITY.pattern})")
TITLE = re.compile(r"""(?<=\s)("(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|\((?:[^()\\\n]|\\.)*+\))\s*\)?\Z""")


class Event(NamedTuple):
    edge: str  # "Start" or "End" of an element, or "" for what has no content
    name: str
    start: int  # in characters; both edges have the whole element's range
    end: int
    details: Any


@dataclass(frozen=True, eq=False)
class LabelledEnd(Tag):
    """The end of `[text]` or `[text][]`. Its text is its label, so a translation has to name the label."""

    label: str = ""


@dataclass(frozen=True, eq=False)
class WordlessLink(Tag):
    """A badge, or a link round a name in code. It moves as one word."""

    tokens: Sequence[Token] = ()


def events_of(text: str, resolve_label: Any = None) -> Iterator[Event]:
    # The parser counts bytes of UTF-8, where each character has one byte that is not 0b10xxxxxx.
    first_bytes = (byte & 0xC0 != 0x80 for byte in text.encode())
    places = range(len(text) + 1) if text.isascii() else array("I", accumulate(first_bytes, initial=0))
    for event, span in pyromark.events_with_range(text, options=GITHUB, broken_link_callback=resolve_label):
        edge = ""
        name, details = name_and_details(event)
        if name in ("Start", "End"):
            edge, (name, details) = name, name_and_details(details)
        yield Event(edge, name, places[span["start"]], places[span["end"]], details)


def name_and_details(event: Any) -> tuple[str, Any]:
    return (event, None) if isinstance(event, str) else next(iter(event.items()))


class InlineReader:
    """Reads the tokens of one block. `alt_parts` makes parts of an image's description, given its start."""

    def __init__(
        self, source: Source, events: Sequence[Event], alt_parts: Callable[[list[Token], int], list[Part]]
    ) -> None:
        self.source, self.alt_parts = source, alt_parts
        first = events[0]
        is_escaped = first.name == "Text" and source.text[first.start - 1 : first.start] == "\\"
        self.start = self.done = first.start - is_escaped  # the parser leaves out an escape's backslash
        self.tokens: list[Token] = []
        self.opened: list[tuple[int, Event]] = []  # each with the index of its token
        reached = self.start
        for event in events:
            if event.edge == "Start":
                self.open(event)
            elif event.edge == "End":
                self.close(event, reached)
            elif event.name not in ("Text", "SoftBreak"):
                self.add_single(event)
            reached = self.done if event.edge == "Start" else max(self.done, event.end)
        self.add_text(reached)
        self.tokens = list(keep_whole(self.tokens))

    def add_text(self, end: int) -> None:
        span = slice(self.done, end)
        self.tokens += text_tokens(self.source.text[span], self.source.view[span], SPECIAL, unescape)
        self.done = max(self.done, end)

    def take(self, start: int, end: int) -> str:
        """The source of a tag, once the text before it is added."""
        self.add_text(start)
        start, self.done = self.done, max(self.done, end)
        return self.source.text[start:end]

    def add_single(self, event: Event) -> None:
        start, end = event.start, event.end
        if event.name == "HardBreak":
            margin = MARGIN.match(self.source.view, end)
            raw = self.take(start, margin.end() if margin else end)
            self.tokens.append(verbatim("boundary", raw, "br"))
            return
        raw = self.take(start, end)
        if event.name == "InlineHtml":
            tag, *more = Page(self.source, in_markdown=True).tokens(start, raw)
            self.tokens.append(verbatim("point", raw) if more else tag)
        elif event.name == "FootnoteReference":
            self.tokens.append(verbatim("point", raw, "a"))
        else:
            self.tokens.append(verbatim("word", raw))

    def open(self, event: Event) -> None:
        doubled = event.name in ("Strong", "Image") or self.source.text.startswith("~~", event.start)
        raw = self.take(event.start, event.start + 1 + doubled)
        self.opened.append((len(self.tokens), event))
        self.tokens.append(Tag("open", [raw], raw, ELEMENTS[event.name], needs_partner=True))

    def close(self, event: Event, reached: int) -> None:
        index, opening = self.opened.pop()
        if event.name in ("Link", "Image"):
            self.close_link(index, opening, reached)
        else:
            raw = self.take(event.end - len(self.tokens[index].raw), event.end)
            self.tokens.append(Tag("close", [raw], raw, ELEMENTS[event.name], needs_partner=True))

    def close_link(self, index: int, link: Event, reached: int) -> None:
        text, style, name = self.source.text, link.details["link_type"], ELEMENTS[link.name]
        is_labelled = style.startswith(("Shortcut", "Collapsed"))
        end = link.end + 2 * (style.startswith("Collapsed") and text.startswith("[]", link.end))
        if style in ("Autolink", "Email") or (is_labelled and name == "img"):
            self.tokens[index:], self.done = [verbatim("word", text[link.start : end], name)], end
            return
        bracket = text.index("]", reached)
        raw = self.take(bracket, end)
        has_title = style == "Inline" and link.details["title"]
        parts = with_title(raw, self.source.line_at(bracket)) if has_title else [raw]
        if name == "img":
            alt = list(keep_whole(self.tokens[index + 1 :]))
            is_nested = any(outer.name == "Image" for _, outer in self.opened)
            described = [token.raw for token in alt] if is_nested else self.alt_parts(alt, link.start + 2)
            self.tokens[index:] = [Tag("word", ["![", *described, *parts], text[link.start : end], name)]
            return
        closing = Tag("close", parts, raw, name, needs_partner=True)
        if not first_letter(self.tokens[index:]):
            whole = [*keep_whole(self.tokens[index:]), closing]
            self.tokens[index:] = [
                WordlessLink("word", kept(whole), text[link.start : end], name, tokens=whole)
            ]
        elif is_labelled:
            self.tokens.append(
                LabelledEnd("close", parts, raw, name, needs_partner=True, label=link.details["id"])
            )
        else:
            self.tokens.append(closing)


def with_title(raw: str, line: int) -> list[Part]:
    """The end of a link, or a link's definition, with a passage for the title that it ends with."""
    if not (found := TITLE.search(raw)):
        return [raw]
    title = found[1][1:-1]
    items = text_tokens(title, title, SPECIAL_IN_TITLE, unescape)

    def escape(prose: str) -> str:
        text = re.sub(rf"[\\|{found[1][0]}{found[1][-1]}]|&(?=#?\w+;)", r"\\\g<0>", prose)
        return text.translate(entities.spellings_in(items))

    def write(pieces: Sequence[Piece], text_of: TextOf) -> str:
        return rewrap(items, escaped(pieces, escape), text_of)

    return [raw[: found.start() + 1], passage(items, line, write), raw[found.end(1) - 1 :]]


def unescape(text: str) -> str:
    """Undo backslashes, and the entities of letters."""
    pattern = rf"\\({PUNCTUATION})|{entities.ENTITY.pattern}"
    return re.sub(pattern, lambda found: found[1] or entities.decode_letters(found[0]), text)
