"""Training a network on bags of features."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from minnlp.classification.bags import Bag, Bags, chunks
from minnlp.classification.bayes import bayes_weights, feature_rates
from minnlp.classification.classifier import FEATURES, Classifier
from minnlp.classification.columns import Layout
from minnlp.classification.labels import Classes
from minnlp.classification.network import Network, as_tensors
from minnlp.classification.settings import ClassifierSettings
from minnlp.classification.task import ClassificationTask, Split
from minnlp.errors import MinnlpError
from minnlp.training.card import ModelCard
from minnlp.training.task import Batch, shuffled_batches

MAX_FEATURES = 1_000_000
MAX_WEIGHTS = 2**25  # 128 MiB; many classes leave room for fewer features
LARGEST_BATCH, EVALUATION_BATCH = 256, 1024


class BagsTask(ClassificationTask):
    model: Network

    def __init__(
        self,
        train: Split,
        valid: Split,
        classes: Classes,
        layout: Layout,
        settings: ClassifierSettings,
        device: torch.device,
    ) -> None:
        super().__init__(train, valid, classes, settings, device, LARGEST_BATCH)
        limit = min(MAX_FEATURES, MAX_WEIGHTS // (settings.hidden or len(classes)))
        self.features = FEATURES[settings.features].fit(train.texts, limit)
        if len(self.features) < 2:
            raise MinnlpError("too few words recur in the texts; add rows, or use the default preset")
        self.train_bags, self.valid_bags = self._encode(train.texts), self._encode(valid.texts)

        self.model = self._new_network()
        self.classifier = Classifier(self.features, self.model, classes, layout)
        # Plain SGD changes only the rows of a batch's features, so a step need not visit the others.
        self.is_sgd = settings.training.optimizer == "sgd"
        self.sparse_gradients = self.model.table.sparse = self.is_sgd and not settings.training.weight_decay

    def plan(self, seed: int) -> Sequence[Batch]:
        if not self.is_sgd:
            return shuffled_batches(len(self.train_bags), self.batch_size, seed)
        # Equal batches, or the few documents of a short last one would each get a huge step.
        order = np.random.default_rng(seed).permutation(len(self.train_bags))
        return [batch.tolist() for batch in np.array_split(order, math.ceil(len(order) / self.batch_size))]

    def parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        """A row of the table serves few of a batch's documents. Under SGD its rate is per document."""
        table = self.model.table.weight
        others = [weight for weight in self.model.parameters() if weight is not table]
        documents = min(self.batch_size, len(self.train_bags)) if self.is_sgd else 1
        return [{"params": [table], "lr": learning_rate * documents}, {"params": others}]

    def loss(self, batch: Batch) -> tuple[Tensor, int]:
        logits = self._logits([self.train_bags[index] for index in batch])
        return self.summed_loss(logits, self.train.targets[batch]), len(batch)

    @torch.no_grad()
    def valid_logits(self) -> Tensor:
        starts = range(0, len(self.valid_bags), EVALUATION_BATCH)
        parts = [self._logits(self.valid_bags[start : start + EVALUATION_BATCH]) for start in starts]
        return torch.cat(parts).cpu()

    def card(self) -> ModelCard:
        return self.card_for(f"A network on a bag of {len(self.features):,} features", {})

    def _new_network(self) -> Network:
        torch.manual_seed(self.settings.training.seed)
        shape = len(self.features), len(self.classes)
        network = Network(*shape, self.settings.hidden, self.settings.dropout).to(self.device)
        if self.settings.bayes_start:
            weights = bayes_weights(self.train_bags, self.train.targets, *shape)
            rates = torch.from_numpy(feature_rates(weights)).to(self.device)
            network.table.weight.data = torch.from_numpy(weights).to(self.device)
            network.table.weight.register_hook(partial(scale_rows, rates))
        return network

    def _encode(self, texts: Sequence[str]) -> list[Bag]:
        return [bag for chunk in chunks(texts) for bag in self.features.encode(chunk).unstack()]

    def _logits(self, bags: Sequence[Bag]) -> Tensor:
        return self.model(*as_tensors(Bags.stack(bags), self.device))


def scale_rows(factors: Tensor, gradient: Tensor) -> Tensor:
    """A gradient hook. Under SGD it gives each feature a learning rate of its own."""
    if not gradient.is_sparse:
        return gradient * factors
    gradient._values().mul_(factors.index_select(0, gradient._indices()[0]))
    return gradient
