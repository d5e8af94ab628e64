"""Teacher forcing in batches, with hooks. Every sweep, gradient and probe runs the model through here."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from minnlp.fast.batching import sorted_batches
from minnlp.fast.swapping import identity, swap_at
from minnlp.internals.examples import Example, Rows, reading
from minnlp.internals.hooking import Hook, hooking, hooks_on
from minnlp.t5.batch import pad, shift_right, target_log_probabilities
from minnlp.t5.model import T5

if TYPE_CHECKING:
    from minnlp.api import Pipeline
TOKENS_AT_ONCE = 1152  # of source or of target, with the padding
LOGITS_AT_ONCE = 128  # positions; more logits than this are slow to allocate


@dataclass(frozen=True)
class Outputs:
    """The end of a run. The head is the model's largest layer, so it is run only where a metric asks."""

    targets: Tensor  # [rows, target]
    is_real: Tensor  # [rows, target]: false at padding
    states: Tensor  # [rows, target, width]
    head: Callable[[Tensor], Tensor] = identity  # states → logits
    weight: Tensor | None = None  # of the head, if that is no more than a product with it

    def logits_of(self, positions: Tensor, ids: Tensor) -> Tensor:
        """[rows, k]: the logits of some tokens [rows, k] at one position [rows] in each row."""
        states = self.states[torch.arange(len(ids)), positions]
        if self.weight is None:
            return self.head(states).gather(1, ids)
        return torch.einsum("rd,rkd->rk", states, self.weight[ids])

    def target_log_probabilities(self, where: Tensor) -> Tensor:
        """[rows, target]: of the targets' tokens where the mask is true, and 0 elsewhere."""
        states, ids = (each[where].split(LOGITS_AT_ONCE) for each in (self.states, self.targets))
        found = torch.cat(list(map(target_log_probabilities, map(self.head, states), ids)))
        return found.new_zeros(where.shape).masked_scatter(where, found)

    @cached_property
    def logits(self) -> Tensor:
        """[tokens, vocabulary]: at every position that is not padding, row after row."""
        return self.head(self.states[self.is_real])


class Batch:
    """Examples that run together."""

    def __init__(self, t5: "Pipeline", examples: Sequence[Example]) -> None:
        self.t5, self.examples = t5, examples
        self.sources = pad([example.source for example in examples], t5.device)
        self.targets = pad([example.target for example in examples], t5.device)

    def run(self, model: T5, hooks: Mapping[str, Hook] | None = None, copies: int = 1) -> Outputs:
        """Make the model, which is `t5`'s or a faster copy of it, read the targets, `copies` times over."""
        source_ids, mask, targets, is_real = (tile(each, copies) for each in (*self.sources, *self.targets))
        own = self.t5.read_only_model
        with reading(Rows(self.examples, copies)), hooking(own, hooks or {}):
            hidden = model.decode(shift_right(targets), model.encode(source_ids, mask))
            if hooks_on(own, "logits") or not is_fast_copy(model):
                return Outputs(targets, is_real, model.logits(hidden))
        return Outputs(targets, is_real, hidden, model.head, own.head.weight.detach())

    def every_row(self, x: Tensor, copies: int = 1) -> Tensor:
        """The position bias has one row that serves all. This gives it one for each, as other values have."""
        return x.expand(copies * len(self.examples), *x.shape[1:])


def tile(x: Tensor, copies: int) -> Tensor:
    """All the rows, and then all the rows again."""
    return x if copies == 1 else torch.cat([x] * copies)


def is_fast_copy(model: T5) -> bool:
    """The engine swaps the products only if nobody has replaced or hooked a module, so shortcuts are safe."""
    return not isinstance(model.head, nn.Module)


def in_batches(t5: "Pipeline", examples: Iterable[Example]) -> Iterator[Batch]:
    """Examples of like length run together."""

    def length(example: Example) -> int:
        return max(len(example.source), len(example.target))

    return (Batch(t5, batch) for batch in sorted_batches(examples, length, TOKENS_AT_ONCE))


def frozen_model(t5: "Pipeline") -> T5:
    """A copy through which gradients pass, with none for the weights."""
    model = t5.differentiable_model()
    for path, weight in list(model.named_parameters(remove_duplicate=False)):
        model = swap_at(model, path, weight.detach())  # type: ignore[arg-type]
    return model
