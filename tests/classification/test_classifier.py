import json
import random
import shutil

import numpy as np
import pytest
import torch

from minnlp.classification import Classifier, train_classifier
from minnlp.classification.bags_task import BagsTask
from minnlp.classification.calibration import best_temperature
from minnlp.errors import MinnlpError, UsageError
from minnlp.training.signals import TrainingInterrupted
from tests.classification.topics import FILLER, examples
from tests.training.toy import interrupt_loss

FEW_ROWS = {"batch_size": 20, "learning_rate": 0.03}
QUICK = {"default": {}, "textbook": FEW_ROWS, "linear": FEW_ROWS}


def train_quickly(preset, folder, pairs=None):
    return train_classifier(
        pairs or examples(240), folder, preset=preset, progress_bar=False, **QUICK[preset]
    )


@pytest.fixture(scope="module", params=QUICK)
def trained(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    return request.param, folder, train_quickly(request.param, folder)


def test_learns_from_rows_sorted_by_class(trained):
    _, folder, classifier = trained
    assert classifier.evaluate(examples(seed=1)).accuracy > 0.95
    assert json.loads((folder / "report.json").read_bytes())["accuracy"] > 0.95
    for picture in ("balance", "curves", "confusion"):
        assert (folder / f"{picture}.png").read_bytes().startswith(b"\x89PNG")


def test_a_prediction_does_not_depend_on_its_neighbours(trained):
    classifier, texts = trained[2], ["garlic soup", "", "zzz", "the bank", "profit"]
    together = classifier.probabilities(texts)
    np.testing.assert_allclose(together, np.vstack([classifier.probabilities([t]) for t in texts]), atol=1e-6)
    np.testing.assert_allclose(together.sum(axis=1), 1, atol=1e-6)
    assert classifier.predict(texts[0]) == ("food", pytest.approx(together[0].max()))
    assert classifier.predict([]) == []


def test_explains_with_the_telling_word(trained):
    assert trained[2].explain("We saw the STRIKER today")[0][0] == "striker"
    assert trained[2].explain("") == []
    texts = ["The oven and the garlic.", "", "A big loan again."]
    for together, alone in zip(trained[2].explain(texts), map(trained[2].explain, texts), strict=True):
        assert dict(together) == pytest.approx(dict(alone), abs=1e-5)


def test_the_callers_autocast_and_inference_mode_change_nothing(trained):
    classifier, text = trained[2], "We saw the striker today"
    expected = classifier.predict(text), classifier.explain(text)
    with torch.autocast("cpu"), torch.inference_mode():
        assert (classifier.predict(text), classifier.explain(text)) == expected


def test_resumes_to_the_same_model(trained, tmp_path, monkeypatch):
    preset, unbroken, _ = trained
    interrupt_loss(monkeypatch, BagsTask, 13)
    with pytest.raises(TrainingInterrupted):
        train_quickly(preset, tmp_path)
    with pytest.raises(MinnlpError, match="training data was"):
        train_quickly(preset, tmp_path, examples(240, seed=5))
    train_quickly(preset, tmp_path)
    for name in ("model.safetensors", "classifier.json"):
        assert (tmp_path / name).read_bytes() == (unbroken / name).read_bytes()


def test_a_damaged_or_newer_model_is_refused(trained, tmp_path):
    with pytest.raises(MinnlpError, match=r"has no classifier\.json"):
        Classifier.load(tmp_path)
    shutil.copy(trained[1] / "classifier.json", tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(MinnlpError, match="damaged"):
        Classifier.load(tmp_path)
    (tmp_path / "classifier.json").write_text('{"version": 2}')
    with pytest.raises(MinnlpError, match="version 2"):
        Classifier.load(tmp_path)


def test_a_hundred_unbalanced_classes_in_a_script_without_spaces(tmp_path):
    generator = random.Random(0)

    def text(label):
        characters = [chr(0x4E00 + 3 * label + generator.randrange(3)) for _ in range(4)]
        return "".join(generator.sample([*characters, *generator.choices("的是在了和有", k=6)], 10))

    pairs = [(text(label), label) for label in range(100) for _ in range(300 if label == 0 else 4)]
    classifier = train_classifier(pairs, tmp_path, progress_bar=False)
    assert classifier.evaluate([(text(label), label) for label in range(100)]).accuracy > 0.95


def test_two_rows_are_enough_and_a_name_stays_text(tmp_path):
    classifier = train_classifier([("good", r"$\nosuch{$"), ("bad", "否")], tmp_path, progress_bar=False)
    assert classifier.predict("bad").label == "否"
    assert not (tmp_path / "report.json").exists()


def test_a_rare_class_is_in_the_validation_report(tmp_path):
    train_classifier(examples(60)[:46], tmp_path, progress_bar=False)
    classes = json.loads((tmp_path / "report.json").read_bytes())["classes"]
    assert {name: scores["support"] for name, scores in classes.items()} == {
        "food": 2,
        "money": 1,
        "sport": 2,
    }


def test_the_temperature_is_recovered():
    torch.manual_seed(0)
    logits = 2 * torch.randn(4000, 5)
    targets = logits.softmax(dim=1).multinomial(1)[:, 0]
    assert best_temperature(logits / 3, targets) == pytest.approx(1 / 3, rel=0.1)


@pytest.mark.parametrize(
    "bad", [{"preset": "best"}, {"colour": 1}, {"hidden": 5}, {"holdout": 1}, {"epochs": 0}]
)
def test_bad_settings(tmp_path, bad):
    with pytest.raises(UsageError, match=next(iter(bad))):
        train_classifier(zip(FILLER, "ab" * 5, strict=True), tmp_path, **bad)


def test_ag_news(data, tmp_path):
    train_classifier(data / "ag_news" / "train_combined.csv.gz", tmp_path, progress_bar=False)
    report = json.loads((tmp_path / "report.json").read_bytes())
    assert list(report["classes"]) == ["World", "Sports", "Business", "Sci/Tech"]
    assert report["accuracy"] > 0.91
