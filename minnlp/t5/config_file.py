"""config.json, in the words that transformers uses."""

from pathlib import Path
from typing import Any

from minnlp.data.files import read_json
from minnlp.errors import MinnlpError
from minnlp.t5.config import END, PAD, START, Config
from minnlp.t5.model import ACTIVATIONS

# Our name: their name, and the range that a file may claim. t5-11b fits with room to spare.
NUMBERS: dict[str, tuple[str, float, float]] = {
    "vocab_size": ("vocab_size", 3, 1_000_000),
    "d_model": ("d_model", 1, 16_384),
    "d_head": ("d_kv", 1, 1_024),
    "d_hidden": ("d_ff", 1, 131_072),
    "heads": ("num_heads", 1, 256),
    "encoder_layers": ("num_layers", 1, 128),
    "decoder_layers": ("num_decoder_layers", 1, 128),
    "buckets": ("relative_attention_num_buckets", 4, 1_024),
    "max_distance": ("relative_attention_max_distance", 3, 1_000_000),
    "dropout": ("dropout_rate", 0, 0.99),
    "norm_epsilon": ("layer_norm_epsilon", 0, 1),
}
SPECIAL_IDS = {"pad_token_id": PAD, "eos_token_id": END, "decoder_start_token_id": START}


def read_config(path: Path) -> Config:
    """`tied_head` is only what the file claims: the tensors have the last word."""
    stored = {key: value for key, value in read_json(path).items() if value is not None}
    if stored.get("model_type") != "t5":
        raise MinnlpError(f"{path}: model_type is {stored.get('model_type')!r}; minnlp runs only 't5' models")
    for key, expected in SPECIAL_IDS.items():
        if stored.get(key, expected) not in (expected, [expected]):
            raise MinnlpError(f"{path}: {key} is {stored[key]!r}; minnlp needs T5's own, {expected}")

    stored.setdefault("num_decoder_layers", stored.get("num_layers", Config.encoder_layers))
    numbers = {}
    for name, (key, low, high) in NUMBERS.items():
        default = getattr(Config, name)
        numbers[name] = value = stored.get(key, default)
        if type(value) not in (int, type(default)) or not low <= value <= high:
            raise MinnlpError(f"{path}: {key} is {value!r}; it must be a number from {low} to {high:,}")
    if numbers["max_distance"] <= numbers["buckets"] // 2:
        raise MinnlpError(f"{path}: relative_attention_max_distance must be over half the number of buckets")

    kind = str(stored.get("feed_forward_proj", "relu"))
    activation = str(stored.get("dense_act_fn", "gelu_new" if kind == "gated-gelu" else kind.split("-")[-1]))
    if activation not in ACTIVATIONS:
        raise MinnlpError(f"{path}: unknown activation {activation!r}; minnlp has {', '.join(ACTIVATIONS)}")
    tied = bool(stored.get("tie_word_embeddings", True))
    scaled = bool(stored.get("scale_decoder_outputs", tied))
    gated = kind.startswith("gated-")
    return Config(**numbers, activation=activation, gated=gated, tied_head=tied, scale_output=scaled)


def config_as_json(config: Config) -> dict[str, Any]:
    kind = f"gated-{config.activation}" if config.gated else config.activation
    return {
        "architectures": ["T5ForConditionalGeneration"],
        "model_type": "t5",
        "is_encoder_decoder": True,
        **{key: getattr(config, name) for name, (key, _, _) in NUMBERS.items()},
        "feed_forward_proj": "gated-gelu" if kind == "gated-gelu_new" else kind,
        "dense_act_fn": config.activation,
        "tie_word_embeddings": config.tied_head,
        "scale_decoder_outputs": config.scale_output,
        **SPECIAL_IDS,
    }
