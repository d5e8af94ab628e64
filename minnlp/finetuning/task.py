"""T5 as the trainer sees it."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn

from minnlp.api import from_model
from minnlp.finetuning.corpus import Corpus
from minnlp.finetuning.memory import TYPICAL_PAIR, tokens_at_once, with_activation_checkpointing
from minnlp.finetuning.packing import decode_packed, pack
from minnlp.finetuning.recipes import Recipe
from minnlp.finetuning.speedups import SummedCrossEntropy, for_training
from minnlp.metrics import bleu, chrf
from minnlp.t5.folder import ModelFolder
from minnlp.t5.generation_config import HONOURED, GenerationConfig
from minnlp.t5.model import T5
from minnlp.training.card import ModelCard
from minnlp.training.fingerprint import digest
from minnlp.training.task import Batch, Task, shuffled_batches
from minnlp.translation.jobs import choose_job
from minnlp.translation.lines import Line
from minnlp.translation.translator import Translator

VALIDATION_CACHE = 3750  # tokens; it is small because the optimiser holds most of the memory
LONG = 1024  # tokens; beyond that, attention takes most of the memory


class PairsTask(Task):
    model: T5
    metric, higher_is_better = "bleu", True

    def __init__(
        self,
        start: ModelFolder,
        corpus: Corpus,
        valid: Sequence[tuple[str, str]],
        recipe: Recipe,
        base_model: str | None,
    ) -> None:
        """`start` is saved again whole, with its weights trained. `base_model` is its name on the hub."""
        self.start, self.corpus, self.valid, self.recipe = start, corpus, valid, recipe
        self.base_model = base_model
        self.model = model = start.model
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
        self.validation_config = for_validation(start.generation_config) if valid else GenerationConfig()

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
        t5 = from_model(self.model, self.start.tokenizer, self.start.task, cached_tokens=VALIDATION_CACHE)
        t5.generation_config = self.validation_config
        job = choose_job(t5, format="lines")
        if isinstance(job, Translator):  # a sentence left in its source language would score for a bad model
            job.checks = False
        lines = [Line(number, source) for number, (source, _) in enumerate(self.valid, start=1)]
        outputs = [answer.text for answer in job(lines)]
        return {"bleu": bleu(outputs, self.references).score, "chrf": chrf(outputs, self.references).score}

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
        self.start.write(folder)

    def card(self) -> ModelCard:
        task = self.corpus.task
        metadata: dict[str, Any] = {"library_name": "transformers"}
        kind = "summarization" if "summar" in task.prefix else "text-generation"
        if task.target:
            kind, metadata["language"] = "translation", [task.source, task.target]
        if self.base_model:
            metadata["base_model"] = self.base_model
        summary = f'Trained with minnlp on {len(self.corpus):,} pairs, with the prefix "{task.prefix}".'
        title = f"T5: {task.prefix.strip(': ') or 'text to text'}"
        return ModelCard(title, summary, kind, 'minnlp translate --model THIS_FOLDER "Your text."', metadata)


def for_validation(stored: GenerationConfig) -> GenerationConfig:
    """Decode as the saved model will, as far as minnlp can, but never sample: scores must be comparable."""
    config = GenerationConfig({key: stored[key] for key in HONOURED if key in stored}, do_sample=False)
    config.path = stored.path
    config.settings({})  # a bad value fails now, and not after an epoch
    return config


def root_mean_square(weight: Tensor) -> float:
    """In numpy, which adds in the same order on any number of threads."""
    return max(1e-3, float(np.square(weight.detach().cpu().numpy()).mean() ** 0.5))
