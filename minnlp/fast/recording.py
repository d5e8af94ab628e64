"""The cross-attention of a few heads: recorded while decoding, or computed by reading a known output."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from minnlp.decoding import scheduler
from minnlp.decoding.model_interface import Decoder
from minnlp.decoding.search import Search
from minnlp.errors import UsageError, require
from minnlp.fast.batching import sorted_batches
from minnlp.t5.batch import pad, shift_right
from minnlp.t5.config import Config
from minnlp.t5.hooks import HookFunction, HookPoint, attach, padding_allowed
from minnlp.t5.model import T5

Heads = Sequence[tuple[int, int]]  # (layer, head) pairs
TOKENS_AT_ONCE = 1024  # in a forced pass, of source and target together


class AttentionRecorder:
    """Given to `Engine.run`, it ends up with a pattern [heads, output, source] for each search's winner."""

    def __init__(self, heads: Heads) -> None:
        self.heads = heads
        self.searches: Sequence[Search] = ()
        self.found: dict[Search, Tensor] = {}

    @property
    def patterns(self) -> list[Tensor]:
        return [self.found[search] for search in self.searches]


class PatternHooks:
    """Keeps the latest cross-attention pattern of each layer that holds one of the heads."""

    def __init__(self, heads: Heads) -> None:
        self.heads = heads
        self.patterns: dict[int, Tensor] = {}
        self.by_layer: dict[int, HookFunction] = {
            layer: partial(keep_pattern, self.patterns, layer) for layer, _ in heads
        }

    def latest(self) -> Tensor:
        """[rows, heads, queries, source]"""
        return torch.stack([self.patterns[layer][:, head] for layer, head in self.heads], dim=1).float().cpu()


def keep_pattern(patterns: dict[int, Tensor], layer: int, name: str, x: Tensor) -> Tensor:
    if name == "pattern":
        patterns[layer] = x
    return x


def check_heads(heads: Heads, config: Config) -> None:
    layers, count = config.decoder_layers, config.heads
    exist = bool(heads) and all(0 <= layer < layers and 0 <= head < count for layer, head in heads)
    require({f"give (layer, head) pairs from (0, 0) to ({layers - 1}, {count - 1}), not {heads}": exist})


def run_recording(
    decoder: Decoder, searches: Iterable[Search], hooks: PatternHooks, found: dict[Search, Tensor]
) -> Iterator[list[Search]]:
    """`scheduler.run` for a decoder that calls these hooks. Each winner's pattern goes into `found`."""
    # Any live hypothesis may turn out to be the winner's ancestor, so each one's row is kept until the end.
    rows_of: dict[Search, dict[tuple[int, ...], NDArray[np.float32]]] = {}

    def note_rows(active: Sequence[Search]) -> None:
        rows = iter(hooks.latest().numpy()[:, :, 0])
        for search in active:
            own = rows_of.setdefault(search, {})
            for ids, _ in search.live:
                own[ids] = next(rows)

    for ended in scheduler.run(decoder, searches, after_step=note_rows):
        for search in ended:
            own, winner = rows_of.pop(search), search.finished[0].ids
            steps = [own[winner[:step]][:, : len(search.source)] for step in range(len(winner))]
            found[search] = torch.from_numpy(np.stack(steps, axis=1))
        yield ended


@torch.no_grad()
def forced_cross_attention(
    model: T5,
    points: dict[int, HookPoint],
    sources: Sequence[Sequence[int]],
    targets: Sequence[Sequence[int]],
    heads: Heads,
) -> list[Tensor]:
    """[heads, target, source] for each pair. `points` are the layers' hook points, which the model calls."""
    hooks, device = PatternHooks(heads), model.embedding.weight.device
    found: dict[int, Tensor] = {}
    with attach({point: after_edits(point, hooks.by_layer[layer]) for layer, point in points.items()}):
        for batch in pair_batches(sources, targets):
            target_ids, _ = pad([targets[number] for number in batch], device)
            source = model.encode(*pad([sources[number] for number in batch], device))
            model.decode(shift_right(target_ids), source)
            for number, pattern in zip(batch, hooks.latest(), strict=True):
                found[number] = pattern[:, : len(targets[number]), : len(sources[number])].clone()
    return [found[number] for number in range(len(sources))]


def cross_attention_points(model: T5, heads: Heads) -> dict[int, HookPoint]:
    """The hook point through which each layer's pattern passes, even in a module that someone wrapped."""
    points = {}
    for layer, _ in heads:
        for path, module in model.decoder.layers[layer].named_modules():
            if isinstance(module, HookPoint) and "cross_attention." in path and "dot_product." in path:
                points[layer] = module
        if layer not in points:
            raise UsageError(f"decoder layer {layer}'s cross-attention was replaced and shows no pattern")
    return points


def after_edits(point: HookPoint, hook: HookFunction) -> HookFunction:
    edits = point.function
    return (lambda name, x: hook(name, edits(name, x))) if edits else hook


def pair_batches(sources: Sequence[Sequence[int]], targets: Sequence[Sequence[int]]) -> Iterator[list[int]]:
    """The numbers of the pairs in each batch of a forced pass."""
    lengths = [len(source) + len(target) for source, target in zip(sources, targets, strict=True)]
    return sorted_batches(range(len(lengths)), lengths.__getitem__, TOKENS_AT_ONCE, padding_allowed.get())
