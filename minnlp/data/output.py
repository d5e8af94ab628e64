"""The file that a result goes to: checked before the work, and written whole or not at all."""

import gzip
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from minnlp.data.files import atomic_path
from minnlp.errors import MinnlpError, UsageError


def check_output(output: str | Path | None, *inputs: str | Path | None) -> None:
    """Find out before the work what would stop its result from being written."""
    if output and not Path(output).absolute().parent.is_dir():
        raise MinnlpError(f"{output}: its folder does not exist; make it, or choose another place")
    if output and Path(output).is_dir():
        raise MinnlpError(f"{output}: is a folder; give the name of a file")
    refuse_to_overwrite(output, *inputs)


def refuse_to_overwrite(output: str | Path | None, *inputs: str | Path | None) -> None:
    for path in inputs:
        if output and path and Path(output).is_file() and Path(path).exists() and Path(output).samefile(path):
            raise UsageError(f"{output}: is also an input; choose another name for the output")


@contextmanager
def open_output(path: str | Path | None) -> Iterator[TextIO]:
    if path in (None, "-"):
        yield sys.stdout
        return
    with atomic_path(str(path)) as scratch:
        opener = gzip.open if str(path).lower().endswith(".gz") else open
        with opener(scratch, "wt", encoding="utf-8", newline="\n") as file:
            yield file
