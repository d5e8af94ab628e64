import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional as F

from minnlp.classification import Classifier, task, train_classifier
from minnlp.classification.hard_rows import out_of_fold_logits, sample_hard_rows
from minnlp.classification.labels import Classes
from minnlp.classification.settings import T5
from minnlp.classification.t5_task import T5Task
from minnlp.classification.task import Split
from minnlp.cli.main import main
from minnlp.errors import MinnlpError, UsageError
from minnlp.fast.precision import has_kernel
from minnlp.finetuning import encoder
from minnlp.training import callbacks, reports
from minnlp.training.signals import TrainingInterrupted
from tests.classification.topics import examples, write_csv
from tests.cli.conftest import save_tiny_t5
from tests.training.toy import interrupt_loss

WEIGHT_FILES = ("model.safetensors", "encoder/model.safetensors")
QUICK = {"preset": "t5", "max_steps": 6, "hidden": 8, "holdout": 0.3, "max_rows": 50, "progress_bar": False}


@pytest.fixture(scope="module", autouse=True)
def no_pictures():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(callbacks, "plot_curves", lambda *_: None)
        patch.setattr(reports, "plot_confusion", lambda *_: None)
        patch.setattr(task, "write_balance", lambda *_: None)
        yield


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    save_tiny_t5(folder, [text for text, _ in examples()])
    return folder


@pytest.fixture(scope="module", params=[False, True], ids=["tuned", "frozen"])
def trained(request, tiny, tmp_path_factory):
    """The T5 that it started from is gone."""
    start = shutil.copytree(tiny, tmp_path_factory.mktemp("start"), dirs_exist_ok=True)
    folder = tmp_path_factory.mktemp("model")
    train_classifier(examples(), folder, model=start, freeze=request.param, device="cpu", **QUICK)
    shutil.rmtree(start)
    return request.param, folder, Classifier.load(folder, "cpu")


def test_the_saved_model_is_the_one_that_was_validated(trained, tiny, tmp_path):
    freeze, folder, classifier = trained
    before, after = load_file(tiny / "model.safetensors"), load_file(folder / "encoder/model.safetensors")
    changed = {name for name in after if not torch.equal(before[name], after[name])}
    assert changed == (set() if freeze else after.keys() - {"shared.weight"})
    assert classifier.temperature != 1

    valid = examples(12, seed=1)
    again = train_classifier(examples(9), tmp_path, valid=valid, model=tiny, freeze=freeze, **QUICK)
    targets = torch.tensor([again.classes.names.index(label) for _, label in valid])
    loss = F.cross_entropy(again.logits([text for text, _ in valid]), targets).item()
    assert json.loads((tmp_path / "metrics.json").read_bytes())["scores"]["loss"] == pytest.approx(loss, 1e-4)


def test_t5_learns_what_the_ngrams_cannot_see(tiny, tmp_path):
    pairs = [("the soup.", "joined"), ("the soup .", "spaced")] * 4
    options = {"max_steps": 30, "holdout": 0, "learning_rate": 0.02}
    classifier = train_classifier(pairs, tmp_path, model=tiny, **QUICK | options)
    assert [each.label for each in classifier.predict(["the soup.", "the soup ."])] == ["joined", "spaced"]


def test_a_prediction_depends_on_the_whole_text_and_on_no_other(trained):
    classifier, long = trained[2], "the bank said " * 150
    texts = ["garlic soup", "", "γάτα", long + "zzz", long + "new"]
    together = classifier.probabilities(texts)
    np.testing.assert_allclose(together, np.vstack([classifier.probabilities([t]) for t in texts]), atol=1e-5)
    assert not torch.equal(*classifier.t5.vectors(texts[-2:]))
    with torch.autocast("cpu"), torch.inference_mode():
        np.testing.assert_array_equal(classifier.probabilities(texts), together)
        assert classifier.explain("We saw the STRIKER, today")[0][0] == "striker"
    assert classifier.predict([]) == classifier.explain("") == []


@pytest.mark.skipif(not has_kernel("int8", torch.device("cpu")), reason="this CPU has no int8 kernel")
def test_int8_is_near_and_not_equal(trained):
    texts = [text for text, _ in examples(9)]
    lossy = Classifier.load(trained[1], "cpu", precision="int8")
    assert 0 < (lossy.logits(texts) - trained[2].logits(texts)).abs().max() < 0.05


