"""The search for one input's output. It sees no tensors: only which tokens may come next, and how likely.

`Search` follows one path. That is greedy decoding if it is offered the likeliest token, and sampling if
it is offered a random one. `BeamSearch`, in beam.py, follows several.
"""

from collections.abc import Sequence
from typing import NamedTuple

from minnlp.decoding.settings import Settings

Options = Sequence[tuple[int, float]]  # next tokens for one hypothesis, with their log-probabilities


class Hypothesis(NamedTuple):
    ids: tuple[int, ...] = ()  # without the start token
    log_probability: float = 0.0


class Search:
    def __init__(self, source: Sequence[int], settings: Settings, end: int, number: int = 0) -> None:
        self.source, self.settings, self.end = source, settings, end
        self.number = number  # this input's place in the job, which seeds its samples
        self.limit = settings.limit(len(source))
        self.restart()

    def restart(self) -> None:
        self.live = [Hypothesis()]  # each is one row of the decoder's batch; empty once the search is over
        self.finished: list[Hypothesis] = []  # best first

    def score(self, hypothesis: Hypothesis) -> float:
        """Every token lowers the log-probability, so long outputs need dividing by their length."""
        return hypothesis.log_probability / len(hypothesis.ids) ** self.settings.length_penalty

    def has_ended(self, hypothesis: Hypothesis) -> bool:
        ends = self.settings.end_ids or [self.end]
        return hypothesis.ids[-1] in ends or len(hypothesis.ids) == self.limit

    def advance(self, options: Sequence[Options]) -> list[int]:
        """Take one step. Return, for each hypothesis now live, the index of the one that it grew from."""
        (ids, so_far), (token, log_probability) = self.live[0], options[0][0]
        grown = Hypothesis((*ids, token), so_far + log_probability)
        if self.has_ended(grown):
            self.live, self.finished = [], [grown]
            return []
        self.live = [grown]
        return [0]
