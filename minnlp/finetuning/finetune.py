"""`minnlp.finetune`: from pairs of texts to a model folder."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from minnlp.decoding.settings import MAX_TOKENS
from minnlp.devices import choose_device
from minnlp.errors import MinnlpError, MinnlpWarning, UsageError
from minnlp.finetuning.corpus import Corpus, checked
from minnlp.finetuning.recipes import PRESETS, Recipe
from minnlp.finetuning.task import PairsTask
from minnlp.t5.folder import ModelFolder
from minnlp.t5.hub import SHORT_NAMES, find_model
from minnlp.t5.model import T5
from minnlp.t5.prefixes import TextTask
from minnlp.t5.tokenizer import Tokenizer
from minnlp.training.folder import Result, check_output_folder
from minnlp.training.presets import choose_preset
from minnlp.training.trainer import reporting_out_of_memory
from minnlp.training.trainer import train as run_trainer
from minnlp.translation.alphabet import Alphabet

Pairs = Iterable[tuple[str, str]]


def finetune(
    train: Pairs,
    output: str | Path,
    *,
    source: str | None = None,
    to: str | None = None,
    prefix: str | None = None,
    valid: Pairs = (),
    model: str | Path = "t5-small",
    preset: str = "default",
    device: str | torch.device | None = None,
    **settings: Any,
) -> Result:
    """Fine-tune T5 into the folder `output`, or resume the run that it holds. `minnlp.load` opens the result.

    `train` and `valid` are (source, target) pairs of texts. Name the languages with `source` and `to`, give
    another task's `prefix`, or do both. `model` is where to start. Other keywords change the preset, as in
    `epochs=3`: they are the fields of `Recipe` and of `TrainingSettings`.
    """
    recipe, text_task = choose_recipe(preset, settings), name_task(source, to, prefix)
    check_output_folder(output)
    task = prepare(train, valid, text_task, recipe, model, choose_device(device))
    return run_trainer(task, recipe.training, output)


def choose_recipe(preset: str, settings: dict[str, Any]) -> Recipe:
    recipe = choose_preset(PRESETS, preset, settings, finetune)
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
    train: Pairs, valid: Pairs, task: TextTask, recipe: Recipe, name: str | Path, device: torch.device
) -> PairsTask:
    start = replace(ModelFolder.read(find_model(name)), task=task)
    tokenizer = start.tokenizer
    if recipe.new_model:
        torch.manual_seed(recipe.training.seed)
        model = T5(replace(recipe.new_model, vocab_size=start.model.config.vocab_size))
        start = ModelFolder(model, tokenizer, task)

    valid = usable_for_validation(valid, task, tokenizer)
    corpus = Corpus(train, task, Alphabet(tokenizer), (recipe.max_source_tokens, recipe.max_target_tokens))
    for line in corpus.report():
        warnings.warn(line, MinnlpWarning, stacklevel=3)
    if not len(corpus):
        raise MinnlpError("there is no pair to train on; give pairs that are neither empty nor too long")
    on_hub = not recipe.new_model and not Path(name).exists()
    with reporting_out_of_memory(device):
        start.model.to(device)
    return PairsTask(start, corpus, valid, recipe, SHORT_NAMES.get(str(name), str(name)) if on_hub else None)


def usable_for_validation(pairs: Pairs, task: TextTask, tokenizer: Tokenizer) -> list[tuple[str, str]]:
    """They stay raw text: scoring against decoded ids would forgive every character that the model lacks."""
    given = [checked(pair, number) for number, pair in enumerate(pairs, start=1)]
    filled = [pair for pair in given if all(map(str.strip, pair))]
    usable = [pair for pair in filled if len(tokenizer.encode(task.prefix + pair[0])) <= MAX_TOKENS]
    if given and not usable:
        raise MinnlpError("every validation pair is empty or too long; give others, or none")
    if left_out := len(given) - len(usable):
        message = f"{left_out:,} of {len(given):,} validation pairs are empty or too long, and are left out"
        warnings.warn(message, MinnlpWarning, stacklevel=4)
    return usable
