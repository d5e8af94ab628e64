"""Training the preset t5. The n-gram model is trained first, and T5 then learns beside its logits."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from minnlp.classification.columns import Layout
from minnlp.classification.hard_rows import out_of_fold_logits, sample_hard_rows, train_ngrams
from minnlp.classification.labels import Classes
from minnlp.classification.settings import ClassifierSettings
from minnlp.classification.t5_network import T5Head, T5Network
from minnlp.classification.task import ClassificationTask, Split
from minnlp.finetuning.encoder import TextEncoder
from minnlp.training.card import ModelCard
from minnlp.training.task import Batch, shuffled_batches

LARGEST_BATCH = 32
ROWS_TO_STANDARDISE = 256


class T5Task(ClassificationTask):
    def __init__(
        self,
        train: Split,
        valid: Split,
        classes: Classes,
        layout: Layout,
        settings: ClassifierSettings,
        encoder: TextEncoder,
    ) -> None:
        super().__init__(train, valid, classes, settings, encoder.device, LARGEST_BATCH)
        self.encoder, self.starting_weights, seed = encoder, encoder.fingerprint(), settings.training.seed
        ngrams = train_ngrams(train, classes, settings)
        logits = out_of_fold_logits(train, classes, settings)
        is_chosen, offsets = sample_hard_rows(logits, train.targets, settings.max_rows or len(logits), seed)
        self.rows, self.offsets = train.take(is_chosen), offsets.to(self.device)
        self.ngram_logits = logits[is_chosen].to(self.device)
        self.valid_ngram_logits = ngrams.logits(valid.texts).to(self.device)
        self.pieces = list(map(encoder.split_text, self.rows.texts))

        torch.manual_seed(seed)
        self.head = T5Head(encoder.width, len(classes), settings.hidden, settings.dropout).to(self.device)
        self.t5 = T5Network(encoder, self.head)
        self.classifier = replace(ngrams, network=ngrams.network.to(self.device), layout=layout, t5=self.t5)
        if settings.freeze:
            self.model = self.head  # so checkpoints hold no encoder
            self.frozen_vectors = encoder.vectors(self.pieces)
            self.frozen_valid_vectors = self.t5.vectors(valid.texts)
            self.head.standardise_like(self.frozen_vectors)
        else:
            self.model = self.t5
            step = max(1, len(self.pieces) // ROWS_TO_STANDARDISE)
            self.head.standardise_like(encoder.vectors(self.pieces[::step]))
            # In a single epoch no row is seen twice, so there is nothing to memorise.
            encoder.tune(settings.tuned_layers, dropout=0.0 if settings.training.epochs == 1 else None)

    def plan(self, seed: int) -> Sequence[Batch]:
        return shuffled_batches(len(self.pieces), self.batch_size, seed)

    def split(self, batch: Batch) -> Sequence[Batch]:
        return [batch] if self.settings.freeze else self.encoder.micro_batches(batch, self.pieces)

    def parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        head = {"params": list(self.head.parameters())}
        return [head, *self.encoder.parameter_groups(self.settings.encoder_rate)]

    def loss(self, batch: Batch) -> tuple[Tensor, int]:
        if self.settings.freeze:
            vectors = self.frozen_vectors[batch]
        else:
            vectors = self.encoder([self.pieces[row] for row in batch])
        logits = self.head(vectors, self.ngram_logits[batch]) + self.offsets[batch]
        return self.summed_loss(logits, self.rows.targets[batch]), len(batch)

    @torch.no_grad()
    def valid_logits(self) -> Tensor:
        vectors = self.frozen_valid_vectors if self.settings.freeze else self.t5.vectors(self.valid.texts)
        return self.head(vectors, self.valid_ngram_logits).cpu()

    def fingerprint(self) -> dict[str, Any]:
        return super().fingerprint() | self.starting_weights

    def card(self) -> ModelCard:
        kind = "A frozen" if self.settings.freeze else "A fine-tuned"
        return self.card_for(f"{kind} T5 encoder with n-gram features", self.encoder.card_metadata())
