"""Keeps a stream on disk, so that it can be read several times without being held in memory."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any


class Spool:
    """The items of a file that has one JSON value on each line."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __iter__(self) -> Iterator[Any]:
        with self.path.open(encoding="ascii") as file:
            yield from map(json.loads, file)


@contextmanager
def spooled(items: Iterable[Any]) -> Iterator[Spool]:
    """Read the items once. Inside the block they come back as JSON gives them, with lists for tuples."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "items.jsonl")
        with path.open("w", encoding="ascii") as file:
            file.writelines(json.dumps(item) + "\n" for item in items)
        yield Spool(path)
