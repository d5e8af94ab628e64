"""Speculative decoding: guess the next few tokens, and check them all in one step of the model.

A step for one sentence spends its time reading the weights, so a few more tokens cost almost nothing.
The guess is looked up in the prompt, from which a summary copies whole phrases. The model still chooses
every token, so a wrong guess costs only time.
"""

import copy
from collections.abc import Iterator, Sequence
from typing import Protocol

import torch
from torch import Tensor

from minnlp.decoding.model_interface import Decoder
from minnlp.decoding.scheduler import propose
from minnlp.decoding.search import Hypothesis, Search

SHORTEST_MATCH, LONGEST_MATCH = 2, 4  # tokens


class RewindableDecoder(Decoder, Protocol):
    def read(self, tokens: list[int]) -> Tensor:
        """Feed the only row several tokens, and return the head's input after each: [tokens, d_model]."""

    def rewind(self, count: int) -> None:
        """Forget the last few tokens that the row was fed."""


def draft(ids: Sequence[int], source: Sequence[int]) -> list[int]:
    """What follows the output's last tokens in the source. A longer match earns a longer guess."""
    for size in range(min(LONGEST_MATCH, len(ids)), SHORTEST_MATCH - 1, -1):
        tail = list(ids[-size:])
        for end in range(size, len(source)):
            if source[end - 1] == tail[-1] and list(source[end - size : end]) == tail:
                return list(source[end : end + 2 * size - 1])
    return []


@torch.inference_mode()
def run(decoder: RewindableDecoder, search: Search) -> Iterator[list[Search]]:
    """Like `scheduler.run`, for one greedy or sampled search. It yields after each token."""
    decoder.admit([search])
    while search.live:
        ids = search.live[0].ids
        guess = draft(ids, search.source)[: search.limit - len(ids) - 1]
        hidden = decoder.read([ids[-1] if ids else decoder.start, *guess])
        # Row n answers: what would come next, if the first n tokens of the guess were right?
        options = propose(decoder, hidden, [supposing(search, guess[:n]) for n in range(len(guess) + 1)])
        for accepted, own_options in enumerate(options):
            search.advance([own_options])
            yield [] if search.live else [search]
            if not search.live or guess[accepted : accepted + 1] != [own_options[0][0]]:
                break
        decoder.rewind(len(guess) - accepted)


def supposing(search: Search, tokens: list[int]) -> Search:
    supposed = copy.copy(search)
    supposed.live = [Hypothesis((*search.live[0].ids, *tokens))]
    return supposed
