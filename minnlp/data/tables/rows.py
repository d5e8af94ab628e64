"""What every table format is read into."""

import json
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from minnlp.errors import MinnlpError

SAMPLE_ROWS = 1000  # a file's layout is judged from this many rows
MAX_COLUMNS = 10_000


class Place(NamedTuple):
    file: str
    number: int
    unit: str = "line"

    def __str__(self) -> str:
        return f"{self.file}, {self.unit} {self.number}"


class Row(NamedTuple):
    place: Place
    cells: list[str]  # one for each column


@dataclass(frozen=True)
class TableFile:
    name: str
    columns: list[str]
    has_header: bool
    rows: Callable[[], Iterator[Row]]  # reads the file afresh


class ListCell(str):
    """A list in a JSON or Parquet file. It is spelled as JSON, but must not pass for text."""


def as_cell(value: Any) -> str:
    """A JSON or Parquet value as text. A missing one is empty, as it is in a spreadsheet."""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return ListCell(json.dumps(value, ensure_ascii=False, default=str))
    if value is None or value != value:  # NaN is how pandas writes a missing value
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float) and value.is_integer():  # pandas makes floats of whole numbers with gaps
        return str(int(value))
    return json.dumps(value) if isinstance(value, bool) else str(value)


def single_value(cell: str, place: Place) -> str:
    """The text or label in a cell. A list stands for its one value, as SQuAD's `answers.text` does."""
    if not isinstance(cell, ListCell):
        return cell
    items = json.loads(cell)
    if any(item != items[0] or isinstance(item, list | dict) for item in items):
        raise MinnlpError(f"{place}: has the list {cell:.60} where one value is needed; keep only one")
    return as_cell(items[0]) if items else ""


def fold(name: str) -> str:
    """A column's name as it is compared: without its letter case and stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def check_width(name: object, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise MinnlpError(f"{name}: over {MAX_COLUMNS:,} columns; keep only those that are needed")
