"""What any task that trains T5 needs to know of its weights: their sizes, and a hash of them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from torch import Tensor, nn

from minnlp.training.fingerprint import digest


def relative_rate_groups(
    weights: Iterable[Tensor], learning_rate: float, sized_like: Mapping[Tensor, Tensor] | None = None
) -> list[dict[str, Any]]:
    """T5's weights range in size from 0.03 to 20, and Adam moves all of them by the same amount.

    So each gets a learning rate in proportion to its size, or to that of the weight it is sized like.
    """
    others = sized_like or {}
    return [
        {"params": [weight], "lr": learning_rate * root_mean_square(others.get(weight, weight))}
        for weight in weights
    ]


def root_mean_square(weight: Tensor) -> float:
    """In numpy, which adds in the same order on any number of threads."""
    return max(1e-3, float(np.square(weight.detach().cpu().numpy()).mean() ** 0.5))


def weights_digest(model: nn.Module) -> str:
    return f"sha256 {digest(weight.detach().cpu().numpy().data for weight in model.parameters())}"
