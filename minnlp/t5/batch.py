"""Lists of ids as the rectangles that the model takes."""

from collections.abc import Sequence

import torch
from torch import Tensor

from minnlp.t5.config import PAD, START


def pad(sequences: Sequence[Sequence[int]], device: torch.device | None = None) -> tuple[Tensor, Tensor]:
    """Ids [batch, longest], and a mask that is true at real tokens."""
    lengths = torch.tensor([len(ids) for ids in sequences])
    mask = torch.arange(int(lengths.max())) < lengths[:, None]
    padded = torch.full(mask.shape, PAD)
    padded[mask] = torch.tensor([token for ids in sequences for token in ids])
    return padded.to(device), mask.to(device)


def shift_right(target_ids: Tensor) -> Tensor:
    """The decoder's input for a known target: each position holds the token before it."""
    return torch.nn.functional.pad(target_ids[:, :-1], (1, 0), value=START)
