"""Tagging as the trainer sees it."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from minnlp.data.files import write_json, write_text
from minnlp.data.propositions import RoleSentence
from minnlp.data.tagged import Sentence
from minnlp.data.tagged.conll import EMPTY
from minnlp.metrics.spans import span_report
from minnlp.tagging.batches import Corpus, PaddedBatch, batches_by_length
from minnlp.tagging.lexicon import FORMAT_VERSION, Lexicon
from minnlp.tagging.reports import Report, Statistics
from minnlp.tagging.tagger import Tagger
from minnlp.tagging.tags import MISSING
from minnlp.tagging.vocabulary import as_tensor
from minnlp.training.card import ModelCard
from minnlp.training.fingerprint import digest
from minnlp.training.reports import describe_balance, write_balance, write_report
from minnlp.training.task import Batch, Task, shuffled_batches

BATCH_WORDS, FEWEST_BATCH_WORDS, STEPS_IN_SMALL_EPOCH = 600, 30, 100
T5_BATCH_WORDS = 300  # T5 trains for few epochs, so it needs more updates in each
MICRO_BATCH_WORDS = 1400  # smaller ones have less padding, but each costs a new kernel
OUTSIDE_PENALTIES = (0.0, 0.25, -0.25, 0.5, -0.5, 1.0)  # the first wins a tie

Sentences = Sequence[Sentence | RoleSentence]


class SentenceTask(Task):
    """What tagging and role labelling share: their batches, and their statistics of the data."""

    balance: dict[str, int]  # training words by tag
    kinds = "tags"  # what messages call the labels

    def __init__(self, lexicon: Lexicon, head: nn.Module, train: Sentences, valid: Sentences) -> None:
        """`head` holds every weight that trains, other than T5's."""
        self.lexicon, self.settings = lexicon, lexicon.vocabulary.settings
        self.corpus = Corpus([sentence.words for sentence in train], lexicon.vocabulary)
        most = T5_BATCH_WORDS if lexicon.t5 else BATCH_WORDS
        suitable = min(max(len(self.corpus.types) // STEPS_IN_SMALL_EPOCH, FEWEST_BATCH_WORDS), most)
        self.batch_words = self.settings.batch_words or suitable
        self.statistics = {
            name: Statistics.of([sentence.words for sentence in sentences], lexicon.vocabulary)
            for name, sentences in (("training", train), ("validation", valid))
            if sentences
        }
        self.head = self.model = head
        if lexicon.t5 and self.settings.freeze:
            lexicon.t5.keep(sentence.words for sentence in chain(train, valid))
        elif lexicon.t5:
            lexicon.t5.encoder.tune(self.settings.tuned_layers)
            self.model = nn.ModuleDict({"head": head, "t5": lexicon.t5.encoder})

    def parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        t5_groups = (
            self.lexicon.t5.encoder.parameter_groups(self.settings.encoder_rate) if self.lexicon.t5 else []
        )
        return [{"params": list(self.head.parameters())}, *t5_groups]

    def plan(self, seed: int) -> Sequence[Batch]:
        if self.settings.batch_size:
            return shuffled_batches(len(self.corpus.lengths), self.settings.batch_size, seed)
        return batches_by_length(self.corpus.lengths.numpy(), self.batch_words, seed)

    def split(self, batch: Batch) -> Sequence[Batch]:
        """Sentences drawn at random would be three quarters padding."""
        if len(batch) == 1 or not self.settings.batch_size:
            return [batch]
        parts = batches_by_length(self.corpus.lengths.numpy()[batch], MICRO_BATCH_WORDS)
        return [[batch[index] for index in part] for part in parts]

    def describe(self) -> str:
        lines = [f"{name}: {statistics}" for name, statistics in self.statistics.items()]
        lines.append(describe_balance(self.balance, "words", self.kinds))
        if self.settings.freeze:
            lines.append("T5 reads all of the sentences in the first step, so that step takes longest")
        return "\n".join(lines)

    def fingerprint_of(self, train: Sequence[object], valid: Sequence[object]) -> dict[str, Any]:
        vectors, t5 = self.lexicon.vectors, self.lexicon.t5
        return {
            "training_data": describe_data(train),
            "validation_data": describe_data(valid),
            "vectors": vectors is not None and digest([vectors.numpy().data]),
            **(t5.encoder.fingerprint() if t5 else {}),
            **self.settings.as_json(),
        }

    def card_metadata(self) -> dict[str, Any]:
        return {"library_name": "minnlp"} | (
            self.lexicon.t5.encoder.card_metadata() if self.lexicon.t5 else {}
        )

    def write_reports(self, folder: Path, report: Report | None) -> None:
        counts = {name: statistics._asdict() for name, statistics in self.statistics.items()}
        write_json(folder / "corpus.json", {"version": FORMAT_VERSION} | counts)
        write_balance(self.balance, folder, "words")
        if report:
            write_report(report, folder, report.classes)
            write_text(folder / "mistakes.txt", "".join(f"{mistake}\n" for mistake in report.mistakes))


def describe_data(sentences: Sequence[object]) -> str:
    return f"{len(sentences):,} sentences, SHA-256 {digest([ascii(sentences).encode()])}"


def targets_of(values: Tensor, rows: PaddedBatch) -> Tensor:
    """From a value for each word of the corpus to [batch, length], with the padding MISSING."""
    return values[rows.indices].where(rows.is_word, MISSING)


class TaggingTask(SentenceTask):
    def __init__(self, tagger: Tagger, train: list[Sentence], valid: list[Sentence]) -> None:
        super().__init__(tagger.lexicon, tagger.network, train, valid)
        self.tagger, self.network, self.train, self.valid = tagger, tagger.network, train, valid
        self.targets = as_tensor(number for each in train for number in tagger.tags.encode(each.tags))
        self.balance = dict(Counter(tag for each in train for tag in each.tags if tag != EMPTY).most_common())
        if not self.settings.chosen_by_loss:
            self.metric, self.higher_is_better = "f1" if tagger.tags.scheme else "accuracy", True
        if valid:
            self.valid_corpus = Corpus([each.words for each in valid], tagger.lexicon.vocabulary)
            self.valid_targets = as_tensor(n for each in valid for n in tagger.tags.encode(each.tags))

    def loss(self, batch: Batch) -> tuple[Tensor, int]:
        rows = self.corpus.rows(batch)
        targets = targets_of(self.targets, rows)
        loss = self.network.output.loss(self.network(self.corpus, rows), targets, rows.lengths)
        return loss, int((targets != MISSING).sum())

    def evaluate(self) -> dict[str, float]:
        if not self.valid:
            return {}
        batches = list(self.tagger.emissions(self.valid_corpus))
        if self.settings.calibrate and self.tagger.tags.scheme:
            self._calibrate(batches)
        loss = sum(
            float(self.network.output.loss(emissions, targets_of(self.valid_targets, rows), rows.lengths))
            for rows, emissions in batches
        )
        report = self.tagger.report(self.valid, self.tagger.decode(self.valid_corpus, batches))
        scores = {"loss": loss / report.classes.total, "accuracy": report.accuracy}
        return scores if report.f1 is None else scores | {"f1": report.f1}

    def _calibrate(self, batches: list[tuple[PaddedBatch, Tensor]]) -> None:
        """The penalty is part of the model's state, so a checkpoint keeps the one that suits its weights."""
        true, penalty = [sentence.tags for sentence in self.valid], self.network.output.outside_penalty

        def f1_with(value: float) -> float:
            penalty.fill_(value)
            return span_report(true, self.tagger.decode(self.valid_corpus, batches)).f1

        penalty.fill_(max(OUTSIDE_PENALTIES, key=f1_with))

    def fingerprint(self) -> dict[str, Any]:
        return self.fingerprint_of(*([(s.words, s.tags) for s in part] for part in (self.train, self.valid)))

    def save(self, folder: Path) -> None:
        predicted = self.tagger.tag(sentence.words for sentence in self.valid)
        self.write_reports(folder, self.tagger.report(self.valid, predicted) if self.valid else None)
        self.tagger.save(folder)

    def card(self) -> ModelCard:
        output = "a CRF" if self.network.output.is_crf else "a softmax"
        encoder = "T5" if self.lexicon.t5 else self.settings.encoder
        summary = (
            f"Gives each word one of {len(self.balance):,} tags, with a {encoder} encoder and "
            f"{output}. It was trained on {self.statistics['training']}."
        )
        usage = 'minnlp tagger predict THIS_FOLDER "Some text."'
        return ModelCard("Tagger", summary, "token-classification", usage, self.card_metadata())
