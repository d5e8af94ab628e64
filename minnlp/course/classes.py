"""Finding each student's work in a class's folder, or in the zip that a course site exports."""

import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from minnlp.course.canvas import as_upload, sort_into_folders
from minnlp.course.handed_in import UNREADABLE, is_clutter, is_code
from minnlp.errors import MinnlpError, MinnlpWarning

MAX_UNPACKED_BYTES = 2_000_000_000


@contextmanager
def class_members(source: Path) -> Iterator[list[Path]]:
    """A folder or file for each student. Some are temporary, and last only as long as the block."""
    if not source.exists():
        raise MinnlpError(f"{source}: there is no such folder or file; check the path")
    with tempfile.TemporaryDirectory() as scratch:
        folder = source if source.is_dir() else unpacked(source, Path(scratch, "zip"))
        entries = visible_in(folder)
        uploads = {entry: upload for entry in entries if (upload := as_upload(entry))}
        if unread := [entry for entry in entries if not (entry.is_dir() or is_code(entry))]:
            listed = ", ".join(repr(entry.name) for entry in unread)
            message = f"{source}: not graded, being no folders, zips, notebooks or Python files: {listed}"
            warnings.warn(message, MinnlpWarning, stacklevel=3)
        own = [entry for entry in entries if entry not in uploads and entry not in unread]
        yield own + sort_into_folders(uploads.values(), Path(scratch, "canvas"))


def visible_in(folder: Path) -> list[Path]:
    return [entry for entry in sorted(folder.iterdir()) if not is_clutter(entry.name)]


def unpacked(path: Path, folder: Path) -> Path:
    folder.mkdir()
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise MinnlpError(f"{path}: holds over 2 GB; unzip it yourself, and give --class the folder")
            archive.extractall(folder)
    except UNREADABLE as error:
        raise MinnlpError(f"{path}: cannot unzip it ({error}); give --class a folder or a zip") from error
    entries = visible_in(folder)
    is_wrapped = len(entries) == 1 and entries[0].is_dir() and entries[0].name == path.stem
    return entries[0] if is_wrapped else folder  # as when the class's folder was zipped
