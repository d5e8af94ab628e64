"""An assignment as one notebook: its handout, a cell for each exercise, and the rest packed in a cell."""

import ast
import base64
import io
import re
import textwrap
import zipfile
from collections.abc import Iterator
from typing import Any

from nbformat import v4, writes

from minnlp.course.assignment import Assignment
from minnlp.course.checker.cells import first_line, place_of
from minnlp.course.checker.imports import Sources
from minnlp.course.checker.recording import PACKAGE, Exercise
from minnlp.course.handout import template
from minnlp.course.source import for_students, read_library, student_path
from minnlp.course.starter import LINE, starters_of

RUNNER = ("course/checker/cells.py", "course/checker/workbook.py")
FOR_FOLDERS = ("README.md", "test_exercises.py", "pytest.ini")
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
HEADING = re.compile(r"^(?=##+ )", re.MULTILINE)
COMMAND = "python experiment.py"


def as_notebook(assignment: Assignment, starter: Sources, answers: Sources) -> str:
    """`starter` is the student's folder, and `answers` has the files that the exercises' cells show."""
    starter_line = LINE.format(*starters_of(starter.values()))
    notebook = v4.new_notebook(
        cells=list(cells_of(assignment, starter, answers, starter_line)),
        metadata={"kernelspec": KERNEL, "language_info": {"name": "python"}, "minnlp": starter_line},
    )
    return numbered(notebook)


def numbered(notebook: Any) -> str:
    """Its JSON. The cells' ids would be random, and so differ from one build to the next."""
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
    return writes(notebook) + "\n"


def file_stem(assignment: Assignment) -> str:
    return re.sub(r"[^\w-]+", "-", assignment.folder.name).strip("-") or "assignment"


def cells_of(assignment: Assignment, starter: Sources, answers: Sources, starter_line: str) -> Iterator[Any]:
    folder, run = f"{file_stem(assignment)}-files", f"%run {file_stem(assignment)}-files/experiment.py"
    handout = with_figure(starter["README.md"], starter.get("figure.svg", "")).replace(COMMAND, run)
    handout = handout.replace(f"python -m {PACKAGE}.", f"%run -m {PACKAGE}.")
    waiting = list(assignment.exercises)
    for section in HEADING.split(handout):
        if section.startswith("## How to work\n"):
            yield v4.new_markdown_cell(how_to_work(assignment, folder))
            yield setup_cell(starter, folder, starter_line)
            continue
        yield v4.new_markdown_cell(section.strip())
        for exercise in [one for one in waiting if section.startswith(f"### `{one.name}`")]:
            waiting.remove(exercise)
            yield exercise_cell(exercise, answers)
        if commands := re.findall(rf"^ +({re.escape(run)}.*)", section, re.MULTILINE):
            lines = ["Once all the exercises pass, take the # off a command to run it.", *commands]
            yield v4.new_code_cell("\n".join(f"# {line}" for line in lines))
            yield v4.new_markdown_cell("*Write your answers to the questions in this cell.*")
    for exercise in waiting:  # the handout has no section for these
        yield v4.new_markdown_cell(f"### `{exercise.name}` (in `{exercise.path}`)")
        yield exercise_cell(exercise, answers)
    yield v4.new_markdown_cell("## Before you hand in\n\nRestart, run all the cells, and read this summary.")
    yield v4.new_code_cell("check()")


def with_figure(handout: str, figure: str) -> str:
    """The picture goes into the text, so that it shows before any cell has run."""
    address = f"data:image/svg+xml;base64,{base64.b64encode(figure.encode()).decode()}"
    return handout.replace("](figure.svg)", f"]({address})")


def how_to_work(assignment: Assignment, folder: str) -> str:
    rows = "\n".join(f"| `{one.name}` | {one.points:g} |" for one in assignment.exercises)
    return template("notebook_working.md").format(
        folder=folder, rows=rows, points=assignment.points, forbidden=", ".join(assignment.forbidden)
    )


def setup_cell(starter: Sources, folder: str, starter_line: str) -> Any:
    files = {path: text for path, text in starter.items() if path not in FOR_FOLDERS}
    files |= {student_path(file): for_students(read_library(file)) for file in RUNNER}
    files["requirements.txt"] = files["requirements.txt"].replace("pytest\n", "")
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, text in files.items():
            archive.writestr(zipfile.ZipInfo(path), text, zipfile.ZIP_DEFLATED)
    source = template("notebook_setup.py.txt").format(
        starter=starter_line, folder=folder, packed=base64.b64encode(packed.getvalue()).decode()
    )
    folded = {"cellView": "form", "jupyter": {"source_hidden": True}}  # in Colab, and in Jupyter
    return v4.new_code_cell(source.strip(), metadata=folded)


def exercise_cell(exercise: Exercise, answers: Sources) -> Any:
    source = answers[exercise.path]
    place = place_of(exercise, ast.parse(source))
    function = textwrap.dedent("\n".join(source.split("\n")[first_line(place) - 1 : place.end_lineno]))
    return v4.new_code_cell(f'@exercise("{exercise.name}")\n{function}\n\n\ncheck("{exercise.name}")')
