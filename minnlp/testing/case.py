"""One test case: a tiny T5, what it reads, and how to decode."""

from collections.abc import Sequence
from dataclasses import MISSING, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor

from minnlp.data.files import write_json
from minnlp.decoding.settings import FROM_TRANSFORMERS, Settings
from minnlp.errors import UsageError, expect, require
from minnlp.t5.batch import pad
from minnlp.t5.checkpoint import save_model
from minnlp.t5.config import END, START, UNKNOWN, Config
from minnlp.t5.generation_config import GenerationConfig
from minnlp.t5.model import T5
from minnlp.t5.tokenizer_files import WORD_START
from minnlp.testing.models import TINY, random_model

SETTINGS = (
    "beams",
    "max_new_tokens",
    "min_new_tokens",
    "no_repeat_ngram",
    "repetition_penalty",
    "length_penalty",
    "early_stopping",
)


@dataclass(frozen=True, repr=False)
class Case:
    """What a function under test is given. Its `repr` is the code that makes it again.

    The settings, from `beams` to `early_stopping`, mean what they mean to `generate`.

    Attributes:
        sources: Lists of ids that end with id 1. There are several only if the check is `batched`.
        target: For `check_logits`, the ids that follow the start token in `decoder_ids`.
        seed: The seed of the model's weights.
        config: The model's sizes and switches.
        start: The id that the decoder reads first. It is no part of an output.
        end: The id that ends an output. It is the last id of an output that was not cut off.
    """

    sources: Sequence[Sequence[int]]
    target: Sequence[int] = ()
    seed: int = 0
    config: Config = TINY
    beams: int = 1
    max_new_tokens: int = 20
    min_new_tokens: int = 0
    no_repeat_ngram: int = 0
    repetition_penalty: float = 1.0
    length_penalty: float = 1.0
    early_stopping: bool | Literal["never"] = False
    end: int = END
    start: ClassVar[int] = START

    def __post_init__(self) -> None:
        expect(self.config, Config, "make one with dataclasses.replace(testing.TINY, ...)")
        has_sources = isinstance(self.sources, Sequence) and len(self.sources) > 0
        require(
            {
                "sources must be lists of ids, such as [[5, 3, 1]]": has_sources
                and all(are_ids(source) and source for source in self.sources),
                "target must be a list of ids": are_ids(self.target),
                "end must be a token's id": are_ids([self.end]),
                "max_new_tokens must be a number": self.max_new_tokens is not None,
            }
        )
        for name in SETTINGS:
            Settings(**{name: getattr(self, name)})  # which refuses a value that is out of range

    @property
    def highest_id(self) -> int:
        return max(self.end, *self.target, *map(max, self.sources))

    @cached_property
    def model(self) -> T5:
        """A plain `nn.Module`: `model(source_ids, decoder_ids)` gives logits [batch, target, vocabulary]."""
        if self.highest_id >= self.config.vocab_size:
            raise UsageError(f"the case holds id {self.highest_id}; give its config a larger vocab_size")
        with torch.random.fork_rng(devices=[]):
            model = random_model(self.config, self.seed).requires_grad_(False)
        # The model was made to choose END at varied steps, so another end token takes END's weights.
        model.head.weight[[END, self.end]] = model.head.weight[[self.end, END]]
        return model

    @property
    def source(self) -> list[int]:
        """The ids of the one source."""
        if len(self.sources) > 1:
            raise UsageError("this case has several sources; read case.sources, or pass batched=False")
        return list(self.sources[0])

    @property
    def source_ids(self) -> Tensor:
        """The sources as a tensor [batch, source], padded on the right with id 0."""
        return pad(self.sources)[0]

    @property
    def source_mask(self) -> Tensor:
        """[batch, source]: true at real tokens, and false at padding."""
        return pad(self.sources)[1]

    @property
    def decoder_ids(self) -> Tensor:
        """[batch, target]: the start token and then `target`, in every row."""
        return torch.tensor([[self.start, *self.target]] * len(self.sources))

    @property
    def settings(self) -> dict[str, Any]:
        """The case's settings as keywords for minnlp's `generate`."""
        ends = {} if self.end == END else {"end_ids": [self.end]}
        return {name: getattr(self, name) for name in SETTINGS} | ends

    @property
    def vocabulary(self) -> list[str]:
        """The spelling of each id in the saved folder, for engines that take tokens and not ids."""
        words = [f"{WORD_START}{id}" for id in range(UNKNOWN + 1, self.config.vocab_size)]
        return ["<pad>", "</s>", "<unk>", *words]

    def save(self, folder: str | Path) -> Path:
        """Write a folder that transformers, minnlp and CTranslate2's converter read, and return its path.

        The settings go into generation_config.json. The tokenizer reads "5 3" as the ids [5, 3, 1].
        """
        folder = Path(folder)
        save_model(self.model, folder, {"eos_token_id": self.end})
        their_names = {ours: theirs for theirs, ours in FROM_TRANSFORMERS.items() if "_length" not in theirs}
        settings = {their_names.get(name, name): value for name, value in self.settings.items()}
        if self.beams == 1:  # transformers refuses to save these without beams
            del settings["length_penalty"], settings["early_stopping"]
        GenerationConfig(settings).write(folder)
        write_tokenizer(self.vocabulary, folder)
        return folder

    def __repr__(self) -> str:
        arguments = [repr([list(source) for source in self.sources])]
        for field in fields(self):
            value = getattr(self, field.name)
            if field.default is not MISSING and value != field.default:
                arguments.append(
                    f"{field.name}={config_code(value) if field.name == 'config' else repr(value)}"
                )
        return f"{type(self).__name__}({', '.join(arguments)})"


def are_ids(values: object) -> bool:
    return isinstance(values, Sequence) and all(isinstance(id, int) and id >= 0 for id in values)


def config_code(config: Config) -> str:
    changes = [f"{name}={value!r}" for name, value in vars(config).items() if value != getattr(TINY, name)]
    return f"replace(TINY, {', '.join(changes)})"


def write_tokenizer(vocabulary: Sequence[str], folder: Path) -> None:
    """T5's kind of tokenizer, with one piece for each word."""
    word_starts = {"type": "Metaspace", "replacement": WORD_START, "prepend_scheme": "always"}
    model = {"type": "Unigram", "unk_id": UNKNOWN, "vocab": [[piece, -1.0] for piece in vocabulary]}
    steps = {"added_tokens": [], "pre_tokenizer": word_starts, "decoder": word_starts, "model": model}
    write_json(folder / "tokenizer.json", steps)
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": "T5Tokenizer", "extra_ids": 0})
