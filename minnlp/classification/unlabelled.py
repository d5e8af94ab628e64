"""Texts to classify, streamed, one for each line or row, so that results can be pasted beside them."""

from collections.abc import Callable, Iterator
from itertools import chain, islice

from minnlp.classification.columns import Layout, choose_text
from minnlp.classification.examples import (
    DELIMITED,
    FASTTEXT_LABEL,
    STRUCTURED,
    join_cells,
    open_table,
)
from minnlp.data.sources import resolve
from minnlp.data.tables import Table, has_suffix
from minnlp.data.tables.rows import SAMPLE_ROWS, single_value
from minnlp.data.text import read_lines


def read_texts(
    source: str | None, layout: Layout, trained_on: Layout, say: Callable[[str], None]
) -> Iterator[str]:
    """A file is a table if its name says so, or if columns are named. None is standard input."""
    files = resolve(source) if source else []
    if source and (layout.names() or has_suffix(files[0], DELIMITED + STRUCTURED)):
        table, layout = open_table(source, layout, trained_on)
        text = text_columns(table, layout)
        header = "a header" if table.has_header else "no header"
        say(f"{source}: has {header}; the text is column {' + '.join(repr(table.columns[i]) for i in text)}")
        return table_texts(table, text)
    lines = chain.from_iterable(map(read_lines, files)) if source else read_lines(None)
    return (FASTTEXT_LABEL.sub("", line) if "__label__" in line else line for line in lines)


def text_columns(table: Table, layout: Layout) -> list[int]:
    if layout.text:
        return list(map(table.column, layout.text))
    rows = [row.cells for row in islice(table, SAMPLE_ROWS)]
    columns = [[cells[index] for cells in rows] for index in range(len(table.columns))]
    return choose_text(table, columns, table.column(layout.label) if layout.label else None)


def table_texts(table: Table, text: list[int]) -> Iterator[str]:
    """The reader skips empty rows. They show as gaps in the line numbers, and come back as empty texts."""
    file, next_number, cells_span_lines = None, 0, False
    for place, cells in table:
        if place.file == file:
            yield from [""] * (place.number - next_number)
        else:
            file, cells_span_lines = place.file, not has_suffix(place.file, STRUCTURED)
        yield join_cells([single_value(cells[index], place) for index in text])
        next_number = place.number + 1 + (sum(cell.count("\n") for cell in cells) if cells_span_lines else 0)
