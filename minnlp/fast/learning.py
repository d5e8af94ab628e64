"""Faster leaves for training: dropout that draws nothing, and a loss that keeps no logits."""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from minnlp.fast.leaves import Leaf, with_leaves
from minnlp.t5.model import T5

MASK_OFFSETS = 1 << 22


def for_training(model: T5) -> T5:
    """A twin that always drops out. On a GPU the model's own leaves are already quick."""

    def leaf_for(_: str, module: nn.Module) -> Leaf | None:
        if not model.embedding.weight.is_cpu:
            return None
        if isinstance(module, nn.Dropout):
            return lambda x: sliced_dropout(x, module.p)
        if module is model.embedding and model.config.tied_head:
            # The few rows' gradient is added into the head's, instead of filling a second table with zeros.
            return lambda ids: F.embedding(ids, model.embedding.weight, sparse=True)
        return None

    return with_leaves(model, leaf_for).train()


@cache
def long_mask(rate: float, dtype: torch.dtype) -> Tensor:
    uniform = torch.rand(2 * MASK_OFFSETS, generator=torch.Generator().manual_seed(0))
    return ((uniform >= rate) / (1 - rate)).to(dtype)


def sliced_dropout(x: Tensor, rate: float) -> Tensor:
    """Drawing a number for each element is slow, so cut the mask from a long one, at a random place."""
    if rate == 0 or x.numel() > MASK_OFFSETS:
        return F.dropout(x, rate)
    offset = int(torch.randint(MASK_OFFSETS, ()))
    return x * long_mask(rate, x.dtype)[offset : offset + x.numel()].view(x.shape)


class SummedCrossEntropy(torch.autograd.Function):
    """The head and the loss in one. The logits' gradient, softmax - one_hot, overwrites the logits."""

    @staticmethod
    def forward(context: Any, hidden: Tensor, weight: Tensor, targets: Tensor) -> Tensor:
        device = hidden.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else hidden.dtype
        hidden, weight = hidden.to(dtype), weight.to(dtype)
        rows = torch.arange(len(targets), device=hidden.device)
        logits = hidden @ weight.T
        right, highest = logits[rows, targets].float(), logits.amax(-1).float()
        probabilities = torch.softmax(logits, -1, out=logits)
        # Taken from the largest probability, which cannot have underflowed as p(right) can.
        loss = (highest - right - probabilities.amax(-1).float().log()).sum()
        probabilities[rows, targets] -= 1
        context.save_for_backward(hidden, weight, probabilities)
        return loss

    @staticmethod
    def backward(context: Any, *incoming: Tensor) -> tuple[Tensor, Tensor, None]:
        hidden, weight, logits_gradient = context.saved_tensors
        return (logits_gradient @ weight) * incoming[0], logits_gradient.T @ (hidden * incoming[0]), None
