"""Notices when someone changes a model, so that the fast path never serves an old one."""

from functools import cache

import torch
from torch import Tensor, nn

from minnlp.fast.kernels import has_hooks
from minnlp.t5.config import Config
from minnlp.t5.model import T5


def is_stock(model: T5) -> bool:
    """False if a hook, a replaced module or another mode would be skipped by swapping leaves."""
    is_float32 = all(parameter.dtype == torch.float32 for parameter in model.parameters())
    return is_float32 and not has_hooks(model) and outline(model) == stock_outline(model.config)


@cache
def stock_outline(config: Config) -> list[object]:
    with torch.device("meta"):
        return outline(T5(config).eval())


def outline(model: nn.Module) -> list[object]:
    return [
        (
            name,
            type(module),
            plain_attributes(module),
            [(own, p.shape) for own, p in module.named_parameters("", False)],
        )
        for name, module in model.named_modules()
    ]


def plain_attributes(module: nn.Module) -> dict[str, object]:
    return {name: value for name, value in vars(module).items() if not name.startswith("_")}


def fingerprint(model: nn.Module) -> list[object]:
    """Reads every weight: a version counter would miss a change made through `.data` or numpy."""
    return [
        (parameter.device, parameter.data_ptr(), checksums(parameter)) for parameter in model.parameters()
    ]


def checksums(weight: Tensor) -> bytes:
    """Sums of the raw bits by row and by column, so that moving numbers about shows too."""
    bits = torch.atleast_2d(weight.detach()).view(torch.int32)
    return torch.cat([bits.sum(0, dtype=torch.int32), bits.sum(1, dtype=torch.int32)]).cpu().numpy().tobytes()
