"""A table of text, from CSV, TSV, JSON or Parquet, in one file or several."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from minnlp.data.sources import resolve
from minnlp.data.tables.delimited import open_delimited
from minnlp.data.tables.dialect import Dialect, find_dialect
from minnlp.data.tables.json_records import JSON_OBJECT, open_json
from minnlp.data.tables.rows import Row as Row
from minnlp.data.tables.rows import TableFile, fold
from minnlp.data.text import read_lines
from minnlp.errors import MinnlpError

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers")


class Table:
    """Rows of text under the names in `columns`. Each loop over it reads the files again from the start."""

    def __init__(self, name: str, files: list[TableFile]) -> None:
        self.name = name
        self.columns = files[0].columns  # "1", "2", ... when there is no header
        self.has_header = files[0].has_header
        self._files = [(file, column_order(file, files[0])) for file in files]

    def __iter__(self) -> Iterator[Row]:
        for file, order in self._files:
            if order == sorted(order):
                yield from file.rows()
            else:
                yield from (Row(place, [cells[index] for index in order]) for place, cells in file.rows())

    def column(self, name_or_number: str) -> int:
        """The index in `Row.cells` of the column with this name, or this number counting from 1."""
        wanted = fold(name_or_number)
        found = [index for index, name in enumerate(self.columns) if name == name_or_number]
        found = found or [index for index, name in enumerate(self.columns) if fold(name) == wanted]
        if len(found) > 1:
            raise MinnlpError(f"{self.name}: several columns are {name_or_number!r}; give the number of one")
        if found:
            return found[0]
        if wanted.isdecimal() and 1 <= int(wanted) <= len(self.columns):
            return int(wanted) - 1
        raise MinnlpError(f"{self.name}: no column {name_or_number!r}; choose from {self.describe_columns()}")

    def describe_columns(self) -> str:
        return ", ".join(map(repr, self.columns)) + ("" if self.has_header else " (it has no header)")


def read_table(name: str | Path, *, header: bool | None = None, columns: Sequence[str] = ()) -> Table:
    """Open the files that `name` matches as one table.

    `header` says whether a CSV or TSV file has one. With None that is worked out from its rows and from
    `columns`, the names that the caller expects, and a first row that could be either is an error.
    """
    files = [open_file(path, header, columns) for path in resolve(name)]
    return Table(str(name), files)


def table_in(
    lines: Sequence[str], name: str, *, header: bool | None = None, columns: Sequence[str] = ()
) -> tuple[Table, Dialect]:
    """A CSV or TSV table that is already in memory, and how it separates and quotes its cells."""
    dialect = find_dialect(name, lambda: lines)
    return Table(name, [open_delimited(name, lambda: lines, dialect, header, columns)]), dialect


def has_suffix(name: str | Path, suffixes: tuple[str, ...]) -> bool:
    return str(name).lower().removesuffix(".gz").endswith(suffixes)


def open_file(path: Path, header: bool | None, columns: Sequence[str]) -> TableFile:
    if not path.is_file():
        raise MinnlpError(f"{path}: a table is read more than once, and a pipe cannot be; save it to a file")
    if has_suffix(path, WORKBOOK_SUFFIXES):
        raise MinnlpError(f"{path}: is a workbook; save the sheet as CSV UTF-8")
    if has_suffix(path, PARQUET_SUFFIXES):
        from minnlp.data.tables.parquet import open_parquet  # pyarrow is slow to import

        return open_parquet(path)
    lines = partial(read_lines, path)
    if has_suffix(path, JSON_SUFFIXES) or JSON_OBJECT.match(next(filter(str.strip, lines()), "")):
        return open_json(path)
    return open_delimited(str(path), lines, find_dialect(str(path), lines), header, columns)


def column_order(file: TableFile, first: TableFile) -> list[int]:
    """Where `file` keeps each column of the first file."""
    own, wanted = list(map(fold, file.columns)), list(map(fold, first.columns))
    if own == wanted:
        return list(range(len(own)))
    if sorted(own) != sorted(wanted) or len(set(own)) < len(own):
        raise MinnlpError(
            f"{file.name} has the columns {file.columns} but {first.name} has {first.columns}; "
            "give files with the same columns"
        )
    return [own.index(name) for name in wanted]
