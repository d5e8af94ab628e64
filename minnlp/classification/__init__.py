"""A feed-forward text classifier: text → bag of features → network → class. Start at naive.py."""

from importlib import import_module
from typing import Any

# Imported on first use, so that the command's --help never waits for torch.
_HOMES = {"train_classifier": "fit", "Classifier": "classifier", "PRESETS": "settings", "Layout": "columns"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
