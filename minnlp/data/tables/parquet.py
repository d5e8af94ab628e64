"""Parquet, the format of datasets on the Hugging Face Hub."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from minnlp.data.tables.rows import Place, Row, TableFile, as_cell, check_width
from minnlp.data.text import open_bytes
from minnlp.errors import MinnlpError

BATCH_ROWS = 4096
UNLABELLED = -1  # as in the Hub's test sets


def open_parquet(path: Path) -> TableFile:
    with parquet_file(path) as file:
        columns = flatten(file.schema_arrow.empty_table()).column_names
        class_names = read_class_names(file.schema_arrow)
    check_width(path, len(columns))

    def cells_of(column: str, array: pa.ChunkedArray) -> list[str]:
        values, names = array.to_pylist(), class_names.get(column)
        if pa.types.is_string(array.type) and not array.null_count:
            return values
        return list(map(as_cell, named(values, names) if names else values))

    def rows() -> Iterator[Row]:
        name, number = str(path), 0
        with parquet_file(path) as file:
            for batch in file.iter_batches(BATCH_ROWS, use_threads=False):
                arrays = flatten(pa.Table.from_batches([batch])).columns
                for cells in zip(*map(cells_of, columns, arrays), strict=True):
                    number += 1
                    yield Row(Place(name, number, "row"), list(cells))

    return TableFile(str(path), columns, True, rows)


@contextmanager
def parquet_file(path: Path) -> Iterator[pq.ParquetFile]:
    with open_bytes(path) as file:
        # Parquet is read from its end, and gzip cannot jump there.
        source = pa.BufferReader(file.read()) if path.suffix.lower() == ".gz" else file
        try:
            yield pq.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False)
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            reason = str(error).partition("\n")[0]
            raise MinnlpError(f"{path}: not a whole Parquet file ({reason}); copy it again") from error


def flatten(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def named(values: list[Any], names: dict[int, str]) -> list[Any]:
    return [named(value, names) if isinstance(value, list) else names.get(value, value) for value in values]


def read_class_names(schema: pa.Schema) -> dict[str, dict[int, str]]:
    """The `datasets` library stores classes as numbers, with their names in the file's metadata."""
    found = {}
    try:
        for column, feature in json.loads(schema.metadata[b"huggingface"])["info"]["features"].items():
            # A list of classes, such as a sentence's tags, is described in one of two ways.
            item = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if isinstance(item, dict) and item.get("_type") == "ClassLabel":
                found[column] = {UNLABELLED: "", **dict(enumerate(map(str, item["names"])))}
    except (TypeError, LookupError, ValueError, AttributeError):  # written by something else
        return {}
    return found
