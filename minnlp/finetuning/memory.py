"""How many tokens fit into one forward and backward pass, and how long pairs are made to fit."""

import math
import os
from functools import partial

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from minnlp.devices import free_memory
from minnlp.fast.swapping import Replacement, swap_modules
from minnlp.t5.config import Config
from minnlp.t5.model import T5, DotProduct

CPU_TOKENS, MOST_GPU_TOKENS = 2400, 16_000
LORA_CPU_BYTES = 1.6e9  # for activations; LoRA is chosen to save memory, and they are most of what it takes
TYPICAL_PAIR = 400  # tokens; a longer pair's attention takes more memory for each of its tokens
FLOAT = 4  # bytes
WEIGHT_COPIES = 4  # still to come: the gradient, Adam's two moments, and a temporary one
HEADROOM = 0.7  # for the backward pass's temporaries, and for fragmentation


def tokens_at_once(model: T5) -> int:
    """The size of a micro-batch. If it proves too large, the trainer halves it."""
    device = model.embedding.weight.device
    trained = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
    token_bytes = activation_bytes_per_token(model.config)
    if device.type != "cuda":
        return CPU_TOKENS if trained else max(1, min(CPU_TOKENS, int(LORA_CPU_BYTES / token_bytes)))
    processes_on_gpu = math.ceil(int(os.environ.get("LOCAL_WORLD_SIZE", 1)) / torch.cuda.device_count())
    optimizer_bytes = WEIGHT_COPIES * FLOAT * trained
    spare = HEADROOM * (free_memory(device) / processes_on_gpu - optimizer_bytes)
    return max(1, min(MOST_GPU_TOKENS, int(spare / token_bytes)))


def activation_bytes_per_token(config: Config) -> int:
    """What the backward pass keeps in float32 for a target token, which costs more than a source token."""
    attention = 4 * config.d_model + 4 * config.heads * config.d_head + 3 * config.heads * TYPICAL_PAIR // 2
    feed_forward = 4 * config.d_model + (5 if config.gated else 3) * config.d_hidden
    layers = max(config.encoder_layers, config.decoder_layers)
    return FLOAT * (layers * (2 * attention + feed_forward) + config.vocab_size)


def with_activation_checkpointing(model: T5) -> T5:
    """A copy that computes each attention pattern again in the backward pass, rather than keep them all."""

    def replacement_for(_: str, module: nn.Module) -> Replacement | None:
        return partial(checkpoint, module, use_reentrant=False) if isinstance(module, DotProduct) else None

    return swap_modules(model, replacement_for)
