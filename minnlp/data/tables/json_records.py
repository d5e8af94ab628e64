"""JSON Lines: one object on each line."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from minnlp.data.tables.rows import SAMPLE_ROWS, Place, Row, TableFile, as_cell, check_width, fold
from minnlp.data.text import NOT_UTF8, read_lines
from minnlp.errors import MinnlpError

MEND = "write one whole JSON object on each line"


def open_json_lines(path: Path) -> TableFile:
    columns: list[str] = []
    seen: set[str] = set()
    for _, record in islice(read_records(path), SAMPLE_ROWS):
        columns += [key for key in record if fold(key) not in seen]
        seen.update(map(fold, record))
        check_width(path, len(columns))
    if not columns:
        raise MinnlpError(f"{path}: is empty; {MEND}")

    def rows() -> Iterator[Row]:
        for place, record in read_records(path):
            try:
                yield Row(place, [record[column] for column in columns])
            except KeyError:  # a key is missing, or typed another way
                folded = {fold(key): cell for key, cell in record.items()}
                yield Row(place, [record.get(column, folded.get(fold(column), "")) for column in columns])

    return TableFile(str(path), columns, True, rows)


def read_records(path: Path) -> Iterator[tuple[Place, dict[str, str]]]:
    name = str(path)
    for number, line in enumerate(read_lines(path), start=1):
        if not line.strip():
            continue
        place = Place(name, number)
        if line.strip() == "[":
            raise MinnlpError(f"{place}: opens a JSON array; {MEND}")
        try:
            value = json.loads(line)
            if not isinstance(value, dict):
                raise MinnlpError(f"{place}: not a JSON object; {MEND}")
            record = dict(flatten(value))
        except (ValueError, RecursionError) as error:
            raise MinnlpError(f"{place}: not valid JSON ({getattr(error, 'msg', error)}); {MEND}") from error
        if "\\u" in line and any("\0" in cell or NOT_UTF8.search(cell) for cell in record.values()):
            raise MinnlpError(f"{place}: a \\u escape is NUL or half of a character; remove it")
        yield place, record


def flatten(value: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """{"translation": {"en": ...}} has the column "translation.en"."""
    for key, item in value.items():
        if isinstance(item, dict):
            yield from flatten(item, f"{prefix}{key}.")
        else:
            yield prefix + key, as_cell(item)
