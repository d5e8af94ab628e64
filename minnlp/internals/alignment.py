"""Which source word each output word came from, as cross-attention has it."""

from collections.abc import Iterable

import torch
from torch import Tensor

from minnlp.errors import UsageError, expect, require
from minnlp.internals.grid import Grid
from minnlp.internals.positions import Word, words_of
from minnlp.internals.trace import MADE_BY, Trace
from minnlp.t5.config import END


def word_weights(patterns: Tensor, sources: list[Word], targets: list[Word]) -> Tensor:
    """Add up attention [heads, target, source] to [target words, source words], with rows that sum to 1."""
    by_source = torch.stack([patterns[..., positions].sum((0, 2)) for _, positions in sources], dim=1)
    weights = torch.stack([by_source[positions].sum(0) for _, positions in targets])
    return weights / weights.sum(1, keepdim=True).clamp(min=1e-30)


def chosen_patterns(trace: Trace, heads: Iterable[tuple[int, int]]) -> Tensor:
    try:
        return torch.stack([trace[f"decoder.{at}.cross_attention.pattern"][head] for at, head in heads])
    except (TypeError, IndexError, RuntimeError) as error:
        raise UsageError(
            "heads is a list of (layer, head) pairs that the model has, such as [(4, 3)]"
        ) from error


def align(trace: Trace, heads: Iterable[tuple[int, int]] | None = None) -> Grid:
    """Output words by source words; each row adds up to 1. `heads` are (layer, head) pairs, by default all.

    The task's prefix and the end token, where idle heads rest, are left out.
    """
    expect(trace, Trace, MADE_BY)
    if heads is None:
        patterns = trace.stack("decoder.*.cross_attention.pattern").flatten(0, 1)
    else:
        patterns = chosen_patterns(trace, heads)
    sources = words_of(trace.source_tokens, trace.sentence)
    targets = words_of(trace.target_tokens, [position for position, id in enumerate(trace.ids) if id != END])
    require({"there are no words to align": bool(sources and targets)})
    weights = word_weights(patterns, sources, targets)
    return Grid(weights, [word for word, _ in targets], [word for word, _ in sources], "word alignment")
