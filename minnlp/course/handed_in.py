"""The files of one submission, whether it is a folder, a zip or a single file."""

import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from importlib.util import decode_source
from pathlib import Path, PurePosixPath

from minnlp.course.checker.recording import PACKAGE
from minnlp.errors import MinnlpError

MAX_FILE_BYTES = 1_000_000
MAX_PYTHON_FILES = 2_000
AMBIGUOUS = "hand in only the one to be graded"
Files = dict[PurePosixPath, Path | zipfile.Path]  # by their paths within the submission
# A zip with a password raises RuntimeError.
UNREADABLE = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error)


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "site-packages")


def is_code(path: Path) -> bool:
    return path.suffix.lower() in (".py", ".ipynb", ".zip")


def ending_in(suffix: str, files: Files) -> Files:
    return {name: file for name, file in files.items() if name.suffix.lower() == suffix}


def files_of(path: Path) -> Files:
    if path.is_dir():
        return kept((file.relative_to(path).as_posix(), file) for file in walk(path))
    return {PurePosixPath(path.name): path}


def unzipped(files: Files, open_archives: ExitStack) -> Files:
    """What the zips among these files hold. They are read in place: no name in one ever becomes a path."""
    archives, entries = ending_in(".zip", files), []
    for name, file in archives.items():
        archive = open_archives.enter_context(zipfile.ZipFile(str(file)))
        prefix = f"{name}/" if len(archives) > 1 else ""
        inside = (member for member in archive.namelist() if not member.endswith("/"))
        entries += [(prefix + member.replace("\\", "/"), zipfile.Path(archive, member)) for member in inside]
    return kept(entries)


def walk(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not is_clutter(name)]
        files = (Path(parent, name) for name in names)
        yield from (file for file in files if file.is_file() and not file.is_symlink())


def kept(entries: Iterable[tuple[str, Path | zipfile.Path]]) -> Files:
    named = ((PurePosixPath(name), file) for name, file in entries)
    files = {name: file for name, file in named if not any(map(is_clutter, name.parts))}
    if len(ending_in(".py", files)) > MAX_PYTHON_FILES:
        raise MinnlpError(f"it has over {MAX_PYTHON_FILES:,} Python files; hand in only {PACKAGE}")
    return files


def read_source(name: PurePosixPath, files: Files, limit: int = MAX_FILE_BYTES) -> str:
    with files[name].open("rb") as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise MinnlpError(f"{name} is over {limit:,} bytes; hand in only code")
    try:
        return decode_source(content)
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise MinnlpError(f"{name} is not UTF-8 text; save it as UTF-8") from error


def outside_package(files: Files) -> list[PurePosixPath]:
    return [name for name in files if not {PACKAGE, "minnlp"} & set(name.parts)]


def topmost(names: list[PurePosixPath]) -> PurePosixPath:
    depth = min(len(name.parts) for name in names)
    nearest = [name for name in names if len(name.parts) == depth]
    if len(nearest) > 1:
        raise MinnlpError(f"both {min(nearest)} and {max(nearest)} were handed in; {AMBIGUOUS}")
    return nearest[0]
