"""Cheaper ways to the same position bias, which depends only on the offset between key and query."""

from collections.abc import Callable

import torch
from torch import Tensor

from minnlp.decoding.settings import MAX_TOKENS
from minnlp.t5.model import PositionBias


def bucket_lookup(bias: PositionBias) -> Callable[[Tensor], Tensor]:
    """Every offset's bucket, worked out once and not at each step. Negative offsets index from the end."""
    offsets = torch.arange(-MAX_TOKENS, MAX_TOKENS, device=bias.table.weight.device).roll(MAX_TOKENS)
    return bias.bucket(offsets).__getitem__


def bias_from_last_query(bias: PositionBias, length: int) -> Tensor:
    """The encoder's bias [1, heads, queries, keys] with the queries in reverse order.

    In that order each row is the one before it moved along by one. So all rows are overlapping windows on
    2 × length numbers, and nothing of size length² is computed or stored.
    """
    by_offset = bias.table(bias.bucket(torch.arange(1 - length, length)))  # [offsets, heads]
    return by_offset.T.contiguous().unfold(1, length, 1)[None]
