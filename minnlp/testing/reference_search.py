"""The search that a decoder is compared with. It has no cache and no batch, and remembers every step."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

from minnlp.decoding.beam import BeamSearch
from minnlp.decoding.constraints import constrain
from minnlp.decoding.search import Hypothesis
from minnlp.testing.case import Case
from minnlp.testing.searches import make_searches

Ids = tuple[int, ...]


class Step(NamedTuple):
    candidates: list[Hypothesis]  # every live hypothesis with every next token, likeliest first
    unfinished: list[Hypothesis]  # those of them that have not ended; the first K go on
    pool: list[Hypothesis]  # the best that have finished so far


class ReferenceSearch:
    """minnlp's own `Search` and `BeamSearch` make its choices. It is tested against transformers."""

    @torch.no_grad()
    def __init__(self, case: Case, source: Sequence[int]) -> None:
        self.case = case
        self.search = search = make_searches([source], **case.settings)[0]
        self._encoded = case.model.encode(torch.tensor([source]), torch.ones(1, len(source)))
        self._known: dict[Ids, list[float]] = {}
        self.steps: list[Step] = []
        while live := search.live:
            rows = self._next_log_probabilities([ids for ids, _ in live])
            options = [sorted(enumerate(row), key=lambda option: option[1], reverse=True) for row in rows]
            candidates = [
                Hypothesis((*ids, token), so_far + log_probability)
                for (ids, so_far), row in zip(live, options, strict=True)
                for token, log_probability in row
            ]
            candidates.sort(key=lambda candidate: candidate.log_probability, reverse=True)
            search.advance(options)
            unfinished = [candidate for candidate in candidates if not search.has_ended(candidate)]
            self.steps.append(Step(candidates, unfinished, list(search.finished)))
        self.best = search.finished[0]

    @torch.no_grad()
    def _next_log_probabilities(self, prefixes: list[Ids]) -> list[list[float]]:
        model, settings, end = self.case.model, self.search.settings, self.case.end
        histories = [(self.case.start, *ids) for ids in prefixes]
        logits = model.logits(model.decode(torch.tensor(histories), self._encoded))[:, -1]
        if settings.beams > 1:  # as in transformers, beams constrain log-probabilities, and one path logits
            rows = constrain(logits.log_softmax(-1), histories, settings, end).tolist()
        else:
            rows = constrain(logits, histories, settings, end).log_softmax(-1).tolist()
        self._known.update(zip(prefixes, rows, strict=True))
        return rows

    def log_probability(self, token: int, after: Ids) -> float:
        if after not in self._known:
            self._next_log_probabilities([after])
        return self._known[after][token]

    def hypothesis(self, ids: Ids) -> Hypothesis:
        """Any ids, with the log-probability that the reference gives them."""
        return Hypothesis(ids, sum(self.log_probability(token, ids[:at]) for at, token in enumerate(ids)))

    def could_round_to(self, ids: Ids, tolerance: float) -> bool:
        """Whether a sound decoder might give these other ids, because a choice was a near-tie."""
        if isinstance(self.search, BeamSearch):
            # Written so that two forbidden candidates, whose gap is NaN, count as tied too.
            return not all(gap >= tolerance for gap in self._beam_gaps(self.search))
        at = shared_length(ids, self.best.ids)
        theirs, ours = (self.log_probability(each[at], ids[:at]) for each in (ids, self.best.ids))
        return not ours - theirs >= tolerance

    def _beam_gaps(self, search: BeamSearch) -> Iterator[float]:
        """How close each choice was: who may finish, who goes on, whether to stop, and who wins."""
        settings, beams = search.settings, self.case.beams
        for candidates, unfinished, pool in self.steps:
            for ranked in (candidates, unfinished):
                if len(ranked) > beams:
                    yield ranked[beams - 1].log_probability - ranked[beams].log_probability
            if unfinished and len(pool) == beams and settings.early_stopping is not True:
                yield abs(self.hope(unfinished[0]) - search.score(pool[-1]))
        if len(search.finished) > 1:
            yield search.score(self.best) - search.score(search.finished[1])

    def hope(self, live: Hypothesis) -> float:
        """The score that `BeamSearch.should_stop` expects a live hypothesis to reach at best."""
        case = self.case
        may_grow = case.early_stopping == "never" and case.length_penalty > 0
        return (
            live.log_probability / (case.max_new_tokens if may_grow else len(live.ids)) ** case.length_penalty
        )


def shared_length(first: Ids, second: Ids) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(first), len(second)))
