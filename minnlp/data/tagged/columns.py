"""Column files, as in the CoNLL shared tasks: a word and its tags on each line, between tabs or spaces."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence

from minnlp.data.tagged.conll import COLUMNS, EMPTY
from minnlp.data.tagged.detection import TAG, cell_pattern, cells_of, most, sample_of
from minnlp.data.tagged.layouts import Word, refuse_same_column
from minnlp.errors import MinnlpError, MinnlpWarning

HEADER_NAMES = {*COLUMNS, "word", "words", "token", "tokens", "tag", "tags", "label", "pos", "chunk", "ner"}
QUOTED = re.compile(r'"((?:[^"]|"")++)"')


class Columns:
    def __init__(self, lines: Sequence[str], name: str, word: str | None, tag: str | None) -> None:
        self.lines, self.name = lines, name
        sample = list(map(cells_of, sample_of(lines)))
        self.width = Counter(map(len, sample)).most_common(1)[0][0] if sample else 1
        columns = list(zip(*(unquoted(cells) for cells in sample if len(cells) == self.width), strict=True))
        usual_word, usual_tag = usual_columns(columns)
        self.word = self.find(word, usual_word, ("form", "word"), self.width)
        # Tags can go into a new last column. Where there is no choice of tags, any name means them.
        self.tag = self.find(tag, usual_tag, [tag.lower()] if tag and self.width <= 2 else [], self.width + 1)
        refuse_same_column(self.word, self.tag, name)
        self.sampled_tags = columns[self.tag] if self.tag < len(columns) else ()

    def find(self, wanted: str | None, usual: int, aliases: Sequence[str], count: int) -> int:
        """`wanted` is a number up to `count`, or one of the aliases of the usual column."""
        if wanted is None:
            return usual
        if wanted in map(str, range(1, count + 1)):
            return int(wanted) - 1
        if wanted.lower() in aliases and not wanted.isdecimal():
            return usual
        raise MinnlpError(
            f"{self.name}: has no column {wanted!r}; choose one by its number, from 1 to {self.width}"
        )

    def sentences(self) -> Iterator[list[Word]]:
        words: list[Word] = []
        at_top = True
        for number, line in enumerate([*self.lines, ""], start=1):
            cells = unquoted(cells_of(line)) if '"' in line else cells_of(line)
            if not line.strip() or cells[0].upper() == "-DOCSTART-":
                if words:
                    yield words
                words = []
            elif words or not (self.is_comment(line, cells) or (at_top and self.is_heading(cells, number))):
                words.append(self.as_word(cells, number))
                at_top = False

    def as_word(self, cells: list[str], number: int) -> Word:
        if len(cells) != self.width:
            raise MinnlpError(
                f"{self.name}, line {number}: {len(cells)} columns where most lines have {self.width}; "
                "give each word a line with its tag, and leave a blank line between sentences"
            )
        return number, cells[self.word], cells[self.tag] if self.tag < self.width else EMPTY

    def is_comment(self, line: str, cells: list[str]) -> bool:
        """A # can also be a word, and then its line has the usual columns."""
        return cells[0].partition(" ")[0] == "#" and (len(cells) != self.width or " = " in line)

    def is_heading(self, cells: list[str], number: int) -> bool:
        """Familiar names of columns; or, where tags are in capitals, a word that stands in a tag's place."""
        names = {cell.lower() for cell in cells}
        if len(names) > 1 and names <= HEADER_NAMES:
            return True
        tag, others = cells[self.tag] if self.tag < len(cells) else "", self.sampled_tags
        if not (tag.isalpha() and not tag.isupper() and others.count(tag) == 1 and holds_tags(others)):
            return False
        message = f"{self.name}, line {number}: skipped as a title; if {tag!r} is a tag, move the line down"
        warnings.warn(message, MinnlpWarning, stacklevel=1)
        return True

    def retag(self, line: str, tags: list[str]) -> str:
        if self.tag == self.width:
            return line.rstrip(" \t") + ("\t" if "\t" in line or self.width == 1 else " ") + tags[0]
        start, end = list(cell_pattern(line).finditer(line))[self.tag].span()
        return line[:start] + tags[0] + line[end:]


def usual_columns(columns: list[tuple[str, ...]]) -> tuple[int, int]:
    """The word comes first, or after its number, and the tag last. Some corpora have it the other way."""
    if len(columns) == 2 and holds_tags(columns[0]) and not holds_tags(columns[1]):
        return 1, 0
    word = int(len(columns) > 1 and most(map(str.isdecimal, columns[0])))
    return word, max(len(columns) - 1, word + 1)


def holds_tags(column: Sequence[str]) -> bool:
    return most(map(TAG.fullmatch, column))


def unquoted(cells: list[str]) -> list[str]:
    """Spreadsheets and pandas quote every cell, or those that hold a quotation mark, which they double."""
    found = [QUOTED.fullmatch(cell) for cell in cells]
    return [
        quoted[1].replace('""', '"') if quoted and (all(found) or '""' in quoted[1]) else cell
        for cell, quoted in zip(cells, found, strict=True)
    ]
