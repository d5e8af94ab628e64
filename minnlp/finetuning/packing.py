"""Training without padding: several pairs share a row, and a mask keeps each to itself.

T5 was pretrained this way. It needs no change to the model, since its positions are relative.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from minnlp.t5.config import PAD, START
from minnlp.t5.model import T5

Ids = Sequence[int] | NDArray[np.int32]
NO_SEGMENT = -1  # the segment id of the padding that remains
SHORTEST_ROW = 64
WIDTH_STEP = 4  # kernels are built anew for each shape, so keep to few


class Packed(NamedTuple):
    """All but the last are [rows, width]. A token's segment id is the number of its pair."""

    source_ids: Tensor
    source_segments: Tensor
    decoder_ids: Tensor
    target_ids: Tensor
    target_segments: Tensor
    real_targets: Tensor  # [tokens]: the places in the flattened targets that are not padding


def pack_bins(lengths: NDArray[np.int64]) -> list[list[int]]:
    """Pairs, given as [pairs, sides] lengths, into rows: longest first, each where it sticks out least."""
    totals = lengths.sum(0)
    count = max(1, min(len(lengths), *(totals // lengths.max(0)), totals.max() // SHORTEST_ROW))
    rows: list[list[int]] = [[] for _ in range(count)]
    shares, filled = lengths / totals, np.zeros((count, lengths.shape[1]))
    for pair in np.argsort(-shares.sum(1), kind="stable"):
        row = (filled + shares[pair]).max(1).argmin()
        rows[row].append(pair)
        filled[row] += shares[pair]
    return rows


def lay_out(rows: list[list[int]], sequences: Sequence[Ids], filler: int) -> NDArray[np.int64]:
    """[rows, width]: each row's sequences end to end, and then the filler."""
    lines = [np.concatenate([sequences[pair] for pair in row] or [[filler]]) for row in rows]
    laid = np.full((len(rows), -(-max(map(len, lines)) // WIDTH_STEP) * WIDTH_STEP), filler, dtype=np.int64)
    for row, line in enumerate(lines):
        laid[row, : len(line)] = line
    return laid


def segment_ids(rows: list[list[int]], sequences: Sequence[Ids]) -> NDArray[np.int64]:
    return lay_out(rows, [[pair] * len(ids) for pair, ids in enumerate(sequences)], NO_SEGMENT)


def pack(pairs: Sequence[tuple[Ids, Ids]], device: torch.device) -> Packed:
    rows = pack_bins(np.array([(len(source), len(target)) for source, target in pairs]))
    sources, targets = zip(*pairs, strict=True)
    shifted = [[START, *target[:-1]] for target in targets]
    target_segments = segment_ids(rows, targets)
    arrays = (
        lay_out(rows, sources, PAD),
        segment_ids(rows, sources),
        lay_out(rows, shifted, PAD),
        lay_out(rows, targets, PAD),
        target_segments,
        np.flatnonzero(target_segments != NO_SEGMENT),  # found here, since a GPU would have to stop for it
    )
    return Packed(*(torch.from_numpy(array).to(device) for array in arrays))


def segment_mask(query_segments: Tensor, key_segments: Tensor) -> Tensor:
    """[rows, queries, keys]: true where the two tokens belong to the same pair."""
    return query_segments[:, :, None] == key_segments[:, None, :]


def decode_packed(model: T5, batch: Packed) -> tuple[Tensor, Tensor]:
    """The head's input [tokens, d_model] and the right answer [tokens], for the real target tokens."""
    sources, targets, real = batch.source_segments, batch.target_segments, batch.real_targets
    states = model.encoder_states(batch.source_ids, segment_mask(sources, sources))
    source = model.decoder.remember(states, segment_mask(targets, sources))
    hidden = model.decode(batch.decoder_ids, source, mask=segment_mask(targets, targets))
    return hidden.flatten(0, 1).index_select(0, real), batch.target_ids.flatten()[real]
