"""An assignment is a folder: assignment.toml and checks.py, and perhaps handout.md and experiment.py."""

import difflib
import math
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from minnlp.course.bugs import Bug, catalogue
from minnlp.course.checker.recording import Exercise
from minnlp.course.source import LIBRARY
from minnlp.data.text import read_lines
from minnlp.errors import MinnlpError, UsageError

FOLDER = Path(__file__).parent / "assignments"
BUILT_IN = (
    "bleu",
    "classifier",
    "training",
    "tagger",
    "tokenizer",
    "attention",
    "cache",
    "beam",
    "internals",
    "pretraining",
)
DECLARATION = "assignment.toml"
KEYS = {"title": str, "forbidden": list, "withheld": list, "exercises": dict, "bugs": dict}
ALWAYS_FORBIDDEN = ["minnlp", "transformers", "sacrebleu"]


@dataclass(frozen=True)
class Assignment:
    folder: Path
    title: str
    exercises: list[Exercise]
    forbidden: list[str]
    bugs: list[Bug]
    withheld: tuple[str, ...] = ()  # files, folders and "file:function"s that students do not get
    is_partial: bool = False  # some of the declared exercises are handed out solved

    @property
    def points(self) -> float:
        return sum(exercise.points for exercise in self.exercises)

    def text(self, file: str) -> str:
        """One of its files; empty if it has none."""
        path = self.folder / file
        return read_text(path) if path.exists() else ""

    def bugs_of(self, exercise: Exercise) -> list[Bug]:
        return [bug for bug in self.bugs if (bug.file, bug.function) == (exercise.file, exercise.name)]

    def pick(self, points: Mapping[str, float | None]) -> "Assignment":
        """Only these exercises; the rest are given to the student. None keeps an exercise's points."""
        known = [exercise.name for exercise in self.exercises]
        for name, value in points.items():
            if name not in known:
                raise UsageError(f"{self.folder.name} has no exercise {name}; choose from {', '.join(known)}")
            if value is not None and not is_points(value):
                raise UsageError(f"{name} has {value} points; give a number above 0")
        picked = [exercise for exercise in self.exercises if exercise.name in points]
        exercises = [replace(one, points=points[one.name] or one.points) for one in picked]
        return replace(self, exercises=exercises, is_partial=len(picked) < len(known))


def load_assignment(name: str | Path) -> Assignment:
    """A built-in assignment by its name, or a teacher's by its folder or declaration."""
    path = FOLDER / name if name in BUILT_IN else Path(name)
    path = path if path.is_file() else path / DECLARATION
    if not path.is_file():
        near = difflib.get_close_matches(str(name), BUILT_IN, 1) or BUILT_IN
        raise UsageError(
            f"there is no assignment {name}; give {', '.join(near)}, or a folder with {DECLARATION}"
        )
    declared = read_declaration(path)
    exercises = [read_exercise(place, points, path) for place, points in declared["exercises"].items()]
    if len({exercise.name for exercise in exercises}) < len(exercises):
        raise MinnlpError(f"{path}: two exercises have the same function name; leave one out")
    bugs = [read_bug(name, entry, exercises, path) for name, entry in declared.get("bugs", {}).items()]
    forbidden = [*ALWAYS_FORBIDDEN, *map(str, declared.get("forbidden", []))]
    folder = path.resolve().parent
    withheld = tuple(read_withheld(str(place), exercises, path) for place in declared.get("withheld", []))
    title = declared.get("title", folder.name)
    return Assignment(folder, title, exercises, forbidden, catalogue() + bugs, withheld)


def read_text(path: Path) -> str:
    return "".join(f"{line}\n" for line in read_lines(path))


def read_declaration(path: Path) -> dict[str, Any]:
    try:
        declared = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise MinnlpError(f"{path}: not valid TOML ({error}); fix that line") from error
    for key, value in declared.items():
        if not isinstance(value, KEYS.get(key, ())):
            raise MinnlpError(
                f'{path}: cannot use {key}; give title = "...", forbidden = [...], withheld = [...], '
                "[exercises] or [bugs]"
            )
    if not declared.get("exercises"):
        raise MinnlpError(f'{path}: no exercises; under [exercises], add lines such as "t5/batch.py:pad" = 2')
    return declared


def read_exercise(place: str, points: object, path: Path) -> Exercise:
    file, _, name = place.partition(":")
    if not (name and isinstance(points, int | float) and is_points(points)):
        raise MinnlpError(f'{path}: cannot use the exercise {place}; write it as "t5/batch.py:pad" = 2')
    return Exercise(file, name, points)


def read_withheld(place: str, exercises: list[Exercise], path: Path) -> str:
    """A misspelt name would withhold nothing, and so give an answer away."""
    is_exercise = any(f"{one.file}:{one.name}".startswith(place) for one in exercises)
    if is_exercise or not (LIBRARY / place.partition(":")[0]).exists():
        raise MinnlpError(f"{path}: cannot withhold {place}; give a part of minnlp that holds no exercise")
    return place


def read_bug(name: str, entry: object, exercises: list[Exercise], path: Path) -> Bug:
    types = {key: type(value) for key, value in entry.items()} if isinstance(entry, dict) else None
    if not isinstance(entry, dict) or types != dict.fromkeys(["at", "right", "wrong", "says"], str):
        raise MinnlpError(f"{path}: cannot use the bug {name}; give it the strings at, right, wrong and says")
    if entry["at"] not in [f"{exercise.file}:{exercise.name}" for exercise in exercises]:
        raise MinnlpError(f"{path}: the bug {name} is at no exercise; write `at` as under [exercises]")
    return Bug(name, **entry)


def is_points(value: float) -> bool:
    return 0 < value < math.inf
