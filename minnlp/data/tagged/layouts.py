"""Ways to lay out tagged words. Each finds a file's words, and puts new tags into a line."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from minnlp.data.tagged.cells import TOKEN
from minnlp.data.tagged.conll import COLUMNS, Row, declared_columns, find_cell, word_rows
from minnlp.errors import MinnlpError

Word = tuple[int, str, str]  # its line's number, its text, and its tag or ""


class Layout(Protocol):
    def sentences(self) -> Iterator[list[Word]]: ...

    def retag(self, line: str, tags: list[str]) -> str:
        """`tags` holds one tag for each word on the line."""


class Conllu:
    """CoNLL-U, and CoNLL-U Plus, which names its own columns."""

    def __init__(self, lines: Sequence[str], name: str, word: str | None, tag: str | None) -> None:
        self.lines, self.name = lines, name
        self.columns = declared_columns(lines) or COLUMNS
        self.word = find_cell(word or "form", self.columns, name)
        usual = "upos" if "upos" in self.columns else str(len(self.columns))
        self.tag = find_cell(tag or usual, self.columns, name)
        refuse_same_column(self.word, self.tag, name)

    def sentences(self) -> Iterator[list[Word]]:
        word, tag = self.word.get, self.tag.get
        for rows in word_rows(self.lines, self.name, self.columns):
            if any(len(cells) > len(self.columns) for _, cells in rows):
                self.refuse_stray_tabs(rows)
            yield [(number, word(cells), tag(cells)) for number, cells in rows]

    def refuse_stray_tabs(self, rows: list[Row]) -> None:
        """More columns may follow the named ones, as roles do, but then every word has them."""
        widths = {number: "\t".join(cells).rstrip().count("\t") + 1 for number, cells in rows}
        usual = max(min(widths.values()), len(self.columns))
        for number, width in widths.items():
            if width > usual:
                raise MinnlpError(f"{self.name}, line {number}: {width} columns, not {usual}; remove the tab")

    def retag(self, line: str, tags: list[str]) -> str:
        return "\t".join(self.tag.put(line.split("\t"), tags[0]))


def refuse_same_column(word: object, tag: object, name: str) -> None:
    if word == tag:
        raise MinnlpError(f"{name}: the words and the tags would be the same column; choose or add another")


class Slashes:
    """A sentence on each line, as in `The/DET dog/NOUN`. The last slash counts, so `1/2/NUM` is 1/2."""

    def __init__(self, lines: Sequence[str], name: str, word: str | None, tag: str | None) -> None:
        self.lines, self.name = lines, name
        if word is not None and word.lower() not in ("form", "word", "1"):
            raise MinnlpError(f"{name}: word/TAG lines have no column {word!r}; give a CoNLL-U file")

    def sentences(self) -> Iterator[list[Word]]:
        for number, line in enumerate(self.lines, start=1):
            if line.strip():
                yield [self.split(token, number) for token in TOKEN.findall(line)]

    def split(self, token: str, number: int) -> Word:
        word, _, tag = token.rpartition("/")
        if not word or not tag:
            raise MinnlpError(f"{self.name}, line {number}: {token[:40]!r} has no tag; write it as word/TAG")
        return number, word, tag

    def retag(self, line: str, tags: list[str]) -> str:
        remaining = iter(tags)
        return TOKEN.sub(lambda token: f"{token[0].rpartition('/')[0]}/{next(remaining)}", line)
