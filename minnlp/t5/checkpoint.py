"""A T5's weights, to and from the folder that transformers reads and writes."""

import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from minnlp.data.files import make_folder, write_json
from minnlp.data.tensors import save_tensors
from minnlp.errors import MinnlpError
from minnlp.t5.config import Config
from minnlp.t5.config_file import config_as_json, read_config
from minnlp.t5.hub import ADAPTER, WEIGHTS, refuse_adapter, weight_files
from minnlp.t5.model import T5, Decoder

# Applied in order, these turn the name of one of our parameters into the name in the file.
RENAMES = [
    (r"^embedding", "shared"),
    (r"^head", "lm_head"),
    (r"position_bias\.table", "block.0.layer.0.SelfAttention.relative_attention_bias"),
    (r"coder\.norm", "coder.final_layer_norm"),
    (r"\.layers\.", ".block."),
    (r"self_attention", "layer.0.SelfAttention"),
    (r"cross_attention", "layer.1.EncDecAttention"),
    (r"^(encoder.*)feed_forward", r"\1layer.1.DenseReluDense"),
    (r"^(decoder.*)feed_forward", r"\1layer.2.DenseReluDense"),
    (r"[A-Z]\w+_norm", "layer_norm"),
    (r"\.(?=query|key|value|output)(.)\w+", r".\1"),
    (r"\.gate\.", ".wi_0."),
    (r"\.down\.", ".wo."),
]
EMBEDDING_COPIES = ("encoder.embed_tokens.weight", "decoder.embed_tokens.weight")
NEVER_READ = "decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight"  # in t5-small's file
# Mapping a file loads it at once. But Windows cannot replace a mapped file, so `save` could not write there.
MAPS_FILES = sys.platform != "win32"


def stored_name(name: str, config: Config) -> str:
    for pattern, replacement in RENAMES:
        name = re.sub(pattern, replacement, name)
    return name.replace(".up.", ".wi_1." if config.gated else ".wi.")


def stored_tensors(model: T5) -> dict[str, Tensor]:
    return {stored_name(name, model.config): weight for name, weight in model.named_parameters()}


def read_tensors(folder: Path) -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = {}
    for path in weight_files(folder):
        if path.name == WEIGHTS and not path.exists():
            raise MinnlpError(
                f"{folder}: no {WEIGHTS}; save the model as safetensors (pickles are never opened)"
            )
        try:
            tensors |= load_file(path, backend="mmap" if MAPS_FILES else "pread")
        except (SafetensorError, OSError) as error:
            raise MinnlpError(f"{path}: missing, cut off or damaged ({error}); copy it again") from error
    return tensors


def drop_copies(tensors: dict[str, Tensor], folder: Path) -> None:
    """Leave the embeddings under one name, and the head only if it differs from them."""
    tensors.pop(NEVER_READ, None)
    for name in EMBEDDING_COPIES:
        copy = tensors.pop(name, None)
        if copy is not None and not torch.equal(tensors.setdefault("shared.weight", copy), copy):
            raise MinnlpError(f"{folder}: {name} differs from shared.weight; T5 has one table of embeddings")
    head = tensors.get("lm_head.weight")
    if head is not None and torch.equal(tensors.setdefault("shared.weight", head), head):
        del tensors["lm_head.weight"]


def build_model(config: Config, tensors: dict[str, Tensor], place: object) -> T5:
    """A float32 T5 in evaluation mode around tensors that have the file's names. Nothing is copied."""
    with torch.device("meta"):
        model = T5(config)
    how_to_fix = "config.json and the weights must come from the same T5"
    unused, weights = dict(tensors), {}
    for name, parameter in model.named_parameters():
        stored = stored_name(name, config)
        if (tensor := unused.pop(stored, None)) is None:
            raise MinnlpError(f"{place}: tensor {stored} is missing; {how_to_fix}")
        if tensor.shape != parameter.shape:
            raise MinnlpError(
                f"{place}: {stored} is {list(tensor.shape)}, not {list(parameter.shape)}; {how_to_fix}"
            )
        if not tensor.is_floating_point():
            raise MinnlpError(f"{place}: {stored} holds {tensor.dtype}; save the model without quantisation")
        weights[name] = torch.nn.Parameter(tensor.float())
    if unused:
        raise MinnlpError(f"{place}: tensor {min(unused)} has no place in the model; {how_to_fix}")
    weights.setdefault("head.weight", weights["embedding.weight"])
    model.load_state_dict(weights, assign=True)
    return model.eval()


