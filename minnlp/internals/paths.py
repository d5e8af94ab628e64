"""Path patching: an edit acts only through chosen receivers (Wang et al., 2023).

It takes two runs. In the first, the sender is edited and every other sublayer writes what it wrote in the
plain run, so the receivers hear the sender directly or not at all. In the second, the receivers are given
what they heard, and the rest of the model reacts.
"""

from collections.abc import Mapping
from functools import partial

import torch
from torch import Tensor

from minnlp.internals.edits import Indices, mask_of, zero
from minnlp.internals.hooking import Hook
from minnlp.internals.names import Globs, all_names, select
from minnlp.internals.replay import Replay
from minnlp.internals.runs import Outputs, tile
from minnlp.t5.config import Config


class Paths:
    def __init__(self, config: Config, through: Globs, heads: Indices) -> None:
        choice = zero(through, heads=heads)  # only to check the names and the heads
        self.receivers, self.heads = choice.select(config), choice.where.get("heads")
        self.names = all_names(config)
        self.outputs = select("*.output", self.names)
        self.plain: dict[str, Tensor] = {}

    def recorders(self) -> dict[str, Hook]:
        """Hooks for the plain run of a batch."""
        return {name: partial(keep, self.plain, name) for name in self.outputs}

    def run(self, replay: Replay, sender: Mapping[str, Hook], copies: int) -> Outputs:
        ((name, edit),) = sender.items()
        later, heard = self.names[self.names.index(name) :], dict[str, Tensor]()
        receivers = [each for each in self.receivers if each in later]
        own_output = f"{name.rpartition('.')[0]}.output"
        frozen = [each for each in self.outputs if each in later and each != own_output]

        def first_run(here: str, x: Tensor, start: int) -> Tensor:
            x = edit(x, start) if here == name else x
            if here in receivers:
                heard[here] = x
            return tile(self.plain[here], copies) if here in frozen else x

        def second_run(here: str, x: Tensor, start: int) -> Tensor:
            if self.heads is None:
                return heard[here]
            return torch.where(mask_of(here, x, "heads", self.heads), heard[here], x)

        replay.run({each: partial(first_run, each) for each in (name, *frozen, *receivers)}, copies)
        return replay.run({each: partial(second_run, each) for each in receivers}, copies)


def keep(values: dict[str, Tensor], name: str, x: Tensor, start: int) -> Tensor:
    values[name] = x
    return x
