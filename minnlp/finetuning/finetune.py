"""`minnlp.finetune`: from pairs of texts to a model folder."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from minnlp.data.spool import spooled
from minnlp.devices import choose_device
from minnlp.errors import MinnlpError, MinnlpWarning, UsageError, require
from minnlp.finetuning.corpus import NO_PAIRS, Corpus, checked_pairs, is_filled, standardised
from minnlp.finetuning.pairs_task import PairsTask
from minnlp.finetuning.recipes import PRESETS, Recipe, suited_to_lora
from minnlp.finetuning.start import choose_start
from minnlp.finetuning.validation import Validation
from minnlp.finetuning.vocabulary import Texts
from minnlp.t5.prefixes import TextTask
from minnlp.training.folder import Result, check_output_folder, stored_fingerprint
from minnlp.training.presets import choose_preset
from minnlp.training.trainer import train as run_trainer

Pairs = Iterable[tuple[str, str]]


def finetune(
    train: Pairs,
    output: str | Path,
    *,
    source: str | None = None,
    to: str | None = None,
    prefix: str | None = None,
    valid: Pairs = (),
    model: str | Path | None = None,
    preset: str = "default",
    device: str | torch.device | None = None,
    **settings: Any,
) -> Result:
    """Fine-tune T5 into the folder `output`, or resume the run that it holds. `minnlp.load` opens the result.

    `train` and `valid` are (source, target) pairs of texts. Name the languages with `source` and `to`, give
    another task's `prefix`, or do both. `model` is where to start, by default t5-small. Its vocabulary gains
    whatever pieces the pairs need. Other keywords change the preset, as in `epochs=3` or `lora=64`: they are
    the fields of `Recipe` and of `TrainingSettings`.
    """
    recipe, text_task = choose_recipe(preset, settings), name_task(source, to, prefix)
    require({"a translation needs its whole source; leave out truncate": not (recipe.truncate and to)})
    check_output_folder(output)
    if (stored := stored_fingerprint(Path(output))) and "vocabulary" not in stored:  # release 0.2.0 began it
        recipe = replace(recipe, keep_vocabulary=True, metric=recipe.metric or "bleu")
    task = prepare(train, valid, text_task, recipe, model, choose_device(device), Path(output))
    return run_trainer(task, recipe.training, output)


def choose_recipe(preset: str, settings: dict[str, Any]) -> Recipe:
    recipe = suited_to_lora(choose_preset(PRESETS, preset, settings, finetune), settings)
    if preset == "default" and recipe.training.epochs == 1 and "dropout" not in settings:
        return replace(recipe, dropout=0.0)  # no pair is seen twice, so there is nothing to memorise
    return recipe


def name_task(source: str | None, target: str | None, prefix: str | None) -> TextTask:
    if prefix and not prefix[-1].isspace():
        prefix += " "
    if source and target:
        task = TextTask.translation(source, target)
        return task if prefix is None else replace(task, prefix=prefix)
    if source or target or prefix is None:
        raise UsageError('name both languages (--from ro --to en), or another task (--prefix "summarize: ")')
    return TextTask(prefix)


def prepare(
    train: Pairs,
    valid: Pairs,
    task: TextTask,
    recipe: Recipe,
    name: str | Path | None,
    device: torch.device,
    run: Path | None = None,
) -> PairsTask:
    given = checked_pairs(train)
    with spooled(given if recipe.keep_vocabulary else (standardised(pair, task) for pair in given)) as pairs:
        if not any(map(is_filled, pairs)):
            raise MinnlpError(NO_PAIRS)
        texts = Texts(
            sources=lambda: (task.prefix + source for source, _ in filter(is_filled, pairs)),
            targets=lambda: (target for _, target in filter(is_filled, pairs)),
        )
        start = choose_start(name, recipe, texts, run)
        start = replace(start, folder=replace(start.folder, task=task))
        validation = Validation(valid, start.folder, task, recipe)
        corpus = Corpus(pairs, task, start.folder.tokenizer, recipe)
    for line in corpus.report():
        warnings.warn(line, MinnlpWarning, stacklevel=3)
    if not len(corpus):
        raise MinnlpError(NO_PAIRS)
    return PairsTask(start, corpus, validation, recipe, device)
