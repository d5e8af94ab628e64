"""Taggers and the role labeller: words → features → encoder → softmax or CRF. Start at naive.py."""

from importlib import import_module
from typing import Any

_HOMES = {
    "train_tagger": "fit",
    "Tagger": "tagger",
    "train_roles": "roles.fit",
    "RoleLabeller": "roles.labeller",
}


def __getattr__(name: str) -> Any:
    """Late, so that the command line can read settings.py without waiting for torch."""
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(name)
