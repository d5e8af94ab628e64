"""Tables in JSON: an object on each line, an array of objects, or an object of columns."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from minnlp.data.tables.rows import SAMPLE_ROWS, Place, Row, TableFile, as_cell, check_width, fold
from minnlp.data.text import NOT_UTF8, read_lines
from minnlp.errors import MinnlpError

MAX_DOCUMENT_LINE = 1_000_000_000  # characters; a whole array is often written on one line
JSON_OBJECT = re.compile(r'\s*\{\s*"')
HOW_TO_FIX = "give a JSON object for each row, one on each line or all in an array"

Record = tuple[Place, dict[str, Any]]


def open_json(path: Path) -> TableFile:
    name = str(path)
    start = list(islice(filter(None, map(str.strip, read_lines(path, MAX_DOCUMENT_LINE))), 2))
    is_lines = not start or (len(start) == 2 and start[0].startswith("{") and start[0].endswith("}"))
    document = [] if is_lines else document_records(path)

    def records() -> Iterator[tuple[Place, dict[str, str]]]:
        for place, record in document or line_records(read_lines(path), name):
            yield place, dict(flatten(record))

    columns: list[str] = []
    seen: set[str] = set()
    for _, record in islice(records(), SAMPLE_ROWS):
        columns += [key for key in record if fold(key) not in seen]
        seen.update(map(fold, record))
        check_width(name, len(columns))
    if not columns:
        raise MinnlpError(f"{name}: is empty; {HOW_TO_FIX}")

    def rows() -> Iterator[Row]:
        for place, record in records():
            try:
                yield Row(place, [record[column] for column in columns])
            except KeyError:  # a key is missing, or typed another way
                folded = {fold(key): cell for key, cell in record.items()}
                yield Row(place, [record.get(column, folded.get(fold(column), "")) for column in columns])

    return TableFile(name, columns, True, rows)


def line_records(lines: Iterable[str], name: str) -> Iterator[Record]:
    for number, line in enumerate(lines, start=1):
        if line.strip():
            place = Place(name, number)
            yield as_record(parse(line, place), place)


def document_records(path: Path) -> list[Record]:
    value = parse("\n".join(read_lines(path, MAX_DOCUMENT_LINE)), Place(str(path), 1))
    if not (rows := rows_of(value)):
        raise MinnlpError(f"{path}: is empty; {HOW_TO_FIX}")
    return [as_record(row, Place(str(path), number, "row")) for number, row in enumerate(rows, start=1)]


def rows_of(document: Any) -> list[Any]:
    """An array's items, perhaps under the only key, as in {"data": [...]}; or the rows of whole columns."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    columns = list(document.values())
    if all(isinstance(column, dict) and all(map(str.isdecimal, column)) for column in columns):
        # As pandas writes by default: each column maps a row's index to its cell.
        indexes = dict.fromkeys(index for column in columns for index in column)
        return [{key: column.get(index) for key, column in document.items()} for index in indexes]
    if not all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        return [document]
    if len(columns) == 1 and all(isinstance(item, dict) for item in columns[0]):
        return columns[0]
    return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]


def parse(text: str, start: Place) -> Any:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        place = start._replace(number=start.number + getattr(error, "lineno", 1) - 1)
        raise MinnlpError(
            f"{place}: not valid JSON ({getattr(error, 'msg', error)}); {HOW_TO_FIX}"
        ) from error
    if ("\\ud" in text or "\\uD" in text or "\\u0000" in text) and has_bad_character(value):
        raise MinnlpError(f"{start}: a \\u escape here or below is NUL or half of a character; remove it")
    return value


def has_bad_character(value: Any) -> bool:
    text = json.dumps(value, ensure_ascii=False)
    return bool(NOT_UTF8.search(text)) or "\\u0000" in text.replace("\\\\", "")


def as_record(value: Any, place: Place) -> Record:
    if not isinstance(value, dict):
        raise MinnlpError(f"{place}: not a JSON object; {HOW_TO_FIX}")
    return place, value


def flatten(value: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """{"translation": {"en": ...}} has the column "translation.en"."""
    for key, item in value.items():
        if isinstance(item, dict):
            yield from flatten(item, f"{prefix}{key}.")
        else:
            yield prefix + key, as_cell(item)
