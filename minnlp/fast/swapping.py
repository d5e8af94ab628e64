"""A twin of a model that runs the same layers on other leaves. The model itself is left as it is."""

import copy
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from minnlp.fast.attention import attend
from minnlp.fast.kernels import Product
from minnlp.t5.hooks import HookPoint
from minnlp.t5.model import T5, DotProduct, RMSNorm

Module = TypeVar("Module", bound=nn.Module)
Replacement = Callable[..., Any]


def swap_modules(
    module: Module, replacement_for: Callable[[str, Any], Replacement | None], path: str = ""
) -> Module:
    """Copy the tree of modules, sharing its weights. `replacement_for(path, module)` may replace any."""
    twin = copy.copy(module)
    twin._modules = {}
    for name, child in module.named_children():
        leaf = replacement_for(path + name, child)
        if leaf is None:
            leaf = twin._modules[name] = swap_modules(child, replacement_for, f"{path}{name}.")
        vars(twin)[name] = leaf  # found at once, where nn.Module's own lookup takes a detour
    return twin


def for_inference(model: T5, products: Mapping[str, Product]) -> T5:
    def replacement_for(path: str, module: nn.Module) -> Replacement | None:
        match module:
            case nn.Linear():
                return products[path]
            case DotProduct():
                return attend
            case RMSNorm():
                return quick_norm(module)
            case nn.Dropout():
                return lambda x: x
            case HookPoint():
                return lambda _, x: x
            case nn.ReLU():
                return Tensor.relu_
        return None

    return swap_modules(model, replacement_for)


def for_listening(model: T5, products: Mapping[str, Product]) -> T5:
    """Only the matrix products are swapped, so every named value passes through the model's own taps."""

    def replacement_for(path: str, module: nn.Module) -> Replacement | None:
        if isinstance(module, nn.Dropout):
            return lambda x: x
        return module.forward if isinstance(module, HookPoint) else products.get(path)

    return swap_modules(model, replacement_for)


def quick_norm(norm: RMSNorm) -> Replacement:
    """x / sqrt(‖x‖²/d + ε) is x √d / hypot(‖x‖, √(dε)): four operations instead of six, and fewer passes."""
    width = len(norm.weight)
    gain, floor = norm.weight.detach() * width**0.5, norm.weight.new_tensor((width * norm.epsilon) ** 0.5)
    return lambda x: (x * gain).div_(torch.linalg.vector_norm(x, dim=-1, keepdim=True).hypot_(floor))
