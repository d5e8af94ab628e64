"""T5 from scratch in pure PyTorch, with its own decoding, metrics and trainer."""

from importlib import import_module
from typing import Any

from minnlp.errors import MinnlpError as MinnlpError
from minnlp.errors import MinnlpWarning as MinnlpWarning

# Each name is imported on first use, so that `--help` and scoring never wait for torch.
_HOMES = {
    "load": "minnlp.api",
    "from_model": "minnlp.api",
    "finetune": "minnlp.finetuning.finetune",
    "train_classifier": "minnlp.classification",
    "Classifier": "minnlp.classification",
    "train_tagger": "minnlp.tagging",
    "Tagger": "minnlp.tagging",
    "train_roles": "minnlp.tagging",
    "RoleLabeller": "minnlp.tagging",
    "bleu": "minnlp.metrics",
    "sentence_bleu": "minnlp.metrics",
    "chrf": "minnlp.metrics",
    "paired_bootstrap": "minnlp.metrics",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'minnlp' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return ["MinnlpError", "MinnlpWarning", *_HOMES]
