"""What SRT and WebVTT share: a line of times, and under it a cue's text, which may have tags."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import TypeGuard

from minnlp.errors import MinnlpError
from minnlp.translation.formats import entities
from minnlp.translation.formats.inline import Source, Tag, Token, parts_of, text_tokens, verbatim
from minnlp.translation.formats.lines import Line, lines_of
from minnlp.translation.formats.wrapping import Break, TextOf, escaped, rewrap
from minnlp.translation.prose import Markup, Part, Piece

TIMES = re.compile(r"\s*\d+\W\d\S*\s*-[ -]? *>\s*\d")
TIMESTAMP = re.compile(r"<\d[\d:.]*>")  # when the next word is spoken
TAG = r"</?[A-Za-z][^<>\n]*>"
# A line that starts so is another speaker's, or is a sound or a song, and one that ends so is complete.
NEW_TURN = re.compile(rf"<v[ .]|(?:{TAG}|\{{\\[^{{}}]*\}}|\s)*(?:[-–—\[(♪♫]|>>|&gt;&gt;|[A-Z][A-Z\d .]+:)")
COMPLETE = re.compile(rf"[\])♪♫](?:{TAG}|\s)*$")
SPECIAL = re.compile(
    rf"(?P<close>(?=</){TAG})|(?P<open>{TAG})|(?P<point>{TIMESTAMP.pattern})"
    r"|(?P<boundary>\{\\[^{}]*\}|[\[\]♪♫]|^(?:[-–—]|>>|&gt;&gt;)|(?<=[>}])[-–—] )"
    rf"|(?P<word>{entities.ENTITY.pattern})"
)
NEVER_FIRST = re.compile(r"[-–—]|\d+[:.,]\d+[:.,]\d")  # it would look like another speaker, or like times


def split(document: str, cues: Iterable[Sequence[str]], escape: Callable[[str], str]) -> list[Part]:
    """`cues` are the lines of each cue's text, as the format's parser read them."""
    source, lines = Source(document), lines_of(document)
    starts = list(accumulate((len(line.text) + len(line.end) for line in lines), initial=0))
    parts: list[Part] = []
    done = 0
    for cue in locate(cues, lines):
        start = starts[cue[0].number - 1]
        tokens = list(tokens_of(cue))
        parts += [
            document[done:start],
            *parts_of(tokens, source, start, lambda run: partial(write, run, escape)),
        ]
        done = start + sum(len(token.raw) for token in tokens)
    return [*parts, document[done:]]


def locate(cues: Iterable[Sequence[str]], lines: list[Line]) -> Iterator[list[Line]]:
    """The lines of each cue that has text. Parsers pass over a cue with wrong times, and we must not."""
    remaining = iter(cues)
    for times in (line for line in lines if TIMES.match(line.text)):
        texts = next(remaining, None)
        found = lines[times.number : times.number + len(texts or ())]
        if texts is None or [line.text.strip() for line in found] != [text.strip() for text in texts]:
            raise unreadable(times.number)
        if wrong := next((line for line in found if TIMES.match(line.text)), None):
            raise unreadable(wrong.number)
        if found:
            yield found


def unreadable(line: int) -> MinnlpError:
    return MinnlpError(
        f"line {line}: not a cue; after an empty line, a cue needs times such as "
        "00:00:01,000 --> 00:00:03,500 (in WebVTT, with points for the commas)"
    )


def tokens_of(cue: list[Line]) -> Iterator[Token]:
    for index, line in enumerate(cue):
        for token in text_tokens(line.text, line.text, SPECIAL, entities.decode_letters):
            if isinstance(token, Tag) and token.kind in ("open", "close"):
                token = verbatim(token.kind, token.raw, re.findall(r"\w+", token.raw)[0].lower())
            yield token
        following = cue[index + 1].text if index + 1 < len(cue) else ""
        goes_on = line.text.strip() and following.strip() and not NEW_TURN.match(following)
        yield (
            Break(line.end) if goes_on and not COMPLETE.search(line.text) else verbatim("boundary", line.end)
        )


def write(tokens: list[Token], escape: Callable[[str], str], pieces: Sequence[Piece], text_of: TextOf) -> str:
    in_order = filter(is_timestamp, tokens)  # times must rise, however the words have moved
    pieces = [next(in_order) if is_timestamp(piece) else piece for piece in pieces]
    spellings = entities.spellings_in(tokens)
    written = escaped(pieces, lambda prose: escape(prose).translate(spellings))
    return rewrap(tokens, written, text_of, never_first=NEVER_FIRST).strip()


def is_timestamp(item: object) -> TypeGuard[Markup]:
    return isinstance(item, Tag) and bool(TIMESTAMP.fullmatch(item.raw))
