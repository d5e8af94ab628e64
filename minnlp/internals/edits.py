"""Changes to named values, which hold inside a `with` block."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from minnlp.errors import UsageError, expect, require
from minnlp.internals.hooking import hooking, hooks_on
from minnlp.internals.names import Globs, all_names, axes_of, axis_sizes, select, token_axes
from minnlp.internals.trace import MADE_BY, Trace
from minnlp.t5.config import Config
from minnlp.t5.hooks import padding_allowed
from minnlp.t5.model import T5

CHOICES = ("heads", "neurons", "positions")
Indices = int | Iterable[int] | slice | None
Change = Callable[[str, Tensor, int], Tensor]  # name, value [rows, ...], its first position → new value


@dataclass(frozen=True)
class Edit:
    """A change to some named values, for `t5.edit`. `zero`, `mean`, `patch`, `add` and `apply` make one."""

    names: Sequence[str]  # globs
    change: Change
    where: Mapping[str, list[int]]  # the heads, neurons or positions that change; left out, all do
    needs_unpadded: bool = False  # whether padding would change what it does

    def select(self, config: Config) -> list[str]:
        """The names that it changes, once it is known to make sense for each."""
        names, sizes = select(self.names, all_names(config)), axis_sizes(config)
        for axis, indices in self.where.items():
            for name in names:
                axis_index(name, axis)
            highest = f"to {sizes[axis] - 1}" if axis in sizes else "up"
            fits = all(0 <= index < sizes.get(axis, index + 1) for index in indices)
            require({f"{axis}={indices} is out of range; {axis} count from 0 {highest}": fits})
        return names

    def __call__(self, name: str, x: Tensor, start: int) -> Tensor:
        start = start if axes_of(name)[token_axes(name)[0]] == "target" else 0
        changed = self.change(name, x, start)
        for axis, indices in self.where.items():
            changed = torch.where(mask_of(name, x, axis, indices, start), changed, x)
        return changed


def axis_index(name: str, axis: str) -> int:
    """Which of a value's axes "heads", "neurons" or "positions" means. A pattern's are its rows."""
    if axis == "positions":
        return token_axes(name)[0]
    require({f"{name} has no {axis}: its axes are {', '.join(axes_of(name))}": axis in axes_of(name)})
    return axes_of(name).index(axis)


def mask_of(name: str, x: Tensor, axis: str, indices: list[int], start: int = 0) -> Tensor:
    """True at the given indices of one axis, in a shape that broadcasts over x."""
    dim = axis_index(name, axis) + 1
    present = torch.arange(x.shape[dim], device=x.device) + (start if axis == "positions" else 0)
    return torch.isin(present, present.new_tensor(indices)).view(-1, *[1] * (x.dim() - dim - 1))


@contextmanager
def editing(model: T5, *edits: Edit) -> Iterator[None]:
    """Apply the edits, in order, to whatever this thread computes with the model inside the block."""
    with ExitStack() as stack:
        for edit in edits:
            hooks = {name: partial(edit, name) for name in checked(edit).select(model.config)}
            stack.enter_context(hooking(model, hooks))
            if edit.needs_unpadded:
                stack.callback(padding_allowed.reset, padding_allowed.set(False))
        stack.enter_context(hooking(model, {"decoder.normed": refuse_nan}))
        yield


def is_edited(model: T5, name: str) -> bool:
    return any(hook is not refuse_nan for hook in hooks_on(model, name))


def checked(edit: Edit) -> Edit:
    expect(edit, Edit, "make one with zero, mean, patch, add or apply")
    return edit


def refuse_nan(x: Tensor, start: int) -> Tensor:
    require(
        {"the edits made NaN, as scores that are all -inf do; zero the pattern instead": not x.isnan().any()}
    )
    return x


def make_edit(
    names: Globs, change: Change, where: Mapping[str, Indices], needs_unpadded: bool = False
) -> Edit:
    return Edit([names] if isinstance(names, str) else list(names), change, as_lists(where), needs_unpadded)


def as_lists(where: Mapping[str, Indices]) -> dict[str, list[int]]:
    require({f"choose by heads, neurons or positions, not {axis}": axis in CHOICES for axis in where})
    return {axis: as_list(indices) for axis, indices in where.items() if indices is not None}


def as_list(indices: Any) -> list[int]:
    """One index, several, or a mask of booleans, as Python, numpy or torch has them."""
    if isinstance(indices, slice):
        require({"a slice of indices needs an end": indices.stop is not None})
        indices = range(indices.start or 0, indices.stop, indices.step or 1)
    given = torch.as_tensor(list(indices) if isinstance(indices, Iterator | Set) else indices).flatten()
    require({"indices are whole numbers": not (len(given) and given.is_floating_point())})
    return (given.nonzero()[:, 0] if given.dtype == torch.bool else given).tolist()


def zero(names: Globs, **where: Indices) -> Edit:
    """Zero ablation. Like every edit, it takes `heads`, `neurons` and `positions`, to change only those."""
    return make_edit(names, lambda name, x, start: torch.zeros_like(x), where)


def add(names: Globs, vector: Any, **where: Indices) -> Edit:
    """Add a steering vector, or any tensor that broadcasts over the value."""
    vector = torch.as_tensor(vector)

    def change(name: str, x: Tensor, start: int) -> Tensor:
        fits = all(size in (1, own) for size, own in zip(vector.shape[::-1], x.shape[::-1], strict=False))
        require(
            {
                f"cannot add {list(vector.shape)} to {name}, which is {list(x.shape)}": fits
                and vector.dim() <= x.dim()
            }
        )
        return x + vector.to(x)

    return make_edit(names, change, where, needs_unpadded=vector.dim() > 1)


def apply(names: Globs, function: Callable[[Tensor], Tensor], **where: Indices) -> Edit:
    """The function gets a copy of the value, [rows, ...]. While decoding it gets one position at a time."""

    def change(name: str, x: Tensor, start: int) -> Tensor:
        changed = function(x.clone())
        if not isinstance(changed, Tensor) or changed.shape != x.shape:
            raise UsageError(f"the function for {name} must return a tensor of its shape, {list(x.shape)}")
        return changed.to(x)

    return make_edit(names, change, where, needs_unpadded=True)


def mean(names: Globs, traces: Trace | Iterable[Trace], **where: Indices) -> Edit:
    """Mean ablation: put in the value's mean over all the tokens of these traces."""
    traces = [traces] if isinstance(traces, Trace) else list(traces)
    require({"a mean needs at least one trace": bool(traces)})
    for trace in traces:
        expect(trace, Trace, MADE_BY)
    means: dict[str, Tensor] = {}

    def change(name: str, x: Tensor, start: int) -> Tensor:
        if name not in means:
            require({f"{name} has no mean over tokens; ablate `mixed`": len(token_axes(name)) == 1})
            dim = token_axes(name)[0]
            means[name] = torch.cat([trace[name] for trace in traces], dim).mean(dim, keepdim=True).to(x)
        return means[name].expand_as(x).clone()

    return make_edit(names, change, where)


