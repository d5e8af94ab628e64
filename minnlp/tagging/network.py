"""Every tagger is this network: word features, and perhaps T5's states → layers → a softmax or a CRF."""

from collections.abc import Iterator
from itertools import islice

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from minnlp.tagging import crf
from minnlp.tagging.batches import Corpus, PaddedBatch, batches_by_length
from minnlp.tagging.encoders import LSTM, BiLSTM, MaxOverTime, Window, word_mask
from minnlp.tagging.features import look_up
from minnlp.tagging.lexicon import Lexicon
from minnlp.tagging.precomputed import PrecomputedWindow
from minnlp.tagging.settings import TaggerSettings
from minnlp.tagging.tags import MISSING, TagSet
from minnlp.training.dropout import sliced_dropout

TAGGING_BATCH_WORDS = 1000  # larger batches fall out of the cache
BATCHES_AT_ONCE = 32  # share what is computed ahead, which takes memory


class Dense(nn.Linear):
    """A layer that sees each word alone."""

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(x)


class Encoder(nn.Module):
    """A stack of layers. After a window or a convolution, the further layers are dense."""

    def __init__(self, inputs: int, kind: str, hidden: tuple[int, ...], settings: TaggerSettings) -> None:
        super().__init__()
        self.settings, self.width = settings, inputs
        self.layers = nn.ModuleList()
        for units in hidden:
            if kind in ("bilstm", "lstm"):
                self.layers.append((BiLSTM if kind == "bilstm" else LSTM)(self.width, units))
            elif self.layers or kind == "dense":
                self.layers.append(Dense(self.width, units))
            else:
                first_layer = Window if kind == "window" else MaxOverTime
                self.layers.append(first_layer(inputs, units, settings.window))
            self.width = 2 * units if kind == "bilstm" else units
        self.activation = nn.Identity() if kind in ("bilstm", "lstm") else getattr(F, settings.activation)

    def forward(self, x: Tensor, lengths: Tensor, first_layer: int = 0) -> Tensor:
        lengths = lengths.to(x.device)
        for layer in islice(self.layers, first_layer, None):
            y = self.drop(self.activation(layer(x, lengths)), self.settings.dropout)
            x = x + y if self.settings.residual and x.shape == y.shape else y
        return x

    def opening_window(self) -> Window | None:
        """The first layer, if it is a window and the later ones need nothing but its output."""
        first = next(iter(self.layers), None)
        return first if isinstance(first, Window) and not self.settings.residual else None

    def drop(self, x: Tensor, rate: float) -> Tensor:
        return sliced_dropout(x, rate) if self.training and rate else x


class SentenceEncoder(nn.Module):
    """From words to their states in context."""

    def __init__(self, lexicon: Lexicon, settings: TaggerSettings) -> None:
        super().__init__()
        self.features, self.t5, self.input_dropout = (
            lexicon.new_features(),
            lexicon.t5,
            settings.input_dropout,
        )
        inputs = self.features.width + (self.t5.encoder.width if self.t5 else 0)
        self.encoder = Encoder(inputs, settings.encoder, settings.hidden, settings)

    def forward(self, corpus: Corpus, rows: PaddedBatch) -> Tensor:
        """[batch, length, encoder.width]"""
        words = self.features.of_batch(corpus, rows)
        if self.t5:
            words = torch.cat([words, self.t5.of_batch(corpus, rows)], dim=2)
        return self.encoder(self.encoder.drop(words, self.input_dropout), rows.lengths)

    def encode_corpus(self, corpus: Corpus) -> Iterator[tuple[PaddedBatch, Tensor]]:
        """The same for a whole corpus, a batch at a time, with each type's features computed only once."""
        types = self.features.of_types(corpus)
        batches = [
            corpus.rows(each) for each in batches_by_length(corpus.lengths.numpy(), TAGGING_BATCH_WORDS)
        ]
        for start in range(0, len(batches), BATCHES_AT_ONCE):
            some = batches[start : start + BATCHES_AT_ONCE]
            yield from zip(some, self._encode_batches(corpus, some, types), strict=True)

    def _encode_batches(self, corpus: Corpus, batches: list[PaddedBatch], types: Tensor) -> Iterator[Tensor]:
        numbers = [corpus.types[rows.indices] for rows in batches]
        window = self.encoder.opening_window()
        if self.t5:
            for rows, words, states in zip(
                batches, numbers, self.t5.of_batches(corpus, batches), strict=True
            ):
                yield self.encoder(torch.cat([look_up(types, words), states], dim=2), rows.lengths)
        elif window and (precomputed := PrecomputedWindow.for_words(window, types, numbers)):
            for rows, words in zip(batches, numbers, strict=True):
                first = self.encoder.activation(precomputed(words, rows.lengths))
                yield self.encoder(first, rows.lengths, first_layer=1)
        else:
            for rows, words in zip(batches, numbers, strict=True):
                yield self.encoder(look_up(types, words), rows.lengths)


