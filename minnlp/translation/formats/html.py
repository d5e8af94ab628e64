"""HTML: the text, and the attributes that people read. Python's own parser finds the tags."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from html.parser import HTMLParser
from itertools import accumulate
from typing import NamedTuple

from minnlp.data.sentences import word_set
from minnlp.translation.formats.entities import ENTITY, decode_letters, spellings_in
from minnlp.translation.formats.inline import LINE_BREAK, Source, Tag, Token, parts_of, text_tokens, verbatim
from minnlp.translation.formats.wrapping import Break, Text, TextOf, Writer, escaped, passage, rewrap
from minnlp.translation.prose import Part, Piece

# Every other element ends a passage.
INLINE = word_set("""
    a abbr acronym b bdi bdo big cite data del dfn em font i ins mark nobr q s small span strike strong sub
    sup time u br wbr img input code kbd samp tt var svg math textarea
""")
EMPTY = word_set("area base br col embed hr img input link meta param source track wbr")
NOT_PROSE = word_set("script style pre xmp code kbd samp tt var svg math textarea iframe noembed noframes")
# An element with no end tag ends where one of these starts.
SIBLINGS = {
    "p": word_set("p div ul ol dl table pre blockquote form hr h1 h2 h3 h4 h5 h6 section li dt dd td th tr"),
    "li": {"li"},
    "option": {"option", "optgroup"},
    "tr": {"tr"},
    **dict.fromkeys(("dt", "dd"), word_set("dt dd")),
    **dict.fromkeys(("td", "th"), word_set("td th tr")),
}
PROSE_ATTRIBUTES = word_set("alt title placeholder label aria-label aria-description aria-placeholder")
PROSE_META = word_set(
    "description keywords og:title og:description og:image:alt twitter:title twitter:description"
)

ATTRIBUTE = re.compile(
    r"""(?<=[\s"'/])(?P<name>[^\s/>=]++)(?:\s*+=\s*+(?P<value>"[^"]*+"|'[^']*+'|[^\s>]*+))?"""
)
# The tags of template languages such as Jinja and Liquid must not be escaped.
TEMPLATE_VALUE, TEMPLATE_STATEMENT = r"\{\{[^{}\n]*+\}\}", r"\{%[^{}\n]*%\}"
SPECIAL = re.compile(
    rf"(?P<break>{LINE_BREAK})|(?P<word>{ENTITY.pattern}|{TEMPLATE_VALUE})|(?P<boundary>{TEMPLATE_STATEMENT})"
)
QUOTES = {'"': {ord('"'): "&quot;"}, "'": {ord("'"): "&#39;"}}
BAR = {ord("|"): "&#124;"}
NOT_A_LETTER = re.compile(r"[\W\d_]")
WITHOUT_SEMICOLON = re.compile(r"&#?\w{1,32}+(?!;)")  # browsers read "&copy 2020" too
OTHER_CHARSET = re.compile(r"""<meta\b[^<>]*charset\s*=\s*["']?+(?!utf-?8)""", re.IGNORECASE)


class Event(NamedTuple):
    start: int
    kind: str  # "text", "start", "empty", "end", or "other" for comments and declarations
    name: str = ""
    attributes: dict[str, str] = {}  # noqa: RUF012


class Events(HTMLParser):
    """Notes what starts where."""

    CDATA_CONTENT_ELEMENTS = ("script", "style", "textarea", "title", "xmp", "iframe", "noembed", "noframes")  # type: ignore[misc]

    def __init__(self, text: str) -> None:
        super().__init__()
        self.events: list[Event] = []
        self.line_starts = list(accumulate((len(line) + 1 for line in text.split("\n")), initial=0))
        unfinished = re.compile("<[A-Za-z/!?]").search(text, text.rfind(">") + 1)
        self.feed(text[: unfinished.start()] if unfinished else text)
        self.close()
        if unfinished:  # browsers drop a tag that never ends
            self.events.append(Event(unfinished.start(), "other"))

    def note(self, kind: str, name: str = "", attributes: Sequence[tuple[str, str | None]] = ()) -> None:
        line, column = self.getpos()
        values = {name: (value or "").lower() for name, value in attributes}
        self.events.append(Event(self.line_starts[line - 1] + column, kind, name, values))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.note("empty" if tag in EMPTY else "start", tag, attrs)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.note("empty", tag, attrs)

    def handle_endtag(self, tag: str) -> None:
        self.note("end", tag)

    def handle_data(self, data: str) -> None:
        if not self.events or self.events[-1].kind != "text":
            self.note("text")

    def handle_comment(self, data: str) -> None:
        self.note("other")

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]

    def parse_marked_section(self, i: int, report: int = 1) -> int:
        return self.parse_bogus_comment(i)  # as in browsers; Python's may raise


