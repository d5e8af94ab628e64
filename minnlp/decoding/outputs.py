"""What decoding hands back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

Progress = Callable[[float], object]  # is told what further share of the work has been done


@dataclass(frozen=True)
class Output:
    """One result of `generate`.

    Attributes:
        text: The output as text. A character that the vocabulary lacks shows as `<unk>`.
        ids: Its tokens, without the start token, and with the end token if it finished.
        score: Its log-probability divided by `len(ids) ** length_penalty`. None if `scores=False`.
        finished: False if `max_new_tokens` cut it off.
        alternatives: The runners-up of beam search, if `n_best` is above 1.
    """

    text: str
    ids: list[int]
    score: float | None
    finished: bool
    alternatives: tuple["Output", ...] = ()


class Token(NamedTuple):
    """One token from `stream` or `force`. Joined together, the tokens' texts are the output's text."""

    id: int
    text: str
    log_probability: float
