"""T5 as the trainer sees it."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn

from minnlp.api import Pipeline
from minnlp.errors import MinnlpWarning
from minnlp.fast.engine import Engine
from minnlp.finetuning.corpus import Corpus
from minnlp.finetuning.memory import TYPICAL_PAIR, tokens_at_once, with_activation_checkpointing
from minnlp.finetuning.packing import decode_packed, pack
from minnlp.finetuning.recipes import Recipe
from minnlp.finetuning.speedups import SummedCrossEntropy, for_training
from minnlp.metrics import bleu, chrf
from minnlp.t5.folder import write_folder
from minnlp.t5.model import T5
from minnlp.training.card import ModelCard
from minnlp.training.fingerprint import digest
from minnlp.training.task import Batch, Task, shuffled_batches

LONG = 1024  # tokens; beyond that, attention takes most of the memory


class PairsTask(Task):
    model: T5
    metric, higher_is_better = "bleu", True

    def __init__(
        self, model: T5, corpus: Corpus, valid: Sequence[tuple[str, str]], recipe: Recipe, base: str | None
    ) -> None:
        self.model, self.corpus, self.valid, self.recipe, self.base = model, corpus, valid, recipe, base
        self.device = model.embedding.weight.device
        self.dropout = model.config.dropout if recipe.dropout is None else recipe.dropout
        for module in model.modules():  # but not the config, which is saved and sets later runs' rate
            if isinstance(module, nn.Dropout):
                module.p = self.dropout
        self.training_model = for_training(model)
        self.checkpointed_model = with_activation_checkpointing(self.training_model)
        self.tokens_at_once = tokens_at_once(model)
        self.references = [target for _, target in valid]
        if valid and not bleu(self.references, self.references).score:  # all are too short for a 4-gram
            self.metric = "chrf"

    def plan(self, seed: int) -> list[Batch]:
        return shuffled_batches(len(self.corpus), self.recipe.batch_size, seed)

    def split(self, batch: Batch) -> list[Batch]:
        """Longest first, so that a long pair, whose attention is large, has few companions."""
        parts: list[Batch] = []
        room = 0
        for pair in sorted(batch, key=lambda pair: -self.corpus.lengths[pair].sum()):
            tokens = int(self.corpus.lengths[pair].sum())
            if tokens > room:
                parts.append([])
                room = self.tokens_at_once * min(tokens, TYPICAL_PAIR) // tokens
            parts[-1].append(pair)
            room -= tokens
        return parts

    def loss(self, batch: Batch) -> tuple[Tensor, int]:
        model = self.checkpointed_model if self.corpus.lengths[batch].max() > LONG else self.training_model
        hidden, targets = decode_packed(model, pack([self.corpus[pair] for pair in batch], self.device))
        return SummedCrossEntropy.apply(hidden, self.model.head.weight, targets), len(targets)

    def parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        """T5's weights range in size from 0.03 to 20, and Adam moves all of them by the same amount."""
        if not self.recipe.relative_rates:
            return super().parameter_groups(learning_rate)
        return [
            {"params": [weight], "lr": learning_rate * root_mean_square(weight)}
            for weight in self.model.parameters()
        ]

    def evaluate(self) -> dict[str, float]:
        if not self.valid:
            return {}
        with warnings.catch_warnings(action="ignore", category=MinnlpWarning):
            outputs = self.pipeline().translate([source for source, _ in self.valid])
        return {"bleu": bleu(outputs, self.references).score, "chrf": chrf(outputs, self.references).score}

    def pipeline(self) -> Pipeline:
        engine = Engine(self.model, private=True)
        engine.cached_tokens //= 4  # the optimiser holds most of the memory
        return Pipeline(engine, self.corpus.alphabet.tokenizer, self.corpus.task)

    def fingerprint(self) -> dict[str, Any]:
        weights = digest(weight.detach().cpu().numpy().data for weight in self.model.parameters())
        validation = digest([ascii(self.valid).encode()])
        return {
            **asdict(self.corpus.task),
            "training_data": self.corpus.digest(),
            "validation_data": f"{len(self.valid):,} pairs, sha256 {validation}",
            "starting_weights": f"sha256 {weights}",
            "batch_size": self.recipe.batch_size,
            "dropout": self.dropout,
            "relative_rates": self.recipe.relative_rates,
        }

    def save(self, folder: Path) -> None:
        write_folder(folder, self.model, self.corpus.alphabet.tokenizer, self.corpus.task)

    def card(self) -> ModelCard:
        task = self.corpus.task
        metadata: dict[str, Any] = {"library_name": "transformers"}
        if task.target:
            metadata["language"] = [task.source, task.target]
        if self.base:
            metadata["base_model"] = self.base
        kind = (
            "translation"
            if task.target
            else "summarization"
            if "summar" in task.prefix
            else "text-generation"
        )
        summary = f'Trained with minnlp on {len(self.corpus):,} pairs, with the prefix "{task.prefix}".'
        title = f"T5: {task.prefix.strip(': ') or 'text to text'}"
        return ModelCard(title, summary, kind, 'minnlp translate --model THIS_FOLDER "Your text."', metadata)


def root_mean_square(weight: Tensor) -> float:
    """In numpy, which adds in the same order on any number of threads."""
    return max(1e-3, float(np.square(weight.detach().cpu().numpy()).mean() ** 0.5))
