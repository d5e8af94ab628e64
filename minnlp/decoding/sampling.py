"""Drawing the next token at random."""

import random

import torch
from torch import Tensor

from minnlp.decoding.settings import Settings


def sampling_weights(descending: Tensor, settings: Settings) -> Tensor:
    """Probabilities for the top-k log-probabilities [rows, k], after temperature and top-p."""
    weights = ((descending - descending[:, :1]) / settings.temperature).softmax(-1)
    if settings.top_p < 1:  # keep the fewest tokens whose probabilities reach top_p
        weights = weights.masked_fill(weights.cumsum(-1) - weights >= settings.top_p, 0)
    return weights / weights.sum(-1, keepdim=True)


def uniform(seed: int | None, number: int, step: int) -> float:
    """Fixed by the seed, the input's number and the step, so that batching cannot change a sample."""
    return random.random() if seed is None else random.Random(f"{seed} {number} {step}").random()


def draw(weights: Tensor, uniforms: list[float]) -> Tensor:
    """For each row, the column [rows, 1] at which the running total passes that row's uniform number."""
    totals = weights.cumsum(-1)
    return torch.searchsorted(totals, weights.new_tensor(uniforms)[:, None] * totals[:, -1:])
