"""Where to compute."""

import os

import torch

from minnlp.errors import UsageError


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or else a GPU if there is one. Under torchrun each process takes its own GPU."""
    if name in (None, "auto"):
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and "LOCAL_RANK" in os.environ:
        name = f"cuda:{os.environ['LOCAL_RANK']}"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:  # which one depends on torch's build
        raise UsageError(f"device {str(name)!r} is not available here; use cpu") from error
