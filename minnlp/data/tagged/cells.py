"""Cutting a line of a column file into its cells."""

import re
from collections.abc import Sequence
from functools import cache

TOKEN = re.compile(r"[^ \t]+")  # a no-break space is part of its word
TABBED_CELL = re.compile(r"[^ \t]++(?: ++[^ \t]++)*+")
QUOTED = re.compile(r'"((?:[^"]|"")*+)"')

Span = tuple[int, int]


def cell_spans(line: str, separator: str | None) -> list[Span]:
    """Where each cell stands, so that one can be replaced and every other character kept."""
    if separator:
        return [cell.span(1) for cell in separated_cell(separator).finditer(line + separator)]
    return [cell.span() for cell in spaced_cell(line).finditer(line)]


def cells_of(line: str, separator: str | None = None) -> list[str]:
    """With no separator, any tabs or spaces divide the cells, and so none is empty."""
    if separator:
        cells = [cell.rstrip(" ") for cell in separated_cell(separator).findall(line + separator)]
    elif "\t" in line:
        cells = spaced_cell(line).findall(line)
    else:
        cells = list(filter(None, line.split(" ")))
    return unquoted(cells, separator) if '"' in line else cells


def spaced_cell(line: str) -> re.Pattern[str]:
    """Between tabs, a word may hold spaces."""
    return TABBED_CELL if "\t" in line.strip(" \t") else TOKEN


@cache
def separated_cell(separator: str) -> re.Pattern[str]:
    """`csv` does not say where a cell stands, and takes the word " for the start of a quoted cell."""
    return re.compile(rf' *+("(?:[^"]|"")*+" *+|.*?)(?:{separator}|{separator[0]}(?="))')


def unquoted(cells: Sequence[str], separator: str | None) -> list[str]:
    """Between tabs, quotation marks are text unless every cell has them, or the cell has doubled ones."""
    found = [QUOTED.fullmatch(cell) for cell in cells]
    always = separator not in (None, "\t") or all(found)
    return [
        match[1].replace('""', '"')
        if match and (match[1] or separator) and (always or '""' in match[1])
        else cell
        for cell, match in zip(cells, found, strict=True)
    ]


def quoted(cell: str, separator: str | None) -> str:
    needs_quotes = separator not in (None, "\t") and (str(separator)[0] in cell or '"' in cell)
    return '"' + cell.replace('"', '""') + '"' if needs_quotes else cell
