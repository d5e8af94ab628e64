"""Fine-tuning on pairs of texts, as a task for the trainer."""

from dataclasses import asdict
from typing import Any

import torch

from minnlp.finetuning.corpus import Corpus
from minnlp.finetuning.packing import Ids
from minnlp.finetuning.recipes import Recipe
from minnlp.finetuning.start import Start
from minnlp.finetuning.task import T5Task
from minnlp.finetuning.validation import Validation
from minnlp.training.card import ModelCard
from minnlp.training.task import Batch, shuffled_batches


class PairsTask(T5Task):
    recipe: Recipe
    higher_is_better = True

    def __init__(
        self, start: Start, corpus: Corpus, validation: Validation, recipe: Recipe, device: torch.device
    ) -> None:
        super().__init__(start, recipe, device)
        self.corpus, self.validation, self.metric = corpus, validation, validation.metric

    def plan(self, seed: int) -> list[Batch]:
        return shuffled_batches(len(self.corpus), self.recipe.batch_size, seed)

    def example(self, number: int) -> tuple[Ids, Ids]:
        return self.corpus[number]

    def evaluate(self) -> dict[str, float]:
        return self.validation.scores(self.trained_model()) if self.validation.pairs else {}

    def fingerprint(self) -> dict[str, Any]:
        return {
            **asdict(self.corpus.task),
            "training_data": self.corpus.digest(),
            **self.validation.fingerprint(),
            **super().fingerprint(),
        }

    def card(self) -> ModelCard:
        task, metadata = self.corpus.task, self.hub_metadata()
        kind = "summarization" if task.is_summary else "text-generation"
        if task.target:
            kind, metadata["language"] = "translation", [task.source, task.target]
        summary = f'Trained with minnlp on {len(self.corpus):,} pairs, with the prefix "{task.prefix}".'
        title = f"T5: {task.prefix.strip(': ') or 'text to text'}"
        return ModelCard(title, summary, kind, 'minnlp translate --model THIS_FOLDER "Your text."', metadata)
