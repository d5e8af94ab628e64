"""What the n-gram model makes of rows that it has not seen, and the rows that are worth T5's time."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from minnlp.classification.bags_task import BagsTask
from minnlp.classification.classifier import Classifier
from minnlp.classification.examples import AUTOMATIC
from minnlp.classification.labels import Classes
from minnlp.classification.network import float32_on_one_thread
from minnlp.classification.settings import DEFAULT, ClassifierSettings
from minnlp.classification.task import Split
from minnlp.processes import Processes
from minnlp.training.signals import StopRequest
from minnlp.training.trainer import Trainer

FOLDS = 5
LEAST_DOUBT = 1e-4  # every row keeps a chance


@float32_on_one_thread()
def train_ngrams(rows: Split, classes: Classes, settings: ClassifierSettings) -> Classifier:
    """The default preset, in memory. It takes seconds, so every process, and a resumed run, repeats it."""
    training = replace(DEFAULT.training, seed=settings.training.seed)
    default = replace(DEFAULT, training=training, rare_class_boost=settings.rare_class_boost)
    no_rows = rows.take(np.zeros(len(rows.texts), bool))
    task = BagsTask(rows, no_rows, classes, AUTOMATIC, default, torch.device("cpu"))
    trainer = Trainer(task, training, Processes(), StopRequest())
    for step, batches in trainer.schedule.steps_from(0):
        trainer.take_step(step, batches)
    return task.classifier


def out_of_fold_logits(rows: Split, classes: Classes, settings: ClassifierSettings) -> Tensor:
    """[rows, classes], each from a model that was trained without that row (cross-validation).

    A model is nearly always right about its own training rows, which would leave T5 nothing to learn.
    """
    logits = torch.zeros(len(rows.texts), len(classes))
    shuffled = np.random.default_rng(settings.training.seed).permutation(len(logits))
    folds = np.empty(len(logits), int)
    folds[shuffled[rows.targets[shuffled].argsort(kind="stable")]] = np.arange(len(logits)) % FOLDS
    for fold in range(FOLDS if len(logits) >= 2 * FOLDS else 0):
        ngrams = train_ngrams(rows.take(folds != fold), classes, settings)
        logits[folds == fold] = ngrams.logits(rows.take(folds == fold).texts)
    return logits


def sample_hard_rows(logits: Tensor, targets: np.ndarray, count: int, seed: int) -> tuple[np.ndarray, Tensor]:
    """A mask over `count` rows, and for each of those [count, classes] an offset for its logits in training.

    A row's chance grows with the probability that the n-grams give to wrong classes, as easy rows teach
    little. So the sample is full of surprises. By Bayes's rule, adding the log of the chance that the row
    would have had under each class corrects for that, and the network learns the probabilities of all rows.
    This is local case-control sampling (Fithian and Hastie, 2014).
    """
    if count >= len(targets):
        return np.ones(len(targets), bool), torch.zeros_like(logits)
    doubts = (1 - logits.softmax(dim=1)).clamp(min=LEAST_DOUBT)
    draws = 1 - np.random.default_rng(seed).random(len(targets))
    priorities = doubts.numpy()[np.arange(len(targets)), targets] / draws
    threshold = np.sort(priorities)[-count - 1]
    is_chosen = priorities > threshold  # which has the chance min(1, doubt / threshold)
    return is_chosen, (doubts[is_chosen] / threshold).clamp(max=1).log()
