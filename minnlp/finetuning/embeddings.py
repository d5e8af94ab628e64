"""Rows of the embeddings and of the head for pieces that were added to the vocabulary."""

from dataclasses import replace

import torch
from anyascii import anyascii
from torch import Tensor

from minnlp.t5.checkpoint import build_model, stored_name
from minnlp.t5.config import UNKNOWN
from minnlp.t5.model import T5
from minnlp.t5.tokenizer import WORD_START, Tokenizer

# A new row starts this far along the way from the average row to those of similar pieces. At 1, the model
# would write Ł as readily as L before it had learned anything.
LIKENESS = 0.7
NOISE = 0.2  # of the rows' spread; it tells apart pieces that resemble the same old ones, such as { and }


@torch.no_grad()
def with_new_rows(model: T5, old: Tokenizer, new: Tokenizer, seed: int) -> T5:
    """A model that has a row for each of the new tokenizer's pieces, and shares all its other weights."""
    similar = [similar_ids(new.pieces[id], old) for id in range(len(old), len(new))]
    generator = torch.Generator().manual_seed(seed)

    def grown(table: Tensor) -> Tensor:
        """T5's tables end in a few rows that no token uses, and these are filled first."""
        used = table[: len(old)]
        rows = used.mean(0).lerp(torch.stack([used[ids].mean(0) for ids in similar]), LIKENESS)
        rows += NOISE * used.std(0) * torch.randn(rows.shape, generator=generator)
        return torch.cat([used, rows, table[len(new) :]])

    weights = {
        stored_name(name, model.config): grown(weight)
        if name in ("embedding.weight", "head.weight")
        else weight
        for name, weight in model.named_parameters()
    }
    config = replace(model.config, vocab_size=max(model.config.vocab_size, len(new)))
    return build_model(config, weights, "the grown model")


def similar_ids(piece: str, old: Tokenizer) -> list[int]:
    """The old pieces of the nearest spelling: `▁Și` is like `▁și`, `ło` like `lo`, and `λο` like `lo` too."""

    def nearest(character: str) -> str:
        if character.isspace() or character == WORD_START:
            return WORD_START
        spellings = (old.rewrite(character), character.lower(), anyascii(character))
        return next(
            (each for each in spellings if each.strip() and UNKNOWN not in old.cut(each)[1]), character
        )

    return old.cut("".join(map(nearest, piece)))[1]
