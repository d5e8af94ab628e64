"""The result of most analyses: a table of numbers with labelled rows and columns."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from operator import index
from typing import Any

from torch import Tensor

from minnlp.errors import expect, require
from minnlp.internals.names import UnknownName
from minnlp.internals.positions import is_collection, plain
from minnlp.t5.tokenizer import WORD_START


@dataclass(frozen=True, eq=False, repr=False)
class Grid:
    """A table of `values` with labelled `rows` and `columns`. `explorer.plot_grid` draws one.

    `grid[rows, columns]` takes labels, globs, numbers, slices or lists. One cell comes as a float, and
    anything more as a grid. Grids of one shape can be subtracted.

    Attributes:
        examples: From a sweep, each prompt's own values, [prompts, rows, columns].
    """

    values: Tensor  # [rows, columns]
    rows: list[str]
    columns: list[str]
    title: str = ""
    examples: Tensor | None = None

    __iter__ = None  # Python would count through __getitem__, where a number may be a label

    def __getitem__(self, key: Any) -> Any:
        keys = key if isinstance(key, tuple) else (key, slice(None))
        require({"index a grid by its rows, or by its rows and columns": len(keys) == 2})
        rows, columns = find_labels(keys[0], self.rows), find_labels(keys[1], self.columns)
        if len(rows) == len(columns) == 1 and all(isinstance(plain(each), int | str) for each in keys):
            return float(self.values[rows[0], columns[0]])
        examples = None if self.examples is None else self.examples[:, rows][:, :, columns]
        labels = [self.rows[row] for row in rows], [self.columns[column] for column in columns]
        return Grid(self.values[rows][:, columns], *labels, self.title, examples)

    def __sub__(self, other: "Grid") -> "Grid":
        """Cell by cell. Where the labels differ, as the tokens of a minimal pair do, both are shown."""
        expect(other, Grid, "for other arithmetic, use its `values`")
        mine, theirs = list(self.values.shape), list(other.values.shape)
        require({f"cannot subtract a grid of {theirs} from one of {mine}": mine == theirs})
        examples = None
        if self.examples is not None and other.examples is not None:
            examples = self.examples - other.examples if len(self.examples) == len(other.examples) else None
        labels = list(map(both, self.rows, other.rows)), list(map(both, self.columns, other.columns))
        title = f"difference: {both(self.title, other.title)}"
        return Grid(self.values - other.values, *labels, title, examples)

    def top(self, k: int = 5, largest: bool = True) -> list[tuple[str, str, float]]:
        """The k highest cells, or lowest, as (row, column, value)."""
        values, cells = self.values.flatten().topk(min(k, self.values.numel()), largest=largest)
        places = (divmod(cell, len(self.columns)) for cell in cells.tolist())
        return [
            (self.rows[row], self.columns[column], value)
            for (row, column), value in zip(places, values.tolist(), strict=True)
        ]

    def best(self) -> list[tuple[str, str]]:
        """Each row with its highest column."""
        return [
            (row, self.columns[column])
            for row, column in zip(self.rows, self.values.argmax(1).tolist(), strict=True)
        ]

    def __repr__(self) -> str:
        margin, width = max(map(len, self.rows)), max(7, *map(len, self.columns))
        lines = [self.title, " " * margin + "".join(f" {column:>{width}}" for column in self.columns)]
        for row, values in zip(self.rows, self.values.tolist(), strict=True):
            lines.append(row.ljust(margin) + "".join(f" {value:>z{width}.2f}" for value in values))
        return "\n".join(lines)


def both(label: str, other: str) -> str:
    return label if label == other else f"{label} − {other}"


def find_labels(key: Any, labels: list[str]) -> list[int]:
    """The places that a key stands for. Among numbered heads or neurons, a number is a label."""
    key, places = plain(key), range(len(labels))
    if isinstance(key, slice):
        found = list(places[key])
    elif is_collection(key):
        found = [place for each in key for place in find_labels(each, labels)]
    elif isinstance(key, str):
        found = [place for place in places if key in (labels[place], labels[place].removeprefix(WORD_START))]
        found = found or [place for place in places if fnmatchcase(labels[place], key)]
    elif all(label.removeprefix("-").isdecimal() for label in labels) and (key >= 0 or str(key) in labels):
        found = [place for place in places if labels[place] == str(key)]
    else:
        found = [places[index(key)]]
    if not found:
        raise UnknownName(f"this grid has no {key!r}; its labels run from {labels[0]!r} to {labels[-1]!r}")
    return found
