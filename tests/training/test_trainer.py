import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from huggingface_hub import ModelCard

import minnlp
from minnlp.errors import MinnlpError, UsageError
from minnlp.training.holdout import held_out
from minnlp.training.optimizer import OPTIMIZERS
from minnlp.training.schedule import Schedule
from minnlp.training.trainer import train
from tests.training.toy import Toy, history, settings, weights


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("clip", [None, 0.7])
def test_equals_the_plain_torch_loop(tmp_path, optimizer, clip):
    chosen = settings(optimizer=optimizer, clip=clip, weight_decay=0.01, keep_best=False)
    task, plain = Toy(dropout=0, pieces=3), Toy(dropout=0)
    train(task, chosen, tmp_path)

    reference = OPTIMIZERS[optimizer](plain.model.parameters(), lr=0.02, weight_decay=0.01)
    decay = torch.optim.lr_scheduler.LambdaLR(reference, lambda step: 1 - step / 21)
    losses = []
    for _, (batch,) in Schedule(plain, chosen).steps_from(0):
        loss, count = plain.loss(batch)
        reference.zero_grad()
        (loss / count).backward()
        torch.nn.utils.clip_grad_norm_(plain.model.parameters(), clip or math.inf)
        reference.step()
        decay.step()
        losses.append(loss.item() / count)
    torch.testing.assert_close(task.model.state_dict(), plain.model.state_dict())
    assert [record["loss"] for record in history(tmp_path) if "loss" in record] == pytest.approx(
        losses, rel=1e-5
    )


def test_accumulating_equals_one_large_batch(tmp_path):
    train(Toy(batch_size=12, dropout=0), settings(optimizer="sgd"), tmp_path / "large")
    train(Toy(batch_size=4, dropout=0), settings(optimizer="sgd", accumulate=3), tmp_path / "small")
    torch.testing.assert_close(weights(tmp_path / "small"), weights(tmp_path / "large"))


@pytest.mark.parametrize("clip", [None, 0.1])
def test_sparse_gradients_equal_dense_ones(tmp_path, clip):
    tasks = [Toy(), Toy()]
    for task, sparse in zip(tasks, (False, True), strict=True):
        task.model[-1].weight = torch.nn.Parameter(task.model[-1].weight.detach().clone())
        task.sparse_gradients = task.model[0].sparse = sparse
        train(task, settings(optimizer="sgd", learning_rate=0.5, clip=clip), tmp_path / str(sparse))
    torch.testing.assert_close(tasks[0].model.state_dict(), tasks[1].model.state_dict())


def test_a_group_has_its_own_rate(tmp_path):
    task, before = Toy(), Toy().model
    task.parameter_groups = lambda rate: [
        {"params": [task.model[0].weight], "lr": 0.0},
        {"params": task.model[1].parameters()},
    ]
    train(task, settings(), tmp_path)
    assert torch.equal(task.model[0].weight, before[0].weight)
    assert not torch.equal(task.model[1].weight, before[1].weight)


def test_rates_climb_and_fall():
    def rates(**changes):
        schedule = Schedule(Toy(), settings(max_steps=6, warmup=0.34, **changes))
        return [schedule.rate(step) for step in range(schedule.steps)]

    assert rates() == pytest.approx([1 / 3, 2 / 3, 1, 0.75, 0.5, 0.25])
    assert rates(decay="cosine") == pytest.approx([1 / 3, 2 / 3, 1, 0.8536, 0.5, 0.1464], abs=1e-4)
    assert rates(decay="none")[2:] == [1, 1, 1, 1]


def test_each_epoch_sees_every_example_in_a_new_order():
    seen = [
        i for _, (batch,) in Schedule(Toy(), settings(epochs=None, max_steps=14)).steps_from(0) for i in batch
    ]
    assert sorted(seen[:25]) == sorted(seen[25:]) == list(range(25))
    assert seen[:25] != seen[25:]


