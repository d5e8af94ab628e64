"""LoRA, from "LoRA: Low-Rank Adaptation of Large Language Models" (Hu and others, 2021).

Each weight W stays frozen, and its layer computes Wx + BAx, where A and B are thin. Only they have gradients
and optimiser state, which in full fine-tuning take three times the memory of the model.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from minnlp.fast.swapping import swap_at, swap_modules
from minnlp.t5.adapter import Adapter
from minnlp.t5.model import T5


class LowRank(nn.Module):
    """A frozen linear layer with the change BA. B starts at zero, so at first nothing is changed."""

    def __init__(self, frozen: Tensor, rank: int) -> None:
        super().__init__()
        self.frozen = frozen.detach()  # as it is no parameter, it is neither trained nor saved
        outputs, inputs = frozen.shape
        self.a = nn.Parameter(torch.randn(rank, inputs).to(frozen) / rank**0.5)  # BA's entries have B's size
        self.b = nn.Parameter(frozen.new_zeros(outputs, rank))

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.frozen) + F.linear(F.linear(x, self.a), self.b)

    @property
    def weight(self) -> Tensor:
        """W + BA, for sparse_relu.py, which reads only the rows that it needs."""
        return torch.addmm(self.frozen, self.b, self.a)


def low_rank_changes(model: T5, rank: int) -> dict[str, LowRank]:
    """Freeze the model, and make a change for each linear layer but the head, under the layer's name."""
    model.requires_grad_(False)
    return {
        path: LowRank(module.weight, rank)
        for path, module in model.named_modules()
        if isinstance(module, nn.Linear) and module is not model.head
    }


class NewRows(nn.Module):
    """A frozen table whose last rows are trained. They share its memory, so the optimiser writes into it."""

    def __init__(self, table: Tensor, first: int) -> None:
        super().__init__()
        self.weight, self.first = table.detach(), first
        self.rows = nn.Parameter(self.weight[first:])

    def forward(self, ids: Tensor) -> Tensor:
        new = F.embedding((ids - self.first).clamp(min=0), self.rows)
        return torch.where((ids >= self.first)[..., None], new, F.embedding(ids, self.weight))


class Lora(nn.Module):
    """All that is trained, and so all that a checkpoint holds: the frozen model is no part of it."""

    def __init__(self, model: T5, rank: int, first_new_row: int | None) -> None:
        """Freezes the model, apart from the rows of any pieces that were added to its vocabulary."""
        super().__init__()
        self.config = model.config
        self.changes = low_rank_changes(model, rank)
        self.layers = nn.ModuleList(self.changes.values())
        self.embedding = self.head = None
        if first_new_row is not None:
            self.embedding = NewRows(model.embedding.weight, first_new_row)
            self.head = self.embedding if self.config.tied_head else NewRows(model.head.weight, first_new_row)

    def attached_to(self, model: T5) -> T5:
        """A copy of the frozen model that computes with these changes, and passes gradients to them."""
        attached = swap_modules(model, lambda path, _: self.changes.get(path))
        return swap_at(attached, "embedding", self.embedding) if self.embedding else attached

    def frozen_by_b(self) -> dict[Tensor, Tensor]:
        """For each B, the frozen weight whose size it should learn in proportion to, as its own is zero."""
        return {change.b: change.frozen for change in self.changes.values()}

    def adapter(self, base: str | None = None) -> Adapter:
        """The changes in peft's format."""
        return Adapter.of(
            {path: (change.a, change.b) for path, change in self.changes.items()}, self.config, base
        )
