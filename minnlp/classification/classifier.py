"""A trained classifier: its features, its network and its classes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np
import torch
from safetensors.numpy import load_file, save

from minnlp.classification.bags import Bags, chunks
from minnlp.classification.columns import Layout
from minnlp.classification.examples import AUTOMATIC, Examples, Source, read_examples
from minnlp.classification.labels import Classes
from minnlp.classification.network import Network, float32_on_one_thread
from minnlp.classification.ngrams import Ngrams
from minnlp.classification.words import WordCounts
from minnlp.data.files import atomic_path, make_folder, write_json
from minnlp.metrics.classes import ClassReport, class_report
from minnlp.training.open_model_folder import stored_config

FORMAT_VERSION = 1
CONFIG, WEIGHTS = "classifier.json", "model.safetensors"
FEATURES: dict[str, type[Ngrams] | type[WordCounts]] = {"ngrams": Ngrams, "words": WordCounts}
Reasons = list[tuple[str, float]]  # words, and their attributions in logits


class Prediction(NamedTuple):
    label: str
    probability: float


@dataclass(repr=False)
class Classifier:
    """A trained text classifier. `train_classifier` returns one, and `Classifier.load` opens its folder."""

    features: Ngrams | WordCounts
    network: Network
    classes: Classes
    layout: Layout = AUTOMATIC  # of the training file
    temperature: float = 1.0

    @float32_on_one_thread()
    def probabilities(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, classes], in the order of `classes.names`."""
        return np.concatenate([np.empty((0, len(self.classes)), np.float32), *self._probabilities(texts)])

    @overload
    def predict(self, texts: str) -> Prediction: ...  # type: ignore[overload-overlap]
    @overload
    def predict(self, texts: Iterable[str]) -> list[Prediction]: ...
    @float32_on_one_thread()
    def predict(self, texts: str | Iterable[str]) -> Prediction | list[Prediction]:
        """The likeliest class and its probability, for one text or for each of several."""
        if isinstance(texts, str):
            return self.predict([texts])[0]
        names = np.array(self.classes.names, object)
        predictions: list[Prediction] = []
        for rows in self._probabilities(texts):
            best = rows.argmax(axis=1)
            predictions += map(Prediction, names[best].tolist(), rows[np.arange(len(rows)), best].tolist())
        return predictions

    @overload
    def explain(self, texts: str, count: int = 5) -> Reasons: ...  # type: ignore[overload-overlap]
    @overload
    def explain(self, texts: Iterable[str], count: int = 5) -> list[Reasons]: ...
    @float32_on_one_thread()
    def explain(self, texts: str | Iterable[str], count: int = 5) -> Reasons | list[Reasons]:
        """The words that add most to the lead of the predicted class over the runner-up, in logits."""
        if isinstance(texts, str):
            return self.explain([texts], count)[0]
        return [
            strongest_words(ids.tolist(), scores.tolist(), names)[:count]
            for chunk in chunks(list(texts))
            for (ids, scores), names in zip(
                self._attributions(chunk).unstack(), self.features.names(chunk), strict=True
            )
        ]

    @torch.inference_mode(False)  # which also turns gradients on
    def _attributions(self, texts: Sequence[str]) -> Bags:
        """The network is linear between its ReLUs' kinks, so value × gradient is an exact attribution."""
        bags = self.features.encode(texts)
        ids, values, offsets = map(torch.from_numpy, bags)
        first, second = self.network(ids, values.requires_grad_(), offsets).topk(2).values.T
        (gradient,) = torch.autograd.grad((first - second).sum(), values)
        return bags._replace(values=bags.values * gradient.numpy())

    def evaluate(self, data: Source | Examples, layout: Layout = AUTOMATIC) -> ClassReport:
        """The accuracy, each class's scores and the confusion matrix, on a file or on (text, label) pairs."""
        examples = data if isinstance(data, Examples) else read_examples(data, layout, self.layout)
        true = [self.classes.names[number] for number in self.classes.targets(examples).tolist()]
        return class_report(true, [label for label, _ in self.predict(examples.texts)], self.classes.names)

    @torch.no_grad()
    def _probabilities(self, texts: Iterable[str]) -> Iterator[np.ndarray]:
        texts = [texts] if isinstance(texts, str) else list(texts)
        for chunk in chunks(texts):
            logits = self.network(*map(torch.from_numpy, self.features.encode(chunk)))
            yield (logits / self.temperature).softmax(dim=1).numpy()

    def save(self, folder: str | Path) -> None:
        """Write the whole model, with its preprocessing, into a folder."""
        folder, state = Path(folder), self.features.state()
        arrays = {f"network.{name}": tensor.numpy() for name, tensor in self.network.state_dict().items()}
        arrays |= {
            f"features.{name}": value for name, value in state.items() if isinstance(value, np.ndarray)
        }
        config = {
            "version": FORMAT_VERSION,
            "classes": asdict(self.classes),
            "layout": asdict(self.layout),
            "hidden": self.network.hidden,
            "temperature": self.temperature,
            "kind": next(name for name, kind in FEATURES.items() if isinstance(self.features, kind)),
            "features": {name: value for name, value in state.items() if not isinstance(value, np.ndarray)},
        }
        make_folder(folder)
        with atomic_path(folder / WEIGHTS) as scratch:
            scratch.write_bytes(save(arrays))
        write_json(folder / CONFIG, config)

    @classmethod
    def load(cls, folder: str | Path) -> "Classifier":
        """Open a folder that training or `save` wrote."""
        folder = Path(folder)
        with stored_config(folder / CONFIG, FORMAT_VERSION, "classifier") as config:
            arrays = load_file(folder / WEIGHTS)
            features = FEATURES[config["kind"]](**config["features"], **with_prefix("features.", arrays))
            classes = Classes(**config["classes"])
            with torch.device("meta"):
                network = Network(len(features), len(classes), config["hidden"])
            weights = {
                name: torch.from_numpy(array) for name, array in with_prefix("network.", arrays).items()
            }
            network.load_state_dict(weights, assign=True)
            layout = Layout(**config["layout"] | {"text": tuple(config["layout"]["text"])})
            words = [*classes.labels, *classes.names, *layout.text, layout.label or ""]
            if len(classes.names) != len(classes) or not all(isinstance(word, str) for word in words):
                raise ValueError("its classes or columns are not lists of names")
            return cls(
                features, network.eval().requires_grad_(False), classes, layout, float(config["temperature"])
            )


def strongest_words(ids: list[int], scores: list[float], names: dict[int, str]) -> Reasons:
    """A word and its stem are two features with one name, so their attributions add up."""
    totals: dict[str, float] = defaultdict(float)
    for feature, score in zip(ids, scores, strict=True):
        if feature in names:
            totals[names[feature]] += score
    return sorted((total for total in totals.items() if total[1] > 0), key=lambda total: -total[1])


def with_prefix(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
