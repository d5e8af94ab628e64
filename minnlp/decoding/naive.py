"""Greedy decoding at its plainest: one sentence and no cache. The other decoders are tested against it."""

from collections.abc import Callable

import torch
from torch import Tensor


@torch.inference_mode()
def naive_greedy(
    model: Callable[[Tensor, Tensor], Tensor], source: Tensor, start: int, end: int, limit: int
) -> list[int]:
    """`source` is one sentence's ids. Every step runs the whole model again, on all tokens so far."""
    output = [start]
    for _ in range(limit):
        logits = model(source[None], source.new_tensor([output]))  # [1, len(output), vocabulary]
        output.append(int(logits[0, -1].argmax()))
        if output[-1] == end:
            break
    return output[1:]
