"""Teacher forcing for many pairs: how likely the model finds each token of a known output."""

from collections.abc import Iterator, Sequence

import torch

from minnlp.fast.head import FastHead
from minnlp.t5.batch import pad, shift_right, target_log_probabilities
from minnlp.t5.model import T5

Ids = Sequence[int]


@torch.inference_mode()
def force_batches(
    model: T5,
    head: FastHead | None,
    sources: Sequence[Ids],
    targets: Sequence[Ids],
    batches: Sequence[list[int]],
) -> Iterator[tuple[int, list[float]]]:
    """The number of each pair in the batches, with the log-probabilities of its target's tokens."""
    device = model.embedding.weight.device
    for batch in batches:
        target_ids, is_real = pad([targets[number] for number in batch], device)
        source = model.encode(*pad([sources[number] for number in batch], device))
        hidden = model.decode(shift_right(target_ids), source)
        if head is None:  # a hook may want the logits
            found = target_log_probabilities(model.logits(hidden), target_ids)[is_real]
        else:
            found = head.log_probabilities(hidden[is_real], target_ids[is_real])
        rows = found.cpu().split([len(targets[number]) for number in batch])
        yield from zip(batch, (row.tolist() for row in rows), strict=True)
