"""Which column of a table is the label, and which are the text: by option, by name, or by what they hold."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from minnlp.data.tables import Table
from minnlp.data.tables.column_names import LABEL_NAMES, TEXT_NAMES, is_named
from minnlp.data.tables.rows import SAMPLE_ROWS, fold
from minnlp.errors import MinnlpError

NOT_WORDS = re.compile(r"[\W\d_]*|[!-~]*[\d@/][!-~]*|[\d\W]+[AP]M")  # numbers, dates, ids and addresses

Column = Sequence[str]


@dataclass(frozen=True)
class Layout:
    """Columns by name or by number from 1. What is left out is worked out from the file."""

    label: str | None = None
    text: tuple[str, ...] = ()  # joined with spaces
    header: bool | None = None
    width: int | None = None  # of the table that this layout was found in

    def names(self) -> list[str]:
        return [name for name in (self.label, *self.text) if name]

    def carried_to(self, table: Table) -> "Layout":
        """As much of a training file's layout as holds for another table."""
        if not table.has_header:
            return self if not self.header and self.width == len(table.columns) else Layout()
        present = set(map(fold, table.columns)) if self.header else set()
        label = self.label if fold(self.label or "") in present else None
        return Layout(label, self.text if present.issuperset(map(fold, self.text)) else ())


def choose_label(table: Table, columns: Sequence[Column], text: Sequence[int]) -> int:
    free = [
        index for index, column in enumerate(columns) if index not in text and any(map(str.strip, column))
    ]
    named = [index for index in free if is_named(table.columns[index], LABEL_NAMES)]
    short = [index for index in free if not is_prose(columns[index])]
    recurring = [index for index in short if 2 * len(set(columns[index])) <= len(columns[index])]
    varied = [index for index in recurring if len(set(columns[index])) > 1]
    candidates = named or varied or recurring or short
    if len(candidates) != 1:
        raise ambiguous(table, candidates, "the label", "--label COLUMN")
    return candidates[0]


def choose_text(table: Table, columns: Sequence[Column], label: int | None) -> list[int]:
    free = [index for index, column in enumerate(columns) if index != label and holds_words(column)]
    if named := [index for index in free if is_named(table.columns[index], TEXT_NAMES)]:
        return named
    prose = [index for index in free if is_prose(columns[index])]
    if prose and not table.has_header:  # as in AG News: a title, then a description
        return prose
    others = [index for index, name in enumerate(table.columns) if index != label and fold(name) != "id"]
    candidates = prose or free or others
    if len(candidates) != 1:
        raise ambiguous(table, candidates, "the text", "--text COLUMN, once for each column to join")
    return candidates


def sample(column: Column) -> list[str]:
    """Filled cells from all over the column, since rows may be sorted."""
    filled = list(filter(str.strip, column))
    return [cell.strip() for cell in filled[:: len(filled) // SAMPLE_ROWS + 1]]


def holds_words(column: Column) -> bool:
    cells = sample(column)
    return 2 * sum(not NOT_WORDS.fullmatch(cell) for cell in cells) > len(cells)


def is_prose(column: Column) -> bool:
    """Long cells, in words or, for scripts without spaces, in bytes; and not a few long class names."""
    cells = sample(column)
    if not holds_words(column) or (len(set(cells)) * 10 <= len(cells) and max(map(len, cells)) < 60):
        return False
    return (
        fmean(len(cell.split()) for cell in cells) > 2.5 or fmean(len(cell.encode()) for cell in cells) > 24
    )


def ambiguous(table: Table, candidates: Sequence[int], what: str, option: str) -> MinnlpError:
    if len(table.columns) == 1:
        return MinnlpError(f"{table.name}: has one column; give a table with a label and a text in each row")
    names = ", ".join(repr(table.columns[index]) for index in candidates) or table.describe_columns()
    return MinnlpError(f"{table.name}: cannot tell which column is {what}, of {names}; name it with {option}")
