"""From labelled texts to a saved classifier."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from minnlp.classification.classifier import Classifier
from minnlp.classification.columns import Layout
from minnlp.classification.examples import AUTOMATIC, Source, read_examples
from minnlp.classification.labels import Classes
from minnlp.classification.network import float32_on_one_thread
from minnlp.classification.settings import PRESETS, ClassifierSettings
from minnlp.classification.task import ClassificationTask, Split
from minnlp.training.folder import check_output_folder, stored_fingerprint
from minnlp.training.holdout import held_out
from minnlp.training.presets import choose_preset
from minnlp.training.reports import describe_balance
from minnlp.training.trainer import train


@float32_on_one_thread()
def train_classifier(
    data: Source,
    output: str | Path,
    *,
    valid: Source | None = None,
    preset: str = "default",
    layout: Layout = AUTOMATIC,
    log: Callable[[str], None] = lambda _: None,
    **changes: Any,
) -> Classifier:
    """Train a text classifier into the folder `output`, or resume the run that it holds.

    `data` and `valid` are files' names, or (text, label) pairs. Without `valid`, some rows are held out.
    `layout` names a table's columns. `log`, such as `print`, is told what the data holds and how the run
    ended. Other keywords change the preset, as in `epochs=10`: they are the fields of `ClassifierSettings`
    and of `TrainingSettings`.
    """
    settings = choose_preset(PRESETS, preset, changes, train_classifier)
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
    task = ClassificationTask(training, validation, classes, examples.layout, settings)
    log(describe_balance(task.balance))
    log(train(task, settings.training, output).describe(output))
    return Classifier.load(output)


def split_off_validation(rows: Split, settings: ClassifierSettings, output: Path) -> tuple[Split, Split]:
    """Every class that can spare a row gives one, except in a run that minnlp 0.2.0 began without that."""
    choose = partial(held_out, rows.targets, settings.holdout, settings.max_holdout, settings.training.seed)
    is_held, begun = choose(least=0), stored_fingerprint(output)
    if not (begun and begun.get("validation_data") == rows.take(is_held).digest()):
        is_held = choose(least=1)
    return rows.take(~is_held), rows.take(is_held)
