"""Whether the fast path's modules may stand in for a model's own. If not, the model runs as it is."""

from functools import cache

import torch
from torch import Tensor, nn

from minnlp.fast.kernels import has_hooks
from minnlp.fast.swapping import fused_attention, fused_norm
from minnlp.t5.config import Config
from minnlp.t5.model import T5, DotProduct, apply_mask


def is_standard(model: T5) -> bool:
    """False if the model has a PyTorch hook, a replaced module, unusual weights or dropout switched on."""
    kinds = {(type(weight), weight.dtype, weight.layout, weight.device) for weight in model.parameters()}
    is_plain = kinds == {(nn.Parameter, torch.float32, torch.strided, model.embedding.weight.device)}
    return is_plain and not has_hooks(model) and outline(model) == standard_outline(model.config)


@cache
def standard_outline(config: Config) -> list[object]:
    with torch.device("meta"):
        return outline(T5(config).eval())


def outline(model: nn.Module) -> list[object]:
    return [
        (
            name,
            type(module),
            {key: value for key, value in vars(module).items() if not key.startswith("_")},
            [(key, weight.shape) for key, weight in module.named_parameters(recurse=False)],
        )
        for name, module in model.named_modules()
    ]


@torch.inference_mode()
def fused_modules_agree(model: T5) -> bool:
    """Whether the fused attention and norm give what the model's own classes give, on its device.

    They would not after someone has edited those classes, or where a device's kernel is faulty or missing.
    """
    config, like, norm = model.config, model.embedding.weight, model.decoder.norm

    def numbers(*shape: int) -> Tensor:
        """Varied, and without a draw from the user's random generator."""
        return torch.arange(torch.Size(shape).numel()).to(like).square().sin().view(shape)

    queries, keys, values = numbers(3, 2, config.heads, 3, config.d_head) / config.d_head**0.25
    bias = apply_mask(numbers(1, config.heads, 3, 3), like.new_tensor([[1, 1, 1], [1, 1, 0]]))
    stream = numbers(2, 1, config.d_model) * like.new_tensor([10, 1e-3])[:, None, None]
    try:
        pairs = [
            (
                fused_attention(queries, keys, values, bias),
                DotProduct(config).eval()(queries, keys, values, bias),
            ),
            (fused_norm(norm)(stream), norm(stream)),
        ]
    except torch.OutOfMemoryError:
        raise
    except RuntimeError:
        return False
    tolerance = 1e-5 if like.is_cpu else 5e-3  # a GPU may multiply in TensorFloat-32
    return all((fused - own).norm() <= tolerance * own.norm() for fused, own in pairs)
