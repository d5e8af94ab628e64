"""Takes out of a passage what the model must not translate, and remembers where it stood.

A thing that has a place in the sentence, such as a URL, leaves one private-use character, its *mask*.
protected_patterns.py says what those things look like.
A tag leaves nothing in the text: only the offsets of the words that it enclosed are kept.
"""

import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import regex

from minnlp.errors import MinnlpError
from minnlp.translation import protected_patterns as patterns
from minnlp.translation.alphabet import Alphabet
from minnlp.translation.formats.lines import write_plainly
from minnlp.translation.prose import Markup, Passage, Piece

FIRST_MASK, MOST_MASKS = 0xF0000, 100_000
MASK = regex.compile("([\U000f0000-\U0010ffff])")
# White space that a tag only implies, as in "one<br>two". The first ends a sentence, and the second a word.
IMPLIED_BREAK, IMPLIED_SPACE = "\x1e", "\x1f"


@dataclass
class Protected:
    """What a mask stands for."""

    piece: Markup
    reading: str | None = None  # what the model sees, if it is not a stand-in: "&" for "&amp;"
    is_symbol: bool = False  # an emoji or the like, which has no part in the grammar
    is_number: bool = False  # "%d" reads best as a number, so that its noun gets the plural
    is_positional: bool = False  # "%s" and "{}" are filled in by their order, so they must keep it


@dataclass
class Tag:
    """A pair of tags round text[start:end], or with no `close`, one that stands alone at `start`."""

    open: Piece
    start: int
    close: Piece | None = None
    end: int = 0
    children: list["Tag"] = field(default_factory=list)


@dataclass
class Masked:
    text: str
    masks: dict[str, Protected]
    tags: list[Tag]
    inner_passages: list[Passage]  # the branches of ICU messages
    spacers: set[Piece]  # tags that stand for the space between two words, as &nbsp; does
    spaced: set[Piece]  # lone tags with a space on each side
    own_markup: set[Markup]  # found here in plain text, so the format expects it back as text


def protect(passage: Passage, alphabet: Alphabet) -> Masked:
    found = [each for piece in passage.pieces for each in find_markup(piece, alphabet, passage.line)]
    if sum(isinstance(each, Markup) for each in found) > MOST_MASKS:
        raise MinnlpError(f"line {passage.line}: over {MOST_MASKS:,} tags and placeholders; break it up")
    own_markup = {each for each in found if isinstance(each, Markup)} - set(passage.pieces)
    inner = [part for markup in found if markup in own_markup for part in passages_of(markup)]
    masks: dict[str, Protected] = {}
    texts: list[str] = []
    spacers: set[Piece] = set()
    spaced: set[Piece] = set()
    length, open_tags = 0, [Tag("", 0)]
    for piece, following in zip(found, text_after_each(found), strict=True):
        if isinstance(piece, str):
            text = piece
        elif piece.kind == "word" and not is_space(piece):
            text = chr(FIRST_MASK + len(masks))
            masks[text] = describe(piece, alphabet)
        else:
            if piece.kind == "close":
                closed = open_tags.pop()
                closed.close, closed.end = piece, length
            else:
                tag = Tag(piece, length, end=length)
                open_tags[-1].children.append(tag)
                if piece.kind == "open":
                    open_tags.append(tag)
            before = texts[-1][-1] if texts else "\n"
            text = implied_space(piece, before, following)
            if piece.kind == "point" and before == following == " ":
                spaced.add(piece)
            if text == IMPLIED_SPACE:
                spacers.add(piece)
        if text:
            texts.append(text)
        length += len(text)
    return Masked("".join(texts), masks, open_tags[0].children, inner, spacers, spaced, own_markup)


def passages_of(markup: Piece) -> list[Passage]:
    return [] if isinstance(markup, str) else [part for part in markup.parts if isinstance(part, Passage)]


def source_of(markup: Markup) -> str:
    return "".join(part for part in markup.parts if isinstance(part, str))


def is_space(markup: Markup) -> bool:
    return html.unescape(source_of(markup)).isspace()  # as &nbsp; is


def describe(markup: Markup, alphabet: Alphabet) -> Protected:
    text = source_of(markup)
    character = html.unescape(text) if patterns.ENTITY.fullmatch(text) else "%" if text == "%%" else None
    return Protected(
        markup,
        reading=character if character and len(character) == 1 and alphabet.has(character) else None,
        is_symbol=bool(patterns.SYMBOLS.fullmatch(text)),
        is_number=bool(patterns.NUMERIC.fullmatch(text)),
        is_positional=bool(patterns.POSITIONAL.search(text)),
    )


