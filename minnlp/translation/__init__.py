"""Translating what people really bring. Start with translator.py, which follows a document on its way."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    if name not in ("translate_texts", "translate_file", "prompt_for"):
        raise AttributeError(name)
    return getattr(import_module("minnlp.translation.jobs"), name)
