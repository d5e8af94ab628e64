"""A paged key/value cache, so that rows can come, go and fork, and no row is padded to the longest."""

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray
from torch import Tensor
from torch.nn import functional as F

from minnlp.fast.memory import aligned_zeros
from minnlp.t5.config import Config
from minnlp.t5.model import KeysValues

PAGE = 16  # tokens
Indices = NDArray[np.int64]


def pages_for(tokens: int) -> int:
    return -(-tokens // PAGE)


class PagedCache:
    """A row is a list of pages, the same in all layers. Beams share the pages of their common past.

    A layer's values are [pages, heads, PAGE, d_head]. Its keys are transposed: [pages, heads, d_head, PAGE].
    A page that no row lists is free.
    """

    def __init__(self, config: Config, capacity: int, dtype: DTypeLike) -> None:
        self.config, self.dtype = config, dtype
        self._allocate(capacity + 1)
        self.pages: Indices = np.zeros((0, 0), dtype=np.int64)  # [rows, most pages]; page 0 means none
        self.lengths: Indices = np.zeros(0, dtype=np.int64)  # in tokens

    def _allocate(self, capacity: int) -> None:
        heads, d_head = self.config.heads, self.config.d_head
        self.stored = aligned_zeros(
            self.config.decoder_layers, 2, capacity, heads, PAGE, d_head, dtype=self.dtype
        )
        self.layers = [
            KeysValues(keys.view(-1, heads, d_head, PAGE), values)
            for keys, values in torch.from_numpy(self.stored)
        ]

    def mask(self) -> Tensor:
        """[rows, most pages × PAGE]: true where a row has a token."""
        return torch.from_numpy(np.arange(self.pages.shape[1] * PAGE) < self.lengths[:, None])

    def free_pages(self) -> Indices:
        free = np.ones(self.stored.shape[2], dtype=bool)
        free[self.pages] = free[0] = False
        return np.flatnonzero(free)

    def _claim(self, count: int) -> Indices:
        if (missing := count - len(free := self.free_pages())) <= 0:
            return free[:count]
        old, capacity = self.stored, self.stored.shape[2]
        self._allocate(capacity + max(missing, capacity // 2))
        self.stored[:, :, :capacity] = old
        return self.free_pages()[:count]

    def _fit_table(self) -> None:
        old = self.pages[:, : pages_for(self.lengths.max(initial=0))]
        self.pages = np.zeros((len(self.lengths), pages_for(self.lengths.max(initial=0))), dtype=np.int64)
        self.pages[: len(old), : old.shape[1]] = old

    def add_empty_rows(self, count: int) -> None:
        self.lengths = np.concatenate([self.lengths, np.zeros(count, dtype=np.int64)])
        self._fit_table()

    def add_rows(self, memories: list[KeysValues], lengths: Indices) -> None:
        """Append a padded batch, given as the model's keys and values for each layer."""
        first, width = len(self.lengths), pages_for(lengths.max())
        self.lengths = np.concatenate([self.lengths, lengths])
        self._fit_table()
        rows, columns = np.nonzero(np.arange(width) * PAGE < lengths[:, None])
        self.pages[first + rows, columns] = claimed = self._claim(len(rows))

        def paged(heads: Tensor) -> NDArray:
            padded = F.pad(heads.type_as(self.layers[0].keys), (0, 0, 0, width * PAGE - heads.shape[2]))
            return padded.unflatten(2, (width, PAGE)).numpy()[rows, :, columns]

        for layer, memory in zip(self.layers, memories, strict=True):
            layer.keys.numpy()[claimed] = paged(memory.keys).swapaxes(2, 3)
            layer.values.numpy()[claimed] = paged(memory.values)

    def lengthen_rows(self) -> list["PagedLayer"]:
        """Make room for one more token in each row, and return where it goes in each layer."""
        rows, (columns, offsets) = np.arange(len(self.lengths)), np.divmod(self.lengths, PAGE)
        self.lengths = self.lengths + 1
        self._fit_table()
        last = self.pages[rows, columns]
        # Of the beams that share a half-filled page, one may write on it. The others take a copy.
        needs_page = np.ones(len(rows), dtype=bool)
        needs_page[np.unique(last, return_index=True)[1]] = False
        needs_page |= last == 0
        if needs_page.any():
            claimed = self._claim(int(needs_page.sum()))
            for page, shared in zip(claimed, last[needs_page], strict=True):
                if shared:
                    self.stored[:, :, page] = self.stored[:, :, shared]
            self.pages[needs_page, columns[needs_page]] = last[needs_page] = claimed
        return [PagedLayer(self, layer, last, offsets) for layer in self.layers]

    def keep(self, rows: list[int]) -> None:
        self.pages, self.lengths = self.pages[rows], self.lengths[rows]
        self._fit_table()


class PagedLayer:
    """One layer of a paged cache, as the model's cache for one step."""

    def __init__(self, cache: PagedCache, layer: KeysValues, pages: Indices, offsets: Indices) -> None:
        self.cache, self.layer, self.pages, self.offsets = cache, layer, pages, offsets

    def positions(self, new_tokens: int) -> tuple[int, Tensor]:
        return self.cache.pages.shape[1] * PAGE, torch.from_numpy(self.cache.lengths[:, None] - 1)

    def extend(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        keys, values = keys.type_as(self.layer.keys), values.type_as(self.layer.values)  # numpy is slow at it
        self.layer.keys.numpy()[self.pages, :, :, self.offsets] = keys.numpy()[:, :, 0]
        self.layer.values.numpy()[self.pages, :, self.offsets] = values.numpy()[:, :, 0]
        return self.layer
