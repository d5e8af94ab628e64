"""Files whose lines belong together by their numbers."""

from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from pathlib import Path

from minnlp.data.text import read_lines
from minnlp.errors import MinnlpError


def read_aligned(paths: Sequence[str | Path | None]) -> Iterator[tuple[str, ...]]:
    """Yield the first line of each file, then the second... None is standard input.

    The files must end together, but for blank lines that an editor left at the end of some.
    """
    rows = zip_longest(*map(read_lines, paths))
    for number, row in enumerate(rows):
        if None in row:
            check_rest_is_blank(paths, number, row, rows)
            return
        yield row


def check_rest_is_blank(
    paths: Sequence[str | Path | None], read: int, first: tuple[str | None, ...], rest: Iterator[tuple]
) -> None:
    counts, text_left = [read] * len(paths), False
    for row in chain([first], rest):
        counts = [count + (line is not None) for count, line in zip(counts, row, strict=True)]
        text_left = text_left or any(line and line.strip() for line in row)
    if text_left:
        sizes = ", ".join(
            f"{path or 'standard input'} has {count}" for path, count in zip(paths, counts, strict=True)
        )
        raise MinnlpError(f"unequal numbers of lines: {sizes}; give files that match line for line")
