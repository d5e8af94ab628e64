"""Where to train, and in what precision."""

import os

import torch

from minnlp.errors import UsageError


def training_device(name: str = "auto") -> torch.device:
    """The named device; "auto" is a GPU if there is one. Under torchrun each process takes its own."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda":
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:  # which one depends on torch's build
        raise UsageError(f"device {name!r} is not available here; use cpu") from error


def seed_dropout(seed: int, device: torch.device) -> None:
    """torch.manual_seed spends longer on absent GPUs than a small network does on a step."""
    if device.type == "cpu":
        torch.default_generator.manual_seed(seed)
    else:
        torch.manual_seed(seed)


def uses_bf16(precision: str, device: torch.device) -> bool:
    """With "auto", only where the hardware multiplies in bf16: emulating it is slower than float32."""
    if precision != "auto":
        return precision == "bf16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and (
        torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    )
