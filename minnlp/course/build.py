"""Writing the student's folder, the solution and the autograder."""

import json
import re
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from minnlp.course.assignment import Assignment
from minnlp.course.checker.imports import Sources
from minnlp.course.checker.recording import Recording
from minnlp.course.gradescope import ARCHIVE, KEY
from minnlp.course.grading import FORMAT_VERSION, Key
from minnlp.course.handout import handout, template
from minnlp.course.key import VISIBLE, blanked, make_key, record, verify
from minnlp.course.limits import Limits
from minnlp.course.source import gather, outside_packages, split_at_body
from minnlp.data.files import make_folder
from minnlp.errors import MinnlpError, MinnlpWarning

# Packages that are named unlike their modules.
DISTRIBUTIONS = {"yaml": "pyyaml", "google": "protobuf", "sklearn": "scikit-learn"}
FIGURE, MODEL_ANSWERS = "figure.svg", "ANSWERS.md"
TELLING_LINE = 45  # characters; a shorter line of a solution may stand elsewhere by chance


def build(assignment: Assignment, output: Path, seed: str, limits: Limits, notebook: bool = False) -> None:
    with new_folder(output) as folder:
        key = replace(make_key(assignment, seed), limits=limits)
        visible = record(assignment, key.solution, VISIBLE, with_tapes=True)
        verify(assignment, key.solution, visible)
        shared = checking_files(key.solution, visible) | {"README.md": handout(assignment)}
        shared |= own_files(assignment, FIGURE)
        student = blanked(key.solution, assignment.exercises) | shared
        warn_of_leaks(assignment, key.solution, student)
        solution = key.solution | shared
        if notebook:
            from minnlp.course.notebook import as_notebook, file_stem  # nbformat is slow to import

            name = f"{file_stem(assignment)}.ipynb"
            solution = {name: as_notebook(assignment, student, solution)} | own_files(assignment, FIGURE)
            student = {name: as_notebook(assignment, student, student)}
        write_files(folder / "student", student)
        write_files(folder / "solution", solution | own_files(assignment, MODEL_ANSWERS))
        write_autograder(folder / ARCHIVE, key)


@contextmanager
def new_folder(output: Path) -> Iterator[Path]:
    """Yield a scratch folder, which becomes `output` only if the block succeeds."""
    if output.exists() and (output.is_file() or any(output.iterdir())):
        raise MinnlpError(f"{output}: already holds something; choose a new or empty folder")
    make_folder(output.resolve().parent)
    with tempfile.TemporaryDirectory(dir=output.resolve().parent, prefix=".partial") as scratch:
        yield Path(scratch)
        output.mkdir(exist_ok=True)
        for entry in Path(scratch).iterdir():
            entry.rename(output / entry.name)


def own_files(assignment: Assignment, *files: str) -> Sources:
    """Those of these files that the assignment's folder has."""
    return {file: text for file in files if (text := assignment.text(file))}


def checking_files(solution: Sources, visible: Recording) -> Sources:
    return {
        "checker/recorded.json": json.dumps({"version": FORMAT_VERSION, **vars(visible)}, default=vars),
        "test_exercises.py": template("test_exercises.py.txt"),
        "pytest.ini": template("pytest.ini"),
        "requirements.txt": requirements(outside_packages(solution) | {"pytest"}),
    }


def requirements(modules: set[str]) -> str:
    """A line for each module's package, with the versions that minnlp asks for."""
    declared = {}
    with suppress(metadata.PackageNotFoundError):  # as when it runs from a checkout
        lines = [line for line in metadata.requires("minnlp") or [] if ";" not in line]
        declared = {re.split(r"[^\w-]", line)[0]: line for line in lines}
    names = sorted(DISTRIBUTIONS.get(module, module.replace("_", "-")) for module in modules)
    return "".join(f"{declared.get(name, name)}\n" for name in names)


def warn_of_leaks(assignment: Assignment, solution: Sources, student: Sources) -> None:
    for exercise in assignment.exercises:
        _, body, _ = split_at_body(solution[exercise.path], exercise.name, exercise.file)
        lines = [line.split("#")[0].strip() for line in body.split("\n")]
        for path, text in student.items():
            if leaked := [line for line in lines if len(line) >= TELLING_LINE and line in text]:
                message = f"{path} gives away a line of {exercise.name}: {leaked[0]}"
                warnings.warn(message, MinnlpWarning, stacklevel=2)


def write_files(folder: Path, files: Sources) -> None:
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8", newline="\n")


def write_autograder(path: Path, key: Key) -> None:
    """It brings its own grader and key, so Gradescope needs no minnlp."""
    grader = {f"minnlp/{file}": text for file, text in gather(["course/gradescope.py"]).items()}
    files = grader | {name: template(name) for name in ("setup.sh", "run_autograder")}
    files[KEY] = json.dumps(key.as_json())
    files["requirements.txt"] = requirements(outside_packages(grader | key.solution))
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in files.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3  # Unix, whose permissions these are, even if the teacher is on Windows
            entry.external_attr = (0o100755 if text.startswith("#!") else 0o100644) << 16
            archive.writestr(entry, text, zipfile.ZIP_DEFLATED)
