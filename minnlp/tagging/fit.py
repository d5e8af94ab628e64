"""From tagged sentences to a saved tagger."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import compress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch

from minnlp.data.propositions import RoleSentence
from minnlp.data.tagged import Sentence, read_tagged
from minnlp.data.tagged.conll import EMPTY
from minnlp.devices import choose_device, has_bf16
from minnlp.errors import MinnlpError, MinnlpWarning, UsageError, require
from minnlp.metrics.spans import OUTSIDE, SPAN_TAG, span_scheme
from minnlp.tagging.columns import TrainingFormat
from minnlp.tagging.examples import MAX_TRAINING_WORDS, Source, from_pairs, refuse_long_sentences, well_tagged
from minnlp.tagging.lexicon import Lexicon
from minnlp.tagging.settings import FROZEN_T5, PRESETS, TaggerSettings
from minnlp.tagging.tagger import Tagger
from minnlp.tagging.tags import TagSet
from minnlp.tagging.task import SentenceTask, TaggingTask
from minnlp.training.folder import check_output_folder
from minnlp.training.holdout import held_out
from minnlp.training.presets import choose_preset
from minnlp.training.trainer import device_of, train

MAX_TAGS, MAX_PATH_TAGS = 2000, 500  # choosing a path takes time in the square of the tags
FEW_VECTORS = 0.5

S = TypeVar("S", Sentence, RoleSentence)


def train_tagger(
    data: Source,
    output: str | Path,
    *,
    valid: Source | None = None,
    vectors: str | Path | None = None,
    word: str | None = None,
    tag: str | None = None,
    format: str | None = None,
    preset: str = "default",
    model: str | Path | None = None,
    device: str | torch.device | None = None,
    log: Callable[[str], None] = lambda _: None,
    **changes: Any,
) -> Tagger:
    """Train a tagger into the folder `output`, or resume the run that it holds.

    `data` and `valid` are files' names, or sentences as lists of (word, tag) pairs. Without `valid`, some
    sentences are held out. `vectors` is a file of pretrained word vectors. `word` and `tag` name a file's
    columns. `model` is the name or folder of the T5 that the preset "t5" starts from, t5-small by default.
    Without a `device`, it trains on a GPU if there is one. `log`, such as `print`, is told what the data
    holds and how the run ended. Other keywords change the preset, as in `epochs=10` or `freeze=True`: they
    are the fields of `TaggerSettings` and of `TrainingSettings`.
    """
    presets = PRESETS | {"t5": FROZEN_T5} if changes.get("freeze") else PRESETS
    settings = choose_preset(presets, preset, changes, train_tagger)
    check_output_folder(output)
    device = choose_device(device)
    name, sentences, origin = read_training(data, word, tag, format)
    counts = Counter(tag for sentence in sentences for tag in sentence.tags if tag != EMPTY)
    sentences = well_tagged(sentences, name, scheme_of(counts))
    tags = TagSet.of(counts)
    if preset == "default" and tags.scheme and are_mostly_outside(sentences):
        log("most words lie outside the spans, so the default is the preset entities")
        settings = choose_preset(PRESETS, "entities", changes)
    refuse_many_tags(tags, name, settings)
    training, validation = split_off_validation(sentences, name, valid is None, settings)
    lexicon = Lexicon.learn((sentence.words for sentence in training), vectors, settings, model)
    torch.manual_seed(settings.training.seed)
    tagger = Tagger(lexicon, tags, origin, device)
    if valid is not None:
        validation = tagger.read_gold(valid, format=format)
    check_and_train(TaggingTask(tagger, training, validation), output, log)
    return Tagger.load(output, device)


def check_and_train(task: SentenceTask, output: str | Path, log: Callable[[str], None]) -> None:
    device = device_of(task.model)
    if task.settings.training.precision == "bf16" and device.type == "cpu" and not has_bf16(device):
        raise UsageError("this CPU has no bf16; use --precision fp32")  # torch cannot emulate it in an LSTM
    log(task.describe())
    counts = task.statistics["training"]
    if counts.words_with_vectors is not None and counts.words_with_vectors < FEW_VECTORS * counts.words:
        share = counts.words_with_vectors / counts.words
        message = f"only {share:.0%} of the training words have a vector; are the vectors in their language?"
        warnings.warn(message, MinnlpWarning, stacklevel=2)
    log(train(task, task.settings.training, output).describe(output))


def read_training(
    data: Source, word: str | None, tag: str | None, format: str | None
) -> tuple[str, list[Sentence], TrainingFormat]:
    if not isinstance(data, str | Path):
        require({"word and tag name columns, which only a file has": not (word or tag)})
        return "the data", from_pairs(data), TrainingFormat()
    file = read_tagged(data, word, tag, format)
    if all(set(sentence.words) == {EMPTY} for sentence in file.sentences):
        raise MinnlpError(f"{file.name}: its column of words is blank; choose another with --word")
    return file.name, file.sentences, TrainingFormat.of(file)


def scheme_of(counts: Counter[str]) -> str | None:
    """A few mistyped tags among spans are to be reported, not to turn the rest into plain tags."""
    marks = [tag for tag in counts if SPAN_TAG.fullmatch(tag)]
    typed = sum(counts[tag] for tag in marks if "-" in tag)
    others = counts.total() - sum(counts[tag] for tag in marks)
    return span_scheme(marks if typed > 10 * others else counts)


def are_mostly_outside(sentences: list[Sentence]) -> bool:
    return 2 * sum(each.tags.count(OUTSIDE) for each in sentences) > sum(len(each.tags) for each in sentences)


def refuse_many_tags(tags: TagSet, name: str, settings: TaggerSettings) -> None:
    limit = MAX_PATH_TAGS if tags.scheme or settings.crf else MAX_TAGS
    if len(tags.names) > limit:
        raise MinnlpError(
            f"{name}: needs {len(tags.names):,} tags, over the limit of {limit:,}; "
            "merge some, or choose another column with --tag"
        )


def split_off_validation(
    sentences: Sequence[S], name: str, hold_out: bool, settings: TaggerSettings
) -> tuple[list[S], list[S]]:
    """The sentences to train on, and those held out."""
    refuse_long_sentences(sentences, name, MAX_TRAINING_WORDS)
    share = settings.holdout if hold_out else 0
    is_held = held_out(np.zeros(len(sentences)), share, settings.max_holdout, settings.training.seed)
    return list(compress(sentences, ~is_held)), list(compress(sentences, is_held))
