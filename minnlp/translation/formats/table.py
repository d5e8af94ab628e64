"""Chosen columns of a CSV or TSV table. `minnlp.data.tables` reads it; we find its cells in the text."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, islice

from minnlp.data.tables import Table, table_in
from minnlp.data.tables.dialect import Dialect
from minnlp.errors import MinnlpError
from minnlp.translation.formats import text
from minnlp.translation.formats.lines import lines_of, with_line_feeds
from minnlp.translation.prose import Part

NAME = "the table"  # stands for the file's name, which only our caller knows
FORMULA_STARTS = tuple("=+-@")


def split(document: str, columns: Sequence[str]) -> list[Part]:
    try:
        return list(parts_of(document, columns))
    except MinnlpError as error:
        raise MinnlpError(re.sub(rf"^{NAME}[:,] ", "", str(error))) from error


def parts_of(document: str, columns: Sequence[str]) -> Iterator[Part]:
    lines, view = lines_of(document), with_line_feeds(document)
    starts = list(accumulate((len(line.text) + len(line.end) for line in lines), initial=0))
    table, dialect = read([line.text for line in lines], columns)
    if not columns:
        raise MinnlpError(f"name the columns to translate with --column; it has {table.describe_columns()}")
    chosen = {table.column(column) for column in columns}
    # Quoting a cell of tab-separated text that has no quoted cells would surprise the programs that read it.
    can_quote = dialect.quoted and (dialect.separator != "\t" or '"' in document)
    done = 0
    for place, _ in table:
        cells = cells_at(view, starts[place.number - 1], dialect.separator, dialect.quoted)
        for index, cell in enumerate(islice(cells, max(chosen) + 1)):
            raw = document[cell.start("cell") : cell.end("cell")]
            value = raw[1:-1].replace('""', '"') if cell["quoted"] else raw
            if index in chosen and value.strip() and not value.startswith("="):
                yield document[done : cell.start("cell")]
                write = partial(write_cell, value, bool(cell["quoted"]), dialect.separator, can_quote)
                yield text.embedded([value], place.number, write)
                done = cell.end("cell")
    yield document[done:]


def read(lines: list[str], columns: Sequence[str]) -> tuple[Table, Dialect]:
    lines = [line.removeprefix("\ufeff") for line in lines]  # joined files have a byte-order mark each
    if not columns or not all(column.isdecimal() for column in columns):
        return table_in(lines, NAME, header=True, columns=columns)
    try:
        return table_in(lines, NAME)
    except MinnlpError:  # if the first row might be data, it is translated too; any other fault comes again
        return table_in(lines, NAME, header=False)


def cells_at(view: str, start: int, separator: str, has_quotes: bool) -> Iterator[re.Match[str]]:
    """The cells of the row that begins at `start`."""
    mark = re.escape(separator)
    spaces = "" if separator == "\t" else " *"
    quoted = r'"(?:[^"]++|"")*+"' if has_quotes else "(?!)"
    pattern = re.compile(
        rf"{spaces}(?P<cell>(?P<quoted>{quoted})|(?:[^{mark}\r\n]|\r(?!\n))*+)(?P<more>{mark})?"
    )
    while cell := pattern.match(view, start):
        yield cell
        if not cell["more"]:
            return
        start = cell.end()


def write_cell(value: str, was_quoted: bool, separator: str, can_quote: bool, translations: list[str]) -> str:
    (cell,) = translations
    if cell.lstrip().startswith(FORMULA_STARTS) and cell.lstrip()[0] != value.lstrip()[0]:
        cell = "'" + cell  # or a spreadsheet would run it as a formula
    if was_quoted or (can_quote and cell != value and (separator in cell or '"' in cell)):
        return '"' + cell.replace('"', '""') + '"'
    if cell.startswith('"') and not value.startswith('"'):
        cell = "“" + cell[1:]  # or it would open a quoted cell
    return cell.replace(separator, " ")
