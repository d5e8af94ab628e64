"""Where a delimited table starts, and whether its first row names the columns.

Nothing in such a file says so, and a wrong answer loses a row or trains on a header. So each answer needs
evidence, and where there is none the reader stops and asks.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import combinations

from minnlp.data.tables.column_names import (
    COMMON_NAMES,
    LABEL_NAMES,
    international_codes,
    is_common_name,
    is_named,
    subjects_of,
)
from minnlp.data.tables.rows import Row, fold
from minnlp.errors import MinnlpError

MAX_TITLE_ROWS = 20
MAX_DESCRIPTION_WORDS = 15
MISSING_VALUES = ("n/a", "#n/a", "na", "nan", "none", "null", "unknown")
NUMBER = re.compile(r"\s*[-+]?\d[\d.,]*([eE][-+]?\d+)?\s*")
UNIT = re.compile(r"\s*(\([^()]{1,20}\)|\[[^][]{1,20}\]|[%$€£#°]|°[CF]|[kmc]?[gm]|m?s|EUR|USD)\s*")
SENTENCE_END = re.compile(r"""[.!?。？！]["'”»]?\s*$""")


def find_start(sample: list[Row], header: bool | None, expected: Sequence[str]) -> tuple[int, bool]:
    """The index of the table's first row in `sample`, which has no empty rows, and whether it is a header."""
    if header is False:
        return 0, False
    rows = [row.cells for row in sample]
    names = {fold(name) for name in expected if not NUMBER.fullmatch(name)}
    top = first_full_row(rows)
    named = named_header(sample, names, top)
    if named is not None and all(is_note(sample, index, named) for index in range(named)):
        top, is_header = named, True
    elif header:
        return top, True
    elif (is_header := judge_first_row(sample, top)) is False and named is not None:
        raise MinnlpError(
            f"{sample[named].place}: looks like the header, but what is above it could be data; "
            "delete those rows, or add --no-header if every row is data"
        )
    if not is_header and top and could_be_title(sample, top):
        raise MinnlpError(
            f"{sample[0].place}: could be a title, or a row with cells missing; delete it, "
            "put a header below it, or add --no-header if it is data"
        )
    if is_header and header is None:
        refuse_units(sample[top + 1 :])
    return (top, True) if is_header else (0, False)


def filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def used_width(cells: list[str]) -> int:
    return max(number for number, cell in enumerate(cells, start=1) if cell.strip())


def first_full_row(rows: list[list[str]]) -> int:
    """A title or a note does not reach across the table."""
    usual = Counter(map(used_width, reversed(rows))).most_common(1)[0][0]
    fewest = min(2, Counter(map(filled, reversed(rows))).most_common(1)[0][0])
    top = rows[: MAX_TITLE_ROWS + 1]
    return next(
        (i for i, cells in enumerate(top) if used_width(cells) >= usual and filled(cells) >= fewest), 0
    )


def could_be_title(sample: list[Row], top: int) -> bool:
    cells = sample[0].cells
    is_lone_name = filled(cells) == 1 and all(map(could_be_name, cells))
    return is_lone_name or len(cells) < len(sample[top].cells) or has_gap(sample, 0, top)


def named_header(sample: list[Row], expected: set[str], top: int) -> int | None:
    """The first row with every name that the caller expects, or else the fullest with two familiar ones."""
    rows = [row.cells for row in sample]
    found, fewest = [], min(2, filled(rows[top]))
    for index, cells in enumerate(rows[: MAX_TITLE_ROWS + 1]):
        names = {fold(cell) for cell in cells} - {""}
        if len(names) < fewest:
            continue
        if expected and expected <= names:
            return index
        familiar = {name for name in filter(could_be_name, names) if name in expected or is_common_name(name)}
        if fewest == 1:  # a text can be "hi" or "English", so one name alone must be a common one, at the top
            familiar = {name for name in familiar if index < 2 and is_named(name, COMMON_NAMES)}
        elif index > top and has_gap(sample, index - 1, index) and all(map(could_be_name, cells)):
            familiar |= {name for name in names if is_common_name(name, international_codes())}
        if len(familiar) >= fewest and familiar - recurring(cells, rows):
            found.append(index)
    return max(found, key=lambda index: filled(rows[index]), default=None)


def recurring(cells: list[str], rows: list[list[str]]) -> set[str]:
    """The cells that other rows have in the same column. Joined files repeat a whole header."""
    others = [row for row in rows if row != cells]
    return {fold(cell) for i, cell in enumerate(cells) if cell.strip() and fold(cell) in column_of(others, i)}


def column_of(rows: list[list[str]], index: int) -> Counter[str]:
    return Counter(fold(row[index]) for row in rows if index < len(row) and row[index].strip())


