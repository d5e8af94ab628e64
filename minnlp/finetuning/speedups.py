"""Faster modules for training: dropout that draws nothing, and a loss that keeps no logits."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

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
        if module is model.embedding and model.config.tied_head:
            # The few rows' gradient is added into the head's, instead of filling a second table with zeros.
            sparse = copy.copy(model.embedding)
            sparse.sparse = True
            return sparse
        return None

    return swap_modules(model, replacement_for).train()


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
        logits = hidden @ weight.T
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
        of_weight = logits_gradient.T @ hidden if context.needs_input_grad[1] else None
        of_last_rows = logits_gradient[:, -context.last_rows :].T @ hidden if context.last_rows else None
        return (logits_gradient @ weight) * incoming[0], of_weight, None, of_last_rows
