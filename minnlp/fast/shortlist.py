"""Finds the exact likeliest token from int8 logits and a proven bound on their error.

Write x = x̂ + δx and w = ŵ + δw, where the hats are what int8 keeps. Then by Cauchy-Schwarz
    |x·w - x̂·ŵ| = |x·δw + δx·ŵ| ≤ ‖x‖‖δw‖ + ‖δx‖‖ŵ‖.
A token whose upper bound is below another's lower bound cannot win. The few that are left get their
logits in float32.

Centring makes the bound tighter. Only differences between logits matter, so the weights' mean row is
dropped. The mean input's share of each logit is computed once, in float32.
"""

import numpy as np
import torch
from torch import Tensor

from minnlp.fast import kernels
from minnlp.fast.linear import quantise

BLOCK = 128  # tokens; finding a block's maximum is ten times as fast as finding where it is
LONGEST_SHORTLIST = 100  # per row; beyond it, computing every logit is quicker
ROUNDING = 1e-4  # room for float32's own error, here and in the exact logits


class Int8Shortlist:
    def __init__(self, weight: Tensor, inputs: Tensor) -> None:
        """`inputs` [rows, d_model] are examples. Untypical ones cost only speed."""
        self.weight, self.mean_row, self.mean_input = weight, weight.mean(0), inputs.mean(0)
        # Multiplying x by what w is divided by changes no logit, and evens out the outliers of both.
        self.balance = (spread(weight[:: max(1, len(weight) // 2048)]) / spread(inputs)).sqrt()
        # Tokens of like size share a block, and so a bound. The last block is filled with repeats,
        # which get no probability.
        sizes = [((part - self.mean_row) / self.balance).abs().amax(1) for part in weight.split(1024)]
        order = torch.cat(sizes).argsort()
        self.tokens = torch.cat([order, order[-1:].expand(-len(order) % BLOCK)])
        parts = zip(*map(self._quantise, self.tokens.split(1024)), strict=True)
        integers, scales, self.offsets, norms = map(torch.cat, parts)
        self.offsets[len(order) :] = -torch.inf
        self.product = kernels.integer_product(integers, scales)
        self.norms = norms.view(-1, BLOCK, 3).amax(1)

    def _quantise(self, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        rows = self.weight[tokens]
        centred = rows - self.mean_row
        balanced = centred / self.balance
        integers, scales = quantise(balanced, kernels.weight_levels())
        kept = integers * scales
        rounding = ROUNDING * torch.maximum(rows.norm(dim=1), centred.norm(dim=1))
        norms = torch.stack([(balanced - kept).norm(dim=1), kept.norm(dim=1), rounding], dim=1)
        return integers.to(torch.int8), scales[:, 0], centred @ self.mean_input, norms

    def rough_logits(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """Logits in the order of self.tokens, less the mean row's, and each block's bound on their error."""
        x = (hidden - self.mean_input) * self.balance
        integers, scale = quantise(x)
        rough = self.product(integers)
        torch.addcmul(self.offsets, rough, scale, out=rough)
        sizes = x.norm(dim=1), (x - integers * scale).norm(dim=1), hidden.norm(dim=1) + self.mean_input.norm()
        return rough, torch.stack(sizes, dim=1) @ self.norms.T

    def exact_logits(self, hidden: Tensor, tokens: Tensor) -> Tensor:
        """What `rough_logits` estimates, for a few tokens [rows, k] in each row."""
        return (self.weight[tokens] @ hidden[:, :, None])[:, :, 0] - hidden @ self.mean_row[:, None]

    def best(self, hidden: Tensor) -> Tensor | None:
        """Each row's likeliest token, or None where the bound rules out too little to help."""
        rough, error = self.rough_logits(hidden)
        rough = rough.view(len(hidden), -1, BLOCK)
        peaks = rough.amax(-1)  # [rows, blocks], like `error`
        surely_reached = (peaks - error).amax(1, keepdim=True)
        needed = (surely_reached - error).numpy()

        rows, blocks = np.nonzero(peaks.numpy() >= needed)
        pairs, places = np.nonzero(rough.numpy()[rows, blocks] >= needed[rows, blocks, None])
        if len(pairs) > LONGEST_SHORTLIST * len(hidden) or not np.isfinite(needed).all():
            return None
        rows, tokens = rows[pairs], self.tokens.numpy()[blocks[pairs] * BLOCK + places]
        logits = np.einsum("ij,ij->i", hidden.numpy()[rows], self.weight.numpy()[tokens])
        ranking = np.lexsort((tokens, -logits, rows))
        return torch.from_numpy(tokens[ranking[rows.searchsorted(np.arange(len(hidden)))]])


def spread(rows: Tensor) -> Tensor:
    """Each column's standard deviation, kept away from zero."""
    deviations = rows.std(0, correction=0)
    return deviations.clamp(min=1e-3 * float(deviations.mean()) + 1e-9)
