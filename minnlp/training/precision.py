"""In what precision to train."""

import torch


def uses_bf16(precision: str, device: torch.device) -> bool:
    """With "auto", only where the hardware multiplies in bf16: emulating it is slower than float32."""
    if precision != "auto":
        return precision == "bf16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and (
        torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    )
