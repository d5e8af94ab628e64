"""What users may give as a prompt."""

from collections.abc import Sequence
from typing import Any

Prompt = str | Sequence[int]  # a text, or its token ids


def is_one_prompt(prompts: Any) -> bool:
    """A text or a flat list of ids, as against a list of prompts."""
    if hasattr(prompts, "tolist"):  # a tensor or an array
        prompts = prompts.tolist()
    if isinstance(prompts, list | tuple | range) and prompts:
        return hasattr(prompts[0], "__index__") and getattr(prompts[0], "ndim", 0) == 0
    return isinstance(prompts, str)
