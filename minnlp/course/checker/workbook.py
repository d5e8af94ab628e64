"""`exercise` and `check`, which an assignment's notebook calls."""

import json
import re
import sys
import warnings
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from minnlp.course.checker.cells import Cells
from minnlp.course.checker.imports import importing, refusing
from minnlp.course.checker.judge import CHECKS, judge_alone
from minnlp.course.checker.recording import PACKAGE, Exercise, Recording
from minnlp.course.checker.stand_ins import definition

PACKAGES = (PACKAGE, "checker")  # both are imported anew after each change, since one imports the other
PLACE = re.compile(r"\((\w+\.py), line (\d+)\)")  # as a failure names it


class Workbook:
    def __init__(self, folder: Path, namespace: dict[str, Any]) -> None:
        """`folder` holds the starter's files, just unpacked. `namespace` is the notebook's."""
        self.folder, self.namespace = folder, namespace
        self.recording = Recording.from_json(json.loads((folder / "checker/recorded.json").read_bytes()))
        paths = [
            folder / f"{CHECKS}.py",
            *(path for name in PACKAGES for path in (folder / name).rglob("*.py")),
        ]
        self.given = {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in paths}
        self.sources = self.given
        sys.dont_write_bytecode = True  # Python would miss an edit that keeps a file's size and second
        warnings.filterwarnings("ignore", "IProgress not found")  # tqdm then draws its bar as text

    def save(self) -> None:
        """Write the cells that have been run into the files, which the next import then reads."""
        history = self.namespace["get_ipython"]().history_manager.input_hist_raw
        files = Cells(history, self.recording.exercises).files(self.given)
        self.sources = self.given | files
        for path, text in files.items():
            (self.folder / path).write_text(text, encoding="utf-8")
        for name in [name for name in sys.modules if name.partition(".")[0] in PACKAGES]:
            del sys.modules[name]

    def exercise(self, name: str) -> Callable[[object], Any]:
        """Marks a function as the answer to an exercise, and lends the notebook the names in its file."""
        exercise = self.named(name)
        self.save()
        names = vars(import_module(exercise.module))
        ours = ("_", "exercise", "check")
        self.namespace.update({key: value for key, value in names.items() if not key.startswith(ours)})
        return lambda _: definition(exercise)[2]

    def check(self, name: str | None = None) -> None:
        """Run one exercise's checks and explain each failure. Without a name, sum up all the exercises."""
        self.save()
        for exercise in [self.named(name)] if name else self.recording.exercises:
            checks = self.recording.checks_of(exercise)
            with refusing(self.recording.forbidden), importing(self.sources):
                verdicts = [(expected, judge_alone(self.recording, expected)) for expected in checks]
            failures = [(expected, failure) for expected, failure in verdicts if failure]
            if failures and failures[0][1].reason == f"{exercise.name} is not written yet":
                print(failures[0][1].reason)
                continue
            print(f"{exercise.name} passes {len(checks) - len(failures)} of {len(checks)} checks")
            for expected, failure in failures if name else []:
                reason = PLACE.sub(self.quote, failure.reason)
                print(f"\n{reason}\nExpected: {expected.about}\n{failure.example}")

    def quote(self, place: re.Match[str]) -> str:
        """The line itself, since a cell numbers its lines differently from the file."""
        texts = [text for path, text in self.sources.items() if path.endswith(f"/{place[1]}")]
        if len(texts) != 1:
            return place[0]
        lines = texts[0].split("\n")
        return f"(at `{lines[int(place[2]) - 1].strip()}`)"

    def named(self, name: str) -> Exercise:
        exercises = {exercise.name: exercise for exercise in self.recording.exercises}
        if name not in exercises:
            raise ValueError(f"there is no exercise {name}; choose from {', '.join(exercises)}")
        return exercises[name]
