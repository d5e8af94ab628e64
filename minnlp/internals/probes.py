"""Linear probes: how well a label can be read from each layer's activations."""

import random
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.nn import functional as F

from minnlp.errors import UsageError, require
from minnlp.internals.corpus import Activations, activations
from minnlp.internals.grid import Grid
from minnlp.internals.names import Globs, token_axes
from minnlp.internals.positions import is_collection, plain

if TYPE_CHECKING:
    from minnlp.api import Pipeline
ENCODER_STREAM = ("encoder.embedding", "encoder.*.after_feed_forward")
WIDEST, MOST_LABELS = 8192, 4096
WORDS_AT_ONCE = 512


class RidgeClassifier:
    """Least squares from standardised features to one-hot labels.

    The solution needs only a few sums over the data, so no activations are kept, and nothing is tuned.
    """

    def __init__(self, width: int, classes: int) -> None:
        require({f"a probe reads up to {WIDEST:,} features, not {width:,}": width <= WIDEST})
        self.gram = torch.zeros(width + 1, width + 1, dtype=torch.float64)  # the last feature is always 1
        self.by_class = torch.zeros(classes, width + 1, dtype=torch.float64)

    def add(self, features: Tensor, classes: Tensor) -> None:
        x = F.pad(features.double(), (0, 1), value=1)
        self.gram.addmm_(x.T, x)
        self.by_class.index_add_(0, classes, x)

    def solve(self, ridge: float) -> None:
        moments, by_class = self.gram / self.gram[-1, -1], self.by_class / self.gram[-1, -1]
        variances = moments.diagonal() - moments[-1].square()
        # A penalty in proportion to a feature's variance is the usual one on standardised features.
        penalty = ridge * variances.where(variances > 1e-12 * moments.diagonal(), 1)
        penalty[-1] = 0
        self.weights = torch.linalg.solve(moments + penalty.diag(), by_class.T)

    def predict(self, features: Tensor) -> Tensor:
        return (features.double() @ self.weights[:-1] + self.weights[-1]).argmax(1)


def linear_probe(
    t5: "Pipeline",
    prompts: Iterable[Any],
    labels: Iterable[Any],
    names: Globs = ENCODER_STREAM,
    *,
    held_out: float = 0.2,
    ridge: float = 0.01,
    seed: int = 0,
    targets: Iterable[Any] | None = None,
    **options: Any,
) -> Grid:
    """For each name, the accuracy of a linear classifier on prompts that it was not fitted to.

    The column `baseline` is the accuracy of always giving the commonest label of the other prompts.

    Args:
        t5: The model.
        prompts: As for `activations`. Give lists of words if the labels are for words that you have split.
        labels: For each prompt, a list with a label for each word, where None skips a word. Or one label
            for each prompt, which is read from the mean of its words.
        names: The default is the encoder's residual stream, below the first layer and above each.
        held_out: The share of the prompts that is kept for measuring.
        ridge: The strength of the L2 penalty on the weights of the standardised features.
        seed: Decides which prompts are held out.
        targets: As for `activations`. The labels are then for the targets' words.
        **options: `prefix`, `by` and `pool`, as for `activations`.
    """
    require({"give a list of prompts, and a list of labels": not isinstance(prompts, str)})
    prompts, labels = list(prompts), [plain(each) for each in labels]
    outputs = None if targets is None else list(targets)
    numbers = random.Random(seed).sample(range(len(prompts)), len(prompts))
    cut = round(held_out * len(prompts))
    fitting, testing = (
        count_labels(labels[n] for n in part if n < len(labels)) for part in (numbers[cut:], numbers[:cut])
    )
    classes = {label: place for place, label in enumerate(fitting + testing)}
    rules = {
        f"there are {len(prompts)} prompts but {len(labels)} labels": len(labels) == len(prompts),
        "give one target per prompt": outputs is None or len(outputs) == len(prompts),
        "held_out is between 0 and 1, and ridge is above 0": 0 < held_out < 1 and ridge > 0,
        "a probe needs two different labels to fit, and a held-out one": len(fitting) > 1 and bool(testing),
        f"a probe takes up to {MOST_LABELS:,} labels, not {len(classes):,}": len(classes) <= MOST_LABELS,
    }
    require(rules)

    def read(part: list[int]) -> Iterator[tuple[dict[str, Tensor], Tensor]]:
        """Features [words, width] by name and their classes, for some hundreds of words at a time."""
        own_targets = None if outputs is None else [outputs[n] for n in part]
        stream = activations(t5, (prompts[n] for n in part), names, own_targets, **options)
        rows: list[dict[str, Tensor]] = []
        found: list[Hashable] = []
        for number, sentence in zip(part, stream, strict=True):
            features, own_labels = labelled_features(sentence, labels[number], number)
            rows.append(features)
            found += own_labels
            if found and (len(found) >= WORDS_AT_ONCE or number == part[-1]):
                joined = {name: torch.cat([row[name] for row in rows]) for name in features}
                yield joined, torch.tensor([classes[label] for label in found])
                rows, found = [], []

    probes: dict[str, RidgeClassifier] = {}
    for features, answers in read(numbers[cut:]):
        probes = probes or {name: RidgeClassifier(x.shape[1], len(classes)) for name, x in features.items()}
        for name, probe in probes.items():
            probe.add(features[name], answers)
    for probe in probes.values():
        probe.solve(ridge)
    right = torch.zeros(len(probes))
    for features, answers in read(numbers[:cut]):
        right += torch.stack(
            [(each.predict(features[name]) == answers).sum() for name, each in probes.items()]
        )
    baseline = torch.full_like(right, testing[fitting.most_common(1)[0][0]])
    accuracies = torch.stack([right, baseline], dim=1) / testing.total()
    return Grid(accuracies, list(probes), ["probe", "baseline"], "accuracy on held-out prompts")


def count_labels(labels: Iterable[Any]) -> Counter[Hashable]:
    by_word = (each if is_collection(each) else [each] for each in labels)
    return Counter(label for each in by_word for label in each if label is not None)


def labelled_features(found: Activations, labels: Any, number: int) -> tuple[dict[str, Tensor], list[Any]]:
    """Features [labels, width] by name, and the labels."""
    features = {name: x.movedim(token_axes(name)[0], 0).flatten(1) for name, x in found.tensors.items()}
    if not is_collection(labels):
        require({f"prompt {number + 1} has a label but no words": bool(found.words) or labels is None})
        features, labels = {name: x.mean(0, keepdim=True) for name, x in features.items()}, [labels]
    elif len(labels) != len(found.words):
        raise UsageError(
            f"prompt {number + 1} has {len(labels)} labels for the {len(found.words)} words "
            f"{' | '.join(found.words)[:200]}; give it as a list of words"
        )
    kept = [place for place, label in enumerate(labels) if label is not None]
    return {name: x[kept] for name, x in features.items()}, [labels[place] for place in kept]
