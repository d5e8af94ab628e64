"""Beam search for one input, with the same results as transformers.

Keep the K likeliest unfinished outputs. Grow each by a token, and keep the K likeliest of those.
Outputs that end move to a pool of the K best, where they compete by score per token.
"""

from collections.abc import Sequence

from minnlp.decoding.search import Hypothesis, Options, Search


class BeamSearch(Search):
    def advance(self, options: Sequence[Options]) -> list[int]:
        """`options` holds each live hypothesis's likeliest next tokens: `settings.candidates`, usually 2K."""
        beams = self.settings.beams
        candidates = [
            (hypothesis.log_probability + log_probability, parent, token)
            for parent, hypothesis in enumerate(self.live)
            for token, log_probability in options[parent]
        ]
        candidates.sort(key=lambda candidate: candidate[0], reverse=True)

        # With one end token each beam has one way to end, so the best 2K always hold K that go on.
        live: list[Hypothesis] = []
        parents: list[int] = []
        for rank, (log_probability, parent, token) in enumerate(candidates[: self.settings.candidates]):
            grown = Hypothesis((*self.live[parent].ids, token), log_probability)
            if self.has_ended(grown):
                if rank < beams:  # one ranked lower would not have been in the beam
                    self.finished.append(grown)
            elif len(live) < beams:
                live.append(grown)
                parents.append(parent)
        self.finished = sorted(self.finished, key=self.score, reverse=True)[:beams]

        if live and self.should_stop(best_live=live[0]):
            live, parents = [], []
        self.live = live
        return parents  # the decoder reorders its cache to match

    def should_stop(self, best_live: Hypothesis) -> bool:
        """True once the pool is full and no live hypothesis can be expected to get into it."""
        settings = self.settings
        if len(self.finished) < settings.beams:
            return False
        if settings.early_stopping is True:
            return True
        # A log-probability can only fall, but the length that divides it can grow. "never" allows for that.
        may_grow = settings.early_stopping == "never" and settings.length_penalty > 0
        length = self.limit if may_grow else len(best_live.ids)
        return best_live.log_probability / length**settings.length_penalty <= self.score(self.finished[-1])
