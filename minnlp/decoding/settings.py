"""How to decode. Each setting means what it means to transformers' `generate`."""

from dataclasses import dataclass
from typing import Literal

from minnlp.errors import UsageError, require

MAX_BEAMS = 256
MAX_TOKENS = 4096  # of a source, and of an output


@dataclass(frozen=True)
class Settings:
    max_new_tokens: int | None = None  # None follows the length of the input
    min_new_tokens: int = 0
    no_repeat_ngram: int = 0
    repetition_penalty: float = 1.0
    scores: bool = True  # without them, greedy decoding can skip most of the output layer
    raw: bool = False  # decode the ids to text exactly as transformers does

    beams: int = 1
    n_best: int = 1
    length_penalty: float = 1.0
    early_stopping: bool | Literal["never"] = False

    sample: bool = False
    seed: int | None = None
    temperature: float = 1.0
    top_k: int = 50  # 0 keeps the whole vocabulary
    top_p: float = 1.0

    def __post_init__(self) -> None:
        whole_numbers = {
            "max_new_tokens": (1, MAX_TOKENS),
            "min_new_tokens": (0, self.max_new_tokens or MAX_TOKENS),
            "no_repeat_ngram": (0, MAX_TOKENS),
            "beams": (1, MAX_BEAMS),
            "n_best": (1, self.beams),
            "top_k": (0, 1_000_000),
        }
        for name, (low, high) in whole_numbers.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int) and low <= value <= high):
                raise UsageError(f"{name} is {value!r}; it must be a whole number from {low} to {high:,}")
        rules = {  # the wide ranges keep float32 from overflowing
            "temperature must be from 1e-20 to 1e20": 1e-20 <= self.temperature <= 1e20,
            "repetition_penalty must be from 1e-20 to 1e20": 1e-20 <= self.repetition_penalty <= 1e20,
            "top_p must be from 1e-20 to 1": 1e-20 <= self.top_p <= 1,
            "length_penalty must be from -10 to 10": -10 <= self.length_penalty <= 10,
            "early_stopping must be True, False or 'never'": self.early_stopping in (True, False, "never"),
            "choose sampling or beams, not both": not (self.sample and self.beams > 1),
            "temperature, top_k and top_p act on sampling; ask for `sample` too": self.sample
            or (self.temperature, self.top_k, self.top_p)
            == (Settings.temperature, Settings.top_k, Settings.top_p),
        }
        require(rules)

    def limit(self, source_length: int) -> int:
        """The most tokens that an output may have."""
        return self.max_new_tokens or min(MAX_TOKENS, self.min_new_tokens + max(128, 2 * source_length))

    @property
    def constrained(self) -> bool:
        return bool(self.min_new_tokens or self.no_repeat_ngram or self.repetition_penalty != 1)
