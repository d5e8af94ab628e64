"""Picking exercises, declaring an assignment, and setting each student a bug."""

import csv
import json
import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch
from safetensors import safe_open

from minnlp.cli.main import main
from minnlp.course.assignment import BUILT_IN, FOLDER
from minnlp.course.build import write_files
from minnlp.course.checker.imports import importing
from minnlp.course.gradescope import ARCHIVE, read_key
from minnlp.course.grading import OTHER_STARTER
from minnlp.course.key import blanked
from minnlp.course.starter import PACKAGE_FILE, stamped, starters_of
from minnlp.course.submissions import read_submission
from tests.course.in_process import losers, sources_in, visible_failures, visible_recording

GUIDE = (Path(__file__).parents[2] / "docs/teaching.md").read_text(encoding="utf-8")


def course(*arguments):
    return main(["course", *map(str, arguments)])


@pytest.fixture
def declared(tmp_path):
    """The guide's own example of a teacher's assignment."""
    (tmp_path / "mine").mkdir()
    for kind, file in (("toml", "assignment.toml"), ("python", "checks.py")):
        (text,) = re.findall(f"```{kind}\n(.*?)```", GUIDE, re.DOTALL)
        (tmp_path / "mine" / file).write_text(text, encoding="utf-8-sig", newline="\r\n")  # as Notepad saves
    return tmp_path / "mine"


def test_list(capsys):
    assert course("list", "--json") == 0
    listed = json.loads(capsys.readouterr().out)
    assert [one["name"] for one in listed] == list(BUILT_IN)
    assert all(f"| `{one['name']}` |" in GUIDE for one in listed)


@pytest.mark.parametrize("name", [*BUILT_IN, "hunt"])
def test_every_assignment_has_its_answers_and_its_figure(name):
    answers, handout = ((FOLDER / name / file).read_text("utf-8") for file in ("ANSWERS.md", "handout.md"))
    assert "## Rubric" in answers and "](figure.svg)" in handout
    assert ElementTree.parse(FOLDER / name / "figure.svg").getroot().tag.endswith("svg")


def test_a_teacher_picks_exercises_and_points(tmp_path, capsys):
    picks = "--exercise", "brevity_penalty=7.5", "--exercise", "smoothed_bleu"
    assert course("build", "bleu", "-o", tmp_path / "hw", *picks) == 0
    starter = "".join(sources_in(tmp_path / "hw/student/mynlp").values())
    assert re.findall(r'"(\S+) is not written', starter) == ["brevity_penalty", "smoothed_bleu"]
    handout = (tmp_path / "hw/student/README.md").read_text(encoding="utf-8")
    assert re.findall(r"### `(\S+)` \((\S+)", handout) == [("brevity_penalty", "7.5"), ("smoothed_bleu", "3")]
    assert "the rest is given:** `brevity_penalty`, `smoothed_bleu`." in handout
    capsys.readouterr()
    for name in ([tmp_path / "hw"], ["bleu", *picks]):
        assert course("grade", name[0], tmp_path / "hw/solution", tmp_path / "hw/student", *name[1:]) == 0
        assert "solution: 10.5 of 10.5\nstudent: 0 of 10.5\n" in capsys.readouterr().out


