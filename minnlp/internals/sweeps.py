"""Making one edit in many places, one place at a time, to find where it matters."""

from functools import partial
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from minnlp.errors import require
from minnlp.fast.precision import without_autocast
from minnlp.internals.edits import CHOICES, Edit, axis_index, checked, mask_of, zero
from minnlp.internals.grid import Grid
from minnlp.internals.hooking import hooking
from minnlp.internals.names import axes_of, axis_sizes
from minnlp.internals.tracing import Prompt
from minnlp.t5.batch import shift_right, target_log_probabilities
from minnlp.t5.model import T5, Source

if TYPE_CHECKING:
    from minnlp.api import Pipeline
EVERY_HEAD = zero("*.mixed")
TOKENS_AT_ONCE = 512


@torch.no_grad()
@without_autocast()
def sweep(t5: "Pipeline", prompt: Prompt, target: Prompt, edit: Edit = EVERY_HEAD, by: str = "heads") -> Grid:
    """How the target's log-probability moves when the edit is made at one name and one head, position or
    neuron. With by="names", at the whole of one name.
    """
    require({f"sweep by heads, positions, neurons or names, not {by!r}": by in (*CHOICES, "names")})
    names = checked(edit).select(t5.read_only_model.config)
    source_ids, ids = t5.encode(prompt, "the prompt"), t5.encode(target, "the target")
    columns = label_columns(t5, edit, by, {"source": source_ids, "target": ids})
    model = t5.hooked_model(len(names) * len(columns) * len(source_ids))
    sources, targets = (torch.tensor([each], device=t5.device) for each in (source_ids, ids))
    encode = partial(model.encode, sources, torch.ones_like(sources))

    unedited, at_once = encode(), max(1, TOKENS_AT_ONCE // max(len(source_ids), len(ids)))
    indices, rows = list(columns), []
    for name in names:
        for first in range(0, len(indices), at_once):
            hook = partial(fan_out, edit, name, by, indices[first : first + at_once])
            with hooking(t5.read_only_model, {name: hook}):
                source = unedited if "target" in axes_of(name) else encode()
                rows.append(log_probability(model, source, targets))
    changes = torch.cat(rows).view(len(names), -1) - log_probability(model, unedited, targets)
    return Grid(changes.cpu(), names, list(columns.values()), "change in the target's log-probability")


def fan_out(edit: Edit, name: str, by: str, indices: list[int], x: Tensor, start: int) -> Tensor:
    """One row in, and a row per index out. All before this value ran once; all after it broadcasts."""
    edited = edit(name, x, start)
    if by == "names":
        return edited
    return torch.cat([torch.where(mask_of(name, x, by, [index]), edited, x) for index in indices])


def log_probability(model: T5, source: Source, targets: Tensor) -> Tensor:
    """Of one target [1, length], in each of the rows that an edit fanned out."""
    logits = model.logits(model.decode(shift_right(targets), source))
    # A row at a time, since a second tensor as large as all the logits is slow to allocate.
    return torch.cat([target_log_probabilities(row, targets) for row in logits.split(1)]).sum(1)


def label_columns(t5: "Pipeline", edit: Edit, by: str, ids: dict[str, list[int]]) -> dict[int, str]:
    if by == "names":
        return {0: "all"}
    config = t5.read_only_model.config
    axis, *others = {axes_of(name)[axis_index(name, by)] for name in edit.select(config)}
    require({"these names mix source and target positions; sweep each kind by itself": not others})
    labels = (
        t5.pieces(ids[axis]) if axis in ids else [str(index) for index in range(axis_sizes(config)[axis])]
    )
    columns = {index: label for index, label in enumerate(labels) if index in edit.where.get(by, [index])}
    require({f"the edit's {by} lie outside this {axis}": bool(columns)})
    return columns
