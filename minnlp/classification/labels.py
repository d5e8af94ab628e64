"""The classes: their labels in the files, their names, and their numbers in the network."""

import re
import warnings
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from minnlp.classification.examples import Examples
from minnlp.data.tables.rows import fold
from minnlp.data.text import read_lines
from minnlp.errors import MinnlpError, MinnlpWarning

MAX_CLASSES = 2000
WHOLE_NUMBER = re.compile(r"([0-9]{1,18})(?:[.,]0+)?(?:[eE]\+0+)?")


@dataclass(frozen=True)
class Classes:
    labels: list[str]  # as the training file spells them
    names: list[str]  # from classes.txt; otherwise the labels

    @classmethod
    def of(cls, examples: Examples) -> "Classes":
        labels = sorted(distinct_labels(examples), key=in_natural_order)
        if len(labels) == 1:
            raise MinnlpError(
                f"{examples.name}: every row has the label {labels[0]!r}; add rows of another class"
            )
        if len(labels) > MAX_CLASSES:
            raise MinnlpError(
                f"{examples.name}: {len(labels):,} classes are over the limit of {MAX_CLASSES:,}; "
                "check that --label names the right column"
            )
        warn_of_lone_labels(examples, labels)
        listing = Path(examples.first_places[labels[0]].file).with_name("classes.txt")
        is_numbered = all(map(is_number, labels)) and Path(examples.first_places[labels[0]].file).is_file()
        return cls(labels, read_names(listing, labels) if is_numbered and listing.is_file() else labels)

    def __len__(self) -> int:
        return len(self.labels)

    def targets(self, examples: Examples) -> np.ndarray:
        """Each example's class number. A file may give a class by its label or by its name."""
        known = {
            key_of(word): number for words in (self.names, self.labels) for number, word in enumerate(words)
        }
        for label, place in examples.first_places.items():
            if key_of(label) not in known:
                listed = ", ".join(map(repr, self.labels[:10])) + (", ..." if len(self) > 10 else "")
                raise MinnlpError(
                    f"{place}: the class {label!r} is not in the training data, which has {listed}; "
                    "correct the label, or train with rows of that class"
                )
        numbers = {label: known[key_of(label)] for label in examples.first_places}
        return np.array([numbers[label] for label in examples.labels], np.int64)


def distinct_labels(examples: Examples) -> list[str]:
    """Labels that have the same key are one class, under the commonest spelling."""
    spellings: dict[str, str] = {}
    merged = []
    for label, _ in Counter(examples.labels).most_common():
        if (usual := spellings.setdefault(key_of(label), label)) != label:
            merged.append(f"{examples.first_places[label]}: the label {label!r} is read as {usual!r}")
    if merged:
        warnings.warn(f"{merged[0]} (spellings merged: {len(merged):,})", MinnlpWarning, stacklevel=2)
    return list(spellings.values())


def warn_of_lone_labels(examples: Examples, labels: list[str]) -> None:
    """A class of one row is more often a slip, a NaN or a header than a class."""
    counts: Counter[str] = Counter()
    for label, count in Counter(examples.labels).items():
        counts[key_of(label)] += count
    lone = [label for label in labels if counts[key_of(label)] == 1]
    if lone and len(examples.labels) > len(labels):
        warnings.warn(
            f"{examples.first_places[lone[0]]}: no other row has the label {lone[0]!r} "
            f"(labels like it: {len(lone):,}); it is kept as a class, so check that it is one",
            MinnlpWarning,
            stacklevel=2,
        )


def key_of(label: str) -> str:
    """A label as it is compared: in any letter case, and with 3, 3.0 and 3e+00 the same."""
    whole_number = WHOLE_NUMBER.fullmatch(label)
    return whole_number[1] if whole_number else fold(label)


def is_number(label: str) -> bool:
    return bool(WHOLE_NUMBER.fullmatch(label))


def in_natural_order(label: str) -> tuple[int, int, str]:
    return (0, int(key_of(label)), label) if is_number(label) else (1, 0, key_of(label))


def read_names(path: Path, labels: list[str]) -> list[str]:
    """Line n names class n. Classes count from 0 or from 1, which the first or the last class gives away."""
    names = [" ".join(line.split()) for line in read_lines(path) if line.strip()]
    numbers = [int(key_of(label)) for label in labels]
    from_zero, from_one = numbers[0] == 0, numbers[-1] == len(names)
    if from_zero != from_one and numbers[-1] <= len(names):
        chosen = [names[number - from_one] for number in numbers]
        if len(set(map(fold, chosen))) == len(labels):
            return chosen
    warnings.warn(
        f"{path}: its {len(names)} names do not match the labels {labels[0]} to {labels[-1]}, so the classes "
        "keep their numbers; give one name on each line for each class",
        MinnlpWarning,
        stacklevel=2,
    )
    return labels
