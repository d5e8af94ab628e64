"""How a delimited file separates and quotes its cells."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from minnlp.data.tables.rows import SAMPLE_ROWS
from minnlp.data.text import MAX_LINE_LENGTH

SEPARATORS = "\t;,"  # a tie goes to the one that is rarest in prose
DECLARATION = re.compile(r'"?sep=(.)"?[,;\t ]*', re.IGNORECASE)  # Excel's first line
CELL = r'(?:"(?:[^"]++|"")*+" *|[^"\t\n]*+)'
WELL_QUOTED = re.compile(rf"{CELL}(?:\t{CELL})*+")

Lines = Callable[[], Iterable[str]]  # gives a file's lines afresh each time


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool = True  # otherwise a quotation mark is text like any other
    declared: bool = False  # by a first line that is no part of the table

    def reader(self, lines: Iterable[str], strict: bool = True) -> Any:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
        return csv.reader(
            with_line_ends(lines),
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=self.separator != "\t",
            strict=strict,
        )


def with_line_ends(lines: Iterable[str]) -> Iterator[str]:
    """csv needs them for a cell of several lines. It refuses a stray CR, and spaces after a closing quote."""
    for line in lines:
        if line[-1:] == " " and line.rstrip(" ").endswith('"'):
            line = line.rstrip(" ")
        yield line.replace("\r", " ") + "\n"


def find_dialect(name: str, lines: Lines) -> Dialect:
    sample = list(islice(lines(), SAMPLE_ROWS))
    declaration = DECLARATION.fullmatch(sample[0]) if sample else None
    separator = declaration[1] if declaration else find_separator(sample, name)
    quoted = separator != "\t" or quotes_cells(lines())
    return Dialect(separator, quoted, declared=declaration is not None)


def find_separator(sample: list[str], name: str) -> str:
    """The one that cuts the largest share of rows into the same number of cells."""
    named_tsv = ".tsv" in map(str.lower, Path(name).suffixes)
    if named_tsv and any("\t" in line for line in sample):
        return "\t"
    scores = {separator: separator_score(sample, separator) for separator in SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if scores[best][0]:
        return best
    return "," if any(line.startswith('"') for line in sample) and not named_tsv else "\t"  # one column


def separator_score(sample: list[str], separator: str) -> tuple[float, int]:
    """The share of rows of the commonest width, or 0 if most stay whole. Stray quotes break a tie."""
    dialect = Dialect(separator, quoted=separator != "\t" or quotes_cells(sample))
    rows = []
    with suppress(csv.Error):  # reported with its line when the rows are read
        for cells in dialect.reader(sample, strict=False):
            if any(map(str.strip, cells)):
                rows.append(cells)
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    if not widths or 2 * widths.total() < len(rows):
        return 0, 0
    return max(widths.values()) / len(rows), -sum(cell.count('"') for cells in rows for cell in cells)


def quotes_cells(lines: Iterable[str]) -> bool:
    """Whether tab-separated lines are quoted as a spreadsheet quotes them, from the first to the last.

    A corpus is not: its quotation marks are text, and one left open must not swallow the next lines.
    """
    tabs_in_rows: Counter[int] = Counter()
    tabs_in_joined_lines = set()
    row: list[str] = []
    quotes = size = 0
    for line in filter(str.strip, lines):
        row.append(line)
        quotes, size = quotes + line.count('"'), size + len(line)
        if quotes % 2 and size <= MAX_LINE_LENGTH:
            continue
        if quotes and not WELL_QUOTED.fullmatch("\n".join(row)):
            return False
        if len(row) == 1:
            tabs_in_rows[line.count("\t")] += 1
        elif len(tabs := {part.count("\t") for part in row}) == 1:
            tabs_in_joined_lines |= tabs - {0}
        row, quotes, size = [], 0, 0
    # Two stray quotes can look like one long cell, but then each of its lines is a whole row.
    usual = {tabs for tabs, _ in tabs_in_rows.most_common(1)} or tabs_in_joined_lines
    return not row and not usual & tabs_in_joined_lines
