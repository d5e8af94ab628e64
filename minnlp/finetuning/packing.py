"""Training without padding: several pairs share a row, and a mask keeps each to itself.

T5 was pretrained this way. It needs no change to the model, since its positions are relative. The rows never
come out even, but only attention needs them. Every other layer treats each token alone, so it reads all the
tokens as one line, with no padding at all.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from minnlp.fast.swapping import Replacement, swap_at
from minnlp.t5.config import START
from minnlp.t5.model import T5

Ids = Sequence[int] | NDArray[np.int32]
NO_SEGMENT = -1  # the segment id of the padding that remains
SHORTEST_ROW = 64
WIDTH_STEP = 4  # kernels are built anew for each shape, so keep to few


class Rows(NamedTuple):
    """Where the tokens of a line stand once they are packed. A token's segment id is its example's number."""

    segments: Tensor  # [rows, width]
    tokens: Tensor  # [rows × width]: the token in each place; padding repeats the first, and is masked
    places: Tensor  # [tokens]: the place of each token

    @classmethod
    def of(cls, rows: list[list[int]], sequences: Sequence[Ids], device: torch.device) -> "Rows":
        """The indices are found here in numpy, since a GPU would have to stop to count the real tokens."""
        segments = segment_ids(rows, sequences)
        is_real = segments.ravel() != NO_SEGMENT
        arrays = segments, (is_real.cumsum() - 1) * is_real, np.flatnonzero(is_real)
        return cls(*(torch.from_numpy(array).to(device) for array in arrays))

    @property
    def width(self) -> int:
        return self.segments.shape[1]

    def from_line(self, x: Tensor) -> Tensor:
        """[1, heads, tokens, d_head] → [rows, heads, width, d_head]"""
        by_token = x.transpose(1, 2).flatten(0, 1)
        return by_token.index_select(0, self.tokens).unflatten(0, self.segments.shape).transpose(1, 2)

    def to_line(self, x: Tensor) -> Tensor:
        """[rows, heads, width, d_head] → [1, heads, tokens, d_head]"""
        return x.transpose(1, 2).flatten(0, 1).index_select(0, self.places)[None].transpose(1, 2)


class Packed(NamedTuple):
    """The ids are lines [1, tokens], which hold the examples end to end in the order of the rows."""

    source_ids: Tensor
    decoder_ids: Tensor
    target_ids: Tensor
    source_rows: Rows
    target_rows: Rows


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


def as_line(rows: list[list[int]], sequences: Sequence[Ids], device: torch.device) -> Tensor:
    line = np.concatenate([sequences[pair] for row in rows for pair in row], dtype=np.int64)
    return torch.from_numpy(line[None]).to(device)


def pack(pairs: Sequence[tuple[Ids, Ids]], device: torch.device) -> Packed:
    rows = pack_bins(np.array([(len(source), len(target)) for source, target in pairs]))
    sources, targets = zip(*pairs, strict=True)
    shifted = [[START, *target[:-1]] for target in targets]
    source_ids, decoder_ids, target_ids = (
        as_line(rows, each, device) for each in (sources, shifted, targets)
    )
    return Packed(
        source_ids, decoder_ids, target_ids, Rows.of(rows, sources, device), Rows.of(rows, targets, device)
    )


def segment_mask(query_segments: Tensor, key_segments: Tensor) -> Tensor:
    """[rows, queries, keys]: true where the two tokens belong to the same pair."""
    return query_segments[:, :, None] == key_segments[:, None, :]


def attending_in_rows(model: T5, sources: Rows, targets: Rows) -> T5:
    """A copy of the model that reads lines, and lays them out in these rows for attention alone."""

    def attend(path: str, query_rows: Rows, key_rows: Rows) -> Replacement:
        dot_product = attrgetter(path)(model)

        def in_rows(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
            keys, values = key_rows.from_line(keys), key_rows.from_line(values)
            return query_rows.to_line(dot_product(query_rows.from_line(queries), keys, values, bias))

        return in_rows

    swaps: dict[str, Replacement] = {
        "encoder.position_bias": lambda *_: model.encoder.position_bias(sources.width),
        "decoder.position_bias": lambda *_: model.decoder.position_bias(targets.width),
    }
    for pattern, layers, query_rows, key_rows in [
        ("encoder.layers.{}.self_attention.dot_product", model.config.encoder_layers, sources, sources),
        ("decoder.layers.{}.self_attention.dot_product", model.config.decoder_layers, targets, targets),
        ("decoder.layers.{}.cross_attention.dot_product", model.config.decoder_layers, targets, sources),
    ]:
        swaps |= {path: attend(path, query_rows, key_rows) for path in map(pattern.format, range(layers))}
    swapped = model
    for path, replacement in swaps.items():
        swapped = swap_at(swapped, path, replacement)
    return swapped


def decode_packed(model: T5, batch: Packed) -> tuple[Tensor, Tensor]:
    """The head's input [tokens, d_model] and the right answer [tokens]."""
    sources, targets = batch.source_rows.segments, batch.target_rows.segments
    model = attending_in_rows(model, batch.source_rows, batch.target_rows)
    states = model.encoder_states(batch.source_ids, segment_mask(sources, sources))
    source = model.decoder.remember(states, segment_mask(targets, sources))
    hidden = model.decode(batch.decoder_ids, source, mask=segment_mask(targets, targets))
    return hidden[0], batch.target_ids[0]