def has_gap(sample: list[Row], first: int, last: int) -> bool:
    """Whether there is an empty row between these two."""
    lines = sum(1 + "".join(row.cells).count("\n") for row in sample[first:last])
    return sample[last].place.number > sample[first].place.number + lines


def is_note(sample: list[Row], index: int, header: int) -> bool:
    """Whether a row above the header is no row of its table: it is narrower, or set apart and unlike them."""
    cells, below = sample[index].cells, [row.cells for row in sample[header:]]
    if filled(cells) < filled(below[0]):
        return True
    words = [cell for cell in recurring(cells, below) if not NUMBER.fullmatch(cell)]
    return has_gap(sample, index, header) and not words and not all(map(SENTENCE_END.search, cells))


def judge_first_row(sample: list[Row], top: int) -> bool:
    """Whether a row that does not have two familiar names is a header."""
    cells, rows = sample[top].cells, [row.cells for row in sample]
    below = [row for row in rows[top:] if row != cells]
    if numbers_the_columns(cells, below):
        raise header_or_data(sample[top])
    if recurring(cells, rows):
        return False
    columns = {cell: column_of(below, i) for i, cell in enumerate(cells) if cell.strip()}
    labels = [cell for cell, column in columns.items() if holds_numbers(column) or holds_classes(column)]
    above_numbers = any(holds_numbers(columns[cell]) and not NUMBER.fullmatch(cell) for cell in columns)
    if any(is_named(cell, LABEL_NAMES | {"id"}) for cell in labels):
        return True  # whatever stands beside it, such as a survey's long questions
    if all(map(could_be_name, cells)):
        names_the_text = any(is_named(cell, COMMON_NAMES) for cell in cells if cell not in labels)
        if above_numbers or (labels and names_the_text):
            return True
        if len({fold(cell) for cell in cells if is_common_name(cell, international_codes())}) > 1:
            return True
        if cells in rows[top + 1 :]:
            return False
    elif not above_numbers and not describes_the_columns(cells):
        return False
    raise header_or_data(sample[top])


def header_or_data(row: Row) -> MinnlpError:
    return MinnlpError(
        f"{row.place}: cannot tell whether {', '.join(map(repr, row.cells)):.80} is a header or data; "
        "add --header or --no-header"
    )


def numbers_the_columns(cells: list[str], below: list[list[str]]) -> bool:
    """Whether the cells count up above a column of text, as pandas writes for columns that have no names."""
    numbers = {index: cell.strip() for index, cell in enumerate(cells) if cell.strip()}
    counts = [[str(start + step) for step in range(len(numbers))] for start in (0, 1)]
    return list(numbers.values()) in counts and any(
        not NUMBER.fullmatch(cell) for index in numbers for cell in column_of(below, index)
    )


def describes_the_columns(cells: list[str]) -> bool:
    """Whether two phrases each name a language or a kind of column that the other does not.

    A text and its translation would name the same ones.
    """
    phrases = [
        cell
        for cell in cells
        if any(map(str.isalpha, cell))
        and len(cell.split()) <= MAX_DESCRIPTION_WORDS
        and not SENTENCE_END.search(cell)
    ]
    subjects = {frozenset(subjects_of(phrase)) for phrase in phrases} if len(phrases) > 1 else set()
    return any(one - other and other - one for one, other in combinations(subjects, 2))


def could_be_name(cell: str) -> bool:
    """A few words that are no sentence, or a cell that a header leaves empty."""
    if cell.strip() in ("", "#"):
        return True
    is_prose = len(cell.split()) > 4 or '"' in cell or SENTENCE_END.search(cell)
    is_value = NUMBER.fullmatch(cell) or fold(cell) in MISSING_VALUES
    return any(map(str.isalpha, cell)) and not is_prose and not is_value


def holds_numbers(column: Counter[str]) -> bool:
    return column.total() > 1 and all(map(NUMBER.fullmatch, column))


def holds_classes(column: Counter[str]) -> bool:
    """Whether values recur so often that hardly any row has a new one."""
    return 10 * sum(count == 1 for count in column.values()) < column.total()


def refuse_units(rows: list[Row]) -> None:
    """Stop if the first row, and no other, holds only such cells as (1-5), [text], $ and kg."""
    fits = [all(UNIT.fullmatch(cell) for cell in row.cells if cell.strip(" -")) for row in rows]
    if len(fits) > 1 and fits[0] and not any(fits[1:]) and any(map(UNIT.fullmatch, rows[0].cells)):
        raise MinnlpError(
            f"{rows[0].place}: looks like a row of units; delete it, or add --header if it is data"
        )
