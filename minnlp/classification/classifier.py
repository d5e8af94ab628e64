"""A trained classifier: its features, its network and its classes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np
import torch
from safetensors.numpy import load_file, save
from torch import Tensor, nn

from minnlp.classification.bags import CHUNK_CHARACTERS, chunks
from minnlp.classification.columns import Layout
from minnlp.classification.examples import AUTOMATIC, Examples, Source, read_examples
from minnlp.classification.labels import Classes
from minnlp.classification.network import Network, as_tensors, float32_on_one_thread
from minnlp.classification.ngrams import Ngrams
from minnlp.classification.t5_network import T5Head, T5Network
from minnlp.classification.words import WordCounts
from minnlp.data.files import atomic_path, make_folder, write_json
from minnlp.devices import choose_device
from minnlp.fast.precision import without_autocast
from minnlp.finetuning.encoder import TextEncoder, set_precision
from minnlp.metrics.classes import ClassReport, class_report
from minnlp.training.open_model_folder import stored_config

FORMAT_VERSION = 1
CONFIG, WEIGHTS = "classifier.json", "model.safetensors"
FEATURES: dict[str, type[Ngrams] | type[WordCounts]] = {"ngrams": Ngrams, "words": WordCounts}
WITH_T5 = "t5"  # a kind of its own, so that an older minnlp does not run the n-grams alone
T5_CHUNK_CHARACTERS = 500_000  # the more texts are sorted by length together, the less is padding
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
    t5: T5Network | None = None

    @property
    def device(self) -> torch.device:
        return self.network.bias.device

    def probabilities(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, classes], in the order of `classes.names`."""
        return np.concatenate([np.empty((0, len(self.classes)), np.float32), *self._probabilities(texts)])

    @overload
    def predict(self, texts: str) -> Prediction: ...  # type: ignore[overload-overlap]
    @overload
    def predict(self, texts: Iterable[str]) -> list[Prediction]: ...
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
    def explain(self, texts: str | Iterable[str], count: int = 5) -> Reasons | list[Reasons]:
        """The words that add most to the lead of the predicted class over the runner-up, in logits."""
        if isinstance(texts, str):
            return self.explain([texts], count)[0]
        return [
            strongest_words(each)[:count] for chunk in chunks(list(texts)) for each in self._reasons(chunk)
        ]

    @torch.inference_mode(False)  # which also turns gradients on
    @without_autocast()
    def _reasons(self, texts: Sequence[str]) -> list[Reasons]:
        """The networks are linear between their ReLUs' kinks, so value × gradient is an exact attribution."""
        bags = self.features.encode(texts)
        ids, values, offsets = as_tensors(bags, self.device)
        words, shares = zip(*self.t5.word_shares(texts), strict=True) if self.t5 else ((), ())
        inputs = [each.requires_grad_() for each in (values, *shares)]
        with float32_on_one_thread():
            logits = self.network(ids, values, offsets)
            if self.t5:
                vectors = self.t5.head.mean + torch.stack([each.sum(dim=0) for each in shares])
                logits = self.t5.head(vectors, logits)
            first, second = logits.topk(2).values.T
            gradients = torch.autograd.grad((first - second).sum(), inputs)
        of_features, *of_words = (
            (each.detach() * gradient).cpu().numpy() for each, gradient in zip(inputs, gradients, strict=True)
        )
        reasons = [
            [(names.get(id, ""), score) for id, score in zip(ids.tolist(), scores.tolist(), strict=True)]
            for (ids, scores), names in zip(
                bags._replace(values=of_features).unstack(), self.features.names(texts), strict=True
            )
        ]
        for text, scores in enumerate(of_words):
            reasons[text] += zip(words[text], scores.sum(axis=1).tolist(), strict=True)
        return reasons

    def evaluate(self, data: Source | Examples, layout: Layout = AUTOMATIC) -> ClassReport:
        """The accuracy, each class's scores and the confusion matrix, on a file or on (text, label) pairs."""
        examples = data if isinstance(data, Examples) else read_examples(data, layout, self.layout)
        true = [self.classes.names[number] for number in self.classes.targets(examples).tolist()]
        return class_report(true, [label for label, _ in self.predict(examples.texts)], self.classes.names)

    @torch.no_grad()
    def logits(self, texts: Sequence[str]) -> Tensor:
        """[texts, classes] on the CPU, before calibration."""
        return torch.cat([torch.empty(0, len(self.classes)), *map(self._logits, self._chunks(texts))])

    @torch.no_grad()
    def _probabilities(self, texts: Iterable[str]) -> Iterator[np.ndarray]:
        for chunk in self._chunks([texts] if isinstance(texts, str) else list(texts)):
            yield (self._logits(chunk) / self.temperature).softmax(dim=1).numpy()

    def _chunks(self, texts: Sequence[str]) -> Iterator[Sequence[str]]:
        return chunks(texts, T5_CHUNK_CHARACTERS if self.t5 else CHUNK_CHARACTERS)

    @without_autocast()
    def _logits(self, texts: Sequence[str]) -> Tensor:
        with float32_on_one_thread():
            logits = self.network(*as_tensors(self.features.encode(texts), self.device))
        return (self.t5.head(self.t5.vectors(texts), logits) if self.t5 else logits).cpu()

    def save(self, folder: str | Path) -> None:
        """Write the whole model, with its preprocessing, into a folder."""
        folder, state = Path(folder), self.features.state()
        arrays = weights_as_arrays("network.", self.network)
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
        if self.t5:
            self.t5.encoder.save(folder)
            arrays |= weights_as_arrays("t5_head.", self.t5.head)
            config |= {"kind": WITH_T5, "t5_hidden": self.t5.head.network.hidden}
        with atomic_path(folder / WEIGHTS) as scratch:
            scratch.write_bytes(save(arrays))
        write_json(folder / CONFIG, config)

    @classmethod
    def load(
        cls, folder: str | Path, device: str | torch.device | None = None, precision: str = "fp32"
    ) -> "Classifier":
        """Open a folder that training or `save` wrote.

        Without a `device`, a model with T5 takes a GPU if there is one, and any other the CPU. `precision`
        is T5's, as in `minnlp.load`.
        """
        folder = Path(folder)
        with stored_config(folder / CONFIG, FORMAT_VERSION, "classifier") as config:
            arrays = load_file(folder / WEIGHTS)
            has_t5 = config["kind"] == WITH_T5
            kind = Ngrams if has_t5 else FEATURES[config["kind"]]
            features = kind(**config["features"], **with_prefix("features.", arrays))
            classes, t5 = Classes(**config["classes"]), None
            encoder = TextEncoder.load_saved(folder) if has_t5 else None
            with torch.device("meta"):
                network = Network(len(features), len(classes), config["hidden"])
                if encoder:
                    t5 = T5Network(encoder, T5Head(encoder.width, len(classes), config["t5_hidden"]))
            load_weights(network, with_prefix("network.", arrays))
            if t5:
                load_weights(t5.head, with_prefix("t5_head.", arrays))
            layout = Layout(**config["layout"] | {"text": tuple(config["layout"]["text"])})
            words = [*classes.labels, *classes.names, *layout.text, layout.label or ""]
            if len(classes.names) != len(classes) or not all(isinstance(word, str) for word in words):
                raise ValueError("its classes or columns are not lists of names")
            temperature = float(config["temperature"])
        device = device_for(has_t5, device)
        if t5:
            t5.to(device)
        set_precision(encoder, precision, folder)
        return cls(features, network.to(device), classes, layout, temperature, t5)


def device_for(has_t5: bool, name: str | torch.device | None) -> torch.device:
    """A bag of features takes a CPU less time than a GPU needs to start."""
    return choose_device(name if has_t5 or name else "cpu")


def strongest_words(reasons: Reasons) -> Reasons:
    """A word, its stem and its state in T5 have one name, so their attributions add up."""
    totals: dict[str, float] = defaultdict(float)
    for name, score in reasons:
        if name:
            totals[name] += score
    return sorted((total for total in totals.items() if total[1] > 0), key=lambda total: -total[1])


def weights_as_arrays(prefix: str, module: nn.Module) -> dict[str, np.ndarray]:
    return {prefix + name: tensor.cpu().numpy() for name, tensor in module.state_dict().items()}


def load_weights(module: nn.Module, arrays: dict[str, np.ndarray]) -> None:
    module.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()}, assign=True)
    module.eval().requires_grad_(False)


def with_prefix(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
