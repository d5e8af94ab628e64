"""Classification as the trainer sees it: all that bags_task.py and t5_task.py share."""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import chain, compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from minnlp.classification.bags import chunks
from minnlp.classification.calibration import best_temperature
from minnlp.classification.classifier import Classifier
from minnlp.classification.labels import Classes
from minnlp.classification.settings import ClassifierSettings
from minnlp.metrics.classes import ClassReport, class_report
from minnlp.training.card import ModelCard
from minnlp.training.fingerprint import digest
from minnlp.training.reports import write_balance, write_report
from minnlp.training.task import Task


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
    classifier: Classifier
    metric, higher_is_better = "accuracy", True

    def __init__(
        self,
        train: Split,
        valid: Split,
        classes: Classes,
        settings: ClassifierSettings,
        device: torch.device,
        largest_batch: int,
    ) -> None:
        self.train, self.valid, self.classes = train, valid, classes
        self.settings, self.device = settings, device
        self.batch_size = settings.batch_size or min(max(len(train.texts) // 100, 8), largest_batch)
        counts = torch.from_numpy(train.targets).bincount(minlength=len(classes))
        self.balance = dict(zip(classes.names, counts.tolist(), strict=True))
        # Logit adjustment: adding the log prior in training only makes the network favour rare classes.
        log_prior = (counts.clamp(min=1) / counts.max()).log()
        self.logit_adjustment = settings.rare_class_boost * log_prior.to(device)

    def summed_loss(self, logits: Tensor, class_numbers: np.ndarray) -> Tensor:
        targets = torch.from_numpy(class_numbers).to(self.device)
        logits = logits + self.logit_adjustment - self.settings.margin * F.one_hot(targets, len(self.classes))
        return F.cross_entropy(logits, targets, reduction="sum")

    @abstractmethod
    def valid_logits(self) -> Tensor:
        """[validation rows, classes], on the CPU."""

    def evaluate(self) -> dict[str, float]:
        if not self.valid.texts:
            return {}
        logits = self.valid_logits()
        report = self._report(logits)
        loss = F.cross_entropy(logits, torch.from_numpy(self.valid.targets)).item()
        return {"loss": loss, "accuracy": report.accuracy, "macro_f1": report.average().f1}

    def fingerprint(self) -> dict[str, Any]:
        settings = self.settings.as_json() | {"batch_size": self.batch_size}
        data = {"training_data": self.train.digest(), "validation_data": self.valid.digest()}
        return data | {"class_names": digest([joined(self.classes.names)])} | settings

    def save(self, folder: Path) -> None:
        write_balance(self.balance, folder)
        if self.valid.texts:
            logits = self.valid_logits()
            report = self._report(logits)
            write_report(report, folder, report)
            if self.settings.calibrate:
                self.classifier.temperature = best_temperature(logits, torch.from_numpy(self.valid.targets))
        self.classifier.save(folder)

    def card_for(self, network: str, metadata: dict[str, Any]) -> ModelCard:
        names = self.classes.names
        listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
        summary = (
            f"{network}, which sorts texts into {len(names)} classes: {listed}. "
            f"It was trained on {len(self.train.texts):,} texts."
        )
        usage = 'minnlp classifier predict THIS_FOLDER "Some text."'
        metadata = {"library_name": "minnlp", **metadata}
        return ModelCard("Text classifier", summary, "text-classification", usage, metadata)

    def _report(self, logits: Tensor) -> ClassReport:
        names = np.array(self.classes.names, object)
        true, predicted = names[self.valid.targets], names[logits.argmax(dim=1).numpy()]
        return class_report(true.tolist(), predicted.tolist(), self.classes.names)
