"""Column files, from the CoNLL shared tasks or from a spreadsheet: a word and its tags on each line."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from minnlp.data.tables.rows import SAMPLE_ROWS
from minnlp.data.tagged.cells import cell_spans, cells_of, quoted
from minnlp.data.tagged.conll import EMPTY
from minnlp.data.tagged.detection import (
    TAG,
    WORD_NAMES,
    column_name,
    find_header,
    find_separator,
    most,
    sample_of,
)
from minnlp.data.tagged.layouts import Word, refuse_same_column
from minnlp.errors import MinnlpError

TAG_NAMES = [("tag", "tags", "label", "labels"), ("ner", "chunk", "pos", "upos", "xpos")]  # the best first
NUMBER = re.compile(r"[0-9]{1,9}")
ID = re.compile(r"\D*\d.*")  # 7, s7 or Sentence: 7

Column = Sequence[str]


class Columns:
    """Works out from the first lines which column holds what. Columns count from 0 here."""

    def __init__(self, lines: Sequence[str], name: str, word: str | None, tag: str | None) -> None:
        self.lines, self.name = lines, name
        self.separator = find_separator(lines)
        self.start, self.header = find_header(lines, self.separator)
        rows = [cells_of(line, self.separator) for line in sample_of(lines[self.start :])]
        rows = [cells for cells in rows if any(cells)]
        self.width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 1
        self.sample: list[Column] = list(zip(*(row for row in rows if len(row) == self.width), strict=True))
        self.names = list(map(column_name, self.header)) if len(self.header) == self.width else []

        ids = self.id_columns()
        self.sentence_ids = [index for index in ids if is_sentence_id(self.sample[index])]
        self.word_numbers = [index for index in ids if counts_up(self.sample[index])]
        usual_word, usual_tag = self.usual_columns(ids)
        self.word = self.find(word, usual_word, WORD_NAMES, self.width)
        if usual_tag == self.word:  # the words were chosen from the column that usually holds the tags
            usual_tag = self.width
        # Tags can go into a new last column. Where there is no choice of tags, any name means them.
        self.tag = self.find(tag, usual_tag, [tag.lower()] if tag and self.width <= 2 else [], self.width + 1)
        refuse_same_column(self.word, self.tag, name)
        others = [index for index in range(len(self.sample)) if index not in (*ids, self.word, self.tag)]
        self.tag_is_in_doubt = tag is None and bool(others) and self.tags_could_be_ids()
        if not self.shows_sentence_ends():  # then any column may show them
            self.sentence_ids = [index for index in others if numbers_sentences(self.sample[index])]
            self.word_numbers += [index for index in others if numbers_words(self.sample[index])]
        self.ids_end_sentences = self.changes_id_within_block()

    def id_columns(self) -> list[int]:
        """Those that number the sentences or the words: the leading ones, and those that the header names."""
        ids = [index for index, name in enumerate(self.names) if name in ("id", "sentence")]
        for index, column in enumerate(self.sample[:-1]):
            cells = list(filter(None, column))
            if cells and not (
                most(map(str.isdecimal, cells)) or (is_sentence_id(column) and all(map(ID.match, cells)))
            ):
                break
            ids.append(index)
        return ids

    def tags_could_be_ids(self) -> bool:
        if self.tag == self.width or (self.names and any(self.names[self.tag] in each for each in TAG_NAMES)):
            return False
        return numbers_sentences(self.sample[self.tag]) or numbers_words(self.sample[self.tag])

    def shows_sentence_ends(self) -> bool:
        """By the ID columns found so far, or by empty rows. Numbers that never repeat only count the rows."""
        numbers = [self.sample[index] for index in self.word_numbers]
        if self.sentence_ids or any(len(set(column)) < len(column) for column in numbers):
            return True
        lines = self.lines[self.start : self.start + SAMPLE_ROWS]
        runs = groupby(any(cells_of(line, self.separator)) for line in lines)
        return sum(is_filled for is_filled, _ in runs) > 1

    def changes_id_within_block(self) -> bool:
        """Then IDs alone end sentences, and an empty row ends none. Otherwise they may be documents' IDs."""
        lines = self.lines[self.start : self.start + SAMPLE_ROWS] if self.sentence_ids else []
        return any(
            after[index] not in ("", before[index])
            for before, after in pairwise(cells_of(line, self.separator) for line in lines)
            if any(before) and len(before) == len(after) == self.width
            for index in self.sentence_ids
        )

    def usual_columns(self, ids: list[int]) -> tuple[int, int]:
        """The word comes first and the tag last. Some corpora have their two columns the other way round."""
        rest = [index for index, column in enumerate(self.sample) if index not in ids and any(column)] or [0]
        word = next((index for index, name in enumerate(self.names) if name in WORD_NAMES), None)
        if word is None:
            is_reversed = [holds_tags(self.sample[index]) for index in rest if self.sample] == [True, False]
            word = rest[is_reversed]
        rest = [index for index in rest if index != word]
        named = [
            [index for index in rest if self.names and self.names[index] in names] for names in TAG_NAMES
        ]
        return word, next(filter(None, [*named, rest]), [self.width])[-1]

    def find(self, wanted: str | None, usual: int, aliases: Sequence[str], count: int) -> int:
        """`wanted` is a number up to `count`, a name in the header, or an alias of the usual column."""
        if wanted is None:
            return usual
        if wanted in map(str, range(1, count + 1)):
            return int(wanted) - 1
        if wanted.lower() in (header := [cell.lower() for cell in self.header[: self.width]]):
            return header.index(wanted.lower())
        if wanted.lower() in aliases and not wanted.isdecimal():
            return usual
        raise MinnlpError(
            f"{self.name}: has no column {wanted!r}; choose one by its number, from 1 to {self.width}"
        )

    def sentences(self) -> Iterator[list[Word]]:
        if self.tag_is_in_doubt:
            raise MinnlpError(
                f"{self.name}: column {self.tag + 1} seems to number the sentences or the words; "
                "give the number of the tags' column with --tag"
            )
        words: list[Word] = []
        last_ids: dict[int, str] = {}
        has_ids, is_first = self.sentence_ids or self.word_numbers, not self.header
        for number, line in enumerate(self.lines[self.start :], start=self.start + 1):
            cells = cells_of(line, self.separator)
            is_empty = not line.strip() or (not any(cells) and len(cells) <= self.width)
            if is_empty or cells[0].upper() == "-DOCSTART-":
                if words and not self.ids_end_sentences:
                    yield words
                    words = []
            elif cells != self.header and (words or not self.is_comment(line, cells)):
                if len(cells) != self.width:
                    cells = self.fit_to_width(cells, number)
                if is_first:
                    self.refuse_title(cells, number)
                    is_first = False
                if has_ids and self.starts_sentence(cells, last_ids) and words:
                    yield words
                    words = []
                words.append((number, cells[self.word], cells[self.tag] if self.tag < self.width else EMPTY))
        if words:
            yield words

    def starts_sentence(self, cells: list[str], last_ids: dict[int, str]) -> bool:
        """Whether a sentence's ID changes here, or the words' numbers start again. Updates `last_ids`."""
        is_new = any(cells[index] not in ("", last_ids.get(index)) for index in self.sentence_ids)
        restarts = any(
            cells[index] in ("0", "1") and last_ids.get(index) != "0" for index in self.word_numbers
        )
        last_ids.update(
            (index, cells[index]) for index in self.sentence_ids + self.word_numbers if cells[index]
        )
        return is_new or restarts

    def fit_to_width(self, cells: list[str], number: int) -> list[str]:
        """A word that is the separator, written with no quotes as in `,,PUNCT`, makes two empty cells."""
        if self.separator and len(cells) == self.width + 1 and cells[self.word : self.word + 2] == ["", ""]:
            return [*cells[: self.word], self.separator.strip(), *cells[self.word + 2 :]]
        raise MinnlpError(
            f"{self.name}, line {number}: {len(cells)} columns where most lines have {self.width}; "
            "give each word a line with its tag, put a blank line between sentences, and delete titles"
        )

    def is_comment(self, line: str, cells: list[str]) -> bool:
        """A # can also be a word, and then its line has the usual columns."""
        is_marked = cells[0].partition(" ")[0] == "#"
        return is_marked and (len(cells) != self.width or " = " in line or self.lacks_tag(cells))

    def lacks_tag(self, cells: list[str]) -> bool:
        """Whether the other lines have tags in capitals, and this one has some other text in that place."""
        tag, others = (cells[self.tag], self.sample[self.tag]) if self.tag < self.width else ("", ())
        is_word = any(map(str.isalnum, tag)) and not (tag.isupper() or TAG.fullmatch(tag))
        return is_word and others.count(tag) <= 1 and holds_tags(others)

    def refuse_title(self, cells: list[str], number: int) -> None:
        if self.lacks_tag(cells):
            raise MinnlpError(
                f"{self.name}, line {number}: cannot tell whether {cells[self.tag]!r} is a tag or part of a "
                "title; delete the line, or if it is data, put a header such as 'word tag' above it"
            )

    def tag_candidates(self) -> tuple[dict[str, Column], str]:
        """The first cells of each column that could hold tags, by its number, and the number of a new one."""
        taken = (self.word, *self.sentence_ids, *self.word_numbers)
        found = {str(index + 1): column for index, column in enumerate(self.sample) if index not in taken}
        return found, str(self.width + 1)

    def retag(self, line: str, tags: list[str]) -> str:
        tag = quoted(tags[0], self.separator)
        if self.tag == self.width:
            if self.separator:
                return line + self.separator + tag
            return line.rstrip(" \t") + ("\t" if "\t" in line or self.width == 1 else " ") + tag
        spans = cell_spans(line, self.separator)
        # Counting from the end passes over a word that is the separator.
        start, end = spans[self.tag - self.width if self.tag > self.word else self.tag]
        return line[:start] + tag + line[end:]


