"""CSV and TSV, as spreadsheets save them and as corpora come."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from minnlp.data.tables.dialect import Dialect, Lines
from minnlp.data.tables.header import find_start, used_width
from minnlp.data.tables.rows import SAMPLE_ROWS, Place, Row, TableFile, check_width
from minnlp.errors import MinnlpError


def open_delimited(
    name: str, lines: Lines, dialect: Dialect, header: bool | None, expected: Sequence[str]
) -> TableFile:
    sample = list(islice(read_rows(name, lines, dialect), SAMPLE_ROWS))
    if not sample:
        raise MinnlpError(f"{name}: is empty; give a table with at least one row")
    check_width(name, max(len(row.cells) for row in sample))
    start, has_header = find_start(sample, header, expected)
    names = sample[start].cells if has_header else []

    width = len(names) or Counter(len(row.cells) for row in sample[start:]).most_common(1)[0][0]
    if all(used_width(row.cells) < width for row in sample[start:]):  # the last column is empty, or sparse
        every_row = islice(read_rows(name, lines, dialect), start, None)
        width = min(width, max(used_width(row.cells) for row in every_row))
    columns = [cell.strip() or str(number) for number, cell in enumerate((names or [""] * width)[:width], 1)]

    def rows() -> Iterator[Row]:
        for row in islice(read_rows(name, lines, dialect), start + has_header, None):
            if row.cells != names:  # joined files repeat their header
                yield row if len(row.cells) == width else fit_to_width(row, width, dialect)

    return TableFile(name, columns, has_header, rows)


def read_rows(name: str, lines: Lines, dialect: Dialect) -> Iterator[Row]:
    """Every row that holds anything, with the line that it starts on."""
    reader = dialect.reader(islice(lines(), dialect.declared, None))
    number = first_line = 1 + dialect.declared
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


def fit_to_width(row: Row, width: int, dialect: Dialect) -> Row:
    """Forgive spare separators at the end of a line, and tabs that an editor trimmed from it."""
    count, separator = len(row.cells), dialect.separator
    if count > width and not any(map(str.strip, row.cells[width:])):
        return Row(row.place, row.cells[:width])
    if count < width and separator == "\t":
        return Row(row.place, row.cells + [""] * (width - count))
    if count < width:
        fix = f"add the missing {separator!r}, or put quotes around a text of several lines"
    else:
        fix = (
            f"put quotes around a text that holds {separator!r}" if dialect.quoted else "remove the stray tab"
        )
    raise MinnlpError(f"{row.place}: the table has {width} columns but this row has {count}; {fix}")
