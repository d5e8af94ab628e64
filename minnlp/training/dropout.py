"""Seeding dropout, and a dropout for CPUs that draws one random number per call."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

MASK_OFFSETS = 1 << 22


def seed_dropout(seed: int, device: torch.device) -> None:
    """torch.manual_seed spends longer on absent GPUs than a small network does on a step."""
    if device.type == "cpu":
        torch.default_generator.manual_seed(seed)
    else:
        torch.manual_seed(seed)


@cache
def long_mask(rate: float, dtype: torch.dtype) -> Tensor:
    uniform = torch.rand(2 * MASK_OFFSETS, generator=torch.Generator().manual_seed(0))
    return ((uniform >= rate) / (1 - rate)).to(dtype)


def sliced_dropout(x: Tensor, rate: float) -> Tensor:
    """Drawing a number for each element is slow, so cut the mask from a long one, at a random place."""
    if rate == 0 or x.numel() > MASK_OFFSETS or not x.is_cpu:
        return F.dropout(x, rate)
    offset = int(torch.randint(MASK_OFFSETS, ()))
    return x * long_mask(rate, x.dtype)[offset : offset + x.numel()].view(x.shape)
