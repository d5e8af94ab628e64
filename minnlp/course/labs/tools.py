"""The labs' pictures, and somewhere to train."""

import atexit
import json
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from minnlp.internals import Grid
from minnlp.internals.explorer import plot_grid
from minnlp.internals.explorer.figures.picture import Picture, drawing
from minnlp.training.folder import HISTORY
from minnlp.training.history import curve

MOST_NUMBERS = 20  # a heat map with more cells shows only their colours
Points = Mapping[float, float]  # x → y


def new_folder() -> Path:
    """An empty folder for one training run. It is deleted when the notebook shuts down."""
    folder = Path(tempfile.mkdtemp(prefix="minnlp-lab-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def logged(folder: Path, name: str) -> Points:
    """What the run in this folder recorded under a name such as "loss" or "valid_loss", by epoch."""
    history = [json.loads(line) for line in (folder / HISTORY).read_text(encoding="utf-8").splitlines()]
    return dict(zip(*curve(history, name), strict=True))


def bars(values: Mapping[str, float], label: str, digits: int = 2) -> Picture:
    with drawing(5, 0.2 + 0.28 * len(values)) as figure:
        axes = figure.subplots()
        colours = ["C3" if value < 0 else "C0" for value in values.values()]
        drawn = axes.barh(list(map(str, values)), list(values.values()), color=colours)
        axes.bar_label(drawn, fmt=f"%.{digits}f", padding=3)
        axes.set(xlabel=label, xmargin=0.15, ylim=(len(values) - 0.4, -0.6))
    return Picture(figure)


def lines(curves: Mapping[str, Points], x: str, y: str) -> Picture:
    with drawing(5, 2.6) as figure:
        axes = figure.subplots()
        for name, points in curves.items():
            axes.plot(list(points), list(points.values()), "o-" if len(points) < 25 else "-", label=name)
        axes.set(xlabel=x, ylabel=y)
        axes.locator_params("x", integer=True)
        axes.grid(alpha=0.3)
        axes.legend()
    return Picture(figure)


def scatter(groups: Mapping[str, torch.Tensor], title: str) -> Picture:
    """Each group is [points, 2]."""
    with drawing(5, 3.6) as figure:
        axes = figure.subplots()
        for name, points in groups.items():
            axes.scatter(points[:, 0], points[:, 1], s=14, label=name)
        axes.set(title=title, xticks=[], yticks=[])
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return Picture(figure)


def heatmap(values: Any, rows: Iterable[object], columns: Iterable[object], title: str) -> Picture:
    """`values` is [rows, columns], as a tensor or as lists."""
    table = torch.as_tensor(values).detach().float().cpu()
    picture = plot_grid(Grid(table, list(map(str, rows)), list(map(str, columns)), title))
    if table.numel() <= MOST_NUMBERS:
        for (row, column), value in np.ndenumerate(table.numpy()):
            colour = "white" if abs(value) > 0.6 * table.abs().max() else "black"
            text = f"{round(float(value), 2):g}"
            picture.figure.axes[0].text(column, row, text, color=colour, size=7, ha="center", va="center")
    return picture
