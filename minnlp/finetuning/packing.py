"""Training without padding: several pairs share a row, and the bias keeps each to itself.

T5 was pretrained this way. It needs no change to the model, since its positions are relative.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from minnlp.t5.config import PAD, START
from minnlp.t5.model import T5, Source, hide

Ids = Sequence[int] | NDArray[np.int32]
NOBODY = -1  # the owner of the padding that remains
SHORTEST_ROW = 64
WIDTH_STEP = 4  # kernels are built anew for each shape, so keep to few


class Packed(NamedTuple):
    """All are [rows, width]. A token's owner is the number of its pair."""

    source_ids: Tensor
    source_owners: Tensor
    decoder_ids: Tensor
    target_ids: Tensor
    target_owners: Tensor


def deal(lengths: NDArray[np.int64]) -> list[list[int]]:
    """Pairs, given as [pairs, 2] lengths, into rows: longest first, each where it sticks out least."""
    totals = lengths.sum(0)
    count = max(1, min(len(lengths), *(totals // lengths.max(0)), totals.max() // SHORTEST_ROW))
    rows: list[list[int]] = [[] for _ in range(count)]
    shares, filled = lengths / totals, np.zeros((count, 2))
    for pair in np.argsort(-shares.sum(1), kind="stable"):
        row = (filled + shares[pair]).max(1).argmin()
        rows[row].append(pair)
        filled[row] += shares[pair]
    return rows


def pack(pairs: Sequence[tuple[Ids, Ids]], device: torch.device) -> Packed:
    rows = deal(np.array([(len(source), len(target)) for source, target in pairs]))

    def lay_out(sequences: Sequence[Ids], filler: int) -> Tensor:
        lines = [np.concatenate([sequences[pair] for pair in row] or [[filler]]) for row in rows]
        laid = np.full(
            (len(rows), -(-max(map(len, lines)) // WIDTH_STEP) * WIDTH_STEP), filler, dtype=np.int64
        )
        for row, line in enumerate(lines):
            laid[row, : len(line)] = line
        return torch.from_numpy(laid).to(device)

    def owners(sequences: Sequence[Ids]) -> Tensor:
        return lay_out([[pair] * len(ids) for pair, ids in enumerate(sequences)], NOBODY)

    sources, targets = zip(*pairs, strict=True)
    shifted = [[START, *target[:-1]] for target in targets]
    return Packed(
        lay_out(sources, PAD), owners(sources), lay_out(shifted, PAD), lay_out(targets, PAD), owners(targets)
    )


def strangers(query_owners: Tensor, key_owners: Tensor) -> Tensor:
    """[rows, 1, queries, keys]: true where the two tokens belong to different pairs."""
    return query_owners[:, None, :, None] != key_owners[:, None, None, :]


def decode_packed(model: T5, batch: Packed) -> tuple[Tensor, Tensor]:
    """The head's input [tokens, d_model] and the right answer [tokens], for the real target tokens."""
    sources, targets = batch.source_owners, batch.target_owners
    # One lookup for both sides: each would make a gradient as large as the vocabulary.
    embedded = model.embedding(torch.cat([batch.source_ids, batch.decoder_ids], dim=1))
    x, y = embedded.split([sources.shape[1], targets.shape[1]], dim=1)

    encoded = model.encoder(x, hide(model.encoder.position_bias(x.shape[1]), strangers(sources, sources)))
    source = Source(model.decoder.remember(encoded), hide(x.new_zeros(()), strangers(targets, sources)))
    hidden = model.decoder(
        y, hide(model.decoder.position_bias(y.shape[1]), strangers(targets, targets)), source
    )
    real = targets != NOBODY
    return hidden[real], batch.target_ids[real]
