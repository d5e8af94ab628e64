"""Classification as the trainer sees it."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from itertools import chain, compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from minnlp.classification.bags import Bag, Bags, chunks
from minnlp.classification.bayes import bayes_weights, feature_rates
from minnlp.classification.calibration import best_temperature
from minnlp.classification.classifier import FEATURES, Classifier
from minnlp.classification.columns import Layout
from minnlp.classification.labels import Classes
from minnlp.classification.network import Network
from minnlp.classification.settings import ClassifierSettings
from minnlp.errors import MinnlpError
from minnlp.metrics.classes import ClassReport, class_report
from minnlp.training.card import ModelCard
from minnlp.training.fingerprint import digest
from minnlp.training.reports import write_balance, write_report
from minnlp.training.task import Batch, Task, shuffled_batches

MAX_FEATURES = 1_000_000
MAX_WEIGHTS = 2**25  # 128 MiB; many classes leave room for fewer features
EVALUATION_BATCH = 1024


class Split(NamedTuple):
    texts: list[str]
    targets: np.ndarray  # class numbers

    def take(self, chosen: np.ndarray) -> "Split":
        return Split(list(compress(self.texts, chosen)), self.targets[chosen])

    def digest(self) -> str:
        texts = map(joined, chunks(self.texts))
        return f"{len(self.texts):,} rows, SHA-256 {digest(chain([self.targets.tobytes()], texts))}"


def joined(texts: Sequence[str]) -> bytes:
    return "\0".join(texts).encode(errors="surrogatepass")


class ClassificationTask(Task):
    model: Network
    metric, higher_is_better = "accuracy", True

    def __init__(
        self, train: Split, valid: Split, classes: Classes, layout: Layout, settings: ClassifierSettings
    ) -> None:
        self.train, self.valid, self.classes, self.settings = train, valid, classes, settings
        self.batch_size = settings.batch_size or min(max(len(train.texts) // 100, 8), 256)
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

        # Logit adjustment: adding the log prior in training only makes the network favour rare classes.
        counts = torch.from_numpy(train.targets).bincount()
        self.logit_adjustment = settings.rare_class_boost * (counts / counts.max()).log()
        self.balance = dict(zip(classes.names, counts.tolist(), strict=True))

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
        targets = torch.from_numpy(self.train.targets[batch])
        logits = self._logits([self.train_bags[index] for index in batch]) + self.logit_adjustment
        logits = logits - self.settings.margin * F.one_hot(targets, len(self.classes))
        return F.cross_entropy(logits, targets, reduction="sum"), len(batch)

    def evaluate(self) -> dict[str, float]:
        if not self.valid_bags:
            return {}
        logits = self._valid_logits()
        report = self._report(logits)
        loss = F.cross_entropy(logits, torch.from_numpy(self.valid.targets)).item()
        return {"loss": loss, "accuracy": report.accuracy, "macro_f1": report.average().f1}

    def fingerprint(self) -> dict[str, Any]:
        settings = asdict(self.settings) | {"batch_size": self.batch_size}
        del settings["training"]
        data = {"training_data": self.train.digest(), "validation_data": self.valid.digest()}
        return data | {"class_names": digest([joined(self.classes.names)])} | settings

    def save(self, folder: Path) -> None:
        write_balance(self.balance, folder)
        if self.valid_bags:
            logits = self._valid_logits()
            report = self._report(logits)
            write_report(report, folder, report)
            if self.settings.calibrate:
                self.classifier.temperature = best_temperature(logits, torch.from_numpy(self.valid.targets))
        self.classifier.save(folder)

    def card(self) -> ModelCard:
        names = self.classes.names
        listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
        summary = (
            f"A bag-of-features network that sorts texts into {len(names)} classes: {listed}. "
            f"It has {len(self.features):,} features and was trained on {len(self.train_bags):,} texts."
        )
        usage = 'minnlp classifier predict THIS_FOLDER "Some text."'
        return ModelCard("Text classifier", summary, "text-classification", usage, {"library_name": "minnlp"})

    def _new_network(self) -> Network:
        torch.manual_seed(self.settings.training.seed)
        shape = len(self.features), len(self.classes)
        network = Network(*shape, self.settings.hidden, self.settings.dropout)
        if self.settings.bayes_start:
            weights = bayes_weights(self.train_bags, self.train.targets, *shape)
            network.table.weight.data = torch.from_numpy(weights)
            network.table.weight.register_hook(partial(scale_rows, torch.from_numpy(feature_rates(weights))))
        return network

    def _encode(self, texts: Sequence[str]) -> list[Bag]:
        return [bag for chunk in chunks(texts) for bag in self.features.encode(chunk).unstack()]

    def _logits(self, bags: Sequence[Bag]) -> Tensor:
        return self.model(*map(torch.from_numpy, Bags.stack(bags)))

    @torch.no_grad()
    def _valid_logits(self) -> Tensor:
        starts = range(0, len(self.valid_bags), EVALUATION_BATCH)
        return torch.cat(
            [self._logits(self.valid_bags[start : start + EVALUATION_BATCH]) for start in starts]
        )

    def _report(self, logits: Tensor) -> ClassReport:
        names = np.array(self.classes.names, object)
        true, predicted = names[self.valid.targets], names[logits.argmax(dim=1).numpy()]
        return class_report(true.tolist(), predicted.tolist(), self.classes.names)


def scale_rows(factors: Tensor, gradient: Tensor) -> Tensor:
    """A gradient hook. Under SGD it gives each feature a learning rate of its own."""
    if not gradient.is_sparse:
        return gradient * factors
    gradient._values().mul_(factors.index_select(0, gradient._indices()[0]))
    return gradient
