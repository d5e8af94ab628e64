"""Test a decoder or a T5 of your own against the reference, on tiny random models."""

from importlib import import_module
from typing import TYPE_CHECKING

from minnlp.testing.case import Case
from minnlp.testing.decoder_check import EVERY_SETTING, check_decoder
from minnlp.testing.logits_check import check_logits
from minnlp.testing.models import TINY, in_transformers, random_model
from minnlp.testing.shrinking import Mismatch, Passed

__all__ = [
    "EVERY_SETTING",
    "TINY",
    "Case",
    "Mismatch",
    "Passed",
    "check_decoder",
    "check_logits",
    "in_transformers",
    "random_model",
    "strategies",
]

if TYPE_CHECKING:
    from minnlp.testing import strategies
else:

    def __getattr__(name: str) -> object:
        if name != "strategies":  # it is imported on first use, as `minnlp verify` needs no Hypothesis
            raise AttributeError(f"module 'minnlp.testing' has no attribute {name!r}")
        return import_module("minnlp.testing.strategies")
