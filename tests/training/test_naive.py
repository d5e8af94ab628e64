import runpy
import tempfile
from copy import deepcopy

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from minnlp.training.naive import naive_train
from minnlp.training.schedule import Schedule
from minnlp.training.trainer import train
from tests.training import toy
from tests.training.pictures import no_pictures  # noqa: F401


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(1, 9), st.integers(1, 4), st.integers(1, 3), st.floats(0.1, 9))
def test_the_trainer_equals_the_naive_loop(seed, batch_size, accumulate, pieces, clip):
    task = toy.Toy(batch_size, dropout=0, pieces=pieces, data_seed=seed)
    chosen = toy.settings(epochs=1, accumulate=accumulate, clip=clip, seed=seed, log_every=1)
    plan = task.plan(Schedule(task, chosen).seed("epoch", 0))
    inputs = [torch.cat([task.examples[index] for index in batch]) for batch in plan]
    naive = deepcopy(task.model)
    batches = [(words, (words + 1) % toy.WORDS) for words in inputs]
    losses = naive_train(naive, batches, accumulate, chosen.learning_rate, clip)
    with tempfile.TemporaryDirectory() as folder:
        train(task, chosen, folder)
        logged = [record["loss"] for record in toy.history(folder) if "loss" in record]
    assert logged == pytest.approx(losses, rel=1e-4)
    torch.testing.assert_close(task.model.state_dict(), naive.state_dict(), atol=1e-4, rtol=0)


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
@pytest.mark.parametrize(
    ("module", "expected"),
    [
        ("training.naive", ["step  0: loss 0.7", "step 99: loss 0.1"]),
        ("classification.naive", ["a slow film: bad", "what a funny film: good"]),
        ("tagging.naive", ["the/DET fish/NOUN duck/VERB the/DET duck/NOUN"]),
        ("tagging.naive_crf", ["word by word: O O I-LOC, with probability 0.00", "Viterbi: O B-LOC I-LOC"]),
    ],
)
def test_each_runs_alone(module, expected, capsys):
    runpy.run_module(f"minnlp.{module}", run_name="__main__")
    printed = capsys.readouterr().out
    assert all(line in printed for line in expected), printed