def load_model(folder: Path) -> T5:
    refuse_adapter(folder)
    return read_model(folder)


def read_model(folder: Path) -> T5:
    """The weights as they are stored, without any adapter that lies beside them."""
    config = read_config(folder / "config.json")
    tensors = read_tensors(folder)
    if any(name.startswith("encoder.") for name in tensors) and not any(
        "decoder." in name for name in tensors
    ):
        raise MinnlpError(f"{folder}: holds only an encoder; minnlp needs a whole T5, with its decoder")
    if not config.tied_head and "lm_head.weight" not in tensors:
        raise MinnlpError(f"{folder}: config.json says the head is not tied, but lm_head.weight is missing")
    if not config.tied_head and not {"shared.weight", *EMBEDDING_COPIES} & tensors.keys():
        raise MinnlpError(f"{folder}: config.json says the head is not tied, but shared.weight is missing")
    drop_copies(tensors, folder)
    return build_model(replace(config, tied_head="lm_head.weight" not in tensors), tensors, folder)


def save_model(model: T5, folder: Path, other_config: Mapping[str, Any] | None = None) -> None:
    refuse_adapter(folder)
    tensors = stored_tensors(model)
    # The user may have tied, untied or resized the embeddings since the model was built.
    config = replace(
        model.config, tied_head="lm_head.weight" not in tensors, vocab_size=model.embedding.weight.shape[0]
    )
    on_meta = {name: weight.detach().to("meta") for name, weight in tensors.items()}
    build_model(config, on_meta, f"{folder}: not saved, as it would not load again")
    make_folder(folder)
    save_tensors(tensors, folder / WEIGHTS, {"format": "pt"})
    write_json(folder / "config.json", config_as_json(config, other_config))


def load_encoder(folder: Path) -> T5:
    """The encoder of a whole T5, or of transformers' T5EncoderModel, as a T5 with no decoder layers."""
    refuse_adapter(folder)
    config = read_config(folder / "config.json")
    tensors = read_tensors(folder)
    if not config.tied_head:
        tensors.pop("lm_head.weight", None)  # or it could be taken for the embeddings
    drop_copies(tensors, folder)
    return build_encoder(config, tensors, folder)


def build_encoder(config: Config, tensors: Mapping[str, Tensor], place: object) -> T5:
    """Like `build_model`. The two small weights that a decoder has outside its layers are never read."""
    config = replace(config, decoder_layers=0, tied_head=True)
    with torch.device("meta"):
        shapes = {name: weight.shape for name, weight in Decoder(config).named_parameters("decoder")}
    unused_decoder = {stored_name(name, config): torch.ones(shape) for name, shape in shapes.items()}
    return build_model(config, encoder_tensors(tensors) | unused_decoder, place)


def save_encoder(model: T5, folder: Path) -> None:
    """Write the folder that `load_encoder` and transformers' T5EncoderModel read."""
    config = config_as_json(model.config) | {"architectures": ["T5EncoderModel"], "is_encoder_decoder": False}
    del config["num_decoder_layers"]
    make_folder(folder)
    save_tensors(encoder_tensors(stored_tensors(model)), folder / WEIGHTS, {"format": "pt"})
    write_json(folder / "config.json", config)


def encoder_tensors(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor for name, tensor in tensors.items() if name.startswith(("shared.", "encoder."))}


def page_releaser(model: T5, folder: Path) -> Callable[[], None]:
    """A function that frees the memory of a loaded model's weights, once the fast path has its own copy.

    The weights are memory-mapped, so they take memory only after they have been read. The function points
    them at a second, unread mapping. That is opened now, since another model may be saved there later.
    """
    is_merged = (folder / ADAPTER).exists()  # such weights are in no file
    unread = read_tensors(folder) if MAPS_FILES and not is_merged else {}

    def release() -> None:
        for name, parameter in model.named_parameters():
            tensor = unread.pop(stored_name(name, model.config), None)
            if tensor is not None and (tensor.dtype, tensor.device) == (parameter.dtype, parameter.device):
                parameter.data = tensor

    return release
