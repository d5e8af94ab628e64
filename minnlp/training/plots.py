"""Pictures of a run. They use no pyplot, so they need no display and leave a notebook's figures alone."""

import warnings
from pathlib import Path

from matplotlib.figure import Figure

from minnlp.data.files import atomic_path
from minnlp.training.history import VALID, Record, curve

PANEL_WIDTH, PANEL_HEIGHT = 4.8, 3.6  # inches


def save_figure(figure: Figure, path: Path) -> None:
    with atomic_path(path) as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")  # fonts lack scripts
        figure.savefig(scratch, format="png", dpi=100, pil_kwargs={"compress_level": 1})


def plot_curves(history: list[Record], metric: str, path: Path) -> None:
    """The loss, and beside it the metric that picks the best model."""
    names = ["loss", metric] if metric != "loss" and curve(history, VALID + metric)[0] else ["loss"]
    figure = Figure(figsize=(PANEL_WIDTH * len(names), PANEL_HEIGHT))
    margins = {"left": 0.16 / len(names), "right": 0.98, "bottom": 0.14, "top": 0.96, "wspace": 0.24}
    panels = figure.subplots(1, len(names), squeeze=False, gridspec_kw=margins)[0]
    for axes, name in zip(panels, names, strict=True):
        for key, label, style in ((name, "training", "C0.-"), (VALID + name, "validation", "C1o-")):
            epochs, values = curve(history, key)
            if values:
                axes.plot(epochs, values, style, label=label, markersize=4)
        axes.set(xlabel="epoch", ylabel=name, xlim=(0, history[-1]["epoch"] * 1.03))
        axes.grid(alpha=0.3)
        axes.legend()
    save_figure(figure, path)