def is_sentence_id(column: Column) -> bool:
    """It stays the same from word to word, or stands only beside a sentence's first word."""
    steps = [after in (before, "") for before, after in pairwise(column)]
    return any(steps) and not counts_up(column) and 4 * sum(steps) >= len(steps)


def counts_up(column: Column) -> bool:
    """Whether it numbers words: it mostly rises by one, or else starts again and repeats only its 1."""
    steps = [(int(a), int(b)) for a, b in pairwise(column) if NUMBER.fullmatch(a) and NUMBER.fullmatch(b)]
    restarts = any(b < a for a, b in steps) and all(b == a + 1 or b <= 1 for a, b in steps)
    return restarts or 2 * sum(b == a + 1 for a, b in steps) >= len(column)


def numbers_sentences(column: Column) -> bool:
    """Surer than `is_sentence_id`: the cells differ only in their digits, and none comes back later."""
    runs = [cell for cell, _ in groupby(filter(None, column))]
    shapes = {NUMBER.sub("0", cell) for cell in runs}
    return is_sentence_id(column) and len(shapes) == 1 and "0" in shapes.pop() and len(set(runs)) == len(runs)


def numbers_words(column: Column) -> bool:
    """Surer than `counts_up`, which tags such as 0 and 1 can pass: it rises by one more often than not."""
    if not all(map(NUMBER.fullmatch, column)):
        return False
    steps = list(pairwise(map(int, column)))
    return most(b == a + 1 for a, b in steps) and all(b == a + 1 or b <= 1 for a, b in steps)


def holds_tags(column: Column) -> bool:
    return most(map(TAG.fullmatch, column))
