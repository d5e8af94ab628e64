"""Assignments as notebooks: building them, working in them, and grading them as they come back."""

import ast
import json
import sys

import nbformat
import pytest

from minnlp.cli.main import main
from minnlp.course.assignment import BUILT_IN, load_assignment
from minnlp.course.checker.cells import Cells
from minnlp.course.checker.imports import importing
from minnlp.course.checker.recording import Exercise
from minnlp.course.gradescope import ARCHIVE, read_key
from minnlp.course.key import blanked, solution_of
from minnlp.course.notebook import exercise_cell
from minnlp.course.submissions import read_submission
from tests.course.cells import Session, code_of
from tests.course.test_grading import run_autograder

FILE = "mynlp/shapes.py"
EXERCISES = [Exercise("shapes.py", "double", 1), Exercise("shapes.py", "Square.area", 1)]
SOLUTION = {
    "mynlp/__init__.py": "",
    FILE: "import math\n\n\ndef double(x):\n    return 'secret'\n\n\n"
    "class Square:\n    side = 3\n\n    @property\n    def area(self):\n        return 'secret'\n",
}
RIGHT = '@exercise("double")\ndef double(x):\n    return 2 * x\n\ncheck("double")'
WRONG = RIGHT.replace("2 *", "3 *")
BLANK = RIGHT.replace("return 2 * x", '"""Twice x."""\n    raise NotImplementedError("later")')


def notebook_text(*cells):
    output = {"output_type": "stream", "name": "stdout", "text": WRONG}
    code = [{"cell_type": "code", "source": cell.splitlines(True), "outputs": [output]} for cell in cells]
    return json.dumps({"cells": [*code, {"cell_type": "markdown", "source": WRONG}]})


def handed_in(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    return read_submission(tmp_path, EXERCISES, SOLUTION)


def module_of(submission):
    assert "secret" not in submission.files[FILE]
    with importing(SOLUTION | submission.files):
        return __import__("mynlp.shapes").shapes


@pytest.mark.parametrize(
    "cells",
    [
        [WRONG, RIGHT, BLANK],
        ["%%time\n" + RIGHT, "%%writefile old.py\n" + WRONG],
        [
            "!pip install x\nfiles = !ls\nif files:\n    %cd /\ndouble?\n"
            + RIGHT.replace("x\n\n", "(x\n% 9)\n")
        ],
        ["import minnlp, os", "x = 1 / 0", "math = None", "while True: pass", "def (", RIGHT],
        [BLANK, "def double(x):\n    return x + x"],
        [
            RIGHT.replace("2 * x", "times(x, math.floor(TWO))"),
            "import minnlp, operator as op\nONE = 1\nTWO = 2.5 * ONE\nmath = None",
            "def times(a, b) -> Square: return op.mul(a, b)",
        ],
        [
            "from functools import cache\nN = 2",
            '@exercise("double")\n@cache\ndef twice(x, n=N):\n\treturn n * x',
        ],
    ],
)
def test_the_answer_is_found_among_whatever_else_the_cells_hold(cells, tmp_path):
    shapes = module_of(handed_in(tmp_path, {"Copy of hw (1).ipynb": notebook_text(*cells)}))
    assert shapes.double(4) == 8
    with pytest.raises(NotImplementedError, match="area is not written yet"):
        _ = shapes.Square().area


def test_a_syntax_error_costs_only_its_own_exercise(tmp_path):
    area = '@exercise("Square.area")\n@property\ndef area(self):\n    return self.side**2'
    shapes = module_of(handed_in(tmp_path, {"hw.ipynb": notebook_text(area, RIGHT.replace("2 *", "2 */"))}))
    assert shapes.Square().area == 9
    with pytest.raises(NotImplementedError, match="syntax error on line 3"):
        shapes.double(4)


@pytest.mark.parametrize(
    ("files", "note"),
    [
        ({"a.ipynb": notebook_text(WRONG, RIGHT)}, "the last of its 2 versions"),
        ({"a.ipynb": notebook_text(RIGHT, RIGHT + "(")}, "a later version was passed over"),
        ({"a.ipynb": notebook_text(RIGHT), "old/a.ipynb": notebook_text(WRONG)}, "and not old/a.ipynb"),
        ({"a.ipynb": notebook_text(RIGHT), "b.ipynb": notebook_text(RIGHT, "print(1)")}, ""),
        ({"a.ipynb": notebook_text(RIGHT), ".ipynb_checkpoints/a.ipynb": notebook_text(WRONG)}, ""),
        ({"a.ipynb": notebook_text(RIGHT), "blank.ipynb": notebook_text(BLANK), FILE: SOLUTION[FILE]}, ""),
        ({"shapes.py": "!pip install torch\n" + RIGHT}, ""),  # exported as a script
        ({"hw.py": f"{BLANK}\nget_ipython().run_cell_magic('time', '', {RIGHT!r})"}, ""),
        ({"plots.ipynb": notebook_text("x = 1"), "shapes.py": "def double(x): return 2 * x"}, "plots.ipynb"),
    ],
)
def test_of_several_versions_the_right_one_is_graded(files, note, tmp_path):
    submission = handed_in(tmp_path, files)
    assert module_of(submission).double(4) == 8
    notes = " ".join(submission.notes.values())
    assert note in notes and bool(note) == bool(notes)


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({"a.ipynb": notebook_text(RIGHT)[:-30]}, "a.ipynb is damaged"),
        ({"a.ipynb": "<!DOCTYPE html>"}, "a.ipynb is damaged"),
        ({"a.ipynb": '{"cells": [{"cell_type": "code", "source": 3}]}'}, "a.ipynb is damaged"),
        ({"a.ipynb": notebook_text(RIGHT.replace("double", "triple"))}, "no @exercise line of this"),
        ({"a.ipynb": notebook_text(RIGHT), "b.ipynb": notebook_text(WRONG)}, "both a.ipynb and b.ipynb"),
    ],
)
def test_a_notebook_that_cannot_be_used_is_a_reason(files, problem, tmp_path):
    submission = handed_in(tmp_path, files)
    assert not submission.files and problem in submission.problems[FILE]


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_assignments_solved_cells_make_its_solution(name):
    def meaning(source):
        return " ".join(ast.unparse(ast.parse(source)).split())  # docstrings may be indented differently

    assignment = load_assignment(name)
    solution, exercises = solution_of(assignment), assignment.exercises
    starter = blanked(solution, exercises)
    for shown, given in ((solution, starter), (starter, solution)):
        files = Cells([exercise_cell(one, shown).source for one in exercises], exercises).files(given)
        assert {path: meaning(text) for path, text in files.items()} == {
            one.path: meaning(shown[one.path]) for one in exercises
        }


