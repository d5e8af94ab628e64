"""Connects functions to a model's taps, by name, for the length of a `with` block."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial

import torch
from torch import Tensor

from minnlp.errors import UsageError
from minnlp.internals.names import prefix_of
from minnlp.t5.config import Config
from minnlp.t5.hooks import HookPoint, listeners
from minnlp.t5.model import T5

# Given a value [rows, ...] and the target position at which this pass begins, returns the value to use.
Probe = Callable[[Tensor, int], Tensor]

_in_force: ContextVar[tuple[tuple[T5, str, Probe], ...]] = ContextVar("probes", default=())


@contextmanager
def probing(model: T5, probes: Mapping[str, Probe]) -> Iterator[None]:
    """Blocks nest: an inner probe sees what the outer ones made of a value."""
    taps = named_taps(model)
    check_taps(model.config, taps, probes)
    in_force = (*_in_force.get(), *((model, name, probe) for name, probe in probes.items()))
    switchboard = Switchboard(model, [(name, probe) for owner, name, probe in in_force if owner is model])
    connected = {tap: partial(switchboard.hear, prefix_of(path)) for path, tap in taps.items()}
    outer_probes = _in_force.set(in_force)
    outer_listeners = listeners.set({**(listeners.get() or {}), **connected})
    try:
        yield
    finally:
        listeners.reset(outer_listeners)
        _in_force.reset(outer_probes)


def named_taps(model: T5) -> dict[str, HookPoint]:
    return {path: module for path, module in model.named_modules() if isinstance(module, HookPoint)}


@cache
def stock_paths(config: Config) -> set[str]:
    with torch.device("meta"):
        return set(named_taps(T5(config)))


def check_taps(config: Config, taps: Mapping[str, HookPoint], names: Iterable[str]) -> None:
    """A module that someone has wrapped or removed no longer answers to its name."""
    lost = {prefix_of(path) for path in stock_paths(config) - taps.keys()}
    for name in names if lost else ():
        if f"{name.rpartition('.')[0]}." in lost:
            raise UsageError(f"{name} is out of reach, as its module was replaced; choose other names")


def is_probed(model: T5, name: str) -> bool:
    return any((owner, probed) == (model, name) for owner, probed, _ in _in_force.get())


def head_results(model: T5, name: str, mixed: Tensor) -> Tensor:
    """[rows, heads, length, d_head] → [rows, heads, length, d_model]: each head through its own weights."""
    stack, layer, attention, _ = name.split(".")
    projection = model.get_submodule(f"{stack}.layers.{layer}.{attention}.output")
    if type(projection) is not torch.nn.Linear:
        raise UsageError(f"{name} needs a plain output projection; choose other names")
    rows, heads, length, d_head = mixed.shape
    weight = projection.weight.T.view(heads, d_head, -1)
    by_head = mixed.to(weight.device).transpose(0, 1).reshape(heads, -1, d_head) @ weight
    return by_head.view(heads, rows, length, -1).transpose(0, 1)


class Switchboard(threading.local):
    """Hears every value of a forward pass, and hands each to its probes."""

    # Of the attention that is running. The model computes them before its pattern and its output.
    scores: Tensor
    mixed: Tensor

    def __init__(self, model: T5, probes: list[tuple[str, Probe]]) -> None:
        self.probes: dict[str, list[Probe]] = {}
        for name, probe in probes:
            self.probes.setdefault(name, []).append(probe)
        self.model = model
        self.start = 0

    def hear(self, prefix: str, value: str, x: Tensor) -> Tensor:
        if value == "position_bias":  # it comes first, and has a key for every position up to its queries
            self.start = x.shape[-1] - x.shape[-2]
        elif value == "scores":
            self.scores = x
        elif value == "output" and f"{prefix}results" in self.probes:
            x = self.offer_results(prefix, x)
        for probe in self.probes.get(prefix + value, ()):
            probed = probe(x, self.start)
            x = x if probed is x else self.keep_masks(value, probed)
        if value == "mixed":
            self.mixed = x
        return x

    def keep_masks(self, value: str, edited: Tensor) -> Tensor:
        """No edit may uncover padding or the future: results would depend on the batch and the cache."""
        if value not in ("scores", "pattern"):
            return edited
        hidden = self.scores < torch.finfo(edited.dtype).min / 2
        return edited.masked_fill(hidden, -torch.inf if value == "scores" else 0)

    def offer_results(self, prefix: str, output: Tensor) -> Tensor:
        """The model adds up its heads within one product, so each head's share is computed only on demand."""
        results = head_results(self.model, f"{prefix}results", self.mixed)
        probed = self.hear(prefix, "results", results)
        return output if probed is results else output + (probed - results).sum(1)
