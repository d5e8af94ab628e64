"""T5 as the trainer sees it."""

import hashlib
import warnings
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from minnlp.api import Pipeline
from minnlp.errors import MinnlpWarning
from minnlp.fast.engine import Engine
from minnlp.fast.swapping import Replacement, swap_modules
from minnlp.finetuning.corpus import Corpus
from minnlp.finetuning.packing import decode_packed, pack
from minnlp.finetuning.recipes import Recipe
from minnlp.finetuning.speedups import SummedCrossEntropy, for_training
from minnlp.metrics import bleu, chrf
from minnlp.t5.folder import write_folder
from minnlp.t5.model import T5, DotProduct
from minnlp.training.card import ModelCard
from minnlp.training.task import Batch, Task, shuffled_batches

TOKENS_AT_ONCE = {"cpu": 2400, "cuda": 16_000}  # a batch with more is cut into micro-batches
LONG = 1024  # tokens; beyond that, attention takes most of the memory


class PairsTask(Task):
    model: T5
    metric, higher_is_better = "bleu", True

    def __init__(
        self, model: T5, corpus: Corpus, valid: Sequence[tuple[str, str]], recipe: Recipe, base: str | None
    ) -> None:
        self.model, self.corpus, self.valid, self.recipe, self.base = model, corpus, valid, recipe, base
        self.twin = for_training(model)
        self.frugal_twin = recomputing_attention(self.twin)
        self.device = model.embedding.weight.device

    def plan(self, seed: int) -> list[Batch]:
        return shuffled_batches(len(self.corpus), self.recipe.batch_size, seed)

    def split(self, batch: Batch) -> list[Batch]:
        """Longest first, so that a long pair, whose attention is large, has few companions."""
        budget = TOKENS_AT_ONCE.get(self.device.type, TOKENS_AT_ONCE["cpu"])
        parts: list[Batch] = []
        room = 0
        for pair in sorted(batch, key=lambda pair: -self.corpus.lengths[pair].sum()):
            tokens = int(self.corpus.lengths[pair].sum())
            if tokens > room:
                parts.append([])
                room = min(budget, 400 * budget // tokens)
            parts[-1].append(pair)
            room -= tokens
        return parts

    def loss(self, batch: Batch) -> tuple[Tensor, int]:
        twin = self.frugal_twin if self.corpus.lengths[batch].max() > LONG else self.twin
        hidden, targets = decode_packed(twin, pack([self.corpus[pair] for pair in batch], self.device))
        return SummedCrossEntropy.apply(hidden, self.model.head.weight, targets), len(targets)

    def parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        """T5's weights range in size from 0.03 to 20, and Adam moves all of them by the same amount."""
        if not self.recipe.relative_rates:
            return super().parameter_groups(learning_rate)
        return [
            {"params": [weight], "lr": learning_rate * size_of(weight)} for weight in self.model.parameters()
        ]

    def evaluate(self) -> dict[str, float]:
        if not self.valid:
            return {}
        with warnings.catch_warnings(action="ignore", category=MinnlpWarning):
            outputs = self.pipeline().translate([source for source, _ in self.valid])
        references = [target for _, target in self.valid]
        return {"bleu": bleu(outputs, references).score, "chrf": chrf(outputs, references).score}

    def pipeline(self) -> Pipeline:
        engine = Engine(self.model, private=True)
        engine.cached_tokens //= 4  # the optimiser holds most of the memory
        return Pipeline(engine, self.corpus.alphabet.tokenizer, self.corpus.task)

    def fingerprint(self) -> dict[str, Any]:
        weights = hashlib.sha256()
        for weight in self.model.parameters():
            weights.update(weight.detach().cpu().numpy().data)
        validation = hashlib.sha256(ascii(self.valid).encode()).hexdigest()[:16]
        return {
            **asdict(self.corpus.task),
            "training_data": self.corpus.digest(),
            "validation_data": f"{len(self.valid):,} pairs, sha256 {validation}",
            "starting_weights": f"sha256 {weights.hexdigest()[:16]}",
            "batch_size": self.recipe.batch_size,
            "dropout": self.model.config.dropout,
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


def recomputing_attention(model: T5) -> T5:
    """A twin that computes each attention pattern again in the backward pass, rather than keep them all."""

    def replacement_for(_: str, module: nn.Module) -> Replacement | None:
        return partial(checkpoint, module, use_reentrant=False) if isinstance(module, DotProduct) else None

    return swap_modules(model, replacement_for)


def size_of(weight: Tensor) -> float:
    """The root mean square. numpy adds in the same order on any number of threads."""
    return max(1e-3, float(np.square(weight.detach().cpu().numpy()).mean() ** 0.5))
