"""How to decode. Each setting means what it means to transformers' `generate`."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, Self, TypedDict

from minnlp.errors import UsageError, require
from minnlp.keywords import check_keywords

MAX_BEAMS = 256
MAX_TOKENS = 4096  # of a source, and of an output
SAMPLING_ONLY = ("temperature", "top_k", "top_p")
# The settings that transformers calls by another name. Its two lengths count the start token as well.
FROM_TRANSFORMERS = {
    "max_length": "max_new_tokens",
    "min_length": "min_new_tokens",
    "no_repeat_ngram_size": "no_repeat_ngram",
    "eos_token_id": "end_ids",
    "num_beams": "beams",
    "num_return_sequences": "n_best",
    "do_sample": "sample",
}


@dataclass(frozen=True)
class Settings:
    """The keywords of `generate`, `stream`, `trace` and `translate`.

    Attributes:
        max_new_tokens: The most tokens in an output. None means twice the input, and at least 128.
        min_new_tokens: The end token is forbidden until there are this many others.
        no_repeat_ngram: No run of this many tokens may occur twice.
        repetition_penalty: Above 1, it discourages tokens that were already used.
        end_ids: The tokens that end an output, in place of the model's own end token.
        scores: False lets greedy decoding skip most of the output layer. Each score is then None.
        raw: Turn the ids into text exactly as transformers does, although that can lose characters.
        beams: The width of beam search. 1 is greedy decoding.
        n_best: How many results of beam search to return.
        length_penalty: Above 0, beam search favours long outputs.
        early_stopping: When beam search stops. See `BeamSearch.should_stop`.
        sample: Draw each token at random.
        seed: The same seed gives the same samples.
        temperature: Below 1 sampling is safer, and above 1 it is wilder.
        top_k: Sample from this many of the likeliest tokens. 0 keeps the whole vocabulary.
        top_p: Sample from the fewest tokens whose probabilities add up to this.
    """

    max_new_tokens: int | None = None
    min_new_tokens: int = 0
    no_repeat_ngram: int = 0
    repetition_penalty: float = 1.0
    end_ids: Sequence[int] = ()
    scores: bool = True
    raw: bool = False

    beams: int = 1
    n_best: int = 1
    length_penalty: float = 1.0
    early_stopping: bool | Literal["never"] = False

    sample: bool = False
    seed: int | None = None
    temperature: float = 1.0
    top_k: int = 50
    top_p: float = 1.0

    def __new__(cls, *_: Any, **keywords: Any) -> Self:
        check_keywords(keywords, cls.__dataclass_fields__, FROM_TRANSFORMERS)
        return super().__new__(cls)

    def __post_init__(self) -> None:
        self._check_ranges()
        changes_sampling = any(getattr(self, name) != getattr(Settings, name) for name in SAMPLING_ONLY)
        require(
            {
                "early_stopping must be True, False or 'never'": self.early_stopping
                in (True, False, "never"),
                "sample must be True or False": self.sample in (True, False),
                "n_best cannot be above beams; ask for more `beams` too": self.n_best <= self.beams,
                "choose sampling or beams, not both": not (self.sample and self.beams > 1),
                "temperature, top_k and top_p act on sampling; ask for `sample` too": self.sample
                or not changes_sampling,
                "end_ids must be a list of token ids": isinstance(self.end_ids, list | tuple)
                and all(isinstance(id, int) and id >= 0 for id in self.end_ids),
            }
        )

    def _check_ranges(self) -> None:
        whole_numbers = {
            "max_new_tokens": (1, MAX_TOKENS),
            "min_new_tokens": (0, self.max_new_tokens or MAX_TOKENS),
            "no_repeat_ngram": (0, MAX_TOKENS),
            "beams": (1, MAX_BEAMS),
            "n_best": (1, MAX_BEAMS),
            "top_k": (0, 1_000_000),
        }
        for name, (low, high) in whole_numbers.items():
            value = getattr(self, name)
            if (name, value) == ("max_new_tokens", None):
                continue
            if not (isinstance(value, int) and low <= value <= high):
                raise UsageError(f"{name} is {value!r}; it must be a whole number from {low} to {high:,}")
        real_numbers = {  # these ranges keep float32 from overflowing
            "temperature": (1e-20, 1e20),
            "repetition_penalty": (1e-20, 1e20),
            "top_p": (1e-20, 1),
            "length_penalty": (-10, 10),
        }
        for name, (least, most) in real_numbers.items():
            value = getattr(self, name)
            if not (isinstance(value, Real) and least <= float(value) <= most):
                raise UsageError(f"{name} is {value!r}; it must be a number from {least:g} to {most:g}")

    def limit(self, source_length: int) -> int:
        """The most tokens that an output may have."""
        return self.max_new_tokens or min(MAX_TOKENS, self.min_new_tokens + max(128, 2 * source_length))

    @property
    def candidates(self) -> int:
        """How many candidates beam search needs, so that K are left even if each beam ends in every way."""
        return self.beams * (1 + max(1, len(self.end_ids)))

    @property
    def constrained(self) -> bool:
        return bool(self.min_new_tokens or self.no_repeat_ngram or self.repetition_penalty != 1)


class SettingsKeywords(TypedDict, total=False):
    """The fields of `Settings` again, in the form that editors read. A test holds the two equal."""

    max_new_tokens: int | None
    min_new_tokens: int
    no_repeat_ngram: int
    repetition_penalty: float
    end_ids: Sequence[int]
    scores: bool
    raw: bool
    beams: int
    n_best: int
    length_penalty: float
    early_stopping: bool | Literal["never"]
    sample: bool
    seed: int | None
    temperature: float
    top_k: int
    top_p: float
