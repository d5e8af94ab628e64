"""Parquet, the format of datasets on the Hugging Face Hub."""

import gzip
import json
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from minnlp.data.tables.rows import Place, Row, TableFile, as_cell, check_width
from minnlp.errors import MinnlpError

BATCH_ROWS = 4096
UNLABELLED = "-1"  # as in the Hub's test sets


def open_parquet(path: Path) -> TableFile:
    with parquet_file(path) as file:
        columns = flatten(file.schema_arrow.empty_table()).column_names
        labels = class_labels(file.schema_arrow)
    check_width(path, len(columns))

    def rows() -> Iterator[Row]:
        name, number = str(path), 0
        with parquet_file(path) as file:
            for batch in file.iter_batches(BATCH_ROWS, use_threads=False):
                arrays = flatten(pa.Table.from_batches([batch])).columns
                texts = [
                    cells_of(array, labels.get(column)) for column, array in zip(columns, arrays, strict=True)
                ]
                for cells in zip(*texts, strict=True):
                    number += 1
                    yield Row(Place(name, number, "row"), list(cells))

    return TableFile(str(path), columns, True, rows)


@contextmanager
def parquet_file(path: Path) -> Iterator[pq.ParquetFile]:
    with ExitStack() as stack:
        source: IO[bytes] = stack.enter_context(path.open("rb"))
        try:
            if path.suffix.lower() == ".gz":  # Parquet is read from its end, and gzip cannot jump there
                packed, source = gzip.GzipFile(fileobj=source), stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(packed, source)
            yield pq.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False)
        except (pa.ArrowException, OSError, EOFError, zlib.error, UnicodeDecodeError) as error:
            reason = str(error).partition("\n")[0]
            raise MinnlpError(f"{path}: not a whole Parquet file ({reason}); copy it again") from error


def flatten(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def cells_of(array: pa.ChunkedArray, names: dict[str, str] | None) -> list[str]:
    cells = [as_cell(value) for value in array.to_pylist()]
    return [names.get(cell, cell) for cell in cells] if names else cells


def class_labels(schema: pa.Schema) -> dict[str, dict[str, str]]:
    """The `datasets` library stores classes as numbers, with their names in the file's metadata."""
    try:
        features: dict[str, Any] = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {
            column: {
                UNLABELLED: "",
                **{str(number): str(name) for number, name in enumerate(feature["names"])},
            }
            for column, feature in features.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }
    except (TypeError, KeyError, ValueError, AttributeError):  # written by something else
        return {}