def patch(names: Globs, donor: Trace, **where: Indices) -> Edit:
    """Put in another run's values, position for position. Targets past the donor's end are left alone."""
    expect(donor, Trace, MADE_BY)
    chosen = as_lists(where)

    def change(name: str, x: Tensor, start: int) -> Tensor:
        check_fit(name, x.shape[1:], donor[name].shape, chosen.get("positions"))
        given = donor[name][(slice(None),) * token_axes(name)[0] + (slice(start, None),)]
        shared = tuple(slice(min(sizes)) for sizes in zip(x.shape[1:], given.shape, strict=True))
        patched = x.clone()
        patched[:, *shared] = given[shared].to(x)
        return patched

    return make_edit(names, change, chosen, needs_unpadded=True)


def check_fit(name: str, own: torch.Size, donors: torch.Size, positions: list[int] | None) -> None:
    """Only targets may differ in length, and sources if the donor has every chosen position."""
    for index, axis in enumerate(axes_of(name)):
        is_covered = positions and index == token_axes(name)[0] and max(positions) < donors[index]
        if own[index] != donors[index] and axis != "target" and not is_covered:
            raise UsageError(
                f"{name}: the {axis} axis has size {own[index]} here and {donors[index]} in the donor; "
                "use prompts of one length on one model, or choose positions that both have"
            )
