"""Changes to named values, which hold inside a `with` block."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from minnlp.errors import UsageError, expect, require
from minnlp.internals.examples import Example, Pieces, Rows, own, rows_in_batch
from minnlp.internals.hooking import hooking, hooks_on
from minnlp.internals.names import Globs, all_names, axes_of, axis_sizes, position_axis, select, token_axes
from minnlp.internals.positions import (
    Positions,
    are_fixed,
    as_indices,
    as_positions,
    find_positions,
    find_words,
)
from minnlp.internals.trace import MADE_BY, Trace
from minnlp.t5.config import PAD, Config
from minnlp.t5.hooks import padding_allowed
from minnlp.t5.model import T5

if TYPE_CHECKING:
    from minnlp.api import Pipeline
CHOICES = ("heads", "neurons", "positions")
Indices = int | str | slice | Iterable[Any] | None  # see positions.py
Change = Callable[[str, Tensor, int], Tensor]  # name, value [rows, ...], its first position → new value

_in_force: ContextVar[tuple[tuple[T5, "Edit"], ...]] = ContextVar("edits", default=())


@dataclass(frozen=True)
class Edit:
    """A change to some named values, for `t5.edit`. `zero`, `mean`, `patch`, `add` and `apply` make one."""

    names: Sequence[str]  # globs
    change: Change
    where: Mapping[str, list[int]]  # the heads, neurons or positions that change; left out, all do
    needs_unpadded: bool = False  # whether padding would change what it does
    positions: Positions | None = None  # in place of those in `where`, if they depend on the prompt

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

    def resolve(self, name: str, example: Example) -> "Edit":
        """The edit as it applies to one value of one prompt, with its positions as plain numbers."""
        where = dict(self.where)
        if self.positions is not None:
            choices = own(self.positions, example)
            if not are_fixed(choices):
                choices = find_positions(choices, example.tokens(name), strict=example.count is not None)
            where["positions"] = choices
        return Edit(self.names, self.change, where)

    def __call__(self, name: str, x: Tensor, start: int) -> Tensor:
        start = start if position_axis(name) == "target" else 0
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


def edit_rows(edit: Edit, name: str, x: Tensor, start: int, rows: Rows) -> Tensor:
    """Edit a padded batch. If padding or the prompt matters, each example is edited by itself."""
    examples, copies = rows
    if not edit.needs_unpadded or len(examples) == 1:
        return edit.resolve(name, examples[0])(name, x, start)
    x = x.expand(copies * len(examples), *x.shape[1:])  # the position bias has one row for all
    edited = x.clone()
    for row, example in enumerate(examples):
        part = (slice(row, None, len(examples)), *example.unpadded(name))
        try:
            edited[part] = edit.resolve(name, example)(name, x[part], start)
        except UsageError as error:
            raise UsageError(f"prompt {example.number + 1}: {error}") if example.count else error from None
    return edited


class Sources:
    """The prompts of the latest batch, in `generate` and wherever else nobody says what the rows hold.

    `translate` reads sentences one by one, so a word need not be in each. It must be in one of them.
    """

    def __init__(self, pieces: Pieces | None) -> None:
        self.pieces, self.latest = pieces, [Example()]
        self.is_found: dict[str, bool] = {}

    def note(self, ids: Tensor, start: int) -> Tensor:
        lengths = ((ids != PAD) * torch.arange(1, ids.shape[1] + 1, device=ids.device)).amax(1).tolist()
        self.latest = [
            Example(row[:n], (), self.pieces) for row, n in zip(ids.tolist(), lengths, strict=True)
        ]
        return ids

    def rows_for(self, edit: Edit, name: str) -> Rows:
        for word in own(edit.positions, self.latest[0]):
            if isinstance(word, str) and not self.is_found.get(word):
                self.is_found[word] = any(find_words(word, each.tokens(name)) for each in self.latest)
        return Rows(self.latest)

    def check_words(self) -> None:
        hint = "so that edit did nothing; spell it as the prompt does"
        require({f"no prompt had the word {word!r}, {hint}": found for word, found in self.is_found.items()})


@contextmanager
def editing(model: T5, *edits: Edit, pieces: Pieces | None = None) -> Iterator[None]:
    """Apply the edits, in order, to whatever this thread computes with the model inside the block."""
    sources = Sources(pieces)

    def hook(edit: Edit, name: str, x: Tensor, start: int) -> Tensor:
        needs_sources = edit.positions is not None and position_axis(name) == "source"
        if (rows := rows_in_batch.get()) is None:
            rows = sources.rows_for(edit, name) if needs_sources else Rows([Example()])
        return edit_rows(edit, name, x, start, rows)

    with ExitStack() as stack:
        for edit in edits:
            hooks = {name: partial(hook, edit, name) for name in checked(edit).select(model.config)}
            stack.enter_context(hooking(model, hooks))
            stack.callback(_in_force.reset, _in_force.set((*_in_force.get(), (model, edit))))
            if edit.needs_unpadded:
                stack.callback(padding_allowed.reset, padding_allowed.set(False))
        if any(edit.positions is not None for edit in edits):
            stack.enter_context(hooking(model, {"source_ids": sources.note}))
        stack.enter_context(hooking(model, {"decoder.normed": refuse_nan}))
        yield
    sources.check_words()


def edits_in_force(model: T5) -> tuple[Edit, ...]:
    return tuple(edit for edited, edit in _in_force.get() if edited is model)


@contextmanager
def as_traced(t5: "Pipeline", trace: Trace) -> Iterator[Example]:
    """Put back the edits that a trace was made under, unless others are in force. Gives its example."""
    in_force, (edits, number, count) = edits_in_force(t5.read_only_model), trace.edited or ((), 0, 1)
    if trace.edited and not edits and not in_force:
        raise UsageError(
            "this trace was made under edits, which a file cannot hold; use it inside the same `with t5.edit`"
        )
    has_left_blocks = all(mine is theirs for mine, theirs in zip(in_force, edits, strict=False))
    with editing(t5.read_only_model, *edits[len(in_force) :] if has_left_blocks else ()):
        yield Example(trace.source_ids, trace.ids, t5.pieces, number, count)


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
    require({f"choose by heads, neurons or positions, not {axis}": axis in CHOICES for axis in where})
    chosen: dict[str, Any] = {
        axis: as_positions(given) if axis == "positions" else as_indices(given, axis)
        for axis, given in where.items()
        if given is not None
    }
    edit = Edit([names] if isinstance(names, str) else list(names), change, chosen, needs_unpadded)
    if are_fixed(chosen.get("positions", [])):
        return edit
    positions = chosen.pop("positions")
    return replace(edit, where=chosen, positions=positions, needs_unpadded=True)


def zero(names: Globs, **where: Indices) -> Edit:
    """Zero ablation. Like every edit, it takes `heads`, `neurons` and `positions`, to change only those.

    Each is a number, a list or a mask. A position may also be a word or count from the end, and a list of
    lists holds the positions of each prompt.
    """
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
