"""Copies of a model that share its weights and layers, with some modules swapped for faster functions.

The model itself is left as it is.
"""

import copy
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from minnlp.fast.kernels import Product
from minnlp.fast.position_bias import bias_from_last_query, bucket_lookup
from minnlp.t5.hooks import HookFunction, HookPoint
from minnlp.t5.model import T5, DotProduct, RMSNorm

Module = TypeVar("Module", bound=nn.Module)
Replacement = Callable[..., Any]
LONG_SOURCE = 128  # tokens


def swap_modules(
    module: Module, replacement_for: Callable[[str, Any], Replacement | None], path: str = ""
) -> Module:
    """Copy the tree of modules, sharing its weights. `replacement_for(path, module)` may replace any."""
    copied = copy.copy(module)
    copied._modules = {}
    for name, child in module.named_children():
        swapped = replacement_for(path + name, child)
        if swapped is None:
            swapped = copied._modules[name] = swap_modules(child, replacement_for, f"{path}{name}.")
        vars(copied)[name] = swapped  # found at once, where nn.Module's own lookup takes a detour
    return copied


def swap_at(module: Module, path: str, replacement: Replacement) -> Module:
    """Copy only the modules on the way to `path`, and put the replacement there."""
    name, _, rest = path.partition(".")
    copied = copy.copy(module)
    if rest:
        replacement = child = swap_at(getattr(module, name), rest, replacement)
        copied._modules = module._modules | {name: child}
    vars(copied)[name] = replacement
    return copied


def for_inference(model: T5, products: Mapping[str, Product]) -> T5:
    """The optimised copy. It has no dropout and no hook points."""

    def replacement_for(path: str, module: nn.Module) -> Replacement | None:
        match module:
            case nn.Linear():
                return products[path]
            case DotProduct():
                return fused_attention
            case RMSNorm():
                return fused_norm(module)
            case nn.Dropout():
                return identity
            case HookPoint():
                return lambda _, x: x
            case nn.ReLU():
                return Tensor.relu_
        return None

    optimised = swap_modules(model, replacement_for)
    for name, bias in [("encoder", model.encoder.position_bias), ("decoder", model.decoder.position_bias)]:
        optimised = swap_at(optimised, f"{name}.position_bias.bucket", bucket_lookup(bias))
    return swap_at(optimised, "encoder_states", without_stored_bias(optimised))


def without_stored_bias(optimised: T5) -> Replacement:
    """`encoder_states`. For a long source on a CPU, building the bias would take a third of its time."""

    def attention(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
        return fused_attention(queries.flip(2), keys, values, bias).flip(2)

    encoder = optimised.encoder
    for layer in range(optimised.config.encoder_layers):
        encoder = swap_at(encoder, f"layers.{layer}.self_attention.dot_product", attention)

    def encoder_states(source_ids: Tensor, source_mask: Tensor) -> Tensor:
        if not (source_ids.is_cpu and source_ids.shape[1] > LONG_SOURCE and source_mask.all()):
            return optimised.encoder_states(source_ids, source_mask)
        bias = bias_from_last_query(encoder.position_bias, source_ids.shape[1])
        return encoder(optimised.embedding(source_ids), bias)

    return encoder_states


def for_hooks(model: T5, products: Mapping[str, Product]) -> T5:
    """Only the matrix products are swapped, so every named value passes through the model's hook points."""

    def replacement_for(path: str, module: nn.Module) -> Replacement | None:
        if isinstance(module, nn.Dropout):
            return identity
        return module.forward if isinstance(module, HookPoint) else products.get(path)

    return swap_modules(model, replacement_for)


def with_pattern_hooks(optimised: T5, hooks: Mapping[int, HookFunction]) -> T5:
    """Fused attention never forms its pattern, so these layers' cross-attention is the model's own again."""
    for layer, hook in hooks.items():
        own = swap_at(swap_at(DotProduct(optimised.config), "dropout", identity), "hook", hook)
        optimised = swap_at(optimised, f"decoder.layers.{layer}.cross_attention.dot_product", own.forward)
    return optimised


def identity(x: Tensor) -> Tensor:
    return x


def fused_attention(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(queries, keys, values, bias, scale=1.0)


def fused_norm(norm: RMSNorm) -> Replacement:
    """x / sqrt(‖x‖²/d + ε) is x √d / hypot(‖x‖, √(dε)): four operations instead of six, and fewer passes."""
    width = len(norm.weight)
    gain, floor = norm.weight.detach() * width**0.5, norm.weight.new_tensor((width * norm.epsilon) ** 0.5)
    return lambda x: (x * gain).div_(torch.linalg.vector_norm(x, dim=-1, keepdim=True).hypot_(floor))