def test_stops_early_and_saves_the_best(tmp_path):
    snapshots = []

    def scripted(number, _):
        snapshots.append(task.model[1].weight.detach().clone())
        return {"accuracy": [0.5, 0.9, 0.7, 0.85, 0.8][number - 1]}

    task = Toy(on_evaluate=scripted)
    task.metric, task.higher_is_better = "accuracy", True
    result = train(task, settings(evaluate_every=2, patience=3, save_every=1, keep=1), tmp_path)
    assert (result.saved_step, result.steps, result.stopped_early) == (4, 10, True)
    assert result.scores == {"accuracy": 0.9}
    assert torch.equal(weights(tmp_path)["1.weight"], snapshots[1])


def test_of_equal_scores_the_later_model_is_saved_but_a_tie_is_no_gain(tmp_path):
    def stuck():
        return Toy(on_evaluate=lambda *_: {"loss": 1.0})

    assert train(stuck(), settings(), tmp_path / "a").saved_step == 21
    assert train(stuck(), settings(evaluate_every=2, patience=2), tmp_path / "b").steps == 6


@pytest.mark.parametrize(
    ("sizes", "most", "expected"),
    [
        ([99_910, 90], 1000, [999, 1]),
        ([10] * 2000, 1000, [1] * 2000),
        ([40, 5, 4, 1], None, [4, 1, 0, 0]),
    ],
)
def test_a_class_that_can_spare_a_row_has_one_held_out(sizes, most, expected):
    classes = np.arange(len(sizes)).repeat(sizes)
    is_held = held_out(classes, 0.1, most, seed=0, least=1)
    assert np.bincount(classes[is_held], minlength=len(sizes)).tolist() == expected
    assert not held_out(classes, 0, most, seed=0, least=1).any()


def test_trains_without_validation_data(tmp_path):
    result = train(Toy(on_evaluate=lambda *_: {}), settings(patience=1), tmp_path)
    assert (result.scores, result.saved_step) == ({}, 21)


@pytest.mark.parametrize(("precision", "dtype"), [("bf16", torch.bfloat16), ("fp32", torch.float32)])
def test_precision(tmp_path, precision, dtype):
    task, seen = Toy(), set()
    task.model[1].register_forward_hook(lambda layer, _, output: seen.add((layer.training, output.dtype)))
    train(task, settings(precision=precision, epochs=1), tmp_path)
    assert seen == {(True, dtype), (False, torch.float32)}


def test_the_finished_folder(tmp_path):
    result = train(Toy(), settings(), tmp_path)
    names = {path.name for path in tmp_path.iterdir()} - {".lock"}
    assert names == {
        "model.safetensors",
        "run.json",
        "metrics.json",
        "history.jsonl",
        "curves.png",
        "README.md",
    }
    assert [record["epoch"] for record in history(tmp_path) if "valid_loss" in record] == [1, 2, 3]

    card = ModelCard.load(tmp_path / "README.md")
    assert card.data.language == ["no"]
    assert card.data.eval_results[0].metric_value == round(result.scores["loss"], 4)
    assert r"# Toy \<b\>model\</b\>" in card.text

    again = Toy()
    assert train(again, settings(), tmp_path) == replace(result, already_finished=True)
    assert again.losses == 0


@pytest.mark.parametrize(
    "bad", [{"epochs": 0}, {"epochs": None}, {"learning_rate": math.nan}, {"warmup": 100}, {"optimizer": "x"}]
)
def test_bad_settings(bad):
    with pytest.raises(UsageError, match=next(iter(bad)).replace("_", " ")):
        settings(**bad)


@pytest.mark.parametrize("function", ["finetune", "train_classifier", "train_tagger", "train_roles"])
@pytest.mark.parametrize(
    ("given", "meant"),
    [("epoch", "epochs"), ("lr", "learning_rate"), ("validation", "valid"), ("presets", "preset")],
)
def test_an_unknown_keyword_gets_the_nearest_name(tmp_path, function, given, meant):
    with pytest.raises(UsageError, match=rf"unknown keyword {given}; did you mean {meant}\?"):
        getattr(minnlp, function)([], tmp_path, **{given: 1})


def test_no_examples(tmp_path):
    task = Toy()
    task.examples = []
    with pytest.raises(MinnlpError, match="nothing to train on"):
        train(task, settings(), tmp_path)
