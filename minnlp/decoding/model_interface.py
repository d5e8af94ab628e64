"""What decoding asks of a model."""

from collections.abc import Callable, Sequence
from typing import Protocol

from torch import Tensor

from minnlp.decoding.search import Search


class Head:
    """The output layer, and what is asked of its logits. The fast path has quicker answers."""

    def __init__(self, logits: Callable[[Tensor], Tensor]) -> None:
        self.logits = logits  # [rows, d_model] → [rows, vocabulary]

    def best(self, hidden: Tensor) -> Tensor:
        """Each row's likeliest token."""
        return self.logits(hidden).argmax(-1)

    def top(self, scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
        """Each row's k highest scores, highest first, and their tokens."""
        return scores.topk(min(k, scores.shape[1]))

    def likeliest(self, hidden: Tensor, k: int) -> tuple[Tensor, Tensor]:
        """Each row's k highest log-probabilities, and their tokens."""
        return self.top(self.logits(hidden).log_softmax(-1), k)


class Decoder(Protocol):
    """A batch of unfinished outputs, one to a row, with whatever the model caches for each."""

    head: Head
    start: int

    def admit(self, waiting: Sequence[Search]) -> int:
        """Add a row for as many of the first searches as suits; at least one if the batch is empty."""

    def step(self, tokens: list[int]) -> Tensor:
        """Feed each row its latest token, and return the head's input [rows, d_model]."""

    def keep(self, rows: list[int]) -> None:
        """Make row i a copy of row rows[i], and drop the rest."""
