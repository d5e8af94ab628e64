"""The autograder as Gradescope runs it, from the folder that holds source/, submission/ and results/.

https://gradescope-autograders.readthedocs.io/en/latest/specs/
"""

import json
import zipfile
from pathlib import Path
from typing import Any

from minnlp.course.grading import Grade, Key, grade
from minnlp.data.files import read_json, write_json
from minnlp.errors import MinnlpError

ARCHIVE, KEY = "gradescope.zip", "key.json"


def results(graded: Grade) -> dict[str, Any]:
    """results.json. Students see it at once and may submit again, so it shows no held-back case."""
    tests = [
        {
            "name": mark.name,
            "score": mark.score,
            "max_score": mark.max_score,
            "output": "\n".join(mark.reasons) or "All checks passed.",
        }
        for mark in graded.exercises
    ]
    formats = dict.fromkeys(["output_format", "test_output_format", "test_name_format"], "text")
    output = "Graded on other cases than those you were given. Run your own checks to see inputs and results."
    return {"score": graded.score, "output": output, **formats, "stdout_visibility": "hidden", "tests": tests}


def read_key(archive: Path) -> Key:
    try:
        with zipfile.ZipFile(archive) as opened:
            return Key.from_json(json.loads(opened.read(KEY)), archive)
    except (zipfile.BadZipFile, KeyError, ValueError) as error:
        raise MinnlpError(
            f"{archive}: not an autograder from `minnlp course build`; build it again"
        ) from error


if __name__ == "__main__":
    key_file = Path("source", KEY)
    graded = grade(Key.from_json(read_json(key_file), key_file), Path("submission"), "submission")
    Path("results").mkdir(exist_ok=True)
    write_json(Path("results", "results.json"), results(graded))