class OutputLayer(nn.Module):
    """Scores every tag at every word, and chooses among them: word by word, or as a path."""

    forbidden: Tensor  # [from, to]
    outside_penalty: Tensor  # taken from the score of O, tag 0, when decoding: more spans are found

    def __init__(self, inputs: int, tags: TagSet, settings: TaggerSettings) -> None:
        super().__init__()
        self.has_spans = bool(tags.scheme)
        self.is_crf = self.has_spans if settings.crf is None else settings.crf
        self.margin = settings.recall_margin if self.has_spans else 0
        self.linear = nn.Linear(inputs, len(tags.names))
        self.register_buffer("forbidden", tags.forbidden(), persistent=False)
        self.transitions = nn.Parameter(torch.zeros(self.forbidden.shape)) if self.is_crf else None
        self.register_buffer("outside_penalty", torch.zeros(()))

    def forward(self, states: Tensor) -> Tensor:
        """Emissions: [batch, length, tags]"""
        return self.linear(states).float()

    def chain(self) -> crf.Chain:
        """With no CRF, all steps that are allowed score the same."""
        table = torch.where(self.forbidden, -torch.inf, 0.0 if self.transitions is None else self.transitions)
        return crf.Chain(start=table[-1, :-1], transitions=table[:-1, :-1], end=table[:-1, -1])

    def loss(self, emissions: Tensor, tags: Tensor, lengths: Tensor) -> Tensor:
        """-log p(tags), summed. The padding's tags are MISSING, and so may some words' be."""
        is_complete = not (tags[word_mask(lengths, tags.shape[1])] == MISSING).any()
        tags, lengths = tags.to(emissions.device), lengths.to(emissions.device)
        if self.margin:
            emissions = shift_outside(emissions, self.margin * (tags > 0))
        if not self.is_crf:
            return summed_cross_entropy(emissions, tags)
        chain = self.chain()
        if is_complete:
            return -crf.log_likelihood(emissions, tags.clamp_min(0), lengths, chain).sum()
        # Every path that agrees with the tags that are known counts as right.
        every_tag = torch.arange(emissions.shape[2], device=tags.device)
        agrees = (tags == MISSING)[:, :, None] | (tags[:, :, None] == every_tag)
        right = crf.log_partition(emissions.where(agrees, -torch.inf), lengths, chain)
        return (crf.log_partition(emissions, lengths, chain) - right).sum()

    def decode(self, emissions: Tensor, lengths: Tensor) -> Tensor:
        """Tags: [batch, length]. Spans are always chosen as a path, so none is ever ill formed."""
        if self.has_spans:
            emissions = shift_outside(emissions, -self.outside_penalty)
        if self.is_crf or self.has_spans:
            return crf.viterbi(emissions, lengths.to(emissions.device), self.chain())
        return emissions.argmax(2)


def shift_outside(emissions: Tensor, amount: Tensor) -> Tensor:
    """Add `amount` to the score of the tag O, which is tag 0."""
    return emissions + amount[..., None] * (torch.arange(emissions.shape[2], device=emissions.device) == 0)


def summed_cross_entropy(scores: Tensor, targets: Tensor) -> Tensor:
    return F.cross_entropy(scores.flatten(0, 1).float(), targets.flatten().to(scores.device), reduction="sum")


class Network(nn.Module):
    def __init__(self, lexicon: Lexicon, tags: TagSet, settings: TaggerSettings) -> None:
        super().__init__()
        self.reader = SentenceEncoder(lexicon, settings)
        self.output = OutputLayer(self.reader.encoder.width, tags, settings)

    def forward(self, corpus: Corpus, rows: PaddedBatch) -> Tensor:
        return self.output(self.reader(corpus, rows))
