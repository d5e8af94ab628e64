"""The search tree."""

from itertools import accumulate
from typing import TYPE_CHECKING, Any

from minnlp.internals.explorer.figures.layout import BLUE, GREEN, GREY, INK, LINE, RED, Span, widest, within
from minnlp.internals.explorer.figures.picture import Picture, drawing
from minnlp.internals.explorer.findings import Findings
from minnlp.internals.explorer.tree import Node

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GAP = 0.3  # inches between columns
FATES: dict[str, tuple[str, dict[str, Any]]] = {  # the text's colour, and its box
    "the output": ("white", {"facecolor": BLUE, "edgecolor": BLUE}),
    "kept": (INK, {"facecolor": "#dbe7fa", "edgecolor": BLUE}),
    "dead": (INK, {"facecolor": "white", "edgecolor": BLUE, "linestyle": "--"}),
    "pruned": (GREY, {"facecolor": "#f1f4f8", "edgecolor": "none"}),
    "finished": (INK, {"facecolor": "#d8f2e6", "edgecolor": GREEN}),
    "cut": (INK, {"facecolor": "#fbe4e1", "edgecolor": RED}),
}
LONGER_NAMES = {"dead": "dead end", "cut": "cut off"}


def plot_search(findings: Findings, steps: Span = None) -> Picture:
    from matplotlib.patches import Patch

    shown = within(steps, len(findings.search))
    columns = [findings.search[step] for step in shown]
    widths = [widest([node_text(node) for node in column]) for column in columns]
    lefts = [0, *accumulate(width + GAP for width in widths)]
    height = max(map(len, columns))
    with drawing(lefts[-1], 0.28 * height) as figure:
        axes = figure.subplots()
        for index, column in enumerate(columns):
            for rank, node in enumerate(column):
                draw_node(axes, node, rank, lefts[index], widths[index], is_linked=index > 0)
        centres = [left + width / 2 for left, width in zip(lefts, widths, strict=False)]
        axes.set_xticks(centres, [f"step {step + 1}" for step in shown])
        axes.tick_params(length=0, labeltop=True, labelbottom=False)
        axes.set(xlim=(-0.05, lefts[-1] - 0.05), ylim=(height - 0.5, -0.5), yticks=[], frame_on=False)
        drawn = {style_of(node) for column in columns for node in column}
        names = LONGER_NAMES | ({} if findings.finished else {"the output": "the output, cut off"})
        keys = [Patch(label=names.get(fate, fate), **FATES[fate][1]) for fate in FATES if fate in drawn]
        axes.legend(handles=keys, loc="upper left", bbox_to_anchor=(0, 0), ncols=len(keys), frameon=False)
    return Picture(figure)


def style_of(node: Node) -> str:
    return "the output" if node.winner else node.fate


def node_text(node: Node) -> str:
    return f"{node.label}  {node.log_probability:.2f}".replace("  -", "  −")


def draw_node(axes: "Axes", node: Node, rank: int, left: float, width: float, is_linked: bool) -> None:
    from matplotlib.patches import Rectangle

    colour, box = FATES[style_of(node)]
    axes.add_artist(Rectangle((left, rank - 0.38), width, 0.76, **box))
    axes.text(left + width / 2, rank, node_text(node), ha="center", va="center", color=colour, size=8)
    if is_linked and node.parent is not None:
        style: dict[str, Any] = {"color": LINE, "zorder": 0} if node.fate == "pruned" else {"color": BLUE}
        axes.plot([left - GAP, left], [node.parent, rank], linewidth=2 if node.winner else 0.8, **style)