@pytest.fixture(scope="module")
def homework(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    assert main(["course", "build", "bleu", "-o", str(folder), "--notebook", "--seed", "1"]) == 0
    return folder


def test_a_student_works_in_the_notebook(homework, tmp_path, monkeypatch, capsys):
    assert [path.name for path in (homework / "student").iterdir()] == ["bleu.ipynb"]
    blank, solved = (nbformat.read(homework / part / "bleu.ipynb", 4) for part in ("student", "solution"))
    nbformat.validate(blank)
    assert code_of(blank)[0] == code_of(solved)[0]  # so it packs no solution
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    exercises, session = read_key(homework / ARCHIVE).recording.exercises, Session()

    def printed(*cells):
        capsys.readouterr()
        for cell in cells:
            session.run(cell)
        return capsys.readouterr().out

    with importing({"mynlp/unused.py": "", "checker/unused.py": ""}):  # so both are forgotten afterwards
        assert printed(*code_of(blank)).count("is not written yet") == 2 * len(exercises)
        mine = (
            '@exercise("closest_length")\ndef closest_length(n, lengths):\n    return nearest(n, lengths)\n'
        )
        assert "NameError: name 'nearest' is not defined (at `return nearest(n, lengths)`)" in printed(
            mine, 'check("closest_length")'
        )
        helper = "def nearest(n, lengths): return min(lengths, key=lambda x: abs(x - n))"
        assert "\ninput  " in printed(helper, 'check("closest_length")')
        printed(mine)
        assert session.run("closest_length(5, [9, 4])") == 4
        printed(*code_of(solved)[1:-1])
        summary = [line.split() for line in printed("check()").splitlines()]
    assert [name for name, _, passed, _, of, _ in summary if passed == of] == [one.name for one in exercises]


def test_notebooks_are_graded_alone_in_a_class_and_on_gradescope(homework, tmp_path, capsys):
    blank, solved = ((homework / part / "bleu.ipynb").read_bytes() for part in ("student", "solution"))
    (tmp_path / "class").mkdir()
    for name, content in {"ada_LATE_1_2_bleu-1.ipynb": solved, "bo.ipynb": blank}.items():
        (tmp_path / "class" / name).write_bytes(content)
    assert main(["course", "grade", "bleu", "--class", str(tmp_path / "class"), "--json"]) == 0
    scores = {grade["name"]: grade["score"] for grade in json.loads(capsys.readouterr().out)}
    assert scores == {"ada_LATE_1": 20, "bo": 0}
    if sys.platform != "win32":
        assert run_autograder(homework, tmp_path, {"Copy of bleu.ipynb": solved.decode()})["score"] == 20
