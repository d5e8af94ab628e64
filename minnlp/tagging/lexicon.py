"""All that a model knows of words before it trains: its vocabulary, and any pretrained vectors or T5."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from minnlp.data.files import make_folder, write_json
from minnlp.data.tensors import save_tensors
from minnlp.data.vectors import read_vectors
from minnlp.errors import require
from minnlp.finetuning.encoder import TextEncoder
from minnlp.finetuning.recipes import DEFAULT_MODEL
from minnlp.tagging.features import WordFeatures
from minnlp.tagging.settings import TaggerSettings
from minnlp.tagging.t5_states import T5States
from minnlp.tagging.vocabulary import Entries, Vocabulary, normalize, vector_keys

FORMAT_VERSION = 1
WEIGHTS, VECTORS = "model.safetensors", "pretrained_vectors"


@dataclass(frozen=True, repr=False)
class Lexicon:
    vocabulary: Vocabulary
    vectors: Tensor | None  # row 0 is for words that have none
    t5: T5States | None

    @classmethod
    def learn(
        cls,
        sentences: Iterable[Sequence[str]],
        vectors: str | Path | None,
        settings: TaggerSettings,
        model: str | Path | None = None,
    ) -> "Lexicon":
        """From the training sentences alone."""
        forms = Counter(word for sentence in sentences for word in sentence)
        t5 = pretrained_t5(model, forms, settings)
        if vectors is None:
            return cls(Vocabulary(Entries.of(forms, [], settings), settings), None, t5)
        keys = vector_keys(list(forms), normalize(forms, settings), settings)
        found = read_vectors(vectors, wanted=set().union(*keys))
        vocabulary = Vocabulary(Entries.of(forms, found.words, settings), settings)
        return cls(vocabulary, vector_table(found.matrix, settings), t5)

    def move_t5(self, device: torch.device) -> None:
        if self.t5:
            self.t5.encoder.to(device)

    def new_features(self) -> WordFeatures:
        return WordFeatures(self.vocabulary, self.vectors)

    def save(self, network: nn.Module, config: dict[str, Any], path: Path) -> None:
        """Write a whole model: `config` goes into the JSON file `path`, and the weights beside it."""
        make_folder(path.parent)
        if self.t5:
            self.t5.encoder.save(path.parent)
        vectors = {} if self.vectors is None else {VECTORS: self.vectors}
        save_tensors(network.state_dict() | vectors, path.with_name(WEIGHTS))
        words = {
            "settings": self.vocabulary.settings.as_json(),
            "vocabulary": vars(self.vocabulary.entries),
        }
        write_json(path, {"version": FORMAT_VERSION} | config | words)

    @classmethod
    def load(
        cls, config: dict[str, Any], folder: Path, settings: TaggerSettings
    ) -> tuple["Lexicon", dict[str, Tensor]]:
        """Returns the network's weights too."""
        weights = load_file(folder / WEIGHTS)
        vocabulary = Vocabulary(Entries(**config["vocabulary"]), settings)
        vectors = weights.pop(VECTORS, None)
        if len(vocabulary.entries.vectors) != (0 if vectors is None else len(vectors) - 1):
            raise ValueError("its vectors and their words differ in number")
        t5 = T5States(TextEncoder.load_saved(folder)) if settings.t5 else None
        return cls(vocabulary, vectors, t5), weights


def pretrained_t5(model: str | Path | None, forms: Counter[str], settings: TaggerSettings) -> T5States | None:
    if not settings.t5:
        require({"--model needs --preset t5": model is None})
        return None
    encoder = TextEncoder.load(model or DEFAULT_MODEL)
    encoder.check_spelling(forms.elements())
    return T5States(encoder)


def vector_table(matrix: np.ndarray, settings: TaggerSettings) -> Tensor:
    table = torch.from_numpy(np.concatenate([matrix.mean(0, keepdims=True), matrix]))
    if settings.unknown_vector == "ones":
        table[0] = 1
    if settings.vectors_only:
        return table
    table -= table.mean(0)
    table /= table.std().clamp_min(1e-12)  # files differ in scale, and the other features should not drown
    # The files are sorted by frequency, so a word's row says how rare it is, which hints at names.
    rows = torch.arange(len(table))[:, None]
    return torch.cat([table, 2.0 * (rows == 0), rows.log1p() / 2 - 4], dim=1)
