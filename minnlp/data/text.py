"""Lines of UTF-8 text, from a file, a gzipped file or standard input, and from files side by side."""

import errno
import gzip
import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from io import TextIOWrapper
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from minnlp.errors import MinnlpError

MAX_LINE_LENGTH = 1_000_000
NOT_UTF8 = re.compile("[\ud800-\udfff]")  # undecodable bytes arrive as lone surrogates


@contextmanager
def open_bytes(path: str | Path | None) -> Iterator[BinaryIO]:
    """A file, unzipped if its name ends in .gz; None is standard input. A failure to read it is one line."""
    name = path or "standard input"
    opener: Any = gzip.open if str(path).lower().endswith(".gz") else open
    try:
        with open(sys.stdin.fileno(), "rb", closefd=False) if path is None else opener(path, "rb") as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise MinnlpError(f"{name}: not a whole gzip file ({error}); copy it again") from error
    except OSError as error:
        reason = "is closed" if error.errno == errno.EBADF else error.strerror
        raise MinnlpError(f"{name}: {reason}; give the path of a readable file") from error


def read_lines(path: str | Path | None, longest: int = MAX_LINE_LENGTH) -> Iterator[str]:
    """Yield lines without their ends, which are LF or CRLF. None is standard input."""
    name = path or "standard input"
    with open_bytes(path) as raw, TextIOWrapper(raw, "utf-8-sig", "surrogateescape", newline="\n") as file:
        for number, line in enumerate(split_lines(file, longest), start=1):
            line = line.rstrip("\r\n")
            if not line.isascii():
                line = line.removeprefix("\ufeff")  # joined files have a byte-order mark each
                if NOT_UTF8.search(line):
                    raise MinnlpError(f"{name}, line {number}: not UTF-8 text; save the file as UTF-8")
            if "\0" in line:
                raise MinnlpError(
                    f"{name}, line {number}: holds a NUL byte, as binary and UTF-16 files do; "
                    "remove it, or save the file as UTF-8 text"
                )
            if len(line) > longest:
                raise MinnlpError(f"{name}, line {number}: over {longest:,} characters; break it into lines")
            yield line


def split_lines(file: TextIO, longest: int) -> Iterable[str]:
    """A lone CR ends a line only in a file with no LF. A stray one would misalign two parallel files."""
    read_line = partial(file.readline, longest + len("\r\n"))
    first = read_line()
    if "\r" in first and not first.endswith("\n"):
        first += file.readline()
        if not first.endswith("\n"):
            return first.removesuffix("\r").split("\r")
    return chain([first], iter(read_line, "")) if first else []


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
