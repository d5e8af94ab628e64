"""The CPU's decoder for one sentence without beams. It can check a guess of several tokens in one step."""

import torch
from torch import Tensor

from minnlp.t5.cached_decoder import PlainDecoder


class SingleDecoder(PlainDecoder):
    def read(self, tokens: list[int]) -> Tensor:
        return self.model.decode(torch.tensor([tokens]), self.source, self.caches)[0]

    def rewind(self, count: int) -> None:
        for cache in self.caches:
            cache.length -= count
