"""Small random T5s, in minnlp and in transformers, that end their sentences at varied steps."""

from typing import Any

import torch

from minnlp.t5.checkpoint import stored_name
from minnlp.t5.config import END, Config
from minnlp.t5.config_file import config_as_json
from minnlp.t5.model import T5

TINY = Config(
    vocab_size=24,
    d_model=16,
    d_head=4,
    d_hidden=24,
    heads=3,
    encoder_layers=2,
    decoder_layers=2,
    buckets=8,
    max_distance=12,
)


@torch.no_grad()
def random_model(config: Config = TINY, seed: int = 0) -> T5:
    """An untrained T5, in evaluation mode, whose outputs depend on the source and end at varied steps.

    A T5 with its usual initial weights repeats one token for ever, which hides most decoding bugs.
    This calls `torch.manual_seed(seed)`.
    """
    torch.manual_seed(seed)
    model = T5(config).eval()
    for name, weight in model.named_parameters():
        if "norm" in name:
            weight.uniform_(0.5, 1.5)
        elif "position_bias" in name or "query" in name:
            weight.mul_(4)  # sharp attention, so that positions matter
    if config.tied_head:
        model.decoder.norm.weight[::2] *= -1  # or else a tied head only repeats its input
    size = model.head.weight.std() * model.decoder.output_scale * config.d_model**0.5
    model.decoder.norm.weight.mul_(2 / size)
    model.head.weight[END] *= 1.7
    return model


def in_transformers(model: T5) -> Any:
    """A `T5ForConditionalGeneration` with a copy of the model's weights. It needs transformers installed."""
    import transformers

    theirs = transformers.T5ForConditionalGeneration(
        transformers.T5Config(**config_as_json(model.config))
    ).eval()
    theirs.config.scale_decoder_outputs = model.config.scale_output
    if not model.config.tied_head:
        theirs.lm_head.weight = torch.nn.Parameter(torch.empty_like(theirs.lm_head.weight))
    weights = dict(theirs.named_parameters())
    for name, weight in model.named_parameters():
        weights.pop(stored_name(name, model.config)).data.copy_(weight.data)
    assert not weights
    return theirs
