"""dropout → linear → ReLU → dropout → linear, on a sparse input. With no hidden layer: dropout → linear."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn


@contextmanager
def float32_on_one_thread() -> Iterator[None]:
    """These operations are too small to divide, and on a busy machine threads wait long for each other."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.autocast("cpu", enabled=False):  # the caller's is meant for another model
            yield
    finally:
        torch.set_num_threads(before)


def as_tensors(arrays: Iterable[np.ndarray], device: torch.device) -> list[Tensor]:
    return [torch.from_numpy(array).to(device) for array in arrays]


class Network(nn.Module):
    def __init__(self, features: int, classes: int, hidden: int = 0, dropout: float = 0.0) -> None:
        super().__init__()
        self.hidden = hidden
        width, bound = hidden or classes, 1 / math.sqrt(features)  # nn.Linear's initialisation
        self.table = nn.EmbeddingBag.from_pretrained(
            torch.empty(features, width).uniform_(-bound, bound),
            freeze=False,
            mode="sum",
            include_last_offset=True,
        )
        self.bias = nn.Parameter(torch.empty(width).uniform_(-bound, bound))
        self.dropout = nn.Dropout(dropout)
        self.head = (
            nn.Sequential(nn.ReLU(), nn.Dropout(dropout), nn.Linear(hidden, classes))
            if hidden
            else nn.Identity()
        )

    def forward(self, ids: Tensor, values: Tensor, offsets: Tensor) -> Tensor:
        """The fields of `Bags` → logits [documents, classes].

        x @ W is the sum of W's rows, each times its entry of x. Zero entries add nothing, dropped or not,
        so only the others are read.
        """
        return self.head(self.table(ids, offsets, per_sample_weights=self.dropout(values)) + self.bias)

    def dense(self, x: Tensor) -> Tensor:
        """The same network on an input [documents, features] that has no zeros to skip, such as T5's."""
        return self.head(self.dropout(x) @ self.table.weight + self.bias)
