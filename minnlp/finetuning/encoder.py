"""A pretrained T5's encoder, to be fine-tuned under a classifier's or a tagger's head."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import regex
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from minnlp.errors import MinnlpError, MinnlpWarning, require
from minnlp.fast.encoding import window_batches
from minnlp.fast.engine import Engine
from minnlp.fast.precision import usable_precision, without_autocast
from minnlp.finetuning.memory import CPU_TOKENS, MOST_GPU_TOKENS
from minnlp.finetuning.packing import lay_out, pack_bins, segment_ids, segment_mask
from minnlp.finetuning.sparse_relu import with_sparse_relu
from minnlp.finetuning.speedups import for_training
from minnlp.finetuning.weights import relative_rate_groups, weights_digest
from minnlp.t5.checkpoint import build_encoder, load_encoder, save_encoder, stored_tensors
from minnlp.t5.config import PAD
from minnlp.t5.folder import ModelFolder, check_vocabulary
from minnlp.t5.hub import ADAPTER, find_model, hub_name_of
from minnlp.t5.model import T5
from minnlp.t5.pieces import NO_SPAN, WINDOW, Pieces, SpanMeans, one_span, split_words, windows_of
from minnlp.t5.tokenizer import Tokenizer

SUBFOLDER = "encoder"
WORD = regex.compile(r"[\p{L}\p{M}]+")
# Shares of the letters that stand in words which the vocabulary cannot spell.
WORTH_A_WARNING, TOO_MANY_UNKNOWN = 0.05, 0.25
# The layers' changes add up, so they share one learning rate: 0.004 each in t5-small, and 0.002 in t5-base.
RATE_OF_ALL_LAYERS, FEWEST_LAYERS = 0.024, 6


class TextEncoder(nn.Module):
    """Gives a vector for each word of a sentence, or for each text. Until `tune`, no weight is trained."""

    def __init__(self, model: T5, tokenizer: Tokenizer, hub_name: str | None = None) -> None:
        """`model` has no decoder layers, and nobody else holds it."""
        super().__init__()
        self.model, self.tokenizer, self.hub_name = model.requires_grad_(False), tokenizer, hub_name
        self.width = model.config.d_model
        self.frozen_layers = model.config.encoder_layers  # the lowest ones, which no gradient reaches
        self.precision = "fp32"  # of `vectors`
        self._copies: dict[tuple[str, torch.device], Any] = {}
        self.eval()

    @classmethod
    def load(cls, name: str | Path) -> Self:
        """From anything that `minnlp.load` opens, or from a folder with only an encoder. It is on the CPU."""
        folder = find_model(name)
        if (folder / ADAPTER).exists():
            merged = ModelFolder.read(folder)
            model = build_encoder(merged.model.config, stored_tensors(merged.model), folder)
            tokenizer = merged.tokenizer
        else:
            model, tokenizer = load_encoder(folder), Tokenizer(folder)
        check_vocabulary(model, tokenizer, folder)
        return cls(model, tokenizer, hub_name_of(name))

    @classmethod
    def load_saved(cls, folder: str | Path) -> Self:
        """From the folder of a classifier or a tagger. It never turns to the hub."""
        if not Path(folder, SUBFOLDER, "config.json").is_file():
            raise MinnlpError(f"{folder}: has no {SUBFOLDER}/config.json; copy the whole folder again")
        return cls.load(Path(folder, SUBFOLDER))

    def save(self, folder: str | Path) -> None:
        save_encoder(self.model, Path(folder, SUBFOLDER))
        self.tokenizer.save(Path(folder, SUBFOLDER))

    @property
    def device(self) -> torch.device:
        return self.model.embedding.weight.device

    # --- From text to pieces

    def split_text(self, text: str) -> Pieces:
        return one_span(self.tokenizer.encode(text))

    def split_words(self, words: Sequence[str]) -> Pieces:
        return split_words(self.tokenizer, words)

    def check_spelling(self, texts: Iterable[str]) -> None:
        """Words that are read as <unk> all look alike, so a model trained on them would learn little."""
        counts = Counter(word for text in texts for word in WORD.findall(text))
        knows = cache(self.tokenizer.knows)
        unknown = Counter({word: count for word, count in counts.items() if not all(map(knows, word))})
        share = count_letters(unknown) / max(count_letters(counts), 1)
        examples = ", ".join(word[:20] for word, _ in unknown.most_common(3))
        problem = f"T5's vocabulary cannot spell {share:.0%} of the training text (such as {examples})"
        remedy = "use the default preset, which reads any script, or a --model that knows the language"
        if share > TOO_MANY_UNKNOWN:
            raise MinnlpError(f"{problem}; {remedy}")
        if share > WORTH_A_WARNING:
            warnings.warn(f"{problem}; if the scores are poor, {remedy}", MinnlpWarning, stacklevel=2)

    # --- From pieces to vectors

    def vectors(self, batch: Sequence[Pieces]) -> Tensor:
        """[spans, width], through the fast path: with no gradients and no dropout."""
        new_engine = partial(Engine, self.model, self.precision, private=True)
        # In training the weights keep changing, so nothing that is made of them may be kept.
        return (new_engine() if self.training else self._kept(self.precision, new_engine)).span_vectors(batch)

    def forward(self, batch: Sequence[Pieces]) -> Tensor:
        """[spans, width], with gradients, and with dropout in training mode."""
        model = self._kept("training", self._for_training) if self.training else self.model
        means = SpanMeans(batch, self.width, self.device)
        windows, most = windows_of(batch), self._tokens_at_once()
        if sum(len(window.ids) for window in windows) <= most:
            means.add(*encode_packed(model, windows))
        else:  # memory holds the activations of one part at a time, so the backward pass computes them again
            for part in window_batches(windows, most):
                means.add(*checkpoint(encode_packed, model, part, use_reentrant=False))
        return means.result()

    # --- Training

    def tune(self, layers: int | None = None, embeddings: bool = False, dropout: float | None = None) -> None:
        """Train the top `layers`, or else all of them. `dropout` replaces the model's own rate."""
        encoder, total = self.model.encoder, self.model.config.encoder_layers
        require({"tuned layers must be 1 or more": layers is None or layers >= 1})
        lowest = max(0, total - (layers or total))
        self.frozen_layers = 0 if embeddings else lowest
        self.model.requires_grad_(False)
        for module in (*encoder.layers[lowest:], encoder.norm):
            module.requires_grad_(True)
        encoder.position_bias.requires_grad_(lowest == 0)  # every layer reads it
        self.model.embedding.requires_grad_(embeddings)
        for module in encoder.modules():
            if isinstance(module, nn.Dropout):
                module.p = self.model.config.dropout if dropout is None else dropout
        self._copies.clear()

    def micro_batches(self, batch: list[int], pieces: Sequence[Pieces]) -> list[list[int]]:
        """For `Task.split`: parts that `forward` takes in one pass, unless a single example is too long."""
        parts: list[list[int]] = []
        room = 0
        for example in batch:
            if len(pieces[example].ids) > room:
                parts.append([])
                room = self._tokens_at_once()
            parts[-1].append(example)
            room -= len(pieces[example].ids)
        return parts

    def _tokens_at_once(self) -> int:
        return CPU_TOKENS if self.device.type == "cpu" else MOST_GPU_TOKENS

    def parameter_groups(self, learning_rate: float | None) -> list[dict[str, Any]]:
        """`learning_rate` is a share of each weight's size. By default, a deeper encoder gets a lower one."""
        rate = learning_rate or RATE_OF_ALL_LAYERS / max(self.model.config.encoder_layers, FEWEST_LAYERS)
        return relative_rate_groups([each for each in self.parameters() if each.requires_grad], rate)

    def fingerprint(self) -> dict[str, Any]:
        return {"starting_weights": weights_digest(self.model)}

    def card_metadata(self) -> dict[str, Any]:
        return {"base_model": self.hub_name} if self.hub_name else {}

    def _for_training(self) -> T5:
        """A copy with the speed-ups of training, whose frozen layers take the fast path."""
        model = with_sparse_relu(for_training(self.model))
        if self.frozen_layers:
            fast = Engine(self.model, private=True).hooked_model(WINDOW).encoder.layers[: self.frozen_layers]
            tuned = model.encoder.layers[self.frozen_layers :]
            vars(model.encoder)["layers"] = [*(without_autocast()(layer.forward) for layer in fast), *tuned]
        return model

    # --- Copies of the model are kept until its weights may have changed

    def _kept(self, purpose: str, build: Callable[[], Any]) -> Any:
        if (purpose, self.device) not in self._copies:
            self._copies[purpose, self.device] = build()
        return self._copies[purpose, self.device]

    def train(self, mode: bool = True) -> Self:
        self._copies.clear()
        return super().train(mode)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_copies": {}}


def set_precision(encoder: TextEncoder | None, precision: str, folder: str | Path) -> None:
    """For predicting with the classifier or tagger in `folder`, which may have no encoder."""
    if encoder:
        encoder.precision = usable_precision(precision, encoder.device)
    else:
        require({f"{folder}: has no T5, so it takes no --precision": precision == "fp32"})


def encode_packed(model: T5, windows: Sequence[Pieces]) -> tuple[Tensor, Tensor]:
    """The states [rows, length, d_model] of windows that share rows (packing.py), and the span of each."""
    ids, span_ids = zip(*windows, strict=True)
    rows, device = pack_bins(np.array([[len(each)] for each in ids])), model.embedding.weight.device
    arrays = lay_out(rows, ids, PAD), segment_ids(rows, ids), lay_out(rows, span_ids, NO_SPAN)
    packed_ids, segments, packed_span_ids = (torch.from_numpy(each).to(device) for each in arrays)
    return model.encoder_states(packed_ids, segment_mask(segments, segments)), packed_span_ids


def count_letters(words: Counter[str]) -> int:
    return sum(len(word) * count for word, count in words.items())
