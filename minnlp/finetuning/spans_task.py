"""Pre-training by span corruption, as a task for the trainer."""

import math
from array import array
from collections.abc import Iterable
from itertools import count, takewhile
from random import Random
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from minnlp.errors import MinnlpError, UsageError
from minnlp.finetuning.packing import decode_packed, pack
from minnlp.finetuning.recipes import PretrainingRecipe
from minnlp.finetuning.spans import corrupt_spans, count_hidden
from minnlp.finetuning.speedups import SummedCrossEntropy
from minnlp.finetuning.start import Start
from minnlp.finetuning.task import T5Task
from minnlp.t5.config import END, PAD, UNKNOWN
from minnlp.t5.tokenizer import WORD_START, Tokenizer
from minnlp.training.card import ModelCard
from minnlp.training.fingerprint import digest
from minnlp.training.task import Batch, shuffled_batches

MAX_TEXT_TOKENS = 2_000_000_000
HELD_OUT_SHARE, MOST_HELD_OUT = 0.05, 20_000  # tokens at the end of the text, if no other is given


class SpansTask(T5Task):
    """The text is cut into chunks of one length. Each epoch hides other spans in them.

    An example's number is seed × chunks + chunk. It alone decides which spans are hidden, so they are the
    same however a batch is divided, and when a run resumes.
    """

    recipe: PretrainingRecipe
    evaluates_start = True

    def __init__(
        self,
        start: Start,
        lines: Iterable[str],
        valid_lines: Iterable[str] | None,
        recipe: PretrainingRecipe,
        device: torch.device,
    ) -> None:
        super().__init__(start, recipe, device)
        self.tokenizer = start.folder.tokenizer
        self.sentinels = sentinels_of(self.tokenizer)
        needed = count_hidden(recipe.length, recipe.noise_density, recipe.mean_span)[1] + 1
        if needed > len(self.sentinels):
            raise UsageError(
                f"an example needs {needed} sentinels, and the vocabulary has {len(self.sentinels)}; "
                "lower the length or the noise density"
            )
        self.ids = self._encode(lines)
        if valid_lines is None:
            end = len(self.ids) - min(int(HELD_OUT_SHARE * len(self.ids)), MOST_HELD_OUT)
            self.ids, self.valid_ids = self.ids[:end], self.ids[end:]
        else:
            self.valid_ids = self._encode(valid_lines)
        self.chunks = self._chunks_in(self.ids)
        if not self.chunks or (valid_lines is not None and not self._chunks_in(self.valid_ids)):
            raise MinnlpError(f"the {'validation ' * bool(self.chunks)}text has under two tokens; give more")

    def plan(self, seed: int) -> list[Batch]:
        batches = shuffled_batches(self.chunks, self.recipe.batch_size, seed)
        return [[seed * self.chunks + chunk for chunk in batch] for batch in batches]

    def example(self, number: int) -> tuple[list[int], list[int]]:
        return self._corrupt(self.ids, number % self.chunks, seed=number)

    def evaluate(self) -> dict[str, float]:
        """The loss for each target token, and in bits for each hidden character, to compare vocabularies."""
        model, loss, tokens, characters = self.trained_model(), 0.0, 0, 0
        chunks, at_once = (
            range(self._chunks_in(self.valid_ids)),
            max(1, self.tokens_at_once // self.recipe.length),
        )
        no_text = {END, *self.sentinels}
        for first in chunks[::at_once]:
            examples = [
                self._corrupt(self.valid_ids, chunk, seed=chunk) for chunk in chunks[first:][:at_once]
            ]
            hidden, targets = decode_packed(model, pack(examples, self.device))
            loss += float(SummedCrossEntropy.apply(hidden, model.head.weight, targets))
            tokens += len(targets)
            characters += sum(len(self.tokenizer.pieces[id]) for id in targets.tolist() if id not in no_text)
        return (
            {"loss": loss / tokens, "bits_per_character": loss / math.log(2) / characters} if tokens else {}
        )

    def fingerprint(self) -> dict[str, Any]:
        return {
            "training_data": f"{len(self.ids):,} tokens, sha256 {digest([self.ids.data])}",
            "validation_data": f"{len(self.valid_ids):,} tokens, sha256 {digest([self.valid_ids.data])}",
            "length": self.recipe.length,
            "noise_density": self.recipe.noise_density,
            "mean_span": self.recipe.mean_span,
            **super().fingerprint(),
        }

    def card(self) -> ModelCard:
        summary = f"Pre-trained with minnlp by span corruption, on {len(self.ids):,} tokens of text."
        usage = 'minnlp generate --model THIS_FOLDER "A text with <extra_id_0> gap."'
        return ModelCard("T5: filling gaps", summary, "text-generation", usage, self.hub_metadata())

    def _encode(self, lines: Iterable[str]) -> NDArray[np.int32]:
        """One run of ids. A control token that the text happens to spell must not act as one."""
        ids, control = array("i"), {PAD, END, *self.sentinels}
        for line in lines:
            ids.extend([UNKNOWN if id in control else id for id in self.tokenizer.encode(line)[:-1]])
            if len(ids) > MAX_TEXT_TOKENS:
                raise MinnlpError(f"more than {MAX_TEXT_TOKENS:,} tokens; train on a part of the text")
        return np.asarray(ids)

    def _chunks_in(self, ids: NDArray[np.int32]) -> int:
        """The last may be shorter, but it needs a token to hide and one to keep."""
        return math.ceil(max(len(ids) - 1, 0) / self.recipe.length)

    def _corrupt(self, ids: NDArray[np.int32], chunk: int, seed: int) -> tuple[list[int], list[int]]:
        recipe = self.recipe
        text = ids[chunk * recipe.length : (chunk + 1) * recipe.length].tolist()
        return corrupt_spans(text, self.sentinels, Random(seed), recipe.noise_density, recipe.mean_span)


def sentinels_of(tokenizer: Tokenizer) -> list[int]:
    """The ids of <extra_id_0>, <extra_id_1> and so on. mT5 spells them with a word marker."""
    ids = {piece.removeprefix(WORD_START): id for id, piece in tokenizer.pieces.items()}
    return [ids[name] for name in takewhile(ids.__contains__, (f"<extra_id_{number}>" for number in count()))]
