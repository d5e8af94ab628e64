"""Tries a check on many cases and shrinks the first failure, with Hypothesis."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random
from typing import TYPE_CHECKING, Any, TypeAlias

from torch import nn

from minnlp.errors import require
from minnlp.testing.case import Case

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

MOST_SHRINKS = 200  # further calls of the user's function, once a case has failed
Cases: TypeAlias = "Case | SearchStrategy[Case]"
Judge = Callable[[Case], bool]  # raises AssertionError, or returns whether it forgave a near-tie


@dataclass(frozen=True)
class Passed:
    """What a check did, if it found no fault.

    Attributes:
        cases: How many different cases it tried.
        near_ties: In how many of them an output differed, but was forgiven as a near-tie.
    """

    cases: int
    near_ties: int


class Mismatch(AssertionError):
    """A check failed. The message explains the smallest failing case that was found.

    Attributes:
        case: That case.
    """

    def __init__(self, finding: str, case: Case) -> None:
        super().__init__(finding, case)
        self.case = case

    def __str__(self) -> str:
        return f"{self.args[0]}\nThe case: {self.case!r}"


def call(function: Callable[[Case], Any], case: Case) -> Any:
    """The function gets its own copy of the case, so it may change the model or the sources."""
    try:
        return function(replace(case, sources=[list(source) for source in case.sources]))
    except Exception as error:
        raise AssertionError(f"Your function raised {type(error).__name__}: {error}") from error


def check_options(function: object, examples: int, seed: int, tolerance: float) -> None:
    takes_a_case = callable(function) and not isinstance(function, nn.Module)
    require(
        {
            "give a function that takes a case and runs your code on case.model": takes_a_case,
            "examples must be a whole number above 0": isinstance(examples, int) and examples > 0,
            "seed must be a whole number": isinstance(seed, int),
            "tolerance must be a number, 0 or above": isinstance(tolerance, int | float) and tolerance >= 0,
        }
    )


def choose_cases(cases: "Cases | None", batched: bool, choices: dict[str, Any]) -> "SearchStrategy[Case]":
    # Hypothesis is imported only when a check runs, so that `minnlp verify` does not wait for it.
    from hypothesis import strategies as st

    from minnlp.testing import strategies

    require(
        {
            "cases must be a Case or a strategy of them": isinstance(cases, Case | st.SearchStrategy | None),
            "give cases or settings, not both": cases is None or not choices,
        }
    )
    if cases is None:
        return strategies.cases(batched=batched, **choices)
    return st.just(cases) if isinstance(cases, Case) else cases


def try_cases(judge: Judge, cases: "SearchStrategy[Case]", examples: int, seed: int) -> Passed:
    import hypothesis

    # Each case is judged once. So a function that is not deterministic still gets its first failure shown.
    verdicts: dict[str, bool | AssertionError] = {}
    shrinks_left: int | None = None

    def fails(case: Case) -> bool:
        nonlocal shrinks_left
        key = repr(case)
        if key not in verdicts and shrinks_left != 0:
            shrinks_left = shrinks_left and shrinks_left - 1
            try:
                verdicts[key] = judge(case)
            except AssertionError as failure:
                verdicts[key] = failure
                shrinks_left = MOST_SHRINKS if shrinks_left is None else shrinks_left
        return isinstance(verdicts.get(key), AssertionError)

    settings = hypothesis.settings(
        max_examples=examples,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        deadline=None,
        database=None,
    )
    try:
        smallest = hypothesis.find(cases, fails, settings=settings, random=Random(seed))
    except hypothesis.errors.NoSuchExample:
        return Passed(len(verdicts), near_ties=sum(verdict is True for verdict in verdicts.values()))
    failure = verdicts[repr(smallest)]
    raise Mismatch(str(failure), smallest) from getattr(failure, "__cause__", None)
