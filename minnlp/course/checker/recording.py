"""What the library did on an assignment's checks."""

from dataclasses import dataclass, field
from typing import Any

PACKAGE = "mynlp"  # the student's copy of the library
Answer = dict[str, Any]  # {"value": encoded} or {"error": text}


@dataclass(frozen=True)
class Exercise:
    file: str  # within the package: "t5/model.py"
    name: str  # "RMSNorm.forward"
    points: float

    @property
    def path(self) -> str:
        return f"{PACKAGE}/{self.file}"

    @property
    def module(self) -> str:
        return self.path.removesuffix(".py").replace("/", ".")


@dataclass(frozen=True)
class Expected:
    """One check's recording."""

    exercise: str
    check: str
    about: str
    inputs: list[dict[str, str]]  # by case
    answers: list[Answer]  # by case
    calls: list[dict[str, Any]]  # to other exercises, with what they returned
    bugs: dict[str, list[Answer]] = field(default_factory=dict)  # a known bug, in words → its answers
    weight: float = 1  # against the exercise's other checks; builds of minnlp 0.2.0 store none


@dataclass(frozen=True)
class Recording:
    seed: str
    forbidden: list[str]  # packages that may not be imported
    exercises: list[Exercise]
    checks: list[Expected]

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Recording":
        exercises = [Exercise(**exercise) for exercise in stored["exercises"]]
        checks = [Expected(**check) for check in stored["checks"]]
        return cls(stored["seed"], stored["forbidden"], exercises, checks)

    def checks_of(self, exercise: Exercise) -> list[Expected]:
        return [check for check in self.checks if check.exercise == exercise.name]

    def others(self, name: str) -> list[Exercise]:
        return [exercise for exercise in self.exercises if exercise.name != name]
