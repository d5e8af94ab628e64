"""Grading in real processes. BLEU serves for most of it, since it needs no torch."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import psutil
import pytest

from minnlp.cli.main import main
from minnlp.course.checker.imports import importing
from minnlp.course.checker.recording import Exercise
from minnlp.course.checker.workbook import Workbook
from minnlp.course.classes import class_members
from minnlp.course.gradescope import ARCHIVE, read_key
from minnlp.course.grading import grade
from minnlp.course.notebook import exercise_cell
from minnlp.course.source import split_at_body
from minnlp.course.submissions import read_submission
from minnlp.errors import MinnlpWarning
from tests.course.cells import Session
from tests.course.in_process import sources_in

BLEU, NGRAMS = "mynlp/metrics/bleu_score.py", "mynlp/metrics/ngrams.py"
COUNT_NGRAMS = Exercise("metrics/ngrams.py", "count_ngrams", 1)
IN_NGRAMS = {"ngram_totals", "count_ngrams"}


@pytest.fixture
def student(built, tmp_path):
    """Makes a copy of BLEU's solution in the class's folder, with other bodies for some functions."""

    def copy(name, top="", **bodies):
        folder = shutil.copytree(built("numpy_bleu") / "solution", tmp_path / "class" / name)
        for function, body in bodies.items():
            before, _, after = split_at_body((folder / BLEU).read_text(encoding="utf-8"), function, BLEU)
            (folder / BLEU).write_text(f"{before}    {body}{after}", encoding="utf-8")
        with (folder / NGRAMS).open("a", encoding="utf-8") as file:
            file.write(top)
        return folder

    return copy


def graded(capsys, *arguments):
    assert main(["course", "grade", *map(str, arguments), "--json"]) == 0
    return {grade["name"]: grade for grade in json.loads(capsys.readouterr().out)}


def lost(grade):
    """The reason for each exercise that lost points."""
    return {
        mark["name"]: mark["reasons"][0] for mark in grade["exercises"] if mark["score"] < mark["max_score"]
    }


def test_trouble_costs_its_own_points_and_disturbs_nobody(built, student, tmp_path, capsys):
    pid = tmp_path / "pid"
    child = (
        "__import__('subprocess').Popen([__import__('sys').executable, '-c', 'import time; time.sleep(60)'])"
    )
    troubles = {
        "loops": ("while True: print('.' * 1000)", "time limit"),
        "waits": (
            f"child = {child}; open({str(pid)!r}, 'w').write(str(child.pid)); child.wait()",
            "time limit",
        ),
        "exits": ("__import__('sys').exit(0)", "SystemExit"),
        "dies": ("__import__('os')._exit(0)", "ended early"),
        "asks": ("return input()", "EOFError"),
        "endless": ("return __import__('itertools').count()", "wrong in 12 of 12"),
        "imports": (
            "from minnlp.metrics.bleu_score import brevity_penalty as f; return f(1, 2)",
            "may not be used",
        ),
    }
    for name, (body, _) in troubles.items():
        student(name, brevity_penalty=body)
    files = {
        "typo": "def (",
        "quits": "raise SystemExit(0)",
        "hangs": "while True: pass",
        "hf": "import transformers",
    }
    for name, top in files.items():
        student(name, top)
    student("sound")

    limits = "--seconds", 1, "--jobs", 4
    grades = graded(capsys, built("numpy_bleu"), "--class", tmp_path / "class", *limits)
    assert grades["sound"]["score"] == grades["sound"]["max_score"] == 20
    for name, (_, reason) in troubles.items():
        assert grades[name]["score"] == 18, name
        assert reason in lost(grades[name])["brevity_penalty"]
    for name in files:  # the other file imports this one, and still keeps its points
        assert lost(grades[name]).keys() == IN_NGRAMS, name
    assert "SyntaxError" in lost(grades["typo"])["count_ngrams"]
    assert "(ngrams.py, line " in lost(grades["typo"])["count_ngrams"]
    left = int(pid.read_text())
    assert not psutil.pid_exists(left) or psutil.Process(left).status() == psutil.STATUS_ZOMBIE


def test_the_memory_limit_costs_one_exercise(built, student, capsys):
    hoard = "hoard = [b'x' * 10**7 for _ in range(30)]; __import__('time').sleep(60)"
    grades = graded(capsys, built("numpy_bleu"), student("one", geometric_mean=hoard), "--megabytes", 150)
    assert lost(grades["one"]) == {"geometric_mean": "stopped at the memory limit of 150 MB"}


def test_partial_credit_and_a_class_in_one_csv(built, student, tmp_path, capsys):
    student(
        "=SUM(1,2)",
        clipped_matches="return ngrams.sum_by_line(ngrams.in_hypothesis.clip(0, ngrams.in_references[0]))",
    )
    zipped = student("Zoë Ștefan")
    shutil.make_archive(zipped, "zip", zipped.parent, zipped.name)
    shutil.rmtree(zipped)
    (tmp_path / "class/007.zip").write_text("not a zip")
    (tmp_path / "class/empty").mkdir()
    (tmp_path / "class/nested").mkdir()
    shutil.copy(f"{zipped}.zip", tmp_path / "class/nested")
    grades = graded(
        capsys, built("numpy_bleu"), "--class", tmp_path / "class", "--csv", tmp_path / "grades.csv"
    )

    with (tmp_path / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = {row["name"]: row for row in csv.DictReader(file)}
    scores = {name: float(row["score"]) for name, row in rows.items()}
    assert scores == {"007": 0, "'=SUM(1,2)": 19, "Zoë Ștefan": 20, "empty": 0, "nested": 20}
    assert rows["'=SUM(1,2)"]["reasons"].startswith("clipped_matches: wrong in ")
    assert "cases. Expected: With several references" in rows["'=SUM(1,2)"]["reasons"]
    assert (rows["'=SUM(1,2)"]["clipped_matches"], rows["empty"]["clipped_matches"]) == ("1", "0")
    assert "hand in a folder, a zip or a notebook" in rows["007"]["reasons"]
    assert "was not handed in" in rows["empty"]["reasons"]
    (example,) = grades["=SUM(1,2)"]["exercises"][2]["examples"]
    assert [line.split()[0] for line in example.splitlines()] == ["input", "expected", "actual", "so"]


def test_nobody_in_a_class_is_passed_over_in_silence(tmp_path):
    for name in ("ada.zip", "bo.tar.gz", "cy.ZIP", "di.ipynb", "ed.py", ".DS_Store"):
        (tmp_path / name).touch()
    with pytest.warns(MinnlpWarning, match=r"files: 'bo\.tar\.gz'$"), class_members(tmp_path) as members:
        assert [path.name for path in members] == ["ada.zip", "cy.ZIP", "di.ipynb", "ed.py"]


def test_a_second_copy_is_named(built, tmp_path, capsys):
    for copy, part in {"ada/mynlp": "student", "ada/mynlp_final": "solution"}.items():
        shutil.copytree(built("numpy_bleu") / part / "mynlp", tmp_path / copy)
    for copy in ("bo/a_starter/mynlp", "bo/my_work/mynlp"):
        shutil.copytree(built("numpy_bleu") / "student/mynlp", tmp_path / copy)
    assert main(["course", "grade", str(built("numpy_bleu")), "--class", str(tmp_path)]) == 0
    out, err = capsys.readouterr()
    assert f"{NGRAMS} was graded, and not mynlp_final/metrics/ngrams.py" in out
    assert f"both a_starter/{NGRAMS} and my_work/{NGRAMS}" in out
    assert out.count("count_ngrams 0/4") == 2  # once for each student, however many the reasons
    assert "--class" not in out + err
    assert main(["course", "grade", str(built("numpy_bleu")), str(tmp_path / "bo")]) == 0
    assert "--class" in capsys.readouterr().err


def test_an_experiment_reports_a_missing_file_in_one_line(built, tmp_path):
    command = [sys.executable, "-B", built("bleu") / "solution/experiment.py", "nope.txt"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, line.startswith("error: nope.txt")) == (1, True)


def test_only_source_files_are_taken(built, student, tmp_path):
    folder = student(
        "one",
        geometric_mean="return 1.0",
        closest_length="from mynlp.mine import near; return near(hypothesis_length, reference_lengths)",
    )
    (folder / "mynlp/mine.py").write_text(
        "def near(n, lengths): return sorted(sorted(lengths), key=lambda x: abs(x - n))[0]"
    )
    for file in (
        "conftest.py",
        "checks.py",
        "sitecustomize.py",
        "checker/judge.py",
        "mynlp/metrics/corpus.py",
    ):
        (folder / file).write_text("raise SystemExit('this file was run')")
    result = grade(read_key(built("numpy_bleu") / ARCHIVE), folder, "one")
    assert [mark.name for mark in result.exercises if mark.reasons] == ["geometric_mean"]


@pytest.mark.parametrize(
    "names",
    [
        ["ngrams.py"],
        [
            "hw 1/mynlp/metrics/ngrams.py",
            "__MACOSX/hw 1/mynlp/metrics/ngrams.py",
            "hw 1/old/mynlp/metrics/ngrams.py",
        ],
        ["hw\\mynlp\\metrics\\ngrams.py", "ngrams.py"],
        ["metrics/ngrams.py", ".venv/ngrams.py", "mynlp/classification/ngrams.py"],
    ],
)
def test_a_file_is_found_however_it_was_packed_and_saved(names, tmp_path):
    with zipfile.ZipFile(tmp_path / "one.zip", "w") as archive:
        for name in names:
            archive.writestr(name, "\ufeffword = 'ș'\r\n" if name == names[0] else "another file")
    assert read_submission(tmp_path / "one.zip", [COUNT_NGRAMS], {}).files == {NGRAMS: "word = 'ș'\n"}


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({f"a/{NGRAMS}": "", f"b/{NGRAMS}": ""}, "hand in only the one"),
        ({NGRAMS: "#" * 2_000_000}, "over 1,000,000 bytes"),
        ({NGRAMS: "x = 1".encode("utf-16")}, "save it as UTF-8"),
        ({"mynlp/classification/ngrams.py": ""}, "was not handed in"),
        ({f"{number}.py": "" for number in range(2001)}, "over 2,000 Python files"),
    ],
)
def test_a_file_that_cannot_be_used_is_a_reason(files, problem, tmp_path):
    with zipfile.ZipFile(tmp_path / "one.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    submission = read_submission(tmp_path / "one.zip", [COUNT_NGRAMS], {})
    assert not submission.files
    assert problem in submission.problems[NGRAMS]


def without_minnlp(tmp_path):
    """An environment in which minnlp cannot be imported from where it is installed."""
    (tmp_path / "blocked").mkdir()
    (tmp_path / "blocked/minnlp.py").write_text("raise ImportError('minnlp is not installed')")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    extra = {"PYTHONPATH": str(tmp_path / "blocked"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PATH": path}
    return {name: value for name, value in os.environ.items() if not name.startswith("PYTEST")} | extra


def run_autograder(build, tmp_path, files):
    """Its results, in the folders that Gradescope makes."""
    root = tmp_path / "autograder"
    with zipfile.ZipFile(build / ARCHIVE) as archive:
        archive.extractall(root / "source")
        for script in ("setup.sh", "run_autograder"):
            assert archive.getinfo(script).external_attr >> 16 & 0o111
            assert subprocess.run(["bash", "-n", root / "source" / script]).returncode == 0
    Path(shutil.copy(root / "source/run_autograder", root)).chmod(0o755)
    (root / "results").mkdir()
    (root / "submission").mkdir()
    for name, text in files.items():
        (root / "submission" / name).write_text(text, encoding="utf-8")
    subprocess.run([root / "run_autograder"], cwd=root, env=without_minnlp(tmp_path), check=True)
    return json.loads((root / "results/results.json").read_bytes())


@pytest.mark.skipif(os.name == "nt", reason="Gradescope runs Linux")
def test_the_autograder_runs_in_gradescopes_layout(built, tmp_path):
    model = (built("attention") / "solution/mynlp/t5/model.py").read_text(encoding="utf-8")
    greedy = (built("attention") / "solution/mynlp/decoding/naive.py").read_text(encoding="utf-8")
    wrong = {"model.py": model.replace("softmax(-1)", "softmax(-2)"), "naive.py": greedy}
    results = run_autograder(built("attention"), tmp_path, wrong)
    assert results["score"] == sum(test["score"] for test in results["tests"]) == 18
    assert sum(test["max_score"] for test in results["tests"]) == 20
    assert results["output_format"] == results["test_output_format"] == "text"
    (failed,) = [test for test in results["tests"] if test["score"] < test["max_score"]]
    assert failed["name"] == "DotProduct.forward"
    assert "softmax-over-queries" in failed["output"]
    assert "tensor(" not in failed["output"]
    assert {"torch", "psutil"} <= set(
        (tmp_path / "autograder/source/requirements.txt").read_text().replace(">", " ").split()
    )


def test_a_notebooks_checks_see_code_that_is_written_after_the_first_check(
    built, tmp_path, monkeypatch, capsys
):
    """The checker's own model is made of the student's classes, so it must not be kept."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    folder, session = shutil.copytree(built("attention") / "student", tmp_path / "files"), Session()
    monkeypatch.syspath_prepend(folder)
    with importing({"mynlp/unused.py": "", "checker/unused.py": ""}):  # so both are forgotten afterwards
        workbook = Workbook(folder, session.names)
        session.names |= {"exercise": workbook.exercise, "check": workbook.check}
        exercise = workbook.named("T5.encoder_states")
        for part in ("student", "solution"):
            session.run(exercise_cell(exercise, sources_in(built("attention") / part)).source)
    before, after = capsys.readouterr().out.splitlines()
    assert "is not written yet" in before and re.search(r"passes (\d) of \1", after)


def test_a_student_runs_plain_pytest_without_minnlp(built, tmp_path):
    folder = shutil.copytree(built("numpy_bleu") / "student", tmp_path / "work")
    text = (folder / BLEU).read_text(encoding="utf-8")
    bodies = {
        "closest_length": "return min(reference_lengths, key=lambda n: abs(n - hypothesis_length))",
        "geometric_mean": "return math.prod(values) ** (1 / len(values)) if values else 0",
    }
    for name, body in bodies.items():
        text = text.replace(f'raise NotImplementedError("{name} is not written yet")', body)
    (folder / BLEU).write_text(text, encoding="utf-8")
    command = [sys.executable, "-m", "pytest"]
    shown = subprocess.run(
        command, cwd=folder, env=without_minnlp(tmp_path), capture_output=True, text=True
    ).stdout
    assert "13 failed, 1 passed" in shown
    assert "known bug: first-wins-a-tie" in shown
    for line in (
        "input     reference_lengths = [",
        "expected  ",
        "actual    ",
        "Bleu.count is not written yet",
    ):
        assert f"\n{line}" in shown
