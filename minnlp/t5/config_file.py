"""config.json, in the words that transformers uses."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from minnlp.data.files import read_json
from minnlp.errors import MinnlpError
from minnlp.t5 import generation_config
from minnlp.t5.config import SPECIAL_IDS, Config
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
ALIASES = {
    "hidden_size": "d_model",
    "head_dim": "d_kv",
    "num_attention_heads": "num_heads",
    "num_hidden_layers": "num_layers",
}
# mT5 has the layers of T5 1.1. It differs only in what a key that was left out means.
MT5_DEFAULTS = {
    "vocab_size": 250_112,
    "d_ff": 1024,
    "num_layers": 8,
    "num_heads": 6,
    "feed_forward_proj": "gated-gelu",
}
REFUSED = {
    "quantization_config": "save the model without quantisation",
    "auto_map": "it names custom code, which minnlp never runs; remove the key if the model is a plain T5",
    "transformers_weights": "rename that file to model.safetensors, and remove the key",
    "configuration_files": "copy the right one of them over config.json",
    "per_layer_config": "minnlp runs only models whose layers are all alike",
}
# True only of the files that they came with. transformers would load our float32 weights in that dtype.
NOT_KEPT = {"dtype", "torch_dtype", "transformers_version", "_name_or_path", "is_gated_act", *ALIASES}


def read_config(path: Path) -> Config:
    """`tied_head` is only what the file claims: the tensors have the last word."""
    stored = {key: value for key, value in read_json(path).items() if value is not None}
    refuse_other_models(stored, path)
    if stored["model_type"] == "mt5":
        stored = MT5_DEFAULTS | stored | {"scale_decoder_outputs": False}
    stored.setdefault("num_decoder_layers", stored.get("num_layers", Config.encoder_layers))
    stored |= {key: stored[alias] for alias, key in ALIASES.items() if alias in stored}

    kind = str(stored.get("feed_forward_proj", "relu"))
    activation = str(stored.get("dense_act_fn", "gelu_new" if kind == "gated-gelu" else kind.split("-")[-1]))
    if activation not in ACTIVATIONS:
        raise MinnlpError(f"{path}: unknown activation {activation!r}; minnlp has {', '.join(ACTIVATIONS)}")
    tied = bool(stored.get("tie_word_embeddings", True))
    return Config(
        **read_numbers(stored, path),
        activation=activation,
        gated=bool(stored.get("is_gated_act", kind.startswith("gated-"))),
        tied_head=tied,
        scale_output=bool(stored.get("scale_decoder_outputs", tied)),
    )


def refuse_other_models(stored: Mapping[str, Any], path: Path) -> None:
    if (kind := stored.get("model_type")) not in ("t5", "mt5"):
        raise MinnlpError(f"{path}: model_type is {kind!r}; minnlp runs only 't5' and 'mt5' models")
    for key, how_to_fix in REFUSED.items():
        if stored.get(key):
            raise MinnlpError(f"{path}: minnlp cannot follow its {key}; {how_to_fix}")
    for key in ("pad_token_id", "decoder_start_token_id"):
        if stored.get(key, SPECIAL_IDS[key]) != SPECIAL_IDS[key]:
            raise MinnlpError(f"{path}: {key} is {stored[key]!r}; minnlp needs T5's own, {SPECIAL_IDS[key]}")


def read_numbers(stored: Mapping[str, Any], path: Path) -> dict[str, Any]:
    numbers = {}
    for name, (key, low, high) in NUMBERS.items():
        default = getattr(Config, name)
        numbers[name] = value = stored.get(key, default)
        if type(value) not in (int, type(default)) or not low <= value <= high:
            raise MinnlpError(f"{path}: {key} is {value!r}; it must be a number from {low} to {high:,}")
    if numbers["max_distance"] <= numbers["buckets"] // 2:
        raise MinnlpError(f"{path}: relative_attention_max_distance must be over half the number of buckets")
    return numbers


def read_other_config(path: Path) -> dict[str, Any]:
    """The keys to write again on saving, such as task_specific_params, but no decoding defaults."""
    left_out = NOT_KEPT | (generation_config.KEYS - SPECIAL_IDS.keys())
    return {key: value for key, value in read_json(path).items() if key not in left_out and value is not None}


def config_as_json(config: Config, other_config: Mapping[str, Any] | None = None) -> dict[str, Any]:
    other_config = other_config or {}
    is_mt5 = other_config.get("model_type") == "mt5" and not config.scale_output
    kind = f"gated-{config.activation}" if config.gated else config.activation
    return {
        **SPECIAL_IDS,
        **other_config,
        "architectures": ["MT5ForConditionalGeneration" if is_mt5 else "T5ForConditionalGeneration"],
        "model_type": "mt5" if is_mt5 else "t5",
        "is_encoder_decoder": True,
        **{key: getattr(config, name) for name, (key, _, _) in NUMBERS.items()},
        "feed_forward_proj": "gated-gelu" if kind == "gated-gelu_new" else kind,
        "dense_act_fn": config.activation,
        "tie_word_embeddings": config.tied_head,
        "scale_decoder_outputs": config.scale_output,
    }
