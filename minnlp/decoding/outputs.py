"""What decoding hands back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

Progress = Callable[[float], object]  # told what further share of the work is done


@dataclass(frozen=True)
class Output:
    """One result of `generate`."""

    text: str
    ids: list[int]  # no start token; with the end token, if it finished
    score: float | None  # log-probability / len(ids) ** length_penalty; None if scores=False
    finished: bool  # False if the limit cut it off
    alternatives: tuple["Output", ...] = ()  # the runners-up, if n_best > 1


class Token(NamedTuple):
    """One token from `stream` or `force`."""

    id: int
    text: str
    log_probability: float
