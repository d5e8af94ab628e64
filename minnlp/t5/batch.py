"""Lists of ids as the padded batches that the model takes, and teacher forcing."""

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


def target_log_probabilities(logits: Tensor, target_ids: Tensor) -> Tensor:
    """[batch, target]: what the logits [batch, target, vocabulary] give each token of a known target."""
    return logits.log_softmax(-1).take_along_dim(target_ids[..., None], dim=-1)[..., 0]