def test_a_folder_comes_before_the_built_in_assignment_of_its_name(declared, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert course("build", "bleu", "-o", "bleu", "--exercise", "precision=7") == 0
    assert course("grade", "bleu", "bleu/solution") == 0
    assert "solution: 7 of 7" in capsys.readouterr().out
    declared.rename("beam")
    assert course("build", "beam", "-o", "hw") == 0
    assert [one.name for one in read_key(Path("hw", ARCHIVE)).recording.exercises] == ["shift_right"]


def test_the_seed_fixes_the_held_back_cases_and_stays_out_of_the_students_folder(declared, tmp_path):
    for folder, seed in {
        "a": ["--seed", "swordfish"],
        "b": ["--seed", "swordfish"],
        "c": [],
        "d": [],
    }.items():
        assert course("build", declared, "-o", tmp_path / folder, *seed) == 0
    a, b, c, d = (read_key(tmp_path / folder / ARCHIVE).recording.checks for folder in "abcd")
    assert a == b != c != d
    assert not any(b"swordfish" in file.read_bytes() for file in (tmp_path / "a/student").rglob("*.*"))


def test_a_teacher_declares_an_assignment(declared, tmp_path):
    assert course("build", declared, "-o", tmp_path / "hw") == 0
    key, solution = read_key(tmp_path / "hw" / ARCHIVE), sources_in(tmp_path / "hw/solution")
    assert not losers(key, solution)
    assert losers(key, sources_in(tmp_path / "hw/student")).keys() == {"shift_right"}
    wrong = solution | {"mynlp/t5/batch.py": solution["mynlp/t5/batch.py"].replace("(1, 0)", "(0, 1)")}
    (failure,) = visible_failures(visible_recording(tmp_path / "hw"), wrong)["shift_right"]
    assert "known bug: start-at-the-end" in failure.reason


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("assignment.toml", "[exercises]", "[exercises", "not valid TOML"),
        ("assignment.toml", "[exercises]", "[exercise]", "cannot use exercise"),
        ("assignment.toml", '" = 5', '" = -5', "cannot use the exercise"),
        ("assignment.toml", "t5/batch.py", "t5/bach.py", "has no file t5/bach.py"),
        ("assignment.toml", 'at = "t5/batch', 'at = "t5/model', "is at no exercise"),
        ("assignment.toml", "says =", "hint =", "cannot use the bug"),
        ("assignment.toml", '"(1, 0)"', '"(2, 0)"', "should stand once"),
        ("checks.py", '@check("shift_right")', "", "add a function marked"),
        ("checks.py", "return case", "return 1 or case", "same result in every case"),
        ("checks.py", "return case", "return case.random() or case", "passes without shift_right"),
        ("checks.py", "return case", "return __import__('random').random() or case", "fails alone"),
        ("checks.py", "return case", "return nothing and case", "NameError"),
        ("checks.py", "return case", "return return case", "checks.py, line"),
        ("checks.py", "import Case", "import Kase", "ImportError"),
    ],
)
def test_a_faulty_declaration_gets_one_line(declared, tmp_path, capsys, file, old, new, message):
    (declared / file).write_bytes((declared / file).read_bytes().replace(old.encode(), new.encode()))
    assert course("build", declared, "-o", tmp_path / "hw", "--seed", 1) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "hw").exists()


def test_the_figure_is_for_everyone_and_the_answers_are_for_the_teacher(declared, tmp_path):
    (declared / "figure.svg").write_text("<svg/>\n")
    (declared / "ANSWERS.md").write_text("Rosebud\n")
    assert course("build", declared, "-o", tmp_path / "hw") == 0
    assert [path.parent.name for path in sorted(tmp_path.glob("hw/*/figure.svg"))] == ["solution", "student"]
    telling = [path for path in tmp_path.glob("hw/*/**/*.*") if b"Rosebud" in path.read_bytes()]
    assert telling == [tmp_path / "hw/solution/ANSWERS.md"]
    with zipfile.ZipFile(tmp_path / "hw" / ARCHIVE) as archive:
        assert not any(b"Rosebud" in archive.read(name) for name in archive.namelist())


