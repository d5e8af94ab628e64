"""A class as Canvas exports it. The names follow lib/content_zipper.rb in Canvas's source."""

import io
import zipfile

import pytest

from minnlp.course.checker.recording import Exercise
from minnlp.course.classes import class_members
from minnlp.course.submissions import read_submission
from minnlp.errors import MinnlpError, MinnlpWarning

EXERCISES = [Exercise("decoding/naive.py", "search", 1), Exercise("metrics/naive.py", "bleu", 1)]
SEARCH, BLEU, OLD_BLEU = "def search(): ...\n", "def bleu(): ...\n", "def bleu(): return 'old'\n"
BOTH = {"mynlp/decoding/naive.py": SEARCH, "mynlp/metrics/naive.py": BLEU}


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def read_class(tmp_path, files):
    (tmp_path / "submissions.zip").write_bytes(zipped(files))
    with class_members(tmp_path / "submissions.zip") as members:
        return {member.name: read_submission(member, EXERCISES, {}) for member in members}


def test_each_students_files_are_put_together(tmp_path):
    uploads = {
        "byronada_11_901_naive.py": SEARCH,
        "byronada_11_902_naive-1.py": BLEU,
        "byronada_12_903_mynlp.zip": zipped(BOTH),  # a namesake
        "byronada_12_904_experiment.py": "print(1)",
        "ștefanzoë_LATE_13_905_naive (2).py": SEARCH,
        "ștefanzoë_LATE_13_906_hw_3_1_final.PY": BLEU,
        "team_2b_14_907_naive-0f8fad5b-d9cb-469f-a165-70867728950e.py": SEARCH,
        "team_2b_14_908_mynlp.zip": zipped(BOTH),
        "anon_12345_909_work.zip": zipped(BOTH),
        "LATE_anon_x7Kq2_910_work.zip": zipped(BOTH),
    }
    with pytest.warns(MinnlpWarning, match="901_naive.py: counts only for exercises that the later"):
        read = read_class(tmp_path, uploads)
    students = ["LATE_anon_x7Kq2", "anon_12345", "byronada_11", "byronada_12", "team_2b_14"]
    assert {name: one.files for name, one in read.items()} == dict.fromkeys(
        [*students, "ștefanzoë_LATE_13"], BOTH
    )


def test_the_later_of_two_attempts_counts_and_the_earlier_is_named(tmp_path):
    uploads = {"ada_11_999_naive.py": OLD_BLEU, "ada_LATE_11_1000_naive-1.py": BLEU}
    with pytest.warns(MinnlpWarning, match="ada_11_999_naive.py"):
        read = read_class(tmp_path, uploads)
    assert list(read) == ["ada_LATE_11"]
    assert read["ada_LATE_11"].files["mynlp/metrics/naive.py"] == BLEU


def test_a_student_with_no_code_gets_a_reason(tmp_path):
    with pytest.warns(MinnlpWarning, match="'ada_11_5_report.pdf', 'bo_LATE_12_text.html'"):
        read = read_class(tmp_path, {"ada_11_5_report.pdf": "", "bo_LATE_12_text.html": ""})
    reasons = {name: one.problems["mynlp/metrics/naive.py"].split(", ")[1] for name, one in read.items()}
    assert reasons == {"ada_11": "only report.pdf", "bo_LATE_12": "only text.html"}


def test_a_zip_that_is_passed_over_is_named(tmp_path):
    uploads = {
        "ada_11_1_naive.py": BLEU,
        "ada_11_2_damaged.zip": "no zip",
        "bo_12_3_first.zip": zipped(BOTH),
        "bo_12_4_second.zip": zipped(BOTH),
    }
    ada, bo = read_class(tmp_path, uploads).values()
    assert ada.files and "damaged.zip was not graded" in ada.notes["mynlp/decoding/naive.py"]
    assert not bo.files and "both first.zip/mynlp" in bo.problems["mynlp/decoding/naive.py"]


def test_a_class_that_is_no_zip_gets_one_line(tmp_path):
    (tmp_path / "class.zip").write_text("no zip")
    with pytest.raises(MinnlpError, match="cannot unzip"), class_members(tmp_path / "class.zip"):
        pass
