"""From labelled texts to a saved classifier."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from minnlp.classification.bags_task import BagsTask
from minnlp.classification.classifier import Classifier, device_for
from minnlp.classification.columns import Layout
from minnlp.classification.examples import AUTOMATIC, Source, read_examples
from minnlp.classification.labels import Classes
from minnlp.classification.network import float32_on_one_thread
from minnlp.classification.settings import PRESETS, ClassifierSettings
from minnlp.classification.t5_task import T5Task
from minnlp.classification.task import ClassificationTask, Split
from minnlp.errors import require
from minnlp.finetuning.encoder import TextEncoder
from minnlp.finetuning.recipes import DEFAULT_MODEL
from minnlp.training.folder import check_output_folder, stored_fingerprint
from minnlp.training.holdout import held_out
from minnlp.training.presets import choose_preset
from minnlp.training.reports import describe_balance
from minnlp.training.trainer import reporting_out_of_memory, train

ROWS_TO_READ = 12_000  # by T5, in all epochs together, unless one epoch has more


def train_classifier(
    data: Source,
    output: str | Path,
    *,
    valid: Source | None = None,
    preset: str = "default",
    layout: Layout = AUTOMATIC,
    model: str | Path | None = None,
    device: str | torch.device | None = None,
    log: Callable[[str], None] = lambda _: None,
    **changes: Any,
) -> Classifier:
    """Train a text classifier into the folder `output`, or resume the run that it holds.

    `data` and `valid` are files' names, or (text, label) pairs. Without `valid`, some rows are held out.
    `layout` names a table's columns. `model` is the name or folder of the T5 that the preset "t5" starts
    from, t5-small by default. Without a `device`, that preset takes a GPU if there is one, and the others
    the CPU. `log`, such as `print`, is told what the data holds and how the run ended. Other keywords change
    the preset, as in `epochs=10` or `freeze=True`: they are the fields of `ClassifierSettings` and of
    `TrainingSettings`.
    """
    settings = choose_preset(PRESETS, preset, changes, train_classifier)
    require({"--model needs --preset t5": settings.t5 or model is None})
    device = device_for(settings.t5, device)
    check_output_folder(output)
    examples = read_examples(data, layout)
    log(examples.describe())
    classes = Classes.of(examples)
    rows = Split(examples.texts, classes.targets(examples))
    if classes.names != classes.labels:
        log("the classes' names are from classes.txt")
    if valid is None:
        training, validation = split_off_validation(rows, settings, Path(output))
        log(f"{len(validation.texts):,} rows are held out for validation")
        if settings.holdout and (missing := len(classes) - len(set(validation.targets.tolist()))):
            log(f"{missing:,} of {len(classes):,} classes are too small to spare a row for it")
    else:
        given = read_examples(valid, replace(AUTOMATIC, header=layout.header), examples.layout)
        log(given.describe())
        training, validation = rows, Split(given.texts, classes.targets(given))

    task: ClassificationTask
    with reporting_out_of_memory(device), nullcontext() if settings.t5 else float32_on_one_thread():
        if settings.t5:
            if not (settings.freeze or changes.keys() & {"epochs", "max_steps"}):
                settings = with_fewer_epochs(settings, len(training.texts))
            encoder = TextEncoder.load(model or DEFAULT_MODEL).to(device)
            encoder.check_spelling(training.texts)
            log(describe_t5_work(settings, len(training.texts)))
            task = T5Task(training, validation, classes, examples.layout, settings, encoder)
        else:
            task = BagsTask(training, validation, classes, examples.layout, settings, device)
        log(describe_balance(task.balance))
        log(train(task, settings.training, output).describe(output))
    return Classifier.load(output, device)


def with_fewer_epochs(settings: ClassifierSettings, rows: int) -> ClassifierSettings:
    """The preset's epochs are for few rows. With more, each epoch costs more and fewer are needed."""
    epochs = min(settings.training.epochs or 1, max(1, ROWS_TO_READ // rows))
    return replace(settings, training=replace(settings.training, epochs=epochs))


def describe_t5_work(settings: ClassifierSettings, rows: int) -> str:
    work = "T5 computes its vectors once for" if settings.freeze else "T5 is fine-tuned on"
    if 0 < settings.max_rows < rows:
        return f"{work} {settings.max_rows:,} of the rows, mostly hard ones; the n-grams learn from all"
    return f"{work} all {rows:,} rows"


def split_off_validation(rows: Split, settings: ClassifierSettings, output: Path) -> tuple[Split, Split]:
    """Every class that can spare a row gives one, except in a run that minnlp 0.2.0 began without that."""
    choose = partial(held_out, rows.targets, settings.holdout, settings.max_holdout, settings.training.seed)
    is_held, begun = choose(least=0), stored_fingerprint(output)
    if not (begun and begun.get("validation_data") == rows.take(is_held).digest()):
        is_held = choose(least=1)
    return rows.take(~is_held), rows.take(is_held)