def test_a_solution_in_the_handout_is_reported(declared, tmp_path, capsys):
    (declared / "handout.md").write_text(
        (Path(__file__).parents[2] / "minnlp/t5/batch.py").read_text("utf-8"), "utf-8"
    )
    assert course("build", declared, "-o", tmp_path / "hw") == 0
    assert "README.md gives away a line of shift_right" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("build blue -o new", 2, "give bleu"),
        ("build bleu -o new --exercise penalty", 2, "choose from ngrams"),
        ("build bleu -o new --exercise precision=lots", 2, "should be a number"),
        ("build bleu -o new --exercise precision=0", 2, "above 0"),
        ("build bleu -o .", 1, "already holds something"),
        ("grade bleu", 2, "nothing to grade"),
        ("grade bleu nobody", 1, "no such folder"),
        ("grade bleu . --seconds 0", 2, "above 0"),
        ("grade bleu . --csv no/grades.csv", 1, "no such folder"),
        ("bug roster.txt -o new", 1, "line 3"),
    ],
)
def test_mistakes(arguments, status, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("roster.txt").write_text("Ada Byron\n\nada byron\n")
    assert course(*arguments.split(), "--seed", 1) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert [path.name for path in tmp_path.iterdir()] == ["roster.txt"]


def test_each_student_gets_a_bug_that_a_trace_locates(tmp_path):
    names = ["Ada", "../Bo", "=Cy", "Zoë Ș", "Eve"]
    (tmp_path / "roster.txt").write_text("\n".join(names), encoding="utf-8-sig")
    assert course("bug", tmp_path / "roster.txt", "-o", tmp_path / "hunt", "--seed", "swordfish") == 0
    with (tmp_path / "hunt/answers.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["folder"] for row in rows] == ["ada", "bo", "cy", "zoë-ș", "eve"]
    assert len({row["bug"] for row in rows}) > 2
    key = read_key(tmp_path / "hunt" / ARCHIVE)
    assert not losers(key, key.solution)

    for row in rows:
        folder = tmp_path / "hunt/students" / row["folder"]
        sources = sources_in(folder)
        assert losers(key, sources)["T5.forward"].score == 0
        with importing(sources), safe_open(folder / "reference.safetensors", "pt") as file:
            _, mine = __import__("experiment").traced(file.metadata()["seed"])
            differing = [
                name for name in mine if not torch.allclose(mine[name], file.get_tensor(name), atol=1e-4)
            ]
        assert differing[0] == row["first value that differs"]
        everything = b"".join(path.read_bytes() for path in folder.rglob("*.*"))
        assert not [
            secret
            for secret in (row["bug"], row["what is wrong"], "swordfish")
            if secret.encode() in everything
        ]


def test_work_on_the_last_releases_starter_gets_its_grade_or_a_line_that_says_why_not(
    built, tmp_path, capsys
):
    """0.2.0 built the stored archive with `course build bleu --exercise geometric_mean`."""
    archive = Path(__file__).with_name("release_bleu.zip")
    key = read_key(archive)
    write_files(tmp_path / "right", key.solution)
    write_files(tmp_path / "blank", blanked(key.solution, key.recording.exercises))
    copied = Path(__file__).with_name("numpy_bleu")

    assert course("grade", archive, tmp_path / "right", tmp_path / "blank") == 0
    out = capsys.readouterr().out
    assert "right: 1 of 1\nblank: 0 of 1\n" in out and OTHER_STARTER not in out
    assert course("grade", copied, tmp_path / "right", "--exercise", "geometric_mean", "--seed", 1) == 0
    assert capsys.readouterr().out == "right: 1 of 1\n"

    assert course("grade", "bleu", tmp_path / "right", "--seed", 1, "--csv", tmp_path / "grades.csv") == 1
    out, err = capsys.readouterr()
    (line,) = err.splitlines()
    assert "right: not marked as made from this version's starter" in line and "course grade DIR" in line
    assert not out and not (tmp_path / "grades.csv").exists()

    assert course("grade", built("bleu"), tmp_path / "blank") == 0
    assert OTHER_STARTER in capsys.readouterr().out


def test_a_starter_names_its_source_in_each_exercise_and_in_the_package(built, tmp_path):
    key = read_key(built("bleu") / ARCHIVE)
    exercises, own = key.recording.exercises, starters_of(key.solution.values())
    path = exercises[0].path
    write_files(tmp_path / "alone", {Path(path).name: key.solution[path]})
    write_files(tmp_path / "rewritten", key.solution | {path: "pass"})
    for folder in ("alone", "rewritten"):
        assert read_submission(tmp_path / folder, exercises[:1], key.solution).starters == own != set()

    one, other = (
        {PACKAGE_FILE: "", "mynlp/given.py": text} for text in ("def tap(): ...", "def hook(): ...")
    )
    assert starters_of(stamped(one, []).values()) != starters_of(stamped(other, []).values())
