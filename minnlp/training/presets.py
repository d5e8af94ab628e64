"""A preset is a frozen dataclass of a task's settings, whose field `training` holds the trainer's."""

from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from inspect import getfullargspec, unwrap
from typing import Any, TypeVar

from minnlp.errors import UsageError
from minnlp.keywords import check_keywords
from minnlp.training.settings import TrainingSettings

Settings = TypeVar("Settings")
# Giving a setting on the left clears the preset's on the right, which would override it.
OVERRIDDEN_BY = {"max_steps": "epochs", "holdout": "max_holdout", "batch_words": "batch_size"}
# What torch, transformers' Trainer and others call our settings.
SYNONYMS = {
    "lr": "learning_rate",
    "num_train_epochs": "epochs",
    "per_device_train_batch_size": "batch_size",
    "gradient_accumulation_steps": "accumulate",
    "max_grad_norm": "clip",
    "warmup_ratio": "warmup",
    "lr_scheduler_type": "decay",
    "eval_steps": "evaluate_every",
    "save_steps": "save_every",
    "logging_steps": "log_every",
    "eval_dataset": "valid",
    "validation": "valid",
}


def choose_preset(
    presets: Mapping[str, Settings], name: str, changes: Mapping[str, Any], caller: Callable | None = None
) -> Settings:
    """The named preset with changes, each to the task's setting or the trainer's of that name.

    An unknown name may also be a slip for one of the `caller`'s own keywords.
    """
    if name not in presets:
        raise UsageError(f"there is no preset {name!r}; choose from {', '.join(presets)}")
    preset: Any = presets[name]
    trainer_names = [field.name for field in fields(TrainingSettings)]
    callers_names = getfullargspec(unwrap(caller)).kwonlyargs if caller else []
    check_keywords(
        changes, [*callers_names, *(field.name for field in fields(preset)), *trainer_names], SYNONYMS
    )
    cleared = {other: None for given, other in OVERRIDDEN_BY.items() if changes.get(given) is not None}
    own: dict[str, Any] = {**cleared, **changes}
    training = {name: own.pop(name) for name in trainer_names if name in own}
    return replace(preset, training=replace(own.pop("training", preset.training), **training), **own)
