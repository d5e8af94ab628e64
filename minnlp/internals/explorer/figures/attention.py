"""Attention as heat maps."""

from typing import Literal

from torch import Tensor

from minnlp.errors import require
from minnlp.internals.explorer.figures.grids import plot_grid
from minnlp.internals.explorer.figures.picture import Picture, drawing
from minnlp.internals.explorer.findings import Findings, Patterns
from minnlp.internals.grid import Grid

Index = int | Literal["mean"] | None

TITLES = {
    "cross": "cross-attention",
    "encoder": "encoder self-attention",
    "decoder": "decoder self-attention",
}


def patterns_of(findings: Findings, kind: str) -> Patterns:
    require({f"kind is {kind!r}; it must be cross, encoder or decoder": kind in findings.attention})
    return findings.attention[kind]


def narrow(weights: Tensor, name: str, index: Index) -> Tensor:
    """One entry of the first axis, or their mean."""
    last = len(weights) - 1
    require(
        {f"{name} is {index!r}; it must be from 0 to {last}, or 'mean'": index in ["mean", *range(last + 1)]}
    )
    return weights[index] if isinstance(index, int) else weights.mean(0)


def plot_attention(
    findings: Findings, kind: str = "cross", layer: Index = None, head: Index = None
) -> Picture:
    """With neither layer nor head, the clearest head. With one of them, the mean over the other."""
    patterns = patterns_of(findings, kind)
    if layer is None and head is None:
        layer, head = patterns.clearest_head()
    layer, head = ("mean" if index is None else index for index in (layer, head))
    weights = narrow(narrow(patterns.weights, "layer", layer), "head", head)
    chosen = {"layer": layer, "head": head}
    parts = (f"mean of {name}s" if at == "mean" else f"{name} {at}" for name, at in chosen.items())
    title = ", ".join([TITLES[kind], *parts])
    return plot_grid(Grid(weights, patterns.queries, patterns.keys, title), limits=(0, 1))


def plot_heads(findings: Findings, kind: str = "cross") -> Picture:
    from matplotlib.colors import PowerNorm

    weights = patterns_of(findings, kind).weights
    layers, heads = weights.shape[:2]
    with drawing(0.8 * heads, 0.8 * layers) as figure:
        axes, norm = figure.subplots(), PowerNorm(0.5, 0, 1)  # as on the page, so that small weights show
        for layer in range(layers):
            for head in range(heads):
                box = (head - 0.46, head + 0.46, layer + 0.46, layer - 0.46)
                image = axes.imshow(
                    weights[layer, head].numpy(), "Blues", norm, extent=box, interpolation="none"
                )
        axes.set(
            xlim=(-0.5, heads - 0.5), ylim=(layers - 0.5, -0.5), xticks=range(heads), yticks=range(layers)
        )
        axes.set(xlabel="head", ylabel="layer", title=TITLES[kind], frame_on=False)
        figure.colorbar(image, axes.inset_axes((1.02, 0, 0.02, 1)))
    return Picture(figure)
