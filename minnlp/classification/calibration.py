"""Temperature scaling: one divisor for the logits, so that "90% sure" is right nine times in ten."""

import torch
from torch import Tensor
from torch.nn import functional as F

MIN_ROWS = 20


def best_temperature(logits: Tensor, targets: Tensor) -> float:
    """The one with the lowest loss on held-out rows. It changes no decision."""
    if len(targets) < MIN_ROWS:
        return 1.0
    # Without label smoothing, a few rows that are all right would drive the temperature towards 0.
    smoothing = 1 / (len(targets) + 2)
    return min(
        torch.logspace(-3, 2, 41, base=2).tolist(),
        key=lambda temperature: F.cross_entropy(
            logits / temperature, targets, label_smoothing=smoothing
        ).item(),
    )
