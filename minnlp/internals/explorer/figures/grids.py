"""Any table of numbers as a heat map."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from minnlp.errors import require
from minnlp.internals.explorer.figures.layout import widest
from minnlp.internals.explorer.figures.picture import Picture, drawing
from minnlp.internals.grid import Grid

CELL = 0.16  # inches: just room for a label
SMALLEST_CELL = 0.012  # over a pixel in a notebook, so that no cell is lost
PAGE = 64  # as many labelled cells as fit a page, each way
BETWEEN_PANELS = 4  # roughly the cells that a panel's labels take up
MOST_LABELS = 260  # along an axis; beyond that, only every n-th is written


class Axis(NamedTuple):
    """The rows or the columns of one panel."""

    labels: Sequence[str]  # of the whole grid
    span: range
    cell: float  # inches

    @property
    def inches(self) -> float:
        return self.cell * len(self.span)

    @property
    def indices(self) -> slice:
        return slice(self.span.start, self.span.stop)

    @property
    def edges(self) -> tuple[float, float]:
        return self.span.start - 0.5, self.span.stop - 0.5

    @property
    def interval(self) -> int:
        """Every cell has a label if there is room. Otherwise the labels are a round number apart."""
        if self.cell >= CELL:
            return 1
        round_numbers = (times * 10**power for power in range(3) for times in (1, 2, 5))
        return next(number for number in round_numbers if number * self.cell >= 3 * CELL)

    def ticks(self) -> tuple[Sequence[int], list[str]]:
        places = [place for place in self.span if place % self.interval == 0] or [self.span.start]
        return places, [self.labels[place] for place in places]


def plot_grid(grid: Grid | Tensor, limits: tuple[float, float] | None = None) -> Picture:
    """A heat map. One that would be a thin strip, such as a layer's neurons, wraps into several panels.

    Args:
        grid: A `Grid`, or a tensor with one or two axes, whose rows and columns are then numbered.
        limits: The values at the two ends of the colour scale. By default it starts at zero or, if any
            value is negative, runs from red through white at zero to blue.
    """
    grid = grid if isinstance(grid, Grid) else numbered(torch.as_tensor(grid))
    values = grid.values.detach().float().cpu()
    require({"there are no values to draw": values.numel() > 0})
    reach = float(values.nan_to_num(0, 0, 0).abs().max()) or 1.0
    low, high = limits or (-reach if (values < 0).any() else 0, reach)
    colours = "RdBu" if low < 0 else "Blues"

    row_parts, column_parts = wrap(grid.rows, grid.columns), wrap(grid.columns, grid.rows)
    is_upright = widest(grid.columns) + 0.05 <= column_parts[0].cell * column_parts[0].interval
    down = row_parts[0].inches + 0.35 + (0.1 if is_upright else widest(grid.columns))  # to the next panel
    across = column_parts[0].inches + 0.3 + widest(grid.rows)
    width = column_parts[0].inches + across * (len(row_parts) - 1)
    height = row_parts[0].inches + down * (len(column_parts) - 1)
    with drawing(width, height) as figure:
        for x, rows in enumerate(row_parts):
            for y, columns in enumerate(column_parts):
                left, bottom = x * across / width, 1 - (y * down + rows.inches) / height
                axes = figure.add_axes((left, bottom, columns.inches / width, rows.inches / height))
                image = axes.imshow(
                    values[rows.indices, columns.indices].numpy(),
                    colours,
                    vmin=low,
                    vmax=high,
                    extent=(*columns.edges, rows.edges[1], rows.edges[0]),
                    aspect="auto",
                    interpolation="none",
                )
                axes.set_xticks(*columns.ticks(), rotation=0 if is_upright else 90)
                axes.set_yticks(*rows.ticks())
        figure.suptitle(grid.title, y=1 + 0.08 / height, va="bottom")
        bar = max(1, min(height, 3)) / height
        figure.colorbar(image, figure.add_axes((1 + 0.12 / width, 1 - bar, 0.12 / width, bar)))
    return Picture(figure)


def numbered(values: Tensor) -> Grid:
    advice = "index it or take a mean, to leave one or two axes"
    require({f"cannot draw a tensor of shape {list(values.shape)}; {advice}": values.dim() in (1, 2)})
    table = torch.atleast_2d(values)
    rows, columns = ([str(index) for index in range(count)] for count in table.shape)
    return Grid(table, rows if values.dim() == 2 else [""], columns)


def wrap(labels: Sequence[str], other_labels: Sequence[str]) -> list[Axis]:
    """Cut a long axis into parts, like text into lines, if several panels fit a page the other way."""
    count = len(labels)
    parts = max(1, min(math.ceil(count / PAGE), PAGE // (len(other_labels) + BETWEEN_PANELS)))
    if count > 8 * len(other_labels):  # a strip that is too long even then, such as logits, goes on further
        parts = max(parts, math.ceil(count * SMALLEST_CELL / (PAGE * CELL)))
    length = count if parts == 1 else 10 * math.ceil(count / parts / 10)
    # A reader can count from one number to the next, but needs every word.
    is_numbered = all(label[-1:].isdigit() for label in labels)
    room = CELL * (PAGE if is_numbered else MOST_LABELS)
    ample = max(CELL, min(0.45, 3.5 / max(count, len(other_labels))))
    cell = max(SMALLEST_CELL, min(ample, room / length))
    return [Axis(labels, range(count)[start : start + length], cell) for start in range(0, count, length)]
