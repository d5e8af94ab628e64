"""Running one batch again and again, without computing what an edit cannot have changed."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from minnlp.fast.swapping import swap_at
from minnlp.internals.hooking import Hook, hooks_on
from minnlp.internals.names import SUBLAYERS, all_names, axes_of
from minnlp.internals.runs import TOKENS_AT_ONCE, Batch, Outputs, is_fast_copy, tile
from minnlp.t5.config import Config
from minnlp.t5.model import T5, KeysValues, Source

ENCODED_TOKENS_AT_ONCE = 4 * TOKENS_AT_ONCE  # these take memory, but no arithmetic
INSIDE_ATTENTION = ("keys", "values", "scores", "pattern", "mixed", "results")


class Replay:
    """Makes the plain run. In later runs, each part that ends before the first hook returns what it did then.

    It is still the model's own forward pass that runs, on a copy with some functions swapped.
    """

    def __init__(self, model: T5, batch: Batch, hooks: Mapping[str, Hook] | None = None) -> None:
        self.batch, self.order = batch, {name: index for index, name in enumerate(all_names(model.config))}
        self.kept: dict[str, Any] = {}
        self.tiled: dict[str, Any] = {}  # the same, for `self.copies` copies
        self.copies = 1
        self.skipped: set[str] = set()
        self.parts = dict(parts(model.config)) if is_fast_copy(model) else {}
        self.model = self.swap_parts(model)
        self.for_new_sources = self.swap_parts(absorb_cross_attention(model, batch))
        self.plain = batch.run(self.model, hooks)

    def swap_parts(self, model: T5) -> T5:
        for path in self.parts:
            model = swap_at(model, path, partial(self.call, path, attrgetter(path)(model)))
        return model

    def call(self, path: str, function: Callable[..., Any], *arguments: Any) -> Any:
        if path not in self.kept:
            self.kept[path] = function(*arguments)
            return self.kept[path]
        if path not in self.skipped:
            return function(*arguments)
        if path not in self.tiled:
            self.tiled[path] = tile_all(self.kept[path], self.copies)
        return self.tiled[path]

    def run(self, hooks: Mapping[str, Hook], copies: int) -> Outputs:
        first = min((self.order[name] for name in hooks), default=len(self.order))
        self.skipped = {path for path, last in self.parts.items() if self.order[last] < first}
        if copies != self.copies:
            self.copies, self.tiled = copies, {}
        if all(map(leaves_source_alone, hooks)):
            self.skipped.add("encode")
        is_all_in_encoder = hooks and all(name.startswith("encoder") for name in hooks)
        return self.batch.run(self.for_new_sources if is_all_in_encoder else self.model, hooks, copies)

    def close(self) -> None:
        """The swapped functions refer back to this object, so its tensors would wait for the collector."""
        vars(self).clear()

    def most_copies(self, names: list[str]) -> int:
        """How many copies of the batch fit into one run with hooks at these names."""
        is_encoded = self.parts and all(map(leaves_source_alone, names))
        source_tokens = ENCODED_TOKENS_AT_ONCE if is_encoded else TOKENS_AT_ONCE
        by_source = source_tokens // self.batch.sources[0].numel()
        return max(1, min(by_source, TOKENS_AT_ONCE // self.batch.targets[0].numel()))


def leaves_source_alone(name: str) -> bool:
    """All but the encoder's values, and the keys and values that cross-attention makes of them."""
    return "target" in axes_of(name)


def parts(config: Config) -> Iterator[tuple[str, str]]:
    """The path of each function that may be skipped, inner ones first, and the last value that it makes."""
    for stack, layers in (("encoder", config.encoder_layers), ("decoder", config.decoder_layers)):
        for layer in range(layers):
            path, name = f"{stack}.layers.{layer}", f"{stack}.{layer}"
            yield f"{path}.self_attention.remember", f"{name}.self_attention.values"
            for sublayer in SUBLAYERS[stack]:
                if sublayer.endswith("attention"):
                    yield f"{path}.{sublayer}.query", f"{name}.{sublayer}.queries"
                yield f"{path}.{sublayer}.forward", f"{name}.{sublayer}.output"
            yield f"{path}.forward", f"{name}.after_feed_forward"
    yield "encode", f"decoder.{config.decoder_layers - 1}.after_feed_forward"


def tile_all(kept: Any, copies: int) -> Any:
    match kept:
        case Source(memories, bias):
            return Source([tile_all(memory, copies) for memory in memories], tile(bias, copies))
        case KeysValues(keys, values):
            return KeysValues(tile(keys, copies), tile(values, copies))
    return tile(kept, copies)


def absorb_cross_attention(model: T5, batch: Batch) -> T5:
    """A copy that makes no keys or values of the source, where that is cheaper and no hook wants them.

    q · (K s) is (Kᵀ q) · s, and a mixture of V s is V times a mixture of s. So K and V can be applied once
    for each target token instead of once for each source token, and a metric often reads just one.
    """
    own, config = batch.t5.read_only_model, model.config
    source, target = batch.sources[0].shape[1], batch.targets[0].shape[1]
    if not is_fast_copy(model) or target * (config.d_head + source) >= config.d_head * source / 2:
        return model
    for layer in range(config.decoder_layers):
        if not any(hooks_on(own, f"decoder.{layer}.cross_attention.{value}") for value in INSIDE_ATTENTION):
            path = f"decoder.layers.{layer}.cross_attention"
            weights = (own.get_parameter(f"{path}.{kind}.weight") for kind in ("key", "value"))
            by_head = (weight.detach().view(config.heads, config.d_head, -1) for weight in weights)
            model = swap_at(model, f"{path}.dot_product", partial(absorbed_attention, *by_head))
            model = swap_at(model, f"{path}.remember", lambda states: KeysValues(*[states[:, None]] * 2))
    return model


def absorbed_attention(
    key: Tensor, value: Tensor, queries: Tensor, states: Tensor, _: Tensor, bias: Tensor
) -> Tensor:
    """The weights are [heads, d_head, d_model], and the encoder's states are [rows, 1, source, d_model]."""
    wide = torch.einsum("rhtd,hdm->rhtm", queries, key)
    mixed = F.scaled_dot_product_attention(wide.flatten(1, 2)[:, None], states, states, bias, scale=1.0)
    return torch.einsum("rhtm,hdm->rhtd", mixed.reshape(wide.shape), value)
