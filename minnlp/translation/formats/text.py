"""Plain text, in which a sentence may be wrapped over several lines.

Nothing says whether a file is wrapped, and a wrong join moves words to another line. So lines are joined
only on evidence: they stop in mid-sentence just where the next word would have passed a common margin.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, pairwise

from minnlp.data.sentences import OPENERS, ends_sentence, word_set
from minnlp.translation.formats.lines import Line, lines_of
from minnlp.translation.formats.wrapping import Break, Text, passage, rewrap
from minnlp.translation.prose import Markup, Part, Passage

NARROWEST, NARROW, WIDEST = 28, 56, 132  # columns; below NARROW, verse and lists look much like wrapping
RAGGEDNESS = 0.88  # a line wrapped by hand may stop this far short of the margin
MANY_LINES = 8  # enough to show a margin by their lengths alone

MARGIN = " \t>"  # indentation, and the marks of a quotation in an email
LIST_MARK = re.compile(r"(?:[-*+•–—]|#+|\(?(?:\d{1,2}|[a-z])[.)])\s")
COLUMNS_OR_RULE = re.compile(r"\t|\S {3,}\S|[-=_*~]{4}|^\|")
OPTION = re.compile(r"(?:--[a-z]|-[A-Za-z]\b(?! [a-z'’])).{0,60}?(?:  |\t)\s*")  # before its line of help
FULL_STOP = re.compile(r"""[.!?…:]["'”’»)\]*_]*$""")
UNFINISHED = word_set("""
    a an and as at between but by for from his in including into its my of or our than the their to with your
""")


def split(document: str) -> list[Part]:
    return [part for group in wrapped_groups(lines_of(document)) for part in parts_of(group)]


def parts_of(group: list[Line]) -> list[Part]:
    """The lines of one sentence as a passage, between the first one's margin and the last one's end."""
    if not prose_of(group[0]):
        return [group[0].text, group[0].end]
    items: list[Text | Break] = []
    line_end = ""
    for line in group:
        prose = prose_of(line)
        margin, _, spaces = line.text.partition(prose)
        if option := OPTION.match(prose):
            margin, prose = margin + option[0], prose[option.end() :]
        items += [Break(line_end + margin), Text(prose, prose)]
        line_end = spaces + line.end
    first_margin = items.pop(0).raw
    write = partial(rewrap, items, keep_empty_lines=True)
    return [first_margin, passage(items, group[0].number, write), line_end]


def embedded(strings: Sequence[str], line: int, write: Callable[[list[str]], str]) -> Passage:
    """Strings of plain text inside another format, which `write` gets once all of them are translated."""
    holders = [
        Markup(
            "word",
            [replace(part, line=line) if isinstance(part, Passage) else part for part in split(string)],
        )
        for string in strings
    ]
    return Passage(holders, line, lambda _, text_of: write([text_of(holder) for holder in holders]))


def may_continue(line: str) -> bool:
    """Whether the next line could turn out to be the rest of this one's sentence."""
    words = line.split()
    return bool(words) and len(line) <= WIDEST and not ends_sentence(words[-1], "Name", False, "en")


def wrapped_groups(lines: list[Line]) -> Iterator[list[Line]]:
    """All the lines, with those of a wrapped sentence in one group."""
    file_width = wrap_width(lines)
    for _, same in groupby(lines, key=lambda line: bool(prose_of(line))):
        paragraph = list(same)
        yield from groups_at_width(paragraph, file_width or wrap_width(paragraph))


def groups_at_width(lines: Sequence[Line], width: int | None) -> Iterator[list[Line]]:
    group = [lines[0]]
    for line, following in pairwise(lines):
        if not (width and stops_midway(line, following) and is_wrapped_at(width, line, following)):
            yield group
            group = []
        group.append(following)
    yield group


def wrap_width(lines: Sequence[Line]) -> int | None:
    """The column at which these lines are wrapped, if they show that they are."""
    midway = [pair for pair in pairwise(lines) if stops_midway(*pair)]
    flowing = [pair for pair in midway if flows_on(*pair)]
    if not flowing:
        return None
    lengths = sorted(length_of(line) for line, _ in flowing)
    width = lengths[len(lengths) * 19 // 20]  # a few may stick out
    explained = sum(is_wrapped_at(width, *pair) for pair in flowing)
    written = [length_of(line) for line in lines if " " in prose_of(line)]
    near_margin = sum(length > width * RAGGEDNESS for length in written)
    past_margin = sum(length * RAGGEDNESS > width for length in written)
    if not NARROWEST <= width <= WIDEST or past_margin > 0.2 * len(written):
        return None
    if explained < max(0.75 * len(flowing), 0.3 * near_margin):
        return None
    if width < NARROW:
        exactly_full = sum(needed_width(*pair) > width for pair in flowing)
        if exactly_full < max(MANY_LINES, 0.9 * len(flowing)):
            return None
    joined = [group for group in groups_at_width(lines, width) if len(group) > 1]
    return width if 2 * sum(map(is_whole_sentence, joined)) > len(joined) else None


def stops_midway(line: Line, following: Line) -> bool:
    """Whether `line` leaves a sentence open, and `following` starts nothing new."""
    prose, rest = prose_of(line), prose_of(following)
    if not prose or not rest or quote_depth(line) != quote_depth(following):
        return False
    if COLUMNS_OR_RULE.search(prose) or COLUMNS_OR_RULE.search(rest) or prose.startswith("# "):
        return False
    if LIST_MARK.match(rest) and not (rest[0] in "-–—" and rest[2:3].islower() and prose[-1].isalpha()):
        return False
    if LIST_MARK.match(rest) and LIST_MARK.match(prose):
        return False
    return not ends_sentence(prose.split()[-1], rest.split()[0], False, "en")


def flows_on(line: Line, following: Line) -> bool:
    """Whether the words themselves suggest one sentence, which titles and names on their own lines do not."""
    last_word = prose_of(line).split()[-1]
    return last_word in UNFINISHED or (prose_of(following)[0].islower() and not FULL_STOP.search(last_word))


def is_wrapped_at(width: int, line: Line, following: Line) -> bool:
    """Whether the margin explains why `line` ends. One that might be a title must fit it exactly."""
    if flows_on(line, following) or line.text.endswith(","):
        return length_of(line) * RAGGEDNESS <= width < needed_width(line, following) / RAGGEDNESS
    is_new_sentence = prose_of(following).split()[0] in OPENERS - {"I"} and line.text[-1].isalnum()
    return length_of(line) * RAGGEDNESS <= width < needed_width(line, following) and not is_new_sentence


def is_whole_sentence(group: list[Line]) -> bool:
    return not prose_of(group[0])[0].islower() and bool(FULL_STOP.search(prose_of(group[-1])))


def needed_width(line: Line, following: Line) -> int:
    """How long `line` would be with one more word."""
    return length_of(line) + 1 + len(prose_of(following).split()[0])


def length_of(line: Line) -> int:
    return len(line.text.rstrip().expandtabs())


def prose_of(line: Line) -> str:
    return line.text.lstrip(MARGIN).strip()


def quote_depth(line: Line) -> int:
    return line.text.removesuffix(line.text.lstrip(MARGIN)).count(">")
