"""How well roles were labelled. A role is right if its predicate, its word and its label all are."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from minnlp.data.propositions import Predicate, RoleSentence
from minnlp.data.tagged import Sentence
from minnlp.data.tagged.conll import EMPTY
from minnlp.metrics.classes import ClassReport, ClassScores, class_report, class_scores
from minnlp.metrics.spans import Span, SpanReport, compare_spans
from minnlp.tagging.reports import Mistake, mistakes_in

VERB = "V"  # the predicate's own label, which is given and so not scored


@dataclass(frozen=True, repr=False)
class RoleReport:
    roles: SpanReport  # given the predicates
    predicates: ClassScores  # how well they are found when not given
    classes: ClassReport  # over the words that have a role, true or predicted
    mistakes: list[Mistake]

    @property
    def f1(self) -> float:
        return self.roles.f1

    def as_json(self) -> dict[str, Any]:
        return self.roles.as_json() | {"predicates": asdict(self.predicates)}

    def __str__(self) -> str:
        table = str(self.roles).partition("\n")[2]
        return (
            f"labelled F1 {self.f1:.4f}, given the predicates\n"
            f"finding the {self.predicates.support:,} predicates: F1 {self.predicates.f1:.4f}\n{table}"
        )


def role_report(
    sentences: Sequence[RoleSentence], labelled: Sequence[Sequence[Predicate]], found: Sequence[Sequence[int]]
) -> RoleReport:
    """`labelled` has our roles for each sentence's true predicates, and `found` our own predicates."""
    true, predicted = [], []
    mistakes: list[Mistake] = []
    for sentence, predicates in zip(sentences, labelled, strict=True):
        for right, ours in zip(sentence.predicates, predicates, strict=True):
            true.append(scored(right))
            predicted.append(scored(ours))
            note = f"  (for {sentence.words[right.index]})"
            mistakes += mistakes_in(Sentence(sentence.words, true[-1], sentence.lines), predicted[-1], note)
    pairs = [pair for both in zip(true, predicted, strict=True) for pair in zip(*both, strict=True)]
    pairs = [pair for pair in pairs if pair != (EMPTY, EMPTY)] or pairs
    return RoleReport(
        compare_spans(map(as_spans, true), map(as_spans, predicted)),
        predicate_scores(sentences, found),
        class_report([right for right, _ in pairs], [ours for _, ours in pairs]),
        mistakes,
    )


def scored(predicate: Predicate) -> list[str]:
    return [EMPTY if role == VERB else role for role in predicate.roles]


def as_spans(roles: list[str]) -> list[Span]:
    return [Span(role, index, index + 1) for index, role in enumerate(roles) if role != EMPTY]


def predicate_scores(sentences: Sequence[RoleSentence], found: Sequence[Sequence[int]]) -> ClassScores:
    true = {(row, each.index) for row, sentence in enumerate(sentences) for each in sentence.predicates}
    ours = {(row, index) for row, indices in enumerate(found) for index in indices}
    return class_scores(len(true & ours), len(ours), len(true))
