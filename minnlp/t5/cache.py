"""What one self-attention layer keeps between decoding steps."""

from typing import Protocol

import torch
from torch import Tensor


class Cache(Protocol):
    def positions(self, new_tokens: int) -> tuple[int, Tensor]:
        """How many keys the next `extend` returns, and where its new tokens stand: [batch, new_tokens]."""

    def extend(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Store the newest tokens' keys and values, and return all that are stored."""


class KeyValueCache:
    """Keys and values, each [batch, heads, capacity, d_head], allocated once and filled from the left."""

    def __init__(self, keys: Tensor, values: Tensor) -> None:
        self.keys, self.values = keys, values
        self.length = 0

    def positions(self, new_tokens: int) -> tuple[int, Tensor]:
        """How many tokens it will hold with the new ones, and where those stand: [1, new_tokens]."""
        total = self.length + new_tokens
        return total, torch.arange(self.length, total, device=self.keys.device)[None]

    def extend(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        start, self.length = self.length, self.length + keys.shape[2]
        self.keys[:, :, start : self.length] = keys
        self.values[:, :, start : self.length] = values
        return self.keys[:, :, : self.length], self.values[:, :, : self.length]

    def keep(self, rows: Tensor) -> None:
        """Make row i a copy of row rows[i]: beams fork, and finished sentences leave."""
        self.keys, self.values = self._select(self.keys, rows), self._select(self.values, rows)

    def _select(self, stored: Tensor, rows: Tensor) -> Tensor:
        fits = len(rows) <= len(stored)
        selected = stored[: len(rows)] if fits else stored.new_empty(len(rows), *stored.shape[1:])
        selected[:, :, : self.length] = stored[rows, :, : self.length]
        return selected
