"""LoRA, from "LoRA: Low-Rank Adaptation of Large Language Models" (Hu and others, 2021).

Each weight W stays frozen, and its layer computes Wx + BAx, where A and B are thin. Only they have gradients
and optimiser state, which in full fine-tuning take three times the memory of the model.
"""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from minnlp.fast.swapping import Replacement, swap_at, swap_modules
from minnlp.t5.adapter import Adapter
from minnlp.t5.model import T5


class LowRank(nn.Module):
    """The change BA to one linear layer. B starts at zero, so training starts from the frozen model."""

    def __init__(self, frozen: Tensor, rank: int) -> None:
        super().__init__()
        outputs, inputs = frozen.shape
        self.a = nn.Parameter(torch.randn(rank, inputs).to(frozen) / rank**0.5)  # BA's entries have B's size
        self.b = nn.Parameter(frozen.new_zeros(outputs, rank))

    def forward(self, x: Tensor, frozen: Tensor) -> Tensor:
        return F.linear(x, frozen) + F.linear(F.linear(x, self.a), self.b)


class Lora(nn.Module):
    """All that is trained, and so all that a checkpoint holds: the frozen model is no part of it."""

    def __init__(self, model: T5, rank: int, first_new_row: int | None) -> None:
        """Freezes the model, apart from the rows of any pieces that were added to its vocabulary."""
        super().__init__()
        self.config, self.first_new_row = model.config, first_new_row
        model.requires_grad_(False)
        self.frozen = {
            path: module.weight
            for path, module in model.named_modules()
            if isinstance(module, nn.Linear) and module is not model.head
        }
        self.changes = {path: LowRank(weight, rank) for path, weight in self.frozen.items()}
        self.layers = nn.ModuleList(self.changes.values())
        self.new_embeddings = self.new_head = None
        if first_new_row is not None:  # they share the tables' memory, so the optimiser writes into the model
            self.new_embeddings = nn.Parameter(model.embedding.weight[first_new_row:])
            self.new_head = (
                self.new_embeddings
                if model.config.tied_head
                else nn.Parameter(model.head.weight[first_new_row:])
            )

    def attached_to(self, model: T5) -> T5:
        """A copy of the frozen model that computes with these changes, and passes gradients to them."""

        def replacement_for(path: str, module: nn.Module) -> Replacement | None:
            return partial(self.changes[path], frozen=module.weight) if path in self.changes else None

        attached = swap_modules(model, replacement_for)
        if (first := self.first_new_row) is None or (new_rows := self.new_embeddings) is None:
            return attached

        def embed(ids: Tensor) -> Tensor:
            new = F.embedding((ids - first).clamp(min=0), new_rows)
            return torch.where((ids >= first)[..., None], new, model.embedding(ids))

        return swap_at(attached, "embedding", embed)

    def frozen_by_b(self) -> dict[Tensor, Tensor]:
        """For each B, the frozen weight whose size it should learn in proportion to, as its own is zero."""
        return {change.b: self.frozen[path] for path, change in self.changes.items()}

    def adapter(self, base: str | None = None) -> Adapter:
        """The changes in peft's format."""
        return Adapter.of(
            {path: (change.a, change.b) for path, change in self.changes.items()}, self.config, base
        )
