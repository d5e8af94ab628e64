"""T5 from scratch in pure PyTorch, with its own decoding, metrics and trainer."""

from importlib import import_module
from typing import TYPE_CHECKING

from minnlp.errors import MinnlpError as MinnlpError
from minnlp.errors import MinnlpWarning as MinnlpWarning

# Editors and type checkers read these imports. A running program imports each name on first use, from
# `_HOMES`, so that `--help` and scoring never wait for torch.
if TYPE_CHECKING:
    from minnlp.api import Pipeline as Pipeline
    from minnlp.api import from_model as from_model
    from minnlp.api import load as load
    from minnlp.classification.classifier import Classifier as Classifier
    from minnlp.classification.fit import train_classifier as train_classifier
    from minnlp.finetuning.finetune import finetune as finetune
    from minnlp.finetuning.pretrain import pretrain as pretrain
    from minnlp.metrics import bleu as bleu
    from minnlp.metrics import chrf as chrf
    from minnlp.metrics import paired_bootstrap as paired_bootstrap
    from minnlp.metrics import sentence_bleu as sentence_bleu
    from minnlp.tagging.fit import train_tagger as train_tagger
    from minnlp.tagging.roles.fit import train_roles as train_roles
    from minnlp.tagging.roles.labeller import RoleLabeller as RoleLabeller
    from minnlp.tagging.tagger import Tagger as Tagger

_HOMES = {
    "load": "minnlp.api",
    "from_model": "minnlp.api",
    "Pipeline": "minnlp.api",
    "finetune": "minnlp.finetuning.finetune",
    "pretrain": "minnlp.finetuning.pretrain",
    "train_classifier": "minnlp.classification.fit",
    "Classifier": "minnlp.classification.classifier",
    "train_tagger": "minnlp.tagging.fit",
    "Tagger": "minnlp.tagging.tagger",
    "train_roles": "minnlp.tagging.roles.fit",
    "RoleLabeller": "minnlp.tagging.roles.labeller",
    "bleu": "minnlp.metrics",
    "sentence_bleu": "minnlp.metrics",
    "chrf": "minnlp.metrics",
    "paired_bootstrap": "minnlp.metrics",
}


if not TYPE_CHECKING:  # hidden from type checkers, so that they report a misspelt name

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'minnlp' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return ["MinnlpError", "MinnlpWarning", *_HOMES]
