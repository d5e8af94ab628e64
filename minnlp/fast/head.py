"""The output layer is 43% of the weights that a step reads, and only its highest logits matter."""

import threading

import torch
from torch import Tensor
from torch.nn import functional as F

from minnlp.decoding.model_interface import Head
from minnlp.fast import kernels
from minnlp.fast.kernels import Product
from minnlp.fast.shortlist import BLOCK, LONGEST_SHORTLIST, Int8Shortlist
from minnlp.t5.batch import target_log_probabilities

ROWS_AT_ONCE = 128  # more logits than this come in fresh pages from the system, which are slow to touch
CALIBRATION_STEPS = 24  # they show the shortlist typical inputs, and spare a short job its cost
SPARE_CANDIDATES = 3  # int8 may rank one of the likeliest tokens a little too low


class FastHead(Head):
    def __init__(
        self, weight: Tensor, logits: Product, may_shortlist: bool = True, is_lossy: bool = False
    ) -> None:
        super().__init__(logits)
        self.weight, self.may_shortlist, self.is_lossy = weight, may_shortlist, is_lossy
        self.shortlist: Int8Shortlist | None = None
        self._lock = threading.Lock()
        self._inputs: list[Tensor] = []

    def best(self, hidden: Tensor) -> Tensor:
        self._calibrate(hidden)
        return torch.cat([self._best(rows) for rows in even_chunks(hidden)])

    def _calibrate(self, hidden: Tensor) -> None:
        if self.shortlist or not self.may_shortlist or not kernels.has_int8():
            return
        with self._lock:
            self._inputs.append(hidden[:: -(-len(hidden) // 16)].clone())
            if len(self._inputs) == CALIBRATION_STEPS:
                self.shortlist = Int8Shortlist(self.weight.detach(), torch.cat(self._inputs))

    def _best(self, hidden: Tensor) -> Tensor:
        tokens = self.shortlist.best(hidden) if self.shortlist else None
        if tokens is None:
            return torch.from_numpy(self.logits(hidden).numpy().argmax(-1))
        return tokens

    def top(self, scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
        """The k highest scores lie within the k blocks that have the highest maxima."""
        rows, size = scores.shape
        if 4 * k * BLOCK > size:
            return super().top(scores, k)
        if size % BLOCK:
            scores = F.pad(scores, (0, -size % BLOCK), value=-torch.inf)
        blocks = scores.view(rows, -1, BLOCK)
        chosen = blocks.amax(-1).topk(k).indices
        highest, places = blocks[torch.arange(rows)[:, None], chosen].flatten(1).topk(k)
        return highest, chosen.gather(1, places // BLOCK) * BLOCK + places % BLOCK

    def likeliest(self, hidden: Tensor, k: int) -> tuple[Tensor, Tensor]:
        if self.is_lossy:
            self._calibrate(hidden)
        log_probabilities, tokens = zip(
            *(self._likeliest(rows, k) for rows in even_chunks(hidden)), strict=True
        )
        return torch.cat(log_probabilities), torch.cat(tokens)

    def _likeliest(self, hidden: Tensor, k: int) -> tuple[Tensor, Tensor]:
        if self.is_lossy and self.shortlist and k <= LONGEST_SHORTLIST:
            return self._roughly_likeliest(self.shortlist, hidden, k)
        logits = self.logits(hidden)
        return self.top(torch.log_softmax(logits, -1, out=logits), k)

    def _roughly_likeliest(self, shortlist: Int8Shortlist, hidden: Tensor, k: int) -> tuple[Tensor, Tensor]:
        """Lossy: the likeliest few tokens get float32 logits, and the rest of the softmax's sum is int8's."""
        rough, _ = shortlist.rough_logits(hidden)
        highest, places = self.top(rough, min(k + SPARE_CANDIDATES, len(self.weight)))
        tokens, peak = shortlist.tokens[places], highest[:, :1]
        rest = rough.scatter_(1, places, -torch.inf).sub_(peak).exp_().sum(1, keepdim=True).log_() + peak
        logits = torch.cat([shortlist.exact_logits(hidden, tokens), rest], dim=1)
        log_probabilities, best = super().top(logits.log_softmax(-1)[:, :-1], k)
        return log_probabilities, tokens.gather(1, best)

    def log_probabilities(self, hidden: Tensor, tokens: Tensor) -> Tensor:
        """Each row's log-probability of one given token."""
        chunks = zip(even_chunks(hidden), even_chunks(tokens), strict=True)
        return torch.cat([target_log_probabilities(self.logits(rows), ids) for rows, ids in chunks])


def even_chunks(hidden: Tensor) -> tuple[Tensor, ...]:
    return hidden.chunk(-(-len(hidden) // ROWS_AT_ONCE))
