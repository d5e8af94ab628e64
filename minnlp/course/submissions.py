"""Taking a student's source files, and nothing else, from a folder or a zip."""

import os
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from importlib.util import decode_source
from itertools import islice
from pathlib import Path, PurePosixPath

from minnlp.course.checker.imports import Sources
from minnlp.course.checker.recording import PACKAGE
from minnlp.course.starter import PACKAGE_FILE, starters_of
from minnlp.errors import MinnlpError, MinnlpWarning

MAX_FILE_BYTES = 1_000_000
MAX_PYTHON_FILES = 2_000
MAX_OWN_MODULES = 50
AMBIGUOUS = "hand in only the one to be graded"
Files = dict[PurePosixPath, Path | zipfile.Path]  # by their paths within the submission
# A zip with a password raises RuntimeError.
UNREADABLE = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class Submission:
    files: Sources = field(default_factory=dict)  # those that hold exercises
    modules: Sources = field(default_factory=dict)  # that the student added to the package
    problems: dict[str, str] = field(default_factory=dict)  # why a wanted file is not there
    notes: dict[str, str] = field(default_factory=dict)  # for a file of which other copies were passed over
    starters: set[str] = field(default_factory=set)  # that its files say they were made from


def read_submission(path: Path, wanted: Collection[str], handed_out: Collection[str]) -> Submission:
    """Nothing that a student hands in raises an error: it becomes the reason for the lost points."""
    submission = Submission()
    try:
        with python_files(path) as files:
            for file in wanted:
                try:
                    found = locate(file, files)
                    submission.files[file] = read_source(found, files)
                    submission.modules.update(own_modules(found, files, handed_out))
                    submission.starters.update(named_starters(found, files))
                    if others := other_copies(file, found, files):
                        submission.notes[file] = f"{found} was graded, and not {others[0]}; {AMBIGUOUS}"
                except MinnlpError as error:
                    submission.problems[file] = str(error)
    except (*UNREADABLE, MinnlpError) as error:
        cause = error if isinstance(error, MinnlpError) else f"{error}; hand in a folder or a zip"
        return Submission(problems=dict.fromkeys(wanted, f"cannot read {path.name}: {cause}"))
    return submission


def class_members(folder: Path) -> list[Path]:
    """The folders and zips in a class's folder."""
    entries = [entry for entry in sorted(folder.iterdir()) if not is_clutter(entry.name)]
    if others := [entry for entry in entries if not (entry.is_dir() or is_zip(entry))]:
        listed = ", ".join(repr(entry.name) for entry in others)
        warnings.warn(
            f"{folder}: not graded, being neither folders nor zips: {listed}", MinnlpWarning, stacklevel=2
        )
    return [entry for entry in entries if entry not in others]


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "site-packages")


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


@contextmanager
def python_files(path: Path) -> Iterator[Files]:
    if path.is_dir():
        files = sources_among((file.relative_to(path).as_posix(), file) for file in walk(path))
        archives = [] if files else list(filter(is_zip, walk(path)))
        if len(archives) > 1:
            raise MinnlpError(f"it holds several zips; {AMBIGUOUS}")
        with python_files(archives[0]) if archives else nullcontext(files) as found:  # as course sites export
            yield found
    elif path.suffix == ".py":
        yield sources_among([(path.name, path)])
    else:
        with zipfile.ZipFile(path) as archive:  # read in place: no name in it ever becomes a path
            yield sources_among(
                (name.replace("\\", "/"), zipfile.Path(archive, name)) for name in archive.namelist()
            )


def walk(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not is_clutter(name)]
        files = (Path(parent, name) for name in names if not is_clutter(name))
        yield from (file for file in files if file.is_file() and not file.is_symlink())


def sources_among(entries: Iterable[tuple[str, Path | zipfile.Path]]) -> Files:
    named = ((PurePosixPath(name), file) for name, file in entries if name.endswith(".py"))
    kept = ((name, file) for name, file in named if not any(map(is_clutter, name.parts)))
    files = dict(islice(kept, MAX_PYTHON_FILES + 1))
    if len(files) > MAX_PYTHON_FILES:
        raise MinnlpError(f"it has over {MAX_PYTHON_FILES:,} Python files; hand in only {PACKAGE}")
    return files


def locate(wanted: str, files: Files) -> PurePosixPath:
    """The file whose path ends most like the wanted one, wherever the student has put it."""
    parts = PurePosixPath(wanted).parts
    for start in range(len(parts)):
        ending = parts[start:]
        matches = [name for name in files if name.parts[-len(ending) :] == ending]
        if start:  # but not its namesake in another part of a package
            matches = [
                name for name in matches if not {PACKAGE, "minnlp"} & set(name.parts[: -len(ending) - 1])
            ]
        nearest = [name for name in matches if len(name.parts) == min(len(other.parts) for other in matches)]
        if len(nearest) > 1:
            raise MinnlpError(f"both {min(nearest)} and {max(nearest)} were handed in; {AMBIGUOUS}")
        if nearest:
            return nearest[0]
    raise MinnlpError(f"{wanted} was not handed in")


def other_copies(wanted: str, found: PurePosixPath, files: Files) -> list[PurePosixPath]:
    """In a package under another name or further down, or loose at the top."""
    inside = PurePosixPath(wanted).relative_to(PACKAGE)
    return sorted(
        name for name in files if name != found and (name.match(str(inside)) or str(name) == inside.name)
    )


def read_source(name: PurePosixPath, files: Files) -> str:
    with files[name].open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise MinnlpError(f"{name} is over {MAX_FILE_BYTES:,} bytes; hand in only code")
    try:
        return decode_source(content)
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise MinnlpError(f"{name} is not UTF-8 text; save it as UTF-8") from error


def named_starters(found: PurePosixPath, files: Files) -> set[str]:
    """By an exercise's file and by its package, in case the student has deleted the line from one."""
    beside = (folder / PACKAGE_FILE for folder in found.parents)
    return starters_of(read_source(name, files) for name in [found, *beside] if name in files)


def own_modules(found: PurePosixPath, files: Files, handed_out: Collection[str]) -> Sources:
    """New files in the package that holds `found`. They run only if an exercise's file imports them."""
    package = next((folder for folder in found.parents if folder.name == PACKAGE), None)
    inside = {
        str(name.relative_to(package.parent)): name for name in files if package and package in name.parents
    }
    new = [path for path in sorted(inside) if path not in handed_out]
    return {path: read_source(inside[path], files) for path in new[:MAX_OWN_MODULES]}
