"""What CoNLL-U and its relatives share: a word on each line, and a blank line after each sentence."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from minnlp.errors import MinnlpError

COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
EMPTY = "_"
DECLARATION = re.compile(r"#\s*global\.columns\s*=(.*)", re.IGNORECASE)
RANGE = re.compile(r"(\d{1,9})-(\d{1,9})")
NOT_A_WORD = re.compile(r"\d+[-.]\d+")  # the ID of a range such as 1-2, or of an empty node such as 2.1

Row = tuple[int, list[str]]  # a line's number, from 1, and its cells


@dataclass(frozen=True)
class Cell:
    """Where a value stands in a row: a whole column, or one `key=value` of a column such as MISC."""

    column: int
    key: str | None = None
    is_sorted: bool = False  # CoNLL-U requires FEATS in alphabetical order, whatever their case

    def get(self, cells: list[str]) -> str:
        cell = cells[self.column].strip(" ")
        if self.key is None:
            return cell
        pairs = (pair.partition("=") for pair in cell.split("|"))
        return next((value for key, _, value in pairs if key.lower() == self.key.lower()), EMPTY)

    def put(self, cells: list[str], value: str) -> list[str]:
        if self.key is not None:
            replaced = (EMPTY, "", self.key.lower())
            pairs = cells[self.column].strip(" ").split("|")
            kept = [pair for pair in pairs if pair.partition("=")[0].lower() not in replaced]
            if value != EMPTY:
                kept.append(f"{self.key}={value}")
            value = "|".join(sorted(kept, key=str.lower) if self.is_sorted else kept) or EMPTY
        return [*cells[: self.column], value, *cells[self.column + 1 :]]


def declared_columns(lines: Sequence[str]) -> tuple[str, ...] | None:
    """The names that a CoNLL-U Plus file gives its columns, in the comments at its top."""
    for line in lines:
        if found := DECLARATION.match(line.strip()):
            return tuple(found[1].lower().split())
        if line.strip() and not line.lstrip().startswith("#"):
            break
    return None


def find_cell(wanted: str, columns: Sequence[str], name: str) -> Cell:
    """`wanted` is a column's name, its number from 1, or COLUMN:Key."""
    lowered = {"word": "form"}.get(wanted.lower(), wanted.lower())
    column, _, key = wanted.partition(":")
    if lowered in columns:
        return Cell(columns.index(lowered))
    if wanted in map(str, range(1, len(columns) + 1)):
        return Cell(int(wanted) - 1)
    if key and column.lower() in columns:
        return Cell(columns.index(column.lower()), key, is_sorted=column.lower() == "feats")
    raise MinnlpError(f"{name}: has no column {wanted!r}; choose one of {', '.join(columns)}")


def word_rows(lines: Sequence[str], name: str, columns: Sequence[str] = COLUMNS) -> Iterator[list[Row]]:
    """The rows of each sentence's words. Comments, ranges and empty nodes are passed over."""
    id_column = columns.index("id") if "id" in columns else None
    rows: list[Row] = []
    for number, line in enumerate([*lines, ""], start=1):
        cells = line.split("\t")
        if not line.strip():
            if rows:
                yield rows
            rows = []
        elif cells[0].lstrip().startswith("#") and (id_column == 0 or len(cells) != len(columns)):
            continue
        elif len(cells) < len(columns):
            raise MinnlpError(
                f"{name}, line {number}: {len(cells)} of the {len(columns)} columns; "
                f"put a tab between columns and {EMPTY} in an empty one"
            )
        elif id_column is None or cells[id_column].strip() == str(len(rows) + 1):
            rows.append((number, cells))
        elif not NOT_A_WORD.fullmatch(cells[id_column].strip()):
            raise MinnlpError(
                f"{name}, line {number}: the ID {cells[id_column][:20]!r} should be {len(rows) + 1}; "
                "number the words from 1, and leave a blank line between sentences"
            )


def multiword_tokens(lines: Iterable[str]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The token on each range's line, with the words on the lines below it."""
    rows = (line.split("\t") for line in lines if line.count("\t") >= len(COLUMNS) - 1)
    for id, token, *_ in rows:
        if found := RANGE.fullmatch(id):
            count = int(found[2]) - int(found[1]) + 1
            if count > 1 and len(words := tuple(cells[1] for cells in islice(rows, count))) == count:
                yield token, words
