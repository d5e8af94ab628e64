"""Which product each linear layer gets, by the precision asked for and what the machine has."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from minnlp.devices import has_bf16
from minnlp.errors import MinnlpWarning, UsageError
from minnlp.fast import kernels, linear
from minnlp.t5.config import Config

PRODUCTS = {"fp32": linear.exact, "bf16": linear.bf16, "int8": linear.int8}


def usable_precision(precision: str, device: torch.device) -> str:
    if precision in ("fp16", "float16", "half"):
        raise UsageError("float16 is too narrow for T5's activations, which overflow it; use bf16")
    if precision not in PRODUCTS:
        raise UsageError(f"unknown precision {precision!r}; choose {', '.join(PRODUCTS)}")
    if precision == "fp32" or has_kernel(precision, device):
        return precision
    warnings.warn(
        f"no fast {precision} kernel for this {device.type}; using fp32", MinnlpWarning, stacklevel=2
    )
    return "fp32"


def has_kernel(precision: str, device: torch.device) -> bool:
    if device.type == "cpu":
        return kernels.has_bf16() if precision == "bf16" else kernels.has_int8()
    return (precision, device.type) == ("bf16", "cuda") and has_bf16(device)


@contextmanager
def without_autocast() -> Iterator[None]:
    """`precision` alone decides the arithmetic, even if the caller is inside `torch.autocast`."""
    with ExitStack() as stack:
        for device_type in ("cpu", "cuda", "mps", "xpu"):
            if torch.is_autocast_enabled(device_type):
                stack.enter_context(torch.autocast(device_type, enabled=False))
        yield


def choose_product(config: Config, precision: str, pack: bool, path: str, weight: Tensor) -> kernels.Product:
    if not weight.is_cpu:
        return linear.bf16(weight) if precision == "bf16" else partial(F.linear, weight=weight)
    if not pack:
        return linear.unpacked(weight)
    if path == "head":  # with the int8 shortlist it is rarely needed
        is_lossy = precision != "fp32" and kernels.has_bf16()
        return linear.on_first_use(linear.bf16 if is_lossy else linear.exact, weight)
    if path.endswith("down") and config.activation == "relu":
        return linear.sparse(weight)
    return PRODUCTS[precision](weight)
