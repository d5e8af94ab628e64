"""The same observation from transformers: live, or as scripts/record_reference.py stored it."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load_file

from minnlp.errors import MinnlpError
from minnlp.t5.batch import pad
from minnlp.t5.config import END, SPECIAL_IDS
from minnlp.t5.hub import local_name
from minnlp.testing.observation import BEAMS, LIMIT, Observation, forced_batch, name_layers, watch_layers

RECORDED = Path(__file__).with_name("recorded")


def recording_for(name: str) -> Observation | None:
    recordings = {path.stem: path for path in RECORDED.glob("*.safetensors")}
    path = recordings.get(local_name(name).removeprefix(f"weights{os.sep}").rstrip(os.sep))
    return load_file(path) if path else None


@torch.no_grad()
def observe_transformers(folder: Path, with_defaults: bool = False) -> Observation:
    """What `observe_minnlp` should find."""
    try:
        import transformers
    except ImportError as error:
        raise MinnlpError(
            f"{folder}: no recording fits this model; `pip install transformers` to compare live"
        ) from error
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(
        folder, dtype=torch.float32, use_safetensors=True
    )
    stored = model.generation_config
    stored.update(defaults_only=True, **SPECIAL_IDS)
    # transformers sizes its cache by the encoder's depth, and fails if the decoder is deeper.
    stored.use_cache = model.config.num_decoder_layers <= model.config.num_layers
    ids, mask, decoder_ids = forced_batch(tokenizer.encode)
    layers = name_layers(model.encoder.block, model.decoder.block, model.lm_head)
    seen = watch_layers(layers, mask, lambda: model(ids, mask, decoder_input_ids=decoder_ids))
    shared = {"do_sample": False, "num_return_sequences": 1, "return_dict_in_generate": True}
    generate = partial(model.generate, ids, attention_mask=mask, **shared)
    beam = generate(num_beams=BEAMS, max_new_tokens=LIMIT, output_scores=True)
    runs = {"greedy ids": generate(num_beams=1, max_new_tokens=LIMIT), "beam ids": beam}
    if with_defaults:
        has_limit = stored.max_new_tokens or stored.max_length
        runs["default ids"] = generate() if has_limit else generate(max_new_tokens=LIMIT)
    ends = torch.tensor(stored.eos_token_id).flatten().tolist()
    outputs = {name: pad(up_to_the_end(run.sequences, ends))[0] for name, run in runs.items()}
    return seen | outputs | {"token ids": ids, "beam scores": beam.sequences_scores.contiguous()}


def up_to_the_end(sequences: torch.Tensor, ends: Sequence[int] = (END,)) -> list[list[int]]:
    """transformers' rows without their start token and their padding."""
    rows = sequences[:, 1:].tolist()
    return [next((ids[: at + 1] for at, id in enumerate(ids) if id in ends), ids) for ids in rows]
