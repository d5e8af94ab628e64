"""Taking a student's code for the exercises, and nothing else, from their files or their notebook."""

import json
import re
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from minnlp.course.checker.cells import MARK, Cells, own_name
from minnlp.course.checker.imports import Sources
from minnlp.course.checker.recording import PACKAGE, Exercise
from minnlp.course.handed_in import (
    AMBIGUOUS,
    UNREADABLE,
    Files,
    ending_in,
    files_of,
    outside_package,
    read_source,
    topmost,
    unzipped,
)
from minnlp.course.starter import PACKAGE_FILE, starters_of
from minnlp.errors import MinnlpError

MAX_NOTEBOOK_BYTES = 50_000_000  # most of it is outputs
MAX_CELL_CHARACTERS = 5_000_000  # in all; the setup cell has the starter packed in it
MAX_OWN_MODULES = 50
MAX_NAMED = 5  # files, in a reason


@dataclass(frozen=True)
class Submission:
    files: Sources = field(default_factory=dict)  # those that hold exercises
    modules: Sources = field(default_factory=dict)  # that the student added to the package
    problems: dict[str, str] = field(default_factory=dict)  # why a wanted file is not there
    notes: dict[str, str] = field(default_factory=dict)  # what was passed over, by file or by exercise
    starters: set[str] = field(default_factory=set)  # that its files say they were made from
    has_package: bool = False  # as work on another starter has, even if its exercises are in other files


def read_submission(path: Path, exercises: Sequence[Exercise], solution: Sources) -> Submission:
    """Nothing that a student hands in raises an error: it becomes the reason for the lost points."""
    readings, archives = [], {}
    try:
        files = files_of(path)
        archives = ending_in(".zip", files)
        readings.append(from_files(files, exercises, solution))
        if archives and readings[0].problems:
            with ExitStack() as open_archives:
                loose = {name: file for name, file in files.items() if name not in archives}
                readings.append(from_files(loose | unzipped(files, open_archives), exercises, solution))
    except (*UNREADABLE, MinnlpError, MemoryError) as error:  # Python's parser raises that on deep nesting
        cause = error if isinstance(error, MinnlpError) else f"{error}; hand in a folder, a zip or a notebook"
        problems = {exercise.path: f"cannot read {path.name}: {cause}" for exercise in exercises}
        readings.append(Submission(problems=problems))
    loose_only, best = readings[0], readings[-1]
    if archives and loose_only.files and len(loose_only.files) >= len(best.files):
        for exercise in exercises:
            loose_only.notes.setdefault(exercise.path, f"{min(archives)} was not graded; {AMBIGUOUS}")
        return loose_only
    return best


def from_files(files: Files, exercises: Sequence[Exercise], solution: Sources) -> Submission:
    """A notebook with work in it comes first, since the files beside it are those that it unpacked."""
    notebooks, faults = read_notebooks(files, exercises)
    if written := [name for name, (cells, _) in notebooks.items() if has_work(cells)]:
        return from_notebooks({name: notebooks[name] for name in written}, solution)
    others = {name: file for name, file in files.items() if name not in notebooks}
    submission = from_modules(others, exercises, solution)
    if notebooks and not submission.files:
        return from_notebooks(notebooks, solution)
    for exercise in exercises if faults else []:
        (submission.notes if submission.files else submission.problems)[exercise.path] = faults[0]
    return submission


# Notebooks

Notebooks = dict[PurePosixPath, tuple[Cells, set[str]]]  # each one's code, and the starters that it names


def read_notebooks(files: Files, exercises: Sequence[Exercise]) -> tuple[Notebooks, list[str]]:
    """Those that mark one of these exercises, and the reasons why any others cannot be read."""
    notebooks, faults, names = {}, [], {exercise.name for exercise in exercises}
    scripts = outside_package(ending_in(".py", files))  # Colab and Jupyter can export a notebook as one
    for name in sorted([*ending_in(".ipynb", files), *scripts]):
        try:
            text = read_source(name, files, MAX_NOTEBOOK_BYTES)
            cells = [text] if name in scripts else code_cells(text, name)
            if sum(map(len, cells)) > MAX_CELL_CHARACTERS:
                raise MinnlpError(f"{name} has over {MAX_CELL_CHARACTERS:,} characters of code; remove some")
            if any(names.intersection(MARK.findall(cell)) for cell in cells):
                notebooks[name] = Cells(cells, exercises), starters_of([text])
            elif name not in scripts:
                raise MinnlpError(f"{name} has no @exercise line of this assignment; hand in its notebook")
        except MinnlpError as error:
            faults += [] if name in scripts else [str(error)]
    return notebooks, faults


