"""Texts and their labels, from a table, from fastText's lines, or from pairs in Python."""

import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from minnlp.classification.columns import Layout, choose_label, choose_text
from minnlp.data.sources import resolve
from minnlp.data.tables import (
    JSON_SUFFIXES,
    PARQUET_SUFFIXES,
    WORKBOOK_SUFFIXES,
    Table,
    has_suffix,
    read_table,
)
from minnlp.data.tables.rows import ListCell, Place, as_cell, single_value
from minnlp.data.text import read_lines
from minnlp.errors import MinnlpError, MinnlpWarning

Source = str | Path | Iterable[tuple[str, object]]  # a file's name, or (text, label) pairs
FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")
JSON_LIST = re.compile(r'\[(".*"|\d+(, \d+)+|)\]')  # a list of labels, exported to CSV
DELIMITED = (".csv", ".tsv")
STRUCTURED = JSON_SUFFIXES + PARQUET_SUFFIXES + WORKBOOK_SUFFIXES
AUTOMATIC = Layout()


@dataclass
class Examples:
    name: str
    texts: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    first_places: dict[str, Place] = field(default_factory=dict)  # of each label, for messages
    layout: Layout = AUTOMATIC  # as it was found

    def describe(self) -> str:
        summary = f"{self.name}: {len(self.texts):,} rows"
        if not self.layout.text:
            return summary
        label, *text = (repr(name) if self.layout.header else name for name in self.layout.names())
        header = "a header" if self.layout.header else "no header"
        return f"{summary} and {header}; the label is column {label} and the text is {' + '.join(text)}"


def read_examples(source: Source, layout: Layout = AUTOMATIC, trained_on: Layout = AUTOMATIC) -> Examples:
    """`layout` is what the user asks for. The layout of the model's training file fills in where it fits."""
    if not isinstance(source, str | Path):
        return collect("the examples", pair_rows(source))
    files = resolve(source)
    if all(map(is_fasttext, files)):
        return collect(str(source), chain.from_iterable(map(fasttext_rows, files)))

    table, layout = open_table(source, layout, trained_on)
    places: list[Place] = []
    cells: list[str] = []
    for row in table:
        places.append(row.place)
        cells += row.cells
    if not places:
        raise MinnlpError(f"{source}: has a header and no rows; add the examples")
    width = len(table.columns)
    columns = [cells[index::width] for index in range(width)]
    text = list(map(table.column, layout.text))
    label = table.column(layout.label) if layout.label else choose_label(table, columns, text)
    if label in text:
        raise MinnlpError(
            f"{source}: column {table.columns[label]!r} cannot be both label and text; choose one"
        )
    text = text or choose_text(table, columns, label)
    labels, *parts = (single_values(columns[index], places) for index in (label, *text))
    texts = map(join_cells, zip(*parts, strict=True))
    examples = collect(str(source), zip(places, texts, labels, strict=True))
    names = tuple(table.columns[index] for index in text)
    examples.layout = Layout(table.columns[label], names, table.has_header, width)
    return examples


def open_table(source: str | Path, layout: Layout, trained_on: Layout) -> tuple[Table, Layout]:
    table = read_table(source, header=layout.header, columns=layout.names() or trained_on.text)
    carried = trained_on.carried_to(table)
    return table, Layout(layout.label or carried.label, layout.text or carried.text)


def single_values(cells: list[str], places: list[Place]) -> Iterable[str]:
    return map(single_value, cells, places) if ListCell in set(map(type, cells)) else cells


def join_cells(cells: Iterable[str]) -> str:
    return " ".join(cells).strip()


def is_fasttext(path: Path) -> bool:
    if not path.is_file() or has_suffix(path, STRUCTURED):
        return False
    found = filter(None, map(FASTTEXT_LABEL.search, islice(filter(str.strip, read_lines(path)), 5)))
    return any(not re.search("[,;]", match[1]) for match in found)  # `__label__a,text` is a CSV row


def fasttext_rows(path: Path) -> Iterator[tuple[Place, str, str]]:
    for number, line in enumerate(read_lines(path), start=1):
        if line.strip():
            place, labels = Place(str(path), number), FASTTEXT_LABEL.findall(line)
            if len(set(labels)) > 1:
                raise MinnlpError(f"{place}: has {len(labels)} labels; give each text exactly one")
            yield place, FASTTEXT_LABEL.sub("", line).strip(), labels[0] if labels else ""


def pair_rows(pairs: Iterable[tuple[str, object]]) -> Iterator[tuple[Place, str, str]]:
    for number, pair in enumerate(pairs, start=1):
        place = Place("the examples", number, "pair")
        if not (isinstance(pair, tuple | list) and len(pair) == 2 and isinstance(pair[0], str)):
            raise MinnlpError(f"{place}: expected (text, label), with the text a string")
        yield place, pair[0], single_value(as_cell(pair[1]), place)


def collect(name: str, rows: Iterable[tuple[Place, str, str]]) -> Examples:
    examples = Examples(name)
    without_text = []
    for place, text, label in rows:
        label = " ".join(label.split())
        if not label:
            raise MinnlpError(f"{place}: has no label; give it one or delete the row")
        if label.startswith("[") and JSON_LIST.fullmatch(label):
            raise MinnlpError(f"{place}: has a list of labels; give each text exactly one, not in a list")
        if not text:
            without_text.append(place)
        examples.first_places.setdefault(label, place)
        examples.texts.append(text)
        examples.labels.append(label)
    if len(without_text) == len(examples.texts):
        raise MinnlpError(f"{name}: holds no text; give a label and a text in each row")
    if without_text:
        message = (
            f"{without_text[0]}: has no text (rows like it: {len(without_text):,}); kept as an empty text"
        )
        warnings.warn(message, MinnlpWarning, stacklevel=2)
    return examples
