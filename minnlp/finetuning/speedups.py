"""Faster modules for training: dropout that draws nothing, and an embedding and a loss that copy less."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from minnlp.fast.memory import aligned_zeros
from minnlp.fast.swapping import Replacement, swap_modules
from minnlp.t5.model import T5
from minnlp.training.dropout import sliced_dropout


def for_training(model: T5) -> T5:
    """A copy that shares the weights and always drops out. On a GPU, no module needs swapping."""

    def replacement_for(_: str, module: nn.Module) -> Replacement | None:
        if not model.embedding.weight.is_cpu:
            return None
        if isinstance(module, nn.Dropout):
            return lambda x: sliced_dropout(x, module.p)
        if module is model.embedding:
            return InPlaceEmbedding(model.embedding.weight)
        return None

    return swap_modules(model, replacement_for).train()


@dataclass
class InPlaceEmbedding:
    """An embedding whose backward pass adds its few rows straight into `weight.grad`.

    Autograd would make a whole new table for each lookup, and T5 has two, besides the head's gradient.
    """

    weight: Tensor

    def __call__(self, ids: Tensor) -> Tensor:
        rows = F.embedding(ids, self.weight.detach())
        if self.weight.requires_grad:
            rows.requires_grad_().register_hook(partial(self.add_gradient, ids))
        return rows

    def add_gradient(self, ids: Tensor, gradient: Tensor) -> None:
        if self.weight.grad is None:
            self.weight.grad = torch.zeros_like(self.weight)
        self.weight.grad.index_add_(0, ids.flatten(), gradient.flatten(0, -2))


def large_product(left: Tensor, right: Tensor) -> Tensor:
    """left @ right, into huge pages. A sixth of the head's time would go to mapping small ones."""
    if not left.is_cpu:
        return left @ right
    raw = torch.from_numpy(aligned_zeros(len(left), right.shape[1] * left.itemsize, dtype=np.uint8))
    return torch.mm(left, right, out=raw.view(left.dtype))


class SummedCrossEntropy(torch.autograd.Function):
    """The head and the loss in one. The logits' gradient, softmax - one_hot, overwrites the logits.

    If the head is frozen apart from its last rows, `last_rows` is a view of them, which gets their gradient.
    """

    @staticmethod
    def forward(
        context: Any, hidden: Tensor, weight: Tensor, targets: Tensor, last_rows: Tensor | None = None
    ) -> Tensor:
        context.last_rows = 0 if last_rows is None else len(last_rows)
        device = hidden.device.type
        in_autocast = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
        dtype = torch.get_autocast_dtype(device) if in_autocast else hidden.dtype
        hidden, weight = hidden.to(dtype), weight.to(dtype)
        rows = torch.arange(len(targets), device=hidden.device)
        logits = large_product(hidden, weight.T)
        right, highest = logits[rows, targets].float(), logits.amax(-1).float()
        probabilities = torch.softmax(logits, -1, out=logits)
        # Taken from the largest probability, which cannot have underflowed as p(right) can.
        loss = (highest - right - probabilities.amax(-1).float().log()).sum()
        probabilities[rows, targets] -= 1
        context.save_for_backward(hidden, weight, probabilities)
        return loss

    @staticmethod
    def backward(context: Any, *incoming: Tensor) -> tuple[Tensor | None, ...]:
        hidden, weight, logits_gradient = context.saved_tensors
        hidden = hidden * incoming[0]
        of_weight = large_product(logits_gradient.T, hidden) if context.needs_input_grad[1] else None
        of_last_rows = logits_gradient[:, -context.last_rows :].T @ hidden if context.last_rows else None
        return (logits_gradient @ weight) * incoming[0], of_weight, None, of_last_rows
