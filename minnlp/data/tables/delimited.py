"""CSV and TSV, as spreadsheets save them and as corpora come."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from minnlp.data.tables.dialect import Dialect, find_dialect
from minnlp.data.tables.header import find_start, has_units_row
from minnlp.data.tables.rows import SAMPLE_ROWS, Place, Row, TableFile, check_width
from minnlp.data.text import read_lines
from minnlp.errors import MinnlpError


def open_delimited(path: Path, header: bool | None, expected: Sequence[str]) -> TableFile:
    dialect = find_dialect(path)
    sample = list(islice(read_rows(path, dialect), SAMPLE_ROWS))
    if not sample:
        raise MinnlpError(f"{path}: is empty; give a table with at least one row")
    check_width(path, max(len(row.cells) for row in sample))
    start, has_header = find_start(sample, header, expected)
    names = sample[start].cells if has_header else []

    width = len(names) or Counter(len(row.cells) for row in sample[start:]).most_common(1)[0][0]
    if used_width(sample[start:]) < width:  # lines end with a separator, or the last column is sparse
        width = min(width, used_width(islice(read_rows(path, dialect), start, None)))
    columns = [name.strip() or str(number) for number, name in enumerate((names or [""] * width)[:width], 1)]

    first_row = start + has_header + (has_header and has_units_row(sample[start + 1 :]))

    def rows() -> Iterator[Row]:
        for row in islice(read_rows(path, dialect), first_row, None):
            if row.cells != names:  # joined files repeat their header
                yield row if len(row.cells) == width else fit_to_width(row, width, dialect)

    return TableFile(str(path), columns, has_header, rows)


def read_rows(path: Path, dialect: Dialect) -> Iterator[Row]:
    """Every row that holds anything, with the line that it starts on."""
    reader = dialect.reader(islice(read_lines(path), dialect.declared, None))
    name, first_line = str(path), 1 + dialect.declared
    number = first_line
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Row(Place(name, number), cells)
            number = first_line + reader.line_num
    except csv.Error as error:
        raise MinnlpError(
            f"{Place(name, number)}: a quoted cell does not end properly ({error}); "
            'close the quote, and write a quotation mark inside it as ""'
        ) from error


def used_width(rows: Iterable[Row]) -> int:
    return max(number for row in rows for number, cell in enumerate(row.cells, start=1) if cell.strip())


def fit_to_width(row: Row, width: int, dialect: Dialect) -> Row:
    """Forgive spare separators at the end of a line, and tabs that an editor trimmed from it."""
    count, separator = len(row.cells), dialect.separator
    if count > width and not any(map(str.strip, row.cells[width:])):
        return Row(row.place, row.cells[:width])
    if count < width and separator == "\t":
        return Row(row.place, row.cells + [""] * (width - count))
    if count < width:
        mend = f"add the missing {separator!r}, or put quotes around a text of several lines"
    else:
        mend = (
            f"put quotes around a text that holds {separator!r}" if dialect.quoted else "remove the stray tab"
        )
    raise MinnlpError(f"{row.place}: the table has {width} columns but this row has {count}; {mend}")
