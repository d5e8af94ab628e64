"""The same observation from transformers: live, or as scripts/record_reference.py stored it."""

import os
from pathlib import Path

import torch
from safetensors.torch import load_file

from minnlp.errors import MinnlpError
from minnlp.t5.batch import pad
from minnlp.t5.config import END, PAD, START
from minnlp.t5.hub import local_name
from minnlp.testing.observation import BEAMS, LIMIT, Observation, forced_batch, name_layers, watch_layers

RECORDED = Path(__file__).with_name("recorded")


def recording_for(name: str) -> Observation | None:
    recordings = {path.stem: path for path in RECORDED.glob("*.safetensors")}
    path = recordings.get(local_name(name).removeprefix(f"weights{os.sep}").rstrip(os.sep))
    return load_file(path) if path else None


@torch.no_grad()
def observe_transformers(folder: Path) -> Observation:
    try:
        import transformers
    except ImportError as error:
        raise MinnlpError(
            f"{folder}: no recording of this model ships; `pip install transformers` to compare live"
        ) from error
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.T5ForConditionalGeneration.from_pretrained(
        folder, dtype=torch.float32, use_safetensors=True
    )
    cache_works = (
        model.config.num_decoder_layers <= model.config.num_layers
    )  # transformers sizes it by the encoder
    # Decoding defaults that the folder may hold are not the model's behaviour.
    model.generation_config = transformers.GenerationConfig(
        decoder_start_token_id=START,
        eos_token_id=END,
        pad_token_id=PAD,
        max_new_tokens=LIMIT,
        use_cache=cache_works,
    )
    ids, mask, decoder_ids = forced_batch(tokenizer.encode)
    layers = name_layers(model.encoder.block, model.decoder.block, model.lm_head)
    seen = watch_layers(layers, mask, lambda: model(ids, mask, decoder_input_ids=decoder_ids))
    greedy = model.generate(ids, attention_mask=mask)
    beam = model.generate(
        ids, attention_mask=mask, num_beams=BEAMS, return_dict_in_generate=True, output_scores=True
    )
    return seen | {
        "token ids": ids,
        "greedy ids": pad(up_to_the_end(greedy))[0],
        "beam ids": pad(up_to_the_end(beam.sequences))[0],
        "beam scores": beam.sequences_scores.contiguous(),
    }


def up_to_the_end(sequences: torch.Tensor) -> list[list[int]]:
    """transformers' rows without their start token and their padding."""
    return [ids[: ids.index(END) + 1] if END in ids else ids for ids in sequences[:, 1:].tolist()]
