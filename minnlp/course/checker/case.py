"""What a check is written with.

A check is a function that draws a random input from a `Case`, runs one exercise on it, and returns the
result. It never says what the result should be: that is recorded from the library.
"""

import inspect
import math
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from minnlp.course.checker.values import arrays_in, encode, show

CASES = 12  # of each check; it passes only if all of them do


class Case(random.Random):
    """Python's generator, unlike torch's, gives the same numbers on every machine."""

    def __init__(self, seed: str, number: int) -> None:
        super().__init__(f"{seed} {number}")
        self.number = number  # from 0; a check takes turns by it, so that every seed meets every edge
        self.inputs: dict[str, str] = {}

    def turn(self, *choices: Any) -> Any:
        """Each choice in turn, case by case."""
        return choices[self.number % len(choices)]

    def size(self, least: int) -> int:
        """The first cases are the smallest, since a failure shows the first that fails."""
        return least + self.randint(0, self.number // 3)

    def real(self, low: float = -1.0, high: float = 1.0) -> float:
        return round(self.uniform(low, high), 2)

    def integers(self, count: int, low: int, high: int) -> list[int]:
        return [self.randint(low, high) for _ in range(count)]

    def given(self, /, **inputs: Any) -> None:
        """Note inputs, to be shown if the case fails."""
        self.inputs |= {name: show(encode(value)) for name, value in inputs.items()}

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call a function, and note its arguments under their names."""
        self.given(**by_name(function, arguments))
        return function(*arguments)

    def call_pure(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Like `call`, for a function that must leave its tensors and arrays as they are."""
        with unchanged(**by_name(function, arguments)):
            return self.call(function, *arguments)


def by_name(function: Callable[..., Any], arguments: tuple[Any, ...]) -> dict[str, Any]:
    return dict(zip(inspect.signature(function).parameters, arguments, strict=False))


def demand(holds: object, fault: str) -> None:
    """Fail the case, for a rule that the result does not show. Students read `fault`, in grading too."""
    if not holds:
        raise AssertionError(fault)


@contextmanager
def unchanged(**inputs: Any) -> Iterator[None]:
    """The block must not write to any tensor or array in these inputs."""
    before = [(name, array, array.tolist()) for name, value in inputs.items() for array in arrays_in(value)]
    yield
    for name, array, numbers in before:
        demand(
            array.tolist() == numbers, f"{name} was changed in place; leave it as it is, or work on a copy"
        )


Check = Callable[[Case], object]


def check(exercise: str, weight: float = 1) -> Callable[[Check], Check]:
    """Marks a check of the named exercise. Its docstring tells the student what it looks for.

    An exercise's checks share its points in proportion to their weights.
    """
    if not (isinstance(weight, int | float) and 0 < weight < math.inf):
        raise ValueError(f"a check of {exercise} has the weight {weight!r}, which is not a number above 0")

    def mark(function: Check) -> Check:
        vars(function).update(exercise=exercise, weight=weight)
        return function

    return mark
