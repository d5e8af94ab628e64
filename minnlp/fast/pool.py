"""A key/value cache with no padding, in which rows come, go and fork without a byte being copied."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from minnlp.t5.config import Config
from minnlp.t5.model import Memory


class Pool:
    """Every cached token has a slot, the same in all layers. A row is a list of slots.

    Beams share the slots of their common past. A slot that no row lists is free.
    """

    def __init__(self, config: Config, capacity: int) -> None:
        self.config = config
        self.layers = self._allocate(capacity)
        self.slots = np.zeros(
            (0, 0), dtype=np.int64
        )  # [rows, longest]; slot 0 fills the gaps and is never used
        self.lengths = np.zeros(0, dtype=np.int64)

    def _allocate(self, capacity: int) -> list[Memory]:
        self.capacity = capacity
        shape = (self.config.decoder_layers, 2, capacity, self.config.heads, self.config.d_head)
        # numpy asks the system for huge pages, which are quicker to touch and to look up.
        return [Memory(*layer) for layer in torch.from_numpy(np.empty(shape, dtype=np.float32))]

    def free_slots(self) -> NDArray[np.int64]:
        free = np.ones(self.capacity, dtype=bool)
        free[self.slots] = free[0] = False
        return np.flatnonzero(free)

    def _claim(self, count: int) -> NDArray[np.int64]:
        if (missing := count - len(free := self.free_slots())) <= 0:
            return free[:count]
        old_layers, old_capacity = self.layers, self.capacity
        self.layers = self._allocate(old_capacity + max(missing, old_capacity // 2))
        for old, new in zip(old_layers, self.layers, strict=True):
            new.keys[:old_capacity], new.values[:old_capacity] = old
        return self.free_slots()[:count]

    def _resize(self, rows: int, longest: int) -> None:
        old, self.slots = self.slots[:, :longest], np.zeros((rows, longest), dtype=np.int64)
        self.slots[: len(old), : old.shape[1]] = old

    def add_rows(self, lengths: NDArray[np.int64]) -> Tensor:
        """Append rows of these lengths, and return their slots, row after row."""
        claimed, first = self._claim(int(lengths.sum())), len(self.lengths)
        self.lengths = np.concatenate([self.lengths, lengths])
        self._resize(len(self.lengths), self.lengths.max())
        self.slots[first:][np.arange(self.slots.shape[1]) < lengths[:, None]] = claimed
        return torch.from_numpy(claimed)

    def lengthen_rows(self) -> Tensor:
        """Give each row one more slot, and return those."""
        claimed = self._claim(len(self.lengths))
        self._resize(len(self.lengths), self.lengths.max() + 1)
        self.slots[np.arange(len(claimed)), self.lengths] = claimed
        self.lengths = self.lengths + 1
        return torch.from_numpy(claimed)

    def keep(self, rows: list[int]) -> None:
        self.lengths = self.lengths[rows]
        self.slots = self.slots[rows, : self.lengths.max(initial=0)]


class PoolLayer:
    """One layer's part of a pool, as the model's cache for one step."""

    def __init__(self, memory: Memory, new_slots: Tensor) -> None:
        self.memory, self.new_slots = memory, new_slots

    def extend(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        self.memory.keys.index_copy_(0, self.new_slots, keys.squeeze(2))
        self.memory.values.index_copy_(0, self.new_slots, values.squeeze(2))
        return self.memory