def text_after_each(pieces: Sequence[Piece]) -> list[str]:
    """For each piece, the next character that is not part of a tag."""
    following = ["\n"]
    for piece in reversed(pieces[1:]):
        following.append(
            piece[0] if isinstance(piece, str) else "X" if piece.kind == "word" else following[-1]
        )
    return following[::-1] if pieces else []


def implied_space(tag: Markup, before: str, after: str) -> str:
    """Taking a tag out must not make two words or two sentences into one."""
    text = source_of(tag)
    breaks_line = bool(patterns.LINE_BREAK.search(text))
    if patterns.BLOCK_TAG.match(text) or (breaks_line and not after.islower()):
        return IMPLIED_BREAK
    if before.isspace() or after.isspace():
        return ""
    if is_space(tag) or breaks_line or (tag.kind == "point" and before.isalnum() and after.isalnum()):
        return IMPLIED_SPACE
    return IMPLIED_BREAK if (before.islower() or before in ".!?") and after.isupper() else ""


def find_markup(piece: Piece, alphabet: Alphabet, line: int) -> list[Piece]:
    """Plain text has its markup too. Cut it into prose and Markup, as a format's parser would."""
    if isinstance(piece, Markup):
        return [piece]
    matches = list(patterns.MARKUP.finditer(piece)) if patterns.MAY_HOLD_MARKUP.search(piece) else []
    paired, found, done = pair_up(matches), [], 0
    for match in matches:
        if (markup := as_markup(match, paired.get(match.start()), line)) is not None:
            found += [*hold_unknown(piece[done : match.start()], alphabet), markup]
            done = match.end()
    return found + list(hold_unknown(piece[done:], alphabet))


def pair_up(matches: Sequence[regex.Match[str]]) -> dict[int, bool]:
    """For the offset of each tag that has a partner, whether it opens. Tags that cross have none."""
    paired: dict[int, bool] = {}
    waiting: list[tuple[str, int]] = []
    for match in matches:
        name, may_open, may_close = patterns.role_of(match)
        names = [waiting_name for waiting_name, _ in waiting]
        if may_close and name in names:
            while (opened := waiting.pop())[0] != name:
                pass
            paired[opened[1]], paired[match.start()] = True, False
        elif may_open and len(waiting) < patterns.DEEPEST:
            waiting.append((name, match.start()))
    return paired


def as_markup(match: regex.Match[str], opens: bool | None, line: int) -> Markup | None:
    text = match[0]
    if opens is not None:
        return Markup("open" if opens else "close", [text])
    if match["emphasis"] or match["bracket"]:
        return None  # with no partner, it is punctuation
    if match["escape"]:
        return Markup("point", [text])
    if match["tag"]:
        # A bare <name> between words is a word, as in "git add <file>".
        is_word = patterns.BARE_TAG.fullmatch(text) and not patterns.BLOCK_TAG.match(text)
        return Markup("word" if is_word and not patterns.LINE_BREAK.search(text) else "point", [text])
    if match["braces"] and patterns.ICU_CHOICE.match(text):
        return Markup("word", list(icu_parts(text, line)))
    return Markup("word", [text])


def icu_parts(message: str, line: int) -> Iterator[str | Passage]:
    """In "{n, plural, one {# file} other {# files}}", each branch is a passage of its own."""
    done = 0
    for branch in patterns.BRACES.finditer(message, 1, len(message) - 1):
        yield message[done : branch.start() + 1]
        pieces = [
            Markup("word", [piece]) if piece == "#" else piece
            for piece in patterns.ICU_NUMBER.split(branch[0][1:-1])
            if piece
        ]
        yield Passage(pieces, line, write_plainly)
        done = branch.end() - 1
    yield message[done:]


def hold_unknown(text: str, alphabet: Alphabet) -> Iterator[Piece]:
    """Words and symbols that the vocabulary cannot spell go round the model too."""
    done = 0
    for start, end in alphabet.unknown_spans(text):
        yield from filter(None, [text[done:start], Markup("word", [text[start:end]])])
        done = end
    yield from filter(None, [text[done:]])
