"""The page's views, and any Grid, as figures for a paper."""

from collections.abc import Callable

from minnlp.internals.explorer.figures.attention import plot_attention, plot_heads
from minnlp.internals.explorer.figures.picture import Picture
from minnlp.internals.explorer.figures.positions import plot_positions
from minnlp.internals.explorer.figures.search import plot_search
from minnlp.internals.explorer.figures.tables import plot_candidates, plot_decoder_lens, plot_logit_lens

FIGURES: dict[str, Callable[..., Picture]] = {
    "attention": plot_attention,
    "heads": plot_heads,
    "candidates": plot_candidates,
    "search": plot_search,
    "logit-lens": plot_logit_lens,
    "decoder-lens": plot_decoder_lens,
    "positions": plot_positions,
}
