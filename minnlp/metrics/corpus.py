"""What BLEU and chrF share: each line gives a row of counts, and a corpus is scored from their sum."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol, TypeVar

import numpy as np

from minnlp.errors import MinnlpError
from minnlp.metrics.pitfalls import warn_of_pitfalls

MAX_REFERENCES = 256
BATCH_CHARACTERS = 30_000  # small enough that a batch's arrays stay in the processor's cache

References = Iterable[str | Sequence[str]]  # one string, or one list of strings, per hypothesis
Line = Sequence[str]  # each system's hypothesis, then the references


@dataclass(frozen=True)
class Result:
    name: ClassVar[str]
    score: float  # 0 to 100
    signature: str  # the settings; two scores compare only if theirs are equal


AnyResult = TypeVar("AnyResult", bound=Result, covariant=True)


class Metric(Protocol[AnyResult]):
    def count(self, texts: Sequence[Sequence[str]]) -> np.ndarray:
        """The hypotheses, then each set of references -> [lines, counts]."""

    def result(self, counts: np.ndarray, references: str) -> AnyResult:
        """Score one row of counts. `references` is their number, for the signature."""


@dataclass(frozen=True)
class Counts:
    tables: list[np.ndarray]  # per metric: [systems, lines, counts]
    references: str  # how many a line has, or "var"


def score_corpus(metric: Metric[AnyResult], hypotheses: Iterable[str], references: References) -> AnyResult:
    return score_lines([metric], align([hypotheses], references))[0]


def score_lines(metrics: Sequence[Metric[AnyResult]], lines: Iterable[Line]) -> list[AnyResult]:
    """Score one system by several metrics, in one pass and in constant memory."""
    counts = count_lines(metrics, lines, systems=1, summed=True)
    return [
        metric.result(table[0, 0], counts.references)
        for metric, table in zip(metrics, counts.tables, strict=True)
    ]


def count_lines(metrics: Sequence[Metric], lines: Iterable[Line], systems: int, summed: bool) -> Counts:
    """Count batch by batch. With `summed`, the tables keep a single row: the sum of all lines."""
    parts: list[list[np.ndarray]] = [[] for _ in metrics]
    widths: set[int] = set()
    tokenizes = any(getattr(metric, "tokenize", "none") != "none" for metric in metrics)
    for batch in batches(warn_of_pitfalls(lines, systems, tokenizes)):
        widths.update(map(len, batch))
        if max(widths) - systems > MAX_REFERENCES:
            raise MinnlpError(f"a line has over {MAX_REFERENCES} references; give fewer")
        batch = [without_empty_references(line, systems) for line in batch]
        widths.update(map(len, batch))
        texts = transpose(batch)
        for metric, kept in zip(metrics, parts, strict=True):
            kept.append(np.stack([metric.count([text, *texts[systems:]]) for text in texts[:systems]]))
            if summed:
                kept[:] = [np.concatenate(kept, axis=1).sum(axis=1, keepdims=True)]
    if not widths:
        raise MinnlpError("nothing to score: give at least one hypothesis and its reference")
    references = str(max(widths) - systems) if len(widths) == 1 else "var"
    return Counts([np.concatenate(kept, axis=1) for kept in parts], references)


def without_empty_references(line: Line, systems: int) -> Line:
    """An empty reference is a missing one. As a text of length 0 it would cancel the brevity penalty."""
    present = list(filter(str.strip, line[systems:]))
    return [*line[:systems], *present] if present else line


def batches(lines: Iterable[Line]) -> Iterator[list[Line]]:
    batch, size = [], 0
    for line in lines:
        batch.append(line)
        size += len(line) + sum(map(len, line))
        if size >= BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def transpose(batch: list[Line]) -> list[list[str]]:
    """[line][text] -> [text][line]. A line short of references repeats its last, which changes no score."""
    return [[line[min(text, len(line) - 1)] for line in batch] for text in range(max(map(len, batch)))]


def align(systems: Sequence[Iterable[str]], references: References) -> Iterator[Line]:
    """Check the arguments that a Python caller gave, and put them side by side."""
    if any(isinstance(argument, str) for argument in (*systems, references)):
        raise MinnlpError("hypotheses and references are lists; put a single sentence in [brackets]")
    outputs, groups = [list(system) for system in systems], list(references)
    for hypotheses in outputs:
        if len(hypotheses) != len(groups):
            raise MinnlpError(
                f"the numbers of hypotheses ({len(hypotheses)}) and of references ({len(groups)}) differ; "
                "give one string, or one list of strings, per hypothesis"
            )
    for number, (*hypotheses, group) in enumerate(zip(*outputs, groups, strict=True), start=1):
        several = isinstance(group, Iterable) and not isinstance(group, str | bytes | dict)
        line = [*hypotheses, *(group if several else [group])]
        if len(line) == len(systems):
            raise MinnlpError(f"line {number}: no reference; give at least one")
        for text in line:
            if not isinstance(text, str):
                raise MinnlpError(f"line {number}: found {type(text).__name__}; give each text as a string")
        yield line
