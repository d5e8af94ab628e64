"""What this machine can do, and every private torch operator that minnlp calls.

Each `has_` function tries the real operator once, so a build without it takes a slower path.
"""

import os
import warnings
from collections.abc import Callable
from functools import cache, wraps

import torch
from torch import Tensor

Product = Callable[[Tensor], Tensor]  # x → x @ weight.T

# oneDNN builds a kernel of up to 2 MB for each new shape, and by default it and torch each keep 1,024.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
os.environ.setdefault("LRU_CACHE_CAPACITY", "64")


def capability(check: Callable[[], object]) -> Callable[[], bool]:
    @cache
    @wraps(check)
    def works() -> bool:
        try:
            return bool(check())
        except (AttributeError, RuntimeError, NotImplementedError):
            return False

    return works


def onednn_product(weight: Tensor, pack: bool = True) -> Product:
    """oneDNN, in float32 or bf16. F.linear calls MKL, which is half as fast on AMD's chips."""
    if pack:
        weight = torch.ops.mkldnn._reorder_linear_weight(weight, 128)
    operator = torch.ops.mkldnn._linear_pointwise
    return lambda x: operator(x, weight, None, "none", [], "")


def half_product(weight: Tensor) -> Product:
    """FBGEMM: weights stored as float16, arithmetic in float32."""
    with warnings.catch_warnings(action="ignore"):
        packed = torch.ops.quantized.linear_prepack_fp16(weight, None)
    operator = torch.ops.quantized.linear_dynamic_fp16._op

    def product(x: Tensor) -> Tensor:
        with torch._C.DisableTorchFunction():  # asking the packed weight for an override takes 7 µs
            return operator(x, packed)

    return product


def integer_product(weight: Tensor, scales: Tensor) -> Product:
    """Whole-numbered inputs up to ±127 and int8 weights, summed exactly, times each output's scale."""
    return (onednn_integers if has_vnni() else fbgemm_integers)(weight, scales)


def weight_levels() -> int:
    """The largest weight of an integer product. Without VNNI, pairs of products are summed in 16 bits."""
    return 127 if has_vnni() else 63


def fbgemm_integers(weight: Tensor, scales: Tensor) -> Product:
    zero_points = torch.zeros(len(weight), dtype=torch.long)
    with warnings.catch_warnings(action="ignore"):
        quantised = torch._make_per_channel_quantized_tensor(weight, scales.double(), zero_points, 0)
        packed = torch.ops.quantized.linear_prepack(quantised, None)
    operator = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32.default._op

    def product(x: Tensor) -> Tensor:
        with torch._C.DisableTorchFunction():
            return operator(x, 1.0, 128, packed)

    return product


def onednn_integers(weight: Tensor, scales: Tensor) -> Product:
    packed = torch.ops.onednn.qlinear_prepack(weight, [128, weight.shape[1]])
    zero_points = torch.zeros(len(weight), dtype=torch.long)
    operator = torch.ops.onednn.qlinear_pointwise.default._op
    settings: tuple = (1.0, 128, packed, scales, zero_points, None, 1.0, 0, torch.float32, "none", [], "")
    # Only unsigned inputs have a fast kernel.
    return lambda x: operator(x.to(torch.int8).view(torch.uint8) ^ 128, *settings)


def weighted_sums(table: Tensor, rows: Tensor, starts: Tensor, weights: Tensor) -> Tensor:
    """Sums of weights[i] × table[rows[i]] over runs of i, which begin at `starts`."""
    return torch.embedding_bag(table, rows, starts, False, 0, False, weights)[0]


def row_dots(table: Tensor, rows: Tensor, starts: Tensor, vectors: Tensor) -> Tensor:
    """For each i, table[rows[i]] · the vector of its run. It is the gradient of `weighted_sums`'s weights."""
    run_numbers = rows.new_empty(0)  # torch then finds them from `starts`
    return torch.ops.aten._embedding_bag_per_sample_weights_backward(
        vectors, table, rows, starts, run_numbers, 0
    )


def is_x86() -> bool:
    return torch.backends.cpu.get_cpu_capability().startswith("AVX")


@capability
def has_onednn() -> bool:
    return is_x86() and onednn_product(torch.ones(2, 2))(torch.ones(1, 2)).tolist() == [[2, 2]]


@capability
def has_half_weights() -> bool:
    fine = 1 + 2**-20  # survives only if the arithmetic really is float32
    return is_x86() and half_product(torch.ones(1, 1))(torch.tensor([[fine]])).item() == fine


@capability
def has_bf16() -> bool:
    return has_onednn() and torch.cpu._is_avx512_bf16_supported()


def is_exact(product: Callable[[Tensor, Tensor], Product], levels: int) -> bool:
    weight, x = torch.full((32, 64), levels, dtype=torch.int8), torch.full((32, 64), 127.0)
    return product(weight, torch.ones(32))(x)[0, 0].item() == 64 * 127 * levels


@capability
def has_vnni() -> bool:
    return torch.cpu._is_vnni_supported() and is_exact(onednn_integers, 127)


@capability
def has_int8() -> bool:
    return has_vnni() or (is_x86() and is_exact(fbgemm_integers, 63))


def has_hooks(model: torch.nn.Module) -> bool:
    """Whether PyTorch does more than call `forward` for any module: it has hooks, or is compiled."""
    return any(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or module._compiled_call_impl
        for module in model.modules()
    )


def has_global_hooks() -> bool:
    everywhere = torch.nn.modules.module
    return bool(everywhere._global_forward_hooks or everywhere._global_forward_pre_hooks)
