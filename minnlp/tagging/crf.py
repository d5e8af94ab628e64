"""A linear-chain conditional random field, which scores whole paths of tags instead of single tags.

    score(path) = start[y₀] + Σ emissions[t, yₜ] + Σ transitions[yₜ₋₁, yₜ] + end[y_last]
    p(path) = exp score(path) / Z,  where Z sums exp score over every path

Emissions are [batch, length, tags]. A sentence fills the first `lengths[row]` places of its row, one at
least, and what follows is padding. A start, transition or end that scores -inf is forbidden.

naive_crf.py has the same algorithms for one sentence, as textbooks give them.
"""

from typing import NamedTuple

import torch
from torch import Tensor


class Chain(NamedTuple):
    start: Tensor  # [tags]
    transitions: Tensor  # [from tag, to tag]
    end: Tensor  # [tags]


def log_likelihood(emissions: Tensor, tags: Tensor, lengths: Tensor, chain: Chain) -> Tensor:
    """log p(tags) for each sentence: [batch]."""
    return path_score(emissions, tags, lengths, chain) - log_partition(emissions, lengths, chain)


def path_score(emissions: Tensor, tags: Tensor, lengths: Tensor, chain: Chain) -> Tensor:
    """The score of the paths `tags` [batch, length], whose padding may hold any tag: [batch]."""
    is_word = torch.arange(tags.shape[1], device=tags.device) < lengths[:, None]
    emitted = emissions.gather(2, tags[:, :, None])[:, :, 0].where(is_word, 0)
    moved = chain.transitions[tags[:, :-1], tags[:, 1:]].where(is_word[:, 1:], 0)
    last = tags[torch.arange(len(tags), device=tags.device), lengths - 1]
    return chain.start[tags[:, 0]] + emitted.sum(1) + moved.sum(1) + chain.end[last]


def log_partition(emissions: Tensor, lengths: Tensor, chain: Chain) -> Tensor:
    """log Z by the forward algorithm: [batch].

    Word by word, it keeps for each tag the log of the summed exp scores of all paths that reach it there.
    """
    first, *rest = emissions.double().unbind(1)
    factors = chain.transitions.double().exp()
    alphas = [chain.start + first]
    for emission in rest:
        alphas.append(log_product(alphas[-1], factors) + emission)
    at_last_word = torch.stack(alphas)[lengths - 1, torch.arange(len(lengths), device=lengths.device)]
    return (at_last_word + chain.end).logsumexp(1).to(emissions.dtype)


def log_product(logs: Tensor, factors: Tensor) -> Tensor:
    """log(exp(logs) @ factors). As a matrix product it takes `tags` exponentials a row, not `tags`²."""
    highest = logs.detach().amax(1, keepdim=True)  # taken out so that exp cannot overflow
    sums = (logs - highest).exp() @ factors
    return sums.clamp_min(1e-300).log() + highest  # log 0, for a tag out of reach, has no gradient


@torch.no_grad()
def viterbi(emissions: Tensor, lengths: Tensor, chain: Chain) -> Tensor:
    """The path with the highest score: [batch, length], with arbitrary tags in the padding.

    Word by word, it keeps for each tag the score of the best path that reaches it there: the forward
    algorithm with a maximum for its sum. The way back then asks which earlier tag led to the chosen one.
    """
    first, *rest = emissions.unbind(1)
    best = [chain.start + first]
    for emission in rest:
        best.append((best[-1][:, :, None] + chain.transitions).amax(1) + emission)
    path, onward = [], chain.end  # onward[row, tag]: the score of going from `tag` to what was chosen next
    for place in reversed(range(len(best))):
        onward = torch.where((lengths == place + 1)[:, None], chain.end, onward)
        path.append((best[place] + onward).argmax(1))
        onward = chain.transitions.T[path[-1]]
    return torch.stack(path[::-1], dim=1)
