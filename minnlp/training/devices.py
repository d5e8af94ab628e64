"""What depends on the device: the precision, and the seeding of dropout."""

import torch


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
