"""The columns of a sweep: which heads, neurons or positions each one edits, and what it is called."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from minnlp.errors import require
from minnlp.internals.edits import CHOICES, Edit, axis_index
from minnlp.internals.examples import Example, own
from minnlp.internals.names import axis_sizes, position_axis
from minnlp.internals.positions import find_positions
from minnlp.t5.config import Config


class Columns(NamedTuple):
    by: str
    labels: list[str]
    indices: list[list[list[int]]]  # for each example and each column. Heads and neurons need one example

    def chosen(self, name: str, x: Tensor, examples: Sequence[Example]) -> Tensor:
        """[columns, rows, size]: whether each column edits each entry along its axis of x [rows, ...]."""
        rows = [self.indices[each.number] for each in examples] if self.by == "positions" else self.indices
        size = 1 if self.by == "names" else x.shape[self.dim(name)]
        places = [(c, r, i) for r, row in enumerate(rows) for c, own in enumerate(row) for i in own]
        chosen = torch.zeros(len(self.labels), len(rows), size, dtype=torch.bool)
        chosen[torch.tensor(places, dtype=torch.long).view(-1, 3).unbind(1)] = True
        return chosen.to(x.device).expand(-1, len(examples), -1)

    def dim(self, name: str) -> int:
        """The dimension of a value [rows, ...] that the columns divide. By names, one column spans it."""
        return 1 if self.by == "names" else axis_index(name, self.by) + 1

    def missing(self) -> Tensor:
        """[examples or 1, columns]: true where a prompt is too short to have the column's position."""
        return torch.tensor([[not indices for indices in row] for row in self.indices])


def columns_of(edit: Edit, by: str, config: Config, examples: Sequence[Example]) -> Columns:
    require({f"sweep by heads, positions, neurons or names, not {by!r}": by in (*CHOICES, "names")})
    names = edit.select(config)
    if by == "names":
        return Columns(by, ["all"], [[[0]]])
    for name in names:
        axis_index(name, by)
    if by == "positions":
        is_one_axis = len(set(map(position_axis, names))) == 1
        require({"these names mix source and target positions; sweep each kind by itself": is_one_axis})
        return position_columns(edit, names, examples)
    indices = sorted(set(edit.where.get(by, range(axis_sizes(config)[by]))))
    require({f"the edit chooses no {by}": bool(indices)})
    return Columns(by, list(map(str, indices)), [[[index] for index in indices]])


def position_columns(edit: Edit, names: list[str], examples: Sequence[Example]) -> Columns:
    """A column for each word or position from the end that the edit lists, or else for each position."""
    labelled = "logits" if position_axis(names[0]) == "target" else "encoder.normed"
    tokens = [example.tokens(labelled) for example in examples]
    everywhere = edit.where.get("positions", [slice(None)]) if edit.positions is None else edit.positions
    choices: list[Any] = [own(everywhere, example) for example in examples]
    found = [[example.tokens(name) for example in examples] for name in names]
    if any(isinstance(choice, str) for row in choices for choice in row):
        hint = (
            "a word's positions differ between these names; sweep embeddings, keys and values by themselves"
        )
        require({hint: all(each == found[0] for each in found)})
        tokens = found[0]

    is_ragged = len(set(map(len, choices))) > 1 or any(isinstance(c, slice) for row in choices for c in row)
    if edit.positions is None or is_ragged:
        own_positions = list(map(find_positions, choices, tokens))
        choices = [sorted(set().union(*own_positions))] * len(examples)
        indices = [[[at] if at in row else [] for at in choices[0]] for row in own_positions]
    else:
        indices = [
            [find_positions([choice], own_tokens) for choice in row]
            for row, own_tokens in zip(choices, tokens, strict=True)
        ]
    require({f"the edit's positions lie outside this {position_axis(names[0])}": any(map(any, indices))})

    def label(column: int) -> str:
        """The tokens if all prompts share them, or else the distance from the end, or the first's tokens."""
        rows = zip(tokens, indices, strict=True)
        spellings = ["".join(own_tokens[at] for at in row[column]) for own_tokens, row in rows]
        choice, *others = {row[column] for row in choices}
        if len(set(spellings)) == 1 and spellings[0]:
            return spellings[0]
        if not others and isinstance(choice, int) and choice < 0:
            return str(choice)
        return f"{next(filter(None, spellings), choice)} …"

    return Columns("positions", list(map(label, range(len(choices[0])))), indices)
