"""Lines of UTF-8 text, from a file, a gzipped file or standard input."""

import errno
import gzip
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from io import TextIOWrapper
from itertools import chain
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
