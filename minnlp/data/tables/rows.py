"""What every table format is read into."""

import json
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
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


def fold(name: str) -> str:
    """A column's name as it is compared: without its letter case and stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def check_width(path: Path, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise MinnlpError(f"{path}: over {MAX_COLUMNS:,} columns; keep only those that are needed")


def as_cell(value: Any) -> str:
    """A JSON or Parquet value as text. A missing one is empty, as it is in a spreadsheet."""
    if isinstance(value, str):
        return value
    if value is None or value != value:  # NaN is how pandas writes a missing value
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float) and value.is_integer():  # pandas makes floats of whole numbers with gaps
        return str(int(value))
    return (
        json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, bool | list) else str(value)
    )
