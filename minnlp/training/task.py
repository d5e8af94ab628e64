"""Everything that the trainer knows about the thing it trains."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn

from minnlp.training.card import ModelCard

Batch = list[int]  # indices of training examples


class Task(ABC):
    """A model with its data. Subclass it, and pass it to `minnlp.training.trainer.train`.

    Attributes:
        model: The module to train, already on its device.
        metric: The key in the result of `evaluate` that picks the best model.
        higher_is_better: Whether the best model has the highest value of that metric.
        sparse_gradients: Whether any gradient is sparse. torch's fused optimisers take only dense ones.
        evaluates_start: Whether the history begins with the scores of the model before any training.
    """

    model: nn.Module
    metric = "loss"
    higher_is_better = False
    sparse_gradients = False
    evaluates_start = False

    @abstractmethod
    def plan(self, seed: int) -> Sequence[Batch]:
        """One epoch's batches. They depend on the seed alone, and their number not even on that."""

    def split(self, batch: Batch) -> Sequence[Batch]:
        """Cut a batch into micro-batches, to save memory or padding. The step stays the same."""
        return [batch]

    @abstractmethod
    def loss(self, batch: Batch) -> tuple[Tensor, int]:
        """The summed loss of a micro-batch, and the number of things (tokens, documents) in that sum."""

    def evaluate(self) -> dict[str, float]:
        """Scores on held-out data, if there is any. Runs in one process, in eval mode, without gradients."""
        return {}

    def parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        """torch's parameter groups. A group may set its own peak "lr" and its "weight_decay"."""
        return [{"params": [weight for weight in self.model.parameters() if weight.requires_grad]}]

    @abstractmethod
    def fingerprint(self) -> dict[str, Any]:
        """Named JSON values for the data and the task's settings. A run resumes only if all are unchanged."""

    def begin(self, folder: Path, log: Callable[[str], None]) -> None:
        """Before the first step: write what a resumed run should not make again, or log a line."""
        return

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write the finished model into the output folder, each file atomically."""

    @abstractmethod
    def card(self) -> ModelCard:
        """What the folder's README says about the model."""


def shuffled_batches(examples: int, batch_size: int, seed: int) -> list[Batch]:
    """The usual plan: every example once, in random order."""
    order = np.random.default_rng(seed).permutation(examples).tolist()
    return [order[start : start + batch_size] for start in range(0, examples, batch_size)]
