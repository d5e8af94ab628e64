"""The decoding defaults that a model's folder holds, in the words that transformers uses."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from minnlp.data.files import read_json, write_json
from minnlp.decoding.settings import FROM_TRANSFORMERS, MAX_TOKENS, SAMPLING_ONLY, Settings
from minnlp.errors import MinnlpError, UsageError
from minnlp.t5.config import END, SPECIAL_IDS, START

FILE = "generation_config.json"
SAME_NAMES = ("max_new_tokens", "min_new_tokens", "repetition_penalty", "length_penalty", "early_stopping")
HONOURED = (*FROM_TRANSFORMERS, *SAME_NAMES, *SAMPLING_ONLY)

# Settings that change transformers' output and that minnlp lacks, each with the value that turns it off.
LACKING: dict[str, Any] = {
    "bad_words_ids": [],
    "begin_suppress_tokens": [],
    "constraints": None,
    "decoder_start_token_id": START,
    "dola_layers": None,
    "encoder_no_repeat_ngram_size": 0,
    "encoder_repetition_penalty": 1,
    "exponential_decay_length_penalty": None,
    "force_words_ids": None,
    "forced_bos_token_id": None,
    "forced_eos_token_id": None,
    "guidance_scale": 1,
    "max_time": None,
    "penalty_alpha": 0,
    "sequence_bias": [],
    "stop_strings": [],
    "suppress_tokens": [],
    "token_healing": False,
    "watermarking_config": None,
}
LACKING_WITH_BEAMS = {"diversity_penalty": 0, "num_beam_groups": 1, "renormalize_logits": False}
LACKING_WITH_SAMPLING = {
    "epsilon_cutoff": 0,
    "eta_cutoff": 0,
    "min_p": 0,
    "num_return_sequences": 1,
    "top_h": None,
    "typical_p": 1,
}
KEYS = {*HONOURED, *LACKING, *LACKING_WITH_BEAMS, *LACKING_WITH_SAMPLING}
HOW_TO_FIX = (
    "change it there, or pass --ignore-generation-config (in Python, call t5.generation_config.clear())"
)


class GenerationConfig(dict[str, Any]):
    """The contents of generation_config.json. All of it is saved again, whether or not minnlp acts on it."""

    path = Path(FILE)  # for messages

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Older models keep these keys in config.json, where they count only if the newer file is absent."""
        if (path := folder / FILE).exists():
            found = cls(read_json(path))
        else:
            path = folder / "config.json"
            found = cls({key: value for key, value in read_json(path).items() if key in KEYS})
        found.path = path
        return found

    def write(self, folder: Path) -> None:
        # With `_from_model_config`, transformers 4 may make this file afresh from config.json.
        kept = {
            key: value for key, value in self.items() if value is not None and key != "_from_model_config"
        }
        write_json(folder / FILE, SPECIAL_IDS | kept)

    def settings(self, keywords: Mapping[str, Any]) -> Settings:
        """The stored defaults, overridden by a caller's keywords."""
        try:
            settings = Settings(**merge(self.as_keywords(), keywords))
        except (UsageError, TypeError) as error:
            Settings(**keywords)  # raises the caller's own mistake first, if there is one
            raise MinnlpError(f"{self.path}: {error}; {HOW_TO_FIX}") from error
        lacking = dict(LACKING)
        if settings.beams > 1:
            lacking |= LACKING_WITH_BEAMS
        if settings.sample:
            lacking |= LACKING_WITH_SAMPLING
        if names := [key for key, off in lacking.items() if self.get(key) not in (None, off)]:
            asked = ", ".join(f"{key}={self[key]!r:.40}" for key in names)
            raise MinnlpError(f"{self.path}: sets {asked}, which minnlp cannot do; {HOW_TO_FIX}")
        return settings

    def as_keywords(self) -> dict[str, Any]:
        """The stored settings that minnlp has, under its own names."""
        keywords = {}
        for key in HONOURED:  # max_new_tokens comes after max_length, and so wins, as in transformers
            value = self.get(key)
            if value is None or (key == "eos_token_id" and value in (END, [END])):
                continue
            if key in ("max_length", "min_length") and isinstance(value, int):
                value = max(0, value - 1)  # they count the start token
            if key in ("max_length", "max_new_tokens") and isinstance(value, int):
                value = min(value, MAX_TOKENS)
            if key == "eos_token_id" and isinstance(value, int):
                value = [value]
            keywords[FROM_TRANSFORMERS.get(key, key)] = value
        return keywords


def merge(defaults: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Where a default cannot hold together with the other settings, the default gives way."""
    defaults = dict(defaults)
    if given.get("sample"):
        defaults.pop("beams", None)
    if given.get("beams", 1) != 1:
        defaults.pop("sample", None)
    merged = {**defaults, **given}

    if not merged.get("sample"):
        merged = {name: value for name, value in merged.items() if name in given or name not in SAMPLING_ONLY}
    if "n_best" in merged and "n_best" not in given:
        merged["n_best"] = min(merged["n_best"], merged.get("beams", 1))
    lengths = {"min_new_tokens", "max_new_tokens"}
    if all(map(merged.get, lengths)) and not lengths <= given.keys():
        merged["min_new_tokens"] = min(merged["min_new_tokens"], merged["max_new_tokens"])
    return merged
