"""What a corpus holds, and how well it was tagged."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple, Protocol

from minnlp.data.tagged import Sentence
from minnlp.data.tagged.conll import EMPTY
from minnlp.metrics.classes import ClassReport, class_report, ratio
from minnlp.metrics.spans import SpanReport, span_report
from minnlp.tagging.vocabulary import Vocabulary, normalize

CONTEXT = 4  # words shown on each side of a mistake


class Statistics(NamedTuple):
    sentences: int
    words: int
    distinct_words: int
    longest_sentence: int
    unknown_words: int  # not in the training data as they are written
    words_with_vectors: int | None

    @classmethod
    def of(cls, sentences: Sequence[Sequence[str]], vocabulary: Vocabulary) -> "Statistics":
        words = [word for sentence in sentences for word in sentence]
        forms = list(set(words))
        normalized = normalize(forms, vocabulary.settings)
        covered = set(compress(forms, vocabulary.vector_rows(forms, normalized)))
        return cls(
            len(sentences),
            len(words),
            len(forms),
            max(map(len, sentences)),
            sum(word not in vocabulary.forms for word in words),
            sum(word in covered for word in words) if vocabulary.vectors else None,
        )

    def __str__(self) -> str:
        parts = [
            f"{self.sentences:,} sentences of {self.words / self.sentences:.1f} words "
            f"(longest {self.longest_sentence:,})",
            f"{self.words:,} words ({self.distinct_words:,} distinct)",
        ]
        if self.unknown_words:
            parts.append(f"{self.unknown_words / self.words:.1%} unknown")
        if self.words_with_vectors is not None:
            parts.append(f"{self.words_with_vectors / self.words:.1%} with a vector")
        return ", ".join(parts)


class Mistake(NamedTuple):
    line: int
    true: str
    predicted: str
    context: str

    def __str__(self) -> str:
        return f"line {self.line:<7} {self.true:12} taken for {self.predicted:12} {self.context}"


def mistakes_in(sentence: Sentence, predicted: Sequence[str], note: str = "") -> Iterator[Mistake]:
    words = sentence.words
    for at, (true, found) in enumerate(zip(sentence.tags, predicted, strict=True)):
        if true != found:
            context = [*words[max(at - CONTEXT, 0) : at], f"[{words[at]}]", *words[at + 1 : at + 1 + CONTEXT]]
            yield Mistake(sentence.lines[at], true, found, " ".join(context) + note)


class Report(Protocol):
    """A tagger's, or a role labeller's."""

    @property
    def classes(self) -> ClassReport: ...
    @property
    def mistakes(self) -> list[Mistake]: ...
    def as_json(self) -> dict[str, Any]: ...


@dataclass(frozen=True, repr=False)
class TagReport:
    classes: ClassReport
    sentence_accuracy: float  # the share of sentences with no mistake
    unknown_words: int
    unknown_accuracy: float | None
    spans: SpanReport | None
    mistakes: list[Mistake]

    @property
    def accuracy(self) -> float:
        return self.classes.accuracy

    @property
    def f1(self) -> float | None:
        return self.spans.f1 if self.spans else None

    def as_json(self) -> dict[str, Any]:
        names = ("accuracy", "sentence_accuracy", "unknown_accuracy", "unknown_words")
        scores = {name: getattr(self, name) for name in names} | {"words": self.classes.total}
        return scores | (self.spans.as_json() if self.spans else {}) | self.classes.as_json()

    def __str__(self) -> str:
        accuracy, table = str(self.classes).split("\n", 1)
        lines = [f"{self.spans}\n"] if self.spans else []
        lines += [
            f"{accuracy} on {self.classes.total:,} words",
            f"sentence accuracy {self.sentence_accuracy:.4f}",
        ]
        if self.unknown_words:
            lines.append(f"unknown-word accuracy {self.unknown_accuracy:.4f} on {self.unknown_words:,} words")
        return "\n".join([*lines, table])


def tag_report(
    sentences: Sequence[Sentence], predicted: Sequence[Sequence[str]], known: Container[str], has_spans: bool
) -> TagReport:
    """Words that have no true tag are not scored."""
    scored = [
        (word, true, found)
        for sentence, tags in zip(sentences, predicted, strict=True)
        for word, true, found in zip(sentence.words, sentence.tags, tags, strict=True)
        if true != EMPTY
    ]
    unknown = [true == found for word, true, found in scored if word not in known]
    mistakes = [
        [each for each in found if each.true != EMPTY] for found in map(mistakes_in, sentences, predicted)
    ]
    return TagReport(
        class_report([true for _, true, _ in scored], [found for _, _, found in scored]),
        ratio(mistakes.count([]), len(sentences)),
        len(unknown),
        sum(unknown) / len(unknown) if unknown else None,
        span_report([sentence.tags for sentence in sentences], predicted) if has_spans else None,
        [mistake for found in mistakes for mistake in found],
    )