def test_the_words_shares_add_up_to_the_texts_vector(trained):
    t5, texts = trained[2].t5, ["We saw the striker, (today).", "", "soup " * 300]
    words, shares = zip(*t5.word_shares(texts), strict=True)
    assert words[0][1:] == ["saw", "the", "striker", "today", ""]
    sums = torch.stack([each.sum(0) for each in shares])
    torch.testing.assert_close(t5.head.mean + sums, t5.vectors(texts), atol=1e-5, rtol=1e-4)


def test_resumes_to_the_same_model(trained, tiny, tmp_path, monkeypatch):
    freeze, unbroken, _ = trained
    options = {"model": tiny, "freeze": freeze, "device": "cpu", **QUICK}
    interrupt_loss(monkeypatch, T5Task, 3)
    with pytest.raises(TrainingInterrupted):
        train_classifier(examples(), tmp_path, **options)
    if not freeze:
        with pytest.raises(MinnlpError, match="starting weights was"):
            train_classifier(examples(), tmp_path, **options | {"model": unbroken / "encoder"})
    train_classifier(examples(), tmp_path, **options)
    for name in WEIGHT_FILES:
        assert (tmp_path / name).read_bytes() == (unbroken / name).read_bytes()


def test_two_processes_and_micro_batches_equal_one_batch(tiny, tmp_path, monkeypatch):
    table = write_csv(tmp_path / "a.csv", examples(9))
    flags = "--preset t5 --holdout 0 --dropout 0 --epochs 1 --optimizer sgd --precision fp32 --device cpu -q"
    command = ["classifier", "train", table, "--model", tiny, *flags.split(), "--encoder-rate", 0.5, "-o"]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--master-addr=127.0.0.1", "--master-port=29655", "-m", "minnlp"]
    subprocess.run([*launcher, *map(str, command), tmp_path / "two"], check=True, timeout=400)
    assert main([*map(str, command), str(tmp_path / "one")]) == 0
    monkeypatch.setattr(encoder, "CPU_TOKENS", 50)
    assert main([*map(str, command), str(tmp_path / "parts")]) == 0
    for other in ("two", "parts"):
        for name in WEIGHT_FILES:
            torch.testing.assert_close(load_file(tmp_path / other / name), load_file(tmp_path / "one" / name))


def test_out_of_fold_logits_cannot_remember_a_row():
    rows = Split([f"word{number} the" for number in range(40)], np.arange(40) % 2)
    classes = Classes(["a", "b"], ["a", "b"])
    right = out_of_fold_logits(rows, classes, T5).argmax(1).numpy() == rows.targets
    assert right.mean() < 0.7


def test_the_offsets_undo_the_bias_of_sampling_hard_rows():
    torch.manual_seed(0)
    logits = 3 * torch.randn(40_000, 3)
    targets = logits.softmax(1).multinomial(1)[:, 0]
    is_chosen, offsets = sample_hard_rows(logits, targets.numpy(), 8000, seed=0)
    logits, targets = logits[is_chosen], targets[is_chosen]
    best, accuracy = logits.argmax(1), (logits.argmax(1) == targets).float().mean().item()

    def expected_accuracy(scores):
        return scores.softmax(1)[torch.arange(8000), best].mean().item()

    assert expected_accuracy(logits + offsets) == pytest.approx(accuracy, abs=0.02)
    assert expected_accuracy(logits) > accuracy + 0.2


def test_what_t5_cannot_do_is_refused_before_training(tiny, tmp_path):
    with pytest.raises(MinnlpError, match=r"cannot spell 100% .* default preset"):
        train_classifier([("γάτα", "a"), ("σκύλος", "b")], tmp_path, model=tiny, preset="t5")
    for option in ({"model": tiny}, {"freeze": True}, {"max_rows": 5}):
        with pytest.raises(UsageError, match="--preset t5"):
            train_classifier(examples(), tmp_path, **option)
    assert not any(tmp_path.iterdir())


@pytest.mark.gpu
@pytest.mark.parametrize("preset", ["default", "textbook", "t5"])
def test_a_model_from_a_gpu_predicts_the_same_on_a_cpu(preset, tiny, tmp_path):
    model, texts = tiny if preset == "t5" else None, ["garlic soup", "the bank"]
    on_gpu = train_classifier(examples(240), tmp_path, preset=preset, model=model, device="cuda")
    on_cpu = Classifier.load(tmp_path, "cpu")
    assert on_gpu.device.type == "cuda"
    np.testing.assert_allclose(on_gpu.probabilities(texts), on_cpu.probabilities(texts), atol=1e-3)
    assert dict(on_gpu.explain(texts[0])) == pytest.approx(dict(on_cpu.explain(texts[0])), abs=1e-2)
