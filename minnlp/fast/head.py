"""The output layer is 43% of the weights that a step reads, and only its highest logits matter."""

import threading

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from minnlp.decoding.decoder import Head
from minnlp.fast import kernels
from minnlp.fast.kernels import Product
from minnlp.fast.linear import quantise, unpacked

BLOCK = 128  # tokens; finding a block's maximum is ten times as fast as finding where it is
ROWS_AT_ONCE = 128  # more logits than this come in fresh pages from the system, which are slow to touch
CALIBRATION_STEPS = 24  # they show the shortlist typical inputs, and spare a short job its cost
LONGEST_SHORTLIST = 100  # per row; beyond it, computing every logit is quicker


class FastHead(Head):
    def __init__(self, weight: Tensor, logits: Product, may_shortlist: bool = True) -> None:
        super().__init__(logits)
        self.weight, self.may_shortlist = weight, may_shortlist
        self.shortlist: Int8Shortlist | None = None
        self._lock = threading.Lock()
        self._squares: list[Tensor] = []

    def best(self, hidden: Tensor) -> Tensor:
        if self.shortlist is None and self.may_shortlist and kernels.has_int8():
            self._calibrate(hidden)
        return torch.cat([self._best(rows) for rows in even_chunks(hidden)])

    def _calibrate(self, hidden: Tensor) -> None:
        with self._lock:
            self._squares.append(hidden.square().mean(0))
            if len(self._squares) == CALIBRATION_STEPS:
                typical_input = torch.stack(self._squares).mean(0).sqrt()
                self.shortlist = Int8Shortlist(self.weight, typical_input)

    def _best(self, hidden: Tensor) -> Tensor:
        tokens = self.shortlist.best(hidden) if self.shortlist else None
        if tokens is None:
            return torch.from_numpy(unpacked(self.weight)(hidden).numpy().argmax(-1))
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
        log_probabilities, tokens = zip(
            *(self._likeliest(rows, k) for rows in even_chunks(hidden)), strict=True
        )
        return torch.cat(log_probabilities), torch.cat(tokens)

    def _likeliest(self, hidden: Tensor, k: int) -> tuple[Tensor, Tensor]:
        logits = self.logits(hidden)
        return self.top(torch.log_softmax(logits, -1, out=logits), k)


def even_chunks(hidden: Tensor) -> tuple[Tensor, ...]:
    return hidden.chunk(-(-len(hidden) // ROWS_AT_ONCE))


class Int8Shortlist:
    """Finds the exact best token from int8 logits and a proven bound on their error.

    Write x = x̂ + δx and w = ŵ + δw, where the hats are what int8 keeps. Then by Cauchy-Schwarz
        |x·w - x̂·ŵ| = |x·δw + δx·ŵ| ≤ ‖x‖‖δw‖ + ‖δx‖‖ŵ‖.
    A token whose upper bound is below another's lower bound cannot win. The few that are left
    get their logits in float32.
    """

    def __init__(self, weight: Tensor, typical_input: Tensor) -> None:
        """`typical_input` [d_model] is a guess at each input's size. A bad one costs only speed."""
        self.weight = weight
        # Multiplying x by what w is divided by changes no logit, and evens out the outliers of both.
        column_sizes = torch.linalg.vector_norm(weight, dim=0)
        self.balance = (column_sizes.clamp(min=1e-9) / typical_input.clamp(min=1e-9)).sqrt()
        # Tokens of like size share a block, its scale and its bound. The last block is filled with repeats.
        sizes = torch.cat([(part / self.balance).abs().amax(1) for part in weight.split(1024)])
        order = sizes.argsort()
        self.tokens = torch.cat([order, order[-1:].expand(-len(order) % BLOCK)]).view(-1, BLOCK)
        parts = [self._quantise_blocks(tokens) for tokens in self.tokens.split(8)]
        integers, scales, self.norms = (torch.cat(part) for part in zip(*parts, strict=True))
        self.product = kernels.integer_product(integers, scales.repeat_interleave(BLOCK))

    def _quantise_blocks(self, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        blocks = self.weight[tokens] / self.balance
        integers, scales = quantise(blocks.flatten(1))
        kept = (integers * scales).view_as(blocks)
        lost_norm, kept_norm = (blocks - kept).norm(dim=-1).amax(1), kept.norm(dim=-1).amax(1)
        lost_norm += 1e-4 * kept_norm  # room for float32 rounding, here and in the exact logits
        return integers.view(-1, blocks.shape[-1]), scales[:, 0], torch.stack([lost_norm, kept_norm], dim=1)

    def best(self, hidden: Tensor) -> Tensor | None:
        """Each row's likeliest token, or None where the bound rules out too little to help."""
        x = hidden * self.balance
        integers, scale = quantise(x)
        rough = self.product(integers).view(len(x), -1, BLOCK)  # the logits, over each row's scale
        error = torch.stack([x.norm(dim=1), (x - integers * scale).norm(dim=1)], dim=1) @ self.norms.T
        peaks = rough.amax(-1)  # [rows, blocks], like `error`
        surely_reached = (peaks * scale - error).amax(1, keepdim=True)
        needed = ((surely_reached - error) / scale).numpy()

        rows, blocks = np.nonzero(peaks.numpy() >= needed)
        pairs, places = np.nonzero(rough.numpy()[rows, blocks] >= needed[rows, blocks, None])
        if len(pairs) > LONGEST_SHORTLIST * len(x) or not np.isfinite(needed).all():
            return None
        rows, tokens = rows[pairs], self.tokens.numpy()[blocks[pairs], places]
        logits = np.einsum("ij,ij->i", hidden.numpy()[rows], self.weight.detach().numpy()[tokens])
        ranking = np.lexsort((tokens, -logits, rows))
        return torch.from_numpy(tokens[ranking[rows.searchsorted(np.arange(len(x)))]])
