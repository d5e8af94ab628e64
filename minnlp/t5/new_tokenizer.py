"""Makes tokenizers, as files that transformers reads in the same way as tokenizer_files.py does."""

import base64
import json
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from minnlp.data.files import write_json, write_text
from minnlp.t5.config import END, UNKNOWN
from minnlp.t5.tokenizer import Tokenizer
from minnlp.t5.tokenizer_files import SPACE_KEEPING_STEPS, WORD_START, AddedToken

SENTINELS = 100
# For its general class, transformers reads scores with a parser that is exact only up to 15 digits. An error
# in the last bit would settle a tie, as in "-------", the other way. This step's multiples are short enough.
SCORE_STEP = 2**-13
METASPACE = {"type": "Metaspace", "replacement": WORD_START, "prepend_scheme": "always", "split": True}
T5_STEPS: dict[str, list[dict[str, Any]]] = {
    "normalizer": [],
    "pre_tokenizer": [{"type": "WhitespaceSplit"}, METASPACE],
    "decoder": [METASPACE],
}


def from_sentencepiece(model: bytes) -> Tokenizer:
    """A tokenizer with these pieces and T5's sentinels."""
    with TemporaryDirectory() as folder:
        Path(folder, "spiece.model").write_bytes(model)
        settings = {"tokenizer_class": "T5Tokenizer", "extra_ids": SENTINELS}
        write_json(Path(folder, "tokenizer_config.json"), settings)
        return Tokenizer(folder)


def extended(
    old: Tokenizer,
    new_pieces: Mapping[str, float],
    charsmap: bytes,
    keeps_spaces: bool,
    **other_settings: Any,
) -> Tokenizer:
    """A tokenizer in which every old token has its id, and the new pieces, with their scores, follow."""
    files, tokens = old.files, old.files.added_tokens
    lowest = min(score for _, score in files.vocabulary)
    placeholders = [(tokens[id].content, lowest) for id in range(len(files.vocabulary), len(old))]
    vocabulary = [*files.vocabulary, *placeholders, *new_pieces.items()]
    if keeps_spaces:
        vocabulary = [(piece, round(score / SCORE_STEP) * SCORE_STEP) for piece, score in vocabulary]
        # A sentinel still takes the spaces round it, as it did when T5 was pretrained.
        tokens = {
            id: each._replace(normalized=False, lstrip=True, rstrip=True) for id, each in tokens.items()
        }

    lists = ("additional_special_tokens", "extra_special_tokens", "added_tokens_decoder")
    settings = {key: value for key, value in files.settings.items() if key not in lists} | {
        "tokenizer_class": "PreTrainedTokenizerFast" if keeps_spaces else "T5Tokenizer",
        "model_input_names": ["input_ids", "attention_mask"],
        "clean_up_tokenization_spaces": False,  # it would change a target such as "a 'red' car"
        "extra_ids": 0,  # the sentinels are listed with the other tokens
        "additional_special_tokens": [
            each.content for id, each in tokens.items() if each.special and id > UNKNOWN
        ],
        "added_tokens_decoder": {id: each._asdict() for id, each in tokens.items()},
        **other_settings,
    }
    with TemporaryDirectory() as folder:
        content = json.dumps(pipeline(vocabulary, tokens, charsmap, keeps_spaces), ensure_ascii=False)
        write_text(Path(folder, "tokenizer.json"), content)
        write_json(Path(folder, "tokenizer_config.json"), settings)
        return Tokenizer(folder)


def pipeline(
    vocabulary: list[tuple[str, float]], tokens: Mapping[int, AddedToken], charsmap: bytes, keeps_spaces: bool
) -> dict[str, Any]:
    """The content of tokenizer.json."""
    steps = SPACE_KEEPING_STEPS if keeps_spaces else T5_STEPS
    rewriting = {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(charsmap).decode()}
    end = tokens[END].content
    first, second = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    closing = {"SpecialToken": {"id": end, "type_id": 0}}
    return {
        "version": "1.0",
        "added_tokens": [{"id": id, **token._asdict()} for id, token in sorted(tokens.items())],
        "normalizer": {"type": "Sequence", "normalizers": [rewriting] * bool(charsmap) + steps["normalizer"]},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps["pre_tokenizer"]},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [first, closing],
            "pair": [first, closing, second, closing],
            "special_tokens": {end: {"id": end, "ids": [END], "tokens": [end]}},
        },
        "decoder": {"type": "Sequence", "decoders": steps["decoder"]},
        "model": {"type": "Unigram", "unk_id": UNKNOWN, "vocab": vocabulary},
    }
