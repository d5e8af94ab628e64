"""Attaches hooks to a model's values, by name, for the length of a `with` block."""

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
from minnlp.t5.hooks import HookPoint, attach
from minnlp.t5.model import T5

# Given a value [rows, ...] and the target position at which this pass begins, returns the value to use.
Hook = Callable[[Tensor, int], Tensor]

_in_force: ContextVar[tuple[tuple[T5, str, Hook], ...]] = ContextVar("hooks", default=())


@contextmanager
def hooking(model: T5, hooks: Mapping[str, Hook]) -> Iterator[None]:
    """Blocks nest: an inner hook sees what the outer ones made of a value."""
    points = hook_points(model)
    check_points(model.config, points, hooks)
    in_force = (*_in_force.get(), *((model, name, hook) for name, hook in hooks.items()))
    router = HookRouter(model, [(name, hook) for hooked, name, hook in in_force if hooked is model])
    connected = {point: partial(router.route, prefix_of(path)) for path, point in points.items()}
    outer = _in_force.set(in_force)
    try:
        with attach(connected):
            yield
    finally:
        _in_force.reset(outer)


def hook_points(model: T5) -> dict[str, HookPoint]:
    return {path: module for path, module in model.named_modules() if isinstance(module, HookPoint)}


@cache
def standard_paths(config: Config) -> set[str]:
    with torch.device("meta"):
        return set(hook_points(T5(config)))


def check_points(config: Config, points: Mapping[str, HookPoint], names: Iterable[str]) -> None:
    """A module that someone has wrapped or removed no longer answers to its name."""
    lost = {prefix_of(path) for path in standard_paths(config) - points.keys()}
    for name in names if lost else ():
        if f"{name.rpartition('.')[0]}." in lost:
            raise UsageError(f"{name} is out of reach, as its module was replaced; choose other names")


def hooks_on(model: T5, name: str) -> list[Hook]:
    return [hook for hooked, own_name, hook in _in_force.get() if hooked is model and own_name == name]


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


class HookRouter(threading.local):
    """Receives every value of a forward pass, and hands each to its hooks."""

    # Of the attention that is running. The model computes them before its pattern and its output.
    scores: Tensor
    mixed: Tensor

    def __init__(self, model: T5, hooks: list[tuple[str, Hook]]) -> None:
        self.hooks: dict[str, list[Hook]] = {}
        for name, hook in hooks:
            self.hooks.setdefault(name, []).append(hook)
        self.model = model
        self.start = 0

    def route(self, prefix: str, value: str, x: Tensor) -> Tensor:
        if value == "position_bias":  # it comes first, and has a key for every position up to its queries
            self.start = x.shape[-1] - x.shape[-2]
        elif value == "scores":
            self.scores = x
        elif value == "output" and f"{prefix}results" in self.hooks:
            x = self.offer_results(prefix, x)
        for hook in self.hooks.get(prefix + value, ()):
            changed = hook(x, self.start)
            x = x if changed is x else self.keep_masks(value, changed)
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
        changed = self.route(prefix, "results", results)
        return output if changed is results else output + (changed - results).sum(1)
