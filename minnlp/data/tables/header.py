"""Where a delimited table starts, and whether its first row names the columns.

Nothing in such a file says so. A row is taken for a header only on evidence, since a wrong guess loses it.
"""

import re
import warnings
from collections import Counter
from collections.abc import Sequence

from minnlp.data.tables.column_names import is_common_name
from minnlp.data.tables.rows import Row, fold
from minnlp.errors import MinnlpWarning

MAX_TITLE_ROWS = 20
NUMBER = re.compile(r"\s*[-+]?\d[\d.,]*\s*")
UNIT = re.compile(r"\s*(\([^()]{1,20}\)|\[[^][]{1,20}\]|[-–%$€£#°]?|°[CF]|[kmc]?[gm]|m?s|EUR|USD)\s*")
SENTENCE_END = re.compile(r"""[.!?。]["'”»]?\s*$""")


def find_start(sample: list[Row], header: bool | None, expected: Sequence[str]) -> tuple[int, bool]:
    """The index of the table's first row in `sample`, which has no empty rows, and whether it is a header."""
    names = {fold(name) for name in expected if not NUMBER.fullmatch(name)}
    cells = [row.cells for row in sample]
    starts = possible_starts(cells)
    if header is not False:
        fullest_first = sorted(starts, key=lambda start: -filled(cells[start]))
        for start in [*headers_under_notes(sample, names), *fullest_first]:
            if is_header(cells[start], cells[start + 1 :], names):
                return start, True
    if header:
        return max(starts, key=lambda start: filled(cells[start])), True
    start = end_of_title(sample, starts)
    if start:
        warnings.warn(
            f"{sample[start].place}: the table starts here, and the text above was skipped as a title; "
            "if that is data, give it a cell for each column",
            MinnlpWarning,
            stacklevel=2,
        )
    return start, False


def has_units_row(below_header: list[Row]) -> bool:
    """Whether the first row, and no other, holds only such cells as (1-5), [text], $ and kg."""
    fits = [len(row.cells) > 1 and all(map(UNIT.fullmatch, row.cells)) for row in below_header]
    if len(fits) < 2 or not fits[0] or any(fits[1:]):
        return False
    message = f"{below_header[0].place}: skipped as a row of units; if it is data, move it further down"
    warnings.warn(message, MinnlpWarning, stacklevel=2)
    return True


def filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def possible_starts(rows: list[list[str]]) -> range:
    """A title or a note fills fewer cells than the table's rows do, so none comes after a full row."""
    usual = Counter(map(filled, reversed(rows))).most_common(1)[0][0]
    first_full = next(index for index, cells in enumerate(rows) if filled(cells) >= usual)
    return range(min(first_full, MAX_TITLE_ROWS) + 1)


def after_empty_row(sample: list[Row], index: int) -> bool:
    above = sample[index - 1]
    return sample[index].place.number > above.place.number + 1 + "".join(above.cells).count("\n")


def headers_under_notes(sample: list[Row], expected: set[str]) -> list[int]:
    """Notes can be as wide as the table. An empty row and a header of familiar names then end them."""
    for index, row in enumerate(sample[: MAX_TITLE_ROWS + 1]):
        if filled(row.cells) > 1 and familiar(row.cells, expected) == filled(row.cells):
            return [index] if index and after_empty_row(sample, index) else []
    return []


def familiar(cells: list[str], expected: set[str]) -> int:
    return sum(fold(cell) in expected or is_common_name(cell) for cell in cells)


def end_of_title(sample: list[Row], starts: range) -> int:
    """With no header to go by, a title is lone cells with no separator, or set off by an empty row."""
    usual = len(sample[starts[-1]].cells)
    for start in reversed(starts[1:]):
        set_off = after_empty_row(sample, start)
        if all(filled(row.cells) == 1 and (set_off or len(row.cells) < usual) for row in sample[:start]):
            return start
    return 0


def is_header(cells: list[str], below: list[list[str]], expected: set[str]) -> bool:
    if expected and expected <= set(map(fold, cells)):
        return True
    below = [row for row in below if row != cells]  # joined files repeat their header
    columns = [Counter(fold(row[i]) for row in below if i < len(row)) for i in range(len(cells))]
    named = [(cell, column) for cell, column in zip(cells, columns, strict=True) if cell.strip()]
    is_title = len(named) == 1 and 2 * sum(filled(row) > 1 for row in below) > len(below)
    if is_title or any(fold(cell) in column for cell, column in named):
        return False
    if not looks_like_names(cells):  # but a survey's questions can stand beside "id" or "label"
        return any(
            familiar([cell], expected) and (holds_numbers(column) or holds_classes(column))
            for cell, column in named
        )
    known = familiar(cells, expected)
    stands_out = 2 * sum(map(looks_like_names, below)) < len(below)
    if known >= min(2, len(named)) or (known and stands_out):
        return True
    return any(holds_numbers(column) or (stands_out and holds_classes(column)) for _, column in named)


def looks_like_names(cells: list[str]) -> bool:
    return not any(
        len(cell.split()) > 4 or NUMBER.fullmatch(cell) or SENTENCE_END.search(cell) for cell in cells
    )


def holds_numbers(column: Counter[str]) -> bool:
    return any(column) and all(NUMBER.fullmatch(value) for value in column if value)


def holds_classes(column: Counter[str]) -> bool:
    """Whether values recur so often that a new one in the first row is unlikely to be data."""
    return 10 * sum(count == 1 for count in column.values()) < column.total() and any(column)
