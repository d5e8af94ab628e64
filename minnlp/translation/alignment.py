"""Translates lists of words, and reads from the model's attention which word became which.

A few cross-attention heads look at the source word that is being translated. They differ from model to
model, so they are found by a test: while the model copies names, which heads look at the original?
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch

from minnlp.decoding.outputs import Output, Progress
from minnlp.decoding.settings import Settings
from minnlp.t5.config import UNKNOWN
from minnlp.t5.tokenizer import WORD_START
from minnlp.translation.alphabet import GAP
from minnlp.translation.words import Aligned, Weights, Word, join_words, split_words

if TYPE_CHECKING:
    from minnlp.api import Pipeline

COPIED = "Anna 27 Berlin 1984, Peter 53 Toyota 612, Maria, Google, 41, Paris, NASA, David."
HEADS = 8
WEAKEST_FOCUS = 0.25  # stock models have 0.5 to 0.75; one that has learned little has about 0.1


class AlignmentHeads(NamedTuple):
    heads: list[tuple[int, int]]  # (layer, head)
    focus: float  # the share of their attention that falls on the right token


def find_alignment_heads(t5: "Pipeline", prefix: str) -> AlignmentHeads:
    config = t5.read_only_model.config
    heads = [(layer, head) for layer in range(config.decoder_layers) for head in range(config.heads)]
    source, target = t5.tokenizer.encode(prefix + COPIED), t5.tokenizer.encode(COPIED)
    [patterns] = t5.cross_attention([source], [target], heads)  # [heads, target, source]
    on_the_original = patterns.diagonal(len(source) - len(target), 1, 2)[:, :-1].mean(1)
    best = on_the_original.topk(min(HEADS, len(heads)))
    return AlignmentHeads([heads[index] for index in best.indices], float(best.values.mean()))


@dataclass
class Draft:
    """What the model made of one prompt."""

    aligned: Aligned
    coverage: Weights | None  # for each source word, how hard it was looked at; None if no head aligns
    output: Output


class Aligner:
    def __init__(self, t5: "Pipeline", prefix: str) -> None:
        self.t5, self.prefix = t5, prefix
        self.heads, self.focus = t5.remember(
            (AlignmentHeads, prefix), lambda: find_alignment_heads(t5, prefix)
        )
        self._spelling = cache(self._spell)
        self._prefix_letters = len("".join(prefix.split()))

    def __call__(
        self, prompts: Sequence[Sequence[Word]], settings: Settings, progress: Progress | None = None
    ) -> list[Draft]:
        sources = [self.t5.encode(self.prefix + join_words(words), "a sentence") for words in prompts]
        enough = 2 * max(map(len, sources), default=0) + 10  # past that it is looping, so why wait?
        if settings.max_new_tokens is None and settings.min_new_tokens < enough < settings.limit(0):
            settings = replace(settings, max_new_tokens=enough)
        results = self.t5.complete_with_attention(sources, settings, self.heads, progress=progress)
        return [
            self._draft(words, source, output, patterns)
            for words, source, (output, patterns) in zip(prompts, sources, results, strict=True)
        ]

    def _draft(
        self, prompt: Sequence[Word], source: list[int], output: Output, patterns: torch.Tensor
    ) -> Draft:
        attention = patterns.numpy().mean(0) / max(self.focus, WEAKEST_FOCUS)  # [output, source]
        pieces = list(map(self._spelling, output.ids))
        words = split_words(" ".join("".join(pieces).split()))
        source_overlap = overlap(list(map(self._spelling, source)), prompt, skipped=self._prefix_letters)
        output_overlap = overlap(pieces, words)
        weights = share(output_overlap).T @ attention @ source_overlap
        coverage = attention[: len(pieces) - output.finished].max(0, initial=0) @ share(source_overlap)
        return Draft(Aligned(words, weights), coverage if self.focus >= WEAKEST_FOCUS else None, output)

    def _spell(self, id: int) -> str:
        """A token's letters. Sentinels and other control tokens have none."""
        piece = self.t5.tokenizer.pieces.get(id, "")
        if id == UNKNOWN:
            return GAP
        return "" if piece.startswith("<") and piece.endswith(">") else piece.replace(WORD_START, " ")


def overlap(pieces: Sequence[str], words: Sequence[Word], skipped: int = 0) -> Weights:
    """[tokens, words]: 1 where a token spells part of a word. The words begin after `skipped` letters."""
    token_sizes = np.array([len(piece.strip()) for piece in pieces])
    word_sizes = np.array([len(word.text.replace(" ", "")) for word in words])
    token_starts, word_ends = token_sizes.cumsum() - token_sizes, word_sizes.cumsum() + skipped
    token_ends = token_starts + np.maximum(token_sizes, 1)  # a bare space belongs to the next word
    return ((token_starts[:, None] < word_ends) & (token_ends[:, None] > word_ends - word_sizes)).astype(
        np.float32
    )


def share(overlaps: Weights) -> Weights:
    """Each word's column adds up to 1, so that a product with it takes the mean over the word's tokens."""
    return overlaps / np.maximum(overlaps.sum(0), 1)
