"""Runs many searches through one decoder: every live hypothesis is a row of the same batch."""

import math
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from minnlp.decoding.constraints import constrain
from minnlp.decoding.model_interface import Decoder
from minnlp.decoding.sampling import draw, sampling_weights, uniform
from minnlp.decoding.search import Options, Search
from minnlp.errors import MinnlpError


@torch.inference_mode()
def run(
    decoder: Decoder, searches: Iterable[Search], after_step: Callable[[list[Search]], None] | None = None
) -> Iterator[list[Search]]:
    """Finish searches that share their settings, yielding after each step those that just ended.

    `after_step` is shown the searches whose live hypotheses, in order, are the rows that just ran.
    """
    # Neighbours of like length waste little on padding, and the short ones at the end leave no stragglers.
    waiting = deque(sorted(searches, key=lambda search: len(search.source), reverse=True))
    active: list[Search] = []
    while waiting or active:
        if waiting:
            active += [waiting.popleft() for _ in range(decoder.admit(waiting))]
        latest = [ids[-1] if ids else decoder.start for search in active for ids, _ in search.live]
        hidden = decoder.step(latest)
        if after_step:
            after_step(active)
        options = propose(decoder, hidden, active)

        first_row, parent_rows = 0, []
        for search in active:
            rows = len(search.live)
            parents = search.advance(options[first_row : first_row + rows])
            parent_rows += [first_row + parent for parent in parents]
            first_row += rows
        if parent_rows != list(range(first_row)):
            decoder.keep(parent_rows)
        yield [search for search in active if not search.live]
        active = [search for search in active if search.live]


def propose(decoder: Decoder, hidden: Tensor, active: Sequence[Search]) -> list[Options]:
    """The next tokens that each row's search should consider."""
    if math.isnan(hidden.sum()):  # or else token 0 would win every step, and the text would be empty
        raise MinnlpError("the model computed NaN; its weights hold NaN or are large enough to overflow")
    settings = active[0].settings
    if settings.beams > 1:
        return contenders(active, *likeliest(decoder, hidden, active, settings.candidates))
    if settings.sample:
        log_probabilities, tokens = likeliest(decoder, hidden, active, settings.top_k or sys.maxsize)
        uniforms = [uniform(settings.seed, search.number, len(search.live[0].ids)) for search in active]
        drawn = draw(sampling_weights(log_probabilities, settings), uniforms)
        log_probabilities, tokens = log_probabilities.gather(1, drawn), tokens.gather(1, drawn)
    elif settings.scores or settings.constrained:
        log_probabilities, tokens = likeliest(decoder, hidden, active, 1)
    else:
        return [[(token, math.nan)] for token in decoder.head.best(hidden).tolist()]
    return [
        list(zip(*row, strict=True)) for row in zip(tokens.tolist(), log_probabilities.tolist(), strict=True)
    ]


def contenders(active: Sequence[Search], log_probabilities: Tensor, tokens: Tensor) -> list[Options]:
    """Of each row's k options, those among the best `settings.candidates` of its whole search.

    The others cannot matter. Dropping them for all searches at once spares Python much of its work.
    """
    steps, k = log_probabilities.cpu().double().numpy(), tokens.shape[1]
    totals = steps + np.array([so_far for search in active for _, so_far in search.live])[:, None]
    beams, candidates = active[0].settings.beams, active[0].settings.candidates
    is_live = np.arange(beams) < np.array([len(search.live) for search in active])[:, None]
    by_search = np.full((len(active), beams, k), -np.inf)
    by_search[is_live] = totals
    cutoff = np.sort(by_search.reshape(len(active), -1))[:, -min(beams * k, candidates)]
    contends = ~(totals < cutoff.repeat(is_live.sum(1))[:, None])

    options = list(zip(tokens.cpu().numpy()[contends].tolist(), steps[contends].tolist(), strict=True))
    ends = contends.sum(1).cumsum().tolist()
    return [options[start:end] for start, end in pairwise([0, *ends])]


def likeliest(decoder: Decoder, hidden: Tensor, active: Sequence[Search], k: int) -> tuple[Tensor, Tensor]:
    head, settings, end = decoder.head, active[0].settings, active[0].end
    if not settings.constrained:
        return head.likeliest(hidden, k)
    logits = head.logits(hidden)
    histories = [(decoder.start, *ids) for search in active for ids, _ in search.live]
    # As in the reference, beam search constrains log-probabilities, and a single path constrains logits.
    if settings.beams > 1:
        return head.top(constrain(logits.log_softmax(-1), histories, settings, end), k)
    return head.top(constrain(logits, histories, settings, end).log_softmax(-1), k)