def split(document: str, language: str | None = None) -> list[Part]:
    page = Page(Source(document), language, ascii_only=bool(OTHER_CHARSET.search(document)))
    return page.parts(list(keep_whole(page.tokens(0, page.source.view))), 0)


class Page(NamedTuple):
    source: Source
    language: str | None = None
    ascii_only: bool = False  # the page names another encoding than UTF-8, in which it is written
    in_markdown: bool = False  # where an empty line ends the HTML, and `|` ends a cell

    def parts(self, tokens: Sequence[Token], start: int) -> list[Part]:
        return parts_of(with_line_breaks_judged(tokens), self.source, start, self.writer)

    def tokens(self, start: int, view: str) -> list[Token]:
        """The tokens of the source from `start` on, where the parser reads `view`."""
        events = Events(view).events
        if not events or events[0].start:
            events.insert(0, Event(0, "other"))
        tokens: list[Token] = []
        for event, end in zip(events, [*(event.start for event in events[1:]), len(view)], strict=True):
            raw, seen = self.source.text[start + event.start : start + end], view[event.start : end]
            if event.kind == "text":
                tokens += text_tokens(raw, seen, SPECIAL, unescape)
            elif event.kind == "other":
                tokens.append(verbatim("point", raw))
            else:
                tokens.append(self.tag(event, start + event.start, seen))
        return tokens

    def tag(self, event: Event, start: int, view: str) -> Tag:
        raw = self.source.text[start : start + len(view)]
        name, is_boundary = event.name, event.name not in INLINE
        if event.kind == "end":
            return Tag("close", [raw], raw, name, is_boundary)
        attributes = event.attributes
        refuses = attributes.get("translate") == "no" or "notranslate" in attributes.get("class", "").split()
        parts = [raw] if refuses else list(self.tag_parts(event, start, view))
        if event.kind == "empty":
            return Tag("word" if name in ("img", "input") else "point", parts, raw, name, is_boundary)
        return (KeptTag if refuses or name in NOT_PROSE else Tag)("open", parts, raw, name, is_boundary)

    def tag_parts(self, event: Event, start: int, view: str) -> Iterator[Part]:
        text, done = self.source.text, start
        for found in ATTRIBUTE.finditer(view):
            name, value = found["name"].lower(), found["value"]
            is_language = self.language and name in ("lang", "xml:lang") and event.name in ("html", "body")
            if not value or not (is_language or holds_prose(event, name)):
                continue
            quote = value[0] if value[0] in "\"'" else ""
            first, end = found.start("value") + len(quote), found.end("value") - len(quote)
            yield text[done : start + first]
            done = start + end
            if is_language:
                yield str(self.language)
            else:
                yield from self.attribute_parts(start + first, view[first:end], quote)
        yield text[done : start + len(view)]

    def attribute_parts(self, start: int, view: str, quote: str) -> list[Part]:
        def write(tokens: list[Token], pieces: Sequence[Piece], text_of: TextOf) -> str:
            spellings = spellings_in(tokens) | QUOTES[quote or '"'] | (BAR if self.in_markdown else {})
            written = escaped(pieces, partial(self.escape, spellings))
            text = rewrap(tokens, written, text_of, never_first=NOT_A_LETTER)
            return text if quote else f'"{text}"'

        raw = self.source.text[start : start + len(view)]
        tokens = text_tokens(raw, view, SPECIAL, unescape)
        if not quote:  # a translation may have spaces, so it must be one passage, which adds the quotes
            return [passage(tokens, self.source.line_at(start), partial(write, tokens))]
        return parts_of(tokens, self.source, start, lambda run: partial(write, run))

    def writer(self, tokens: list[Token]) -> Writer:
        def write(pieces: Sequence[Piece], text_of: TextOf) -> str:
            written = escaped(pieces, partial(self.escape, spellings_in(tokens)))
            return rewrap(tokens, written, text_of, keep_empty_lines=not self.in_markdown)

        return write

    def escape(self, spellings: dict[int, str], prose: str) -> str:
        text = html.escape(prose, quote=False).translate(spellings)
        return text.encode("ascii", "xmlcharrefreplace").decode() if self.ascii_only else text


