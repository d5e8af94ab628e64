"""From a Universal Propositions file to a saved role labeller."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from minnlp.data.propositions import read_propositions
from minnlp.data.tagged.conll import EMPTY
from minnlp.data.tagged.words import learn_conventions
from minnlp.devices import choose_device
from minnlp.errors import MinnlpError
from minnlp.tagging.fit import MAX_TAGS, check_and_train, split_off_validation
from minnlp.tagging.lexicon import Lexicon
from minnlp.tagging.roles.labeller import RoleLabeller, annotated
from minnlp.tagging.roles.reports import VERB
from minnlp.tagging.roles.settings import PRESETS
from minnlp.tagging.roles.syntax import read_syntax
from minnlp.tagging.roles.task import RoleTask
from minnlp.training.folder import check_output_folder
from minnlp.training.presets import choose_preset


def train_roles(
    data: str | Path,
    output: str | Path,
    *,
    valid: str | Path | None = None,
    vectors: str | Path | None = None,
    preset: str = "default",
    model: str | Path | None = None,
    device: str | torch.device | None = None,
    log: Callable[[str], None] = lambda _: None,
    **changes: Any,
) -> RoleLabeller:
    """Train a semantic role labeller into the folder `output`, or resume the run that it holds.

    `data` and `valid` are Universal Propositions files. Without `valid`, some sentences are held out.
    `vectors` is a file of pretrained word vectors. `model` is the name or folder of the T5 that the preset
    "t5" starts from, t5-small by default. Without a `device`, it trains on a GPU if there is one. `log`, such
    as `print`, is told what the data holds and how the run ended. Other keywords change the preset, as in
    `epochs=10` or `freeze=True`: they are the fields of `RoleSettings` and of `TrainingSettings`.
    """
    settings = choose_preset(PRESETS, preset, changes, train_roles)
    check_output_folder(output)
    device = choose_device(device)
    file = read_propositions(data)
    training, validation = split_off_validation(annotated(file), file.name, valid is None, settings)
    if valid is not None:
        validation = annotated(read_propositions(valid))
    elif not any(sentence.predicates for sentence in validation):  # there would be nothing to score
        training, validation = annotated(file), []
    seen = {role for sentence in training for each in sentence.predicates for role in each.roles}
    roles = sorted(seen - {EMPTY, VERB})
    if not 1 <= len(roles) <= MAX_TAGS:
        raise MinnlpError(f"{file.name}: has {len(roles):,} roles to train on; give from 1 to {MAX_TAGS:,}")
    lexicon = Lexicon.learn((sentence.words for sentence in training), vectors, settings, model)
    conventions = learn_conventions(file.lines, [word for sentence in training for word in sentence.words])
    torch.manual_seed(settings.training.seed)
    labeller = RoleLabeller(lexicon, settings, [EMPTY, *roles], VERB in seen, conventions, device)
    trees = [read_syntax(sentence, file.lines) for sentence in training]
    check_and_train(RoleTask(labeller, training, trees, validation), output, log)
    return RoleLabeller.load(output, device)
