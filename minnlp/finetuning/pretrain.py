"""`minnlp.pretrain`: from plain text to a model that fills gaps."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from minnlp.data.spool import spooled
from minnlp.devices import choose_device
from minnlp.errors import MinnlpError, UsageError
from minnlp.finetuning.recipes import PRETRAINING_PRESETS, suited_to_lora
from minnlp.finetuning.spans_task import SpansTask
from minnlp.finetuning.start import choose_start
from minnlp.finetuning.vocabulary import Texts, tidy
from minnlp.t5.model import T5
from minnlp.t5.prefixes import TextTask
from minnlp.training.folder import Result, check_output_folder
from minnlp.training.presets import choose_preset
from minnlp.training.trainer import train as run_trainer

NEIGHBOUR_BIAS = 5.0  # the neighbour gets e⁵, or about 150, times the attention of any other token


def pretrain(
    texts: Iterable[str],
    output: str | Path,
    *,
    valid: Iterable[str] | None = None,
    model: str | Path | None = None,
    preset: str = "default",
    device: str | torch.device | None = None,
    **settings: Any,
) -> Result:
    """Train T5 to fill gaps in plain text, into the folder `output`, or resume the run that it holds.

    `texts` are lines or documents, such as an open file, and are read as one running text. The loss is
    measured on `valid`, or else on the end of that text. Training continues from `model`, by default
    t5-small. With `preset="scratch"` it starts from random weights, and learns a vocabulary from the text.
    Other keywords change the preset: they are the fields of `PretrainingRecipe` and of `TrainingSettings`.
    """
    recipe = suited_to_lora(choose_preset(PRETRAINING_PRESETS, preset, settings, pretrain), settings)
    check_output_folder(output)
    chosen_device = choose_device(device)
    with spooled(running_text(texts)) as lines:
        if not any(lines):
            raise MinnlpError("there is no text to train on; give some lines that are not empty")
        start = choose_start(model, recipe, Texts(sources=tuple, targets=lambda: lines), Path(output))
        if recipe.new_model:
            point_heads_at_neighbours(start.folder.model)
            # Without a task, `translate` would take it for a model that translates.
            start = replace(start, folder=replace(start.folder, task=TextTask("")))
        task = SpansTask(start, lines, None if valid is None else running_text(valid), recipe, chosen_device)
    return run_trainer(task, recipe.training, output)


@torch.no_grad()
def point_heads_at_neighbours(model: T5) -> None:
    """A gap is filled from the words beside it, and random position biases are slow to find those words.

    So the first heads start by attending one or two tokens away. In the decoder they can only look back.
    """
    for stack, offsets in ((model.encoder, (-1, 1, -2, 2)), (model.decoder, (-1, -2))):
        bias = stack.position_bias
        for head, offset in enumerate(offsets[: model.config.heads]):
            bias.table.weight[bias.bucket(torch.tensor(offset)), head] = NEIGHBOUR_BIAS


def running_text(texts: Iterable[str]) -> Iterator[str]:
    """The texts that are not empty, with single spaces between their words."""
    if isinstance(texts, str | Path):
        raise UsageError("give a list of texts or an open file, and not one text or a file's name")
    for number, text in enumerate(texts, start=1):
        if not isinstance(text, str):
            raise MinnlpError(f"text {number}: expected a string, not {text!r:.60}")
        if words := tidy(text).removeprefix("\ufeff").split():
            yield " ".join(words)
