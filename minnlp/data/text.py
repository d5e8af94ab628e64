"""Lines of UTF-8 text, from a file, a gzipped file or standard input."""

import gzip
import re
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from minnlp.errors import MinnlpError

MAX_LINE_LENGTH = 1_000_000
NOT_TEXT = re.compile("[\0\ud800-\udfff]")  # undecodable bytes arrive as lone surrogates


def open_text(path: str | Path | None) -> TextIO:
    if path is None:
        return open(sys.stdin.fileno(), encoding="utf-8-sig", errors="surrogateescape", closefd=False)
    opener = gzip.open if str(path).lower().endswith(".gz") else open
    return opener(path, "rt", encoding="utf-8-sig", errors="surrogateescape")


def read_lines(path: str | Path | None) -> Iterator[str]:
    """Yield lines without their ends. Only LF, CRLF and CR end a line; None is standard input."""
    name = path or "standard input"
    try:
        with open_text(path) as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH + 1), ""), start=1):
                line = line.removesuffix("\n")
                if ("\0" in line or not line.isascii()) and NOT_TEXT.search(line):
                    raise MinnlpError(f"{name}, line {number}: not UTF-8 text; save the file as UTF-8")
                if len(line) > MAX_LINE_LENGTH:
                    raise MinnlpError(
                        f"{name}, line {number}: over {MAX_LINE_LENGTH:,} characters; break it into lines"
                    )
                yield line
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise MinnlpError(f"{name}: not a whole gzip file ({error}); copy it again") from error
    except OSError as error:
        raise MinnlpError(f"{name}: {error.strerror}; give the path of a readable text file") from error
