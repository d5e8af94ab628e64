"""Faster ways to compute x @ weight.T on a CPU. Each function takes a weight and returns its product."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from minnlp.fast import kernels
from minnlp.fast.kernels import Product
from minnlp.fast.memory import aligned_zeros

FLOAT32_ROUNDING = 2**-24
DENSEST_SPARSE_INPUT = 0.15


def unpacked(weight: Tensor) -> Product:
    """Reads the weight where it lies: nothing to prepare, and nothing that can go stale."""
    return (
        kernels.onednn_product(weight, pack=False)
        if kernels.has_onednn()
        else partial(F.linear, weight=weight)
    )


def on_first_use(prepare: Callable[[Tensor], Product], weight: Tensor) -> Product:
    product = cache(partial(prepare, weight))
    return lambda x: product()(x)


def frozen(weight: Tensor) -> Product:
    """Passes gradients back to the input, and computes none for the weight."""
    forth, back = unpacked(weight.detach()), unpacked(weight.detach().T)
    return lambda x: FrozenProduct.apply(x, forth, back)


class FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, forth: Product, back: Product) -> Tensor:
        context.back = back
        return forth(x)

    @staticmethod
    def backward(context: Any, *incoming: Tensor) -> tuple[Tensor, None, None]:
        return context.back(incoming[0]), None, None


def packed(weight: Tensor) -> Product:
    return kernels.onednn_product(weight) if kernels.has_onednn() else unpacked(weight)


def exact(weight: Tensor) -> Product:
    """Float32 arithmetic, on half the bytes if float16 holds the weights as well as float32 does.

    t5-small's do fit: each has only 8 significant bits.
    """
    if kernels.has_half_weights():
        lost = weight.half().float().sub_(weight).norm(dim=1)
        if (lost <= FLOAT32_ROUNDING * weight.norm(dim=1)).all():
            return kernels.half_product(weight)
    return packed(weight)


def sparse(weight: Tensor) -> Product:
    """For inputs that are mostly zero. After ReLU, about 5% of a trained T5's neurons are not."""
    columns = torch.from_numpy(aligned_zeros(*weight.T.shape)).copy_(weight.T)
    dense, width = unpacked(weight), weight.shape[1]

    def product(x: Tensor) -> Tensor:
        flat = x.reshape(-1).numpy()
        active = np.flatnonzero(flat != 0)  # three times as fast as torch.nonzero
        if len(active) > DENSEST_SPARSE_INPUT * len(flat):
            return dense(x)
        starts = active.searchsorted(np.arange(0, len(flat), width))
        neurons = active - active // width * width
        sums = kernels.weighted_sums(columns, *map(torch.from_numpy, (neurons, starts, flat[active])))
        return sums.view(*x.shape[:-1], -1)

    return product


def bf16(weight: Tensor) -> Product:
    """Lossy: inputs, weights and results are rounded to 8 significant bits."""
    if not weight.is_cpu:  # a GPU's memory is scarce, so it keeps no second copy of the weight
        return lambda x: F.linear(x.bfloat16(), weight.bfloat16()).float()
    product = kernels.onednn_product(weight.bfloat16())
    return lambda x: product(x.bfloat16()).float()


def quantise(x: Tensor, levels: int = 127) -> tuple[Tensor, Tensor]:
    """Rows of whole numbers up to ±levels, and the scale [rows, 1] that brings each back to about x."""
    scale = x.abs().amax(-1, keepdim=True).div_(levels).clamp_(min=1e-30)
    return (x / scale).round_(), scale


def int8(weight: Tensor) -> Product:
    """Lossy: each row of the input and of the weight is rounded to 255 levels."""
    integers, scales = quantise(weight, kernels.weight_levels())
    integer_product = kernels.integer_product(integers.to(torch.int8), scales[:, 0])

    def product(x: Tensor) -> Tensor:
        rounded, scale = quantise(x)
        return integer_product(rounded).mul_(scale)

    return product
