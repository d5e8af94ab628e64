"""A faster first layer for tagging with a window, by the precomputation of Devlin et al. (2014).

The layer is linear, so its output is a sum of one term for each place in the window, and a term depends
only on the word in that place. A text repeats its words, so each type's terms are computed once.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from minnlp.fast.linear import unpacked
from minnlp.fast.memory import aligned_zeros
from minnlp.tagging.encoders import Window, word_mask

MAX_TERMS = 2**25  # numbers in the table, which then takes 128 MiB
TYPES_AT_ONCE = 256


class PrecomputedWindow:
    """What `window` computes from the `features` [types, inputs], for sentences of the `wanted` types."""

    def __init__(self, window: Window, features: Tensor, wanted: Tensor) -> None:
        weight = window.convolution.weight
        width, _, self.words = weight.shape
        self.rows = wanted.cumsum(0) - 1  # of each wanted type among the wanted
        self.no_word = int(wanted.sum())  # a row of zeros, which stands beyond a sentence's ends
        product = unpacked(weight.permute(2, 0, 1).reshape(self.words * width, -1))
        assert window.convolution.bias is not None
        bias = F.pad(window.convolution.bias, (0, (self.words - 1) * width))  # once, at the first place
        # Mapping the table in small pages would take a quarter of the time of tagging.
        table = torch.from_numpy(aligned_zeros(self.no_word + 1, self.words * width))
        inputs = F.pad(features[wanted], (0, 0, 0, 1))
        for some, terms in zip(inputs.split(TYPES_AT_ONCE), table.split(TYPES_AT_ONCE), strict=True):
            torch.add(product(some), bias, out=terms)
        self.terms = table.view(-1, width)  # a row for each type at each place

    @classmethod
    def for_words(cls, window: Window, features: Tensor, batches: list[Tensor]) -> "PrecomputedWindow | None":
        """For the types in some batches. None on a GPU, or if their terms would take too much memory."""
        wanted = torch.zeros(len(features), dtype=torch.bool)
        for types in batches:
            wanted[types] = True
        terms = int(wanted.sum()) * window.convolution.weight[:, 0].numel()
        return cls(window, features, wanted) if features.is_cpu and terms <= MAX_TERMS else None

    def __call__(self, types: Tensor, lengths: Tensor) -> Tensor:
        """Each word's type [batch, length] → [batch, length, width]"""
        rows = self.rows[types].where(word_mask(lengths, types.shape[1]), self.no_word)
        reach = self.words // 2
        windows = F.pad(rows, (reach, reach), value=self.no_word).unfold(1, self.words, 1)
        places = (windows * self.words + torch.arange(self.words)).flatten(0, 1)
        return F.embedding_bag(places, self.terms, mode="sum").unflatten(0, types.shape)