def code_cells(text: str, name: PurePosixPath) -> list[str]:
    """A cell's source is a string or a list of lines. Outputs are never looked at."""
    try:
        return ["".join(cell["source"]) for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        cause = error if isinstance(error, ValueError) else "it has no list of cells"
        raise MinnlpError(f"{name} is damaged ({cause}); save or download the notebook again") from error


def has_work(cells: Cells) -> bool:
    return bool(cells.faults) or any(map(cells.function, cells.exercises))


def from_notebooks(notebooks: Notebooks, solution: Sources) -> Submission:
    versions = {name: cells.files(solution) for name, (cells, _) in notebooks.items()}
    deepest_first = sorted(versions, key=lambda name: -len(name.parts))
    different = {frozenset(versions[name].items()): name for name in deepest_first}  # equal copies count once
    chosen = topmost(list(different.values()))
    cells, starters = notebooks[chosen]
    notes = {
        name: f"the last of its {len(found)} versions in {chosen} was graded"
        for name, found in cells.versions.items()
        if len(found) > 1
    }
    notes |= {
        name: f"a later version was passed over: {cells.faults[name]}"
        for name in cells.faults.keys() & cells.versions.keys()
    }
    if others := sorted(set(different.values()) - {chosen}):
        notes |= dict.fromkeys(versions[chosen], f"{chosen} was graded, and not {others[0]}; {AMBIGUOUS}")
    return Submission(versions[chosen], notes=notes, starters=starters)


# Python files


def from_modules(files: Files, exercises: Sequence[Exercise], handed_out: Collection[str]) -> Submission:
    given = [path for path in handed_out if not path.startswith(f"{PACKAGE}/")]  # such as the checks
    sources = {
        name: file for name, file in ending_in(".py", files).items() if not any(map(name.match, given))
    }
    packages = [name for name in sources if name.match(PACKAGE_FILE)]
    submission = Submission(has_package=bool(packages))
    for path in {exercise.path for exercise in exercises}:
        try:
            found = locate(path, exercises, sources)
            if not found:
                raise MinnlpError(f"{path} was not handed in{what_there_is(files)}")
            submission.files[path] = read_source(found, sources)
            submission.modules.update(own_modules(found, sources, handed_out))
            submission.starters.update(named_starters(found, sources))
            if others := other_copies(path, found, sources):
                submission.notes[path] = f"{found} was graded, and not {others[0]}; {AMBIGUOUS}"
        except MinnlpError as error:
            submission.problems[path] = str(error)
    if not submission.files:
        submission.starters.update(starters_of(read_source(name, sources) for name in packages))
    return submission


def locate(wanted: str, exercises: Sequence[Exercise], files: Files) -> PurePosixPath | None:
    """The file whose path ends most like the wanted one, or else a renamed one that has its functions."""
    parts = PurePosixPath(wanted).parts
    for start in range(len(parts)):
        ending = parts[start:]
        matches = [name for name in files if name.parts[-len(ending) :] == ending]
        if start:  # but not its namesake in another part of a package
            matches = [
                name for name in matches if not {PACKAGE, "minnlp"} & set(name.parts[: -len(ending) - 1])
            ]
        if len(ending) == 1:
            matches = by_content(wanted, matches, exercises, files)
        if matches:
            return topmost(matches)
    return None


def by_content(
    wanted: str, namesakes: list[PurePosixPath], exercises: Sequence[Exercise], files: Files
) -> list[PurePosixPath]:
    """A loose file's name may have been changed, and may be that of two files with exercises."""
    functions = {own_name(one) for one in exercises if one.path == wanted}
    for candidates in (namesakes, outside_package(files)):
        if found := [name for name in candidates if functions <= functions_in(name, files)]:
            return found
    rivals = {one.path for one in exercises if PurePosixPath(one.path).name == PurePosixPath(wanted).name}
    return [name for name in namesakes if len(rivals) == 1 or functions & functions_in(name, files)]


def functions_in(name: PurePosixPath, files: Files) -> set[str]:
    with suppress(MinnlpError):
        return set(re.findall(r"\bdef (\w+)", read_source(name, files)))
    return set()


def what_there_is(files: Files) -> str:
    return f", only {', '.join(sorted(map(str, files)))}" if 0 < len(files) <= MAX_NAMED else ""


def other_copies(wanted: str, found: PurePosixPath, files: Files) -> list[PurePosixPath]:
    """In a package under another name or further down, or loose at the top."""
    inside = PurePosixPath(wanted).relative_to(PACKAGE)
    return sorted(
        name for name in files if name != found and (name.match(str(inside)) or str(name) == inside.name)
    )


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
