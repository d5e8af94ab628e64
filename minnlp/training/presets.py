"""A preset is a frozen dataclass of a task's settings, whose field `training` holds the trainer's."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, TypeVar

from minnlp.errors import UsageError
from minnlp.training.settings import TrainingSettings

Settings = TypeVar("Settings")
# Giving a setting on the left clears the preset's on the right, which would override it.
OVERRIDDEN_BY = {"max_steps": "epochs", "holdout": "max_holdout", "batch_words": "batch_size"}


def choose_preset(presets: Mapping[str, Settings], name: str, changes: Mapping[str, Any]) -> Settings:
    """The named preset with changes, each to the task's setting or the trainer's of that name."""
    if name not in presets:
        raise UsageError(f"there is no preset {name!r}; choose from {', '.join(presets)}")
    preset: Any = presets[name]
    trainer_names = [field.name for field in fields(TrainingSettings)]
    if unknown := changes.keys() - {*trainer_names, *(field.name for field in fields(preset))}:
        kind = type(preset).__name__
        raise UsageError(f"there is no setting {min(unknown)!r}; see {kind} and TrainingSettings")
    cleared = {other: None for given, other in OVERRIDDEN_BY.items() if changes.get(given) is not None}
    own = {**cleared, **changes}
    training = {name: own.pop(name) for name in trainer_names if name in own}
    return replace(preset, training=replace(own.pop("training", preset.training), **training), **own)