class KeptTag(Tag):
    """The start of an element whose content is not translated."""


def holds_prose(event: Event, attribute: str) -> bool:
    others = event.attributes
    if event.name == "meta":
        return attribute == "content" and others.get("name", others.get("property")) in PROSE_META
    if event.name == "input" and attribute == "value":  # the value of a named button goes to the server
        return others.get("type") in ("button", "reset", "submit") and "name" not in others
    return attribute in PROSE_ATTRIBUTES


def unescape(text: str) -> str:
    return decode_letters(WITHOUT_SEMICOLON.sub(lambda found: html.unescape(found[0]), text))


def keep_whole(tokens: Sequence[Token]) -> Iterator[Token]:
    """Make one tag of each element that is not translated, with all that is inside it."""
    index = 0
    while index < len(tokens):
        token, end = tokens[index], index + 1
        if isinstance(token, KeptTag):
            end = end_of_element(tokens, token, end)
            content = "".join(inner.raw for inner in tokens[index + 1 : end])
            token = replace(token, kind="word", parts=[*token.parts, content], raw=token.raw + content)
        yield token
        index = end


def end_of_element(tokens: Sequence[Token], opening: Tag, start: int) -> int:
    """The index after an element's last token, even where its end tag is missing."""
    inside: dict[str, int] = {}  # how many elements of each name are open in it
    for index in range(start, len(tokens)):
        tag = tokens[index]
        if not isinstance(tag, Tag):
            continue
        in_inner_list = any(inside.get(name) for name in ("ul", "ol", "dl", "table"))
        if tag.kind != "close" and tag.name in SIBLINGS.get(opening.name, ()) and not in_inner_list:
            return index
        if tag.kind == "open":
            inside[tag.name] = inside.get(tag.name, 0) + 1
        elif tag.kind == "close" and inside.get(tag.name):
            inside[tag.name] -= 1
        elif tag.kind == "close" and tag.name == opening.name:
            return index + 1
        elif tag.kind == "close" and (tag.needs_partner or (tag.is_boundary and may_end_early(opening))):
            return index
    return len(tokens)


def may_end_early(opening: Tag) -> bool:
    """Whether a stray end tag is more likely that of a parent than a slip inside the element."""
    return not opening.is_boundary or opening.name in SIBLINGS


def with_line_breaks_judged(tokens: Sequence[Token]) -> list[Token]:
    """A <br> ends a passage, as in an address, unless the text goes on in lower case."""
    result, goes_on = [], False
    for token in reversed(tokens):
        if isinstance(token, Tag) and token.name == "br" and not goes_on:
            token = replace(token, is_boundary=True)
        if not isinstance(token, Break) and not token.raw.isspace():
            goes_on = isinstance(token, Text) and token.prose[:1].islower()
        result.append(token)
    return result[::-1]
