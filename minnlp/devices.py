"""Where to compute, and what that device can do."""

import os
import warnings

import torch

from minnlp.errors import MinnlpWarning, UsageError


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or else a GPU that works, or else the CPU."""
    if name not in (None, "auto"):
        return _working_device(str(name))
    if torch.cuda.is_available():
        try:
            return _working_device("cuda")
        except UsageError as error:
            message = f"running on the CPU, since the GPU cannot be used ({_first_line(error.__cause__)})"
            warnings.warn(message, MinnlpWarning, stacklevel=3)
    return torch.device("cpu")


def _working_device(name: str) -> torch.device:
    """torch calls a card available even if it has no kernels for it, so run one and read the result."""
    if name == "cuda" and "LOCAL_RANK" in os.environ:  # torchrun's processes take the GPUs in turn
        name = f"cuda:{int(os.environ['LOCAL_RANK']) % max(torch.cuda.device_count(), 1)}"
    try:
        result = torch.ones(1, device=name) + 1
        result.item()
    except Exception as error:  # its class depends on the device and on how torch was built
        raise UsageError(f"device {name!r} is not available here ({_first_line(error)}); use cpu") from error
    return result.device


def _first_line(error: BaseException | None) -> str:
    return str(error).strip().partition("\n")[0].partition(". ")[0]


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware multiplies in bf16. Emulating that is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)  # Ampere and later
    return device.type == "cpu" and (
        torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    )


def free_memory(device: torch.device) -> int:
    """The bytes of a GPU that are free, or that torch holds and does not use."""
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached
