"""Pictures of what T5 did with one prompt: a page to point at, and figures for a paper."""

from minnlp.internals.explorer.figures.grids import plot_grid
from minnlp.internals.explorer.figures.picture import Picture
from minnlp.internals.explorer.page import Page, explore

__all__ = ["Page", "Picture", "explore", "plot_grid"]
