"""Files as the first release of each format wrote them. Never regenerate them: users hold their like."""

import shutil
from contextlib import nullcontext
from pathlib import Path

import pytest
import torch

import minnlp
from minnlp.internals import Trace
from minnlp.training.trainer import train
from tests.training.toy import Toy, settings, weights

STORED = Path(__file__).parent / "version1"


@pytest.fixture(params=[nullcontext, torch.inference_mode, lambda: torch.autocast("cpu")])
def any_mode(request):
    with request.param():
        yield


def test_models_open_and_predict(any_mode):
    label, probability = minnlp.Classifier.load(STORED / "classifier").predict(["A fine film."])[0]
    assert (label, round(probability, 3)) == ("good", 0.994)
    assert minnlp.Tagger.load(STORED / "tagger").tag([["Ada", "King", "left"]]) == [["B-PER", "I-PER", "O"]]
    ((frame,),) = minnlp.RoleLabeller.load(STORED / "roles").label(
        [["cats", "eat", "fish"]], predicates=[[1]]
    )
    assert frame.roles == {0: "ARG0", 2: "ARG1"}


def test_models_on_t5_open_and_predict(any_mode):
    label, probability = minnlp.Classifier.load(STORED / "classifier-t5").predict(["the old duck"])[0]
    assert (label, round(probability, 3)) == ("food", 0.718)
    tags = minnlp.Tagger.load(STORED / "tagger-t5").tag([["Mmioo", "book", "the", "book", "."]])
    assert tags == [["PROPN", "VERB", "DET", "NOUN", "PUNCT"]]


def test_an_interrupted_run_resumes(tmp_path):
    resumed = Toy(dropout=0.0)
    train(resumed, settings(), shutil.copytree(STORED / "run", tmp_path / "resumed"))
    train(Toy(dropout=0.0), settings(), tmp_path / "unbroken")
    assert resumed.losses == 21 - 9
    torch.testing.assert_close(
        weights(tmp_path / "resumed"), weights(tmp_path / "unbroken"), atol=1e-4, rtol=0
    )


def test_a_trace_opens():
    trace = Trace.load(STORED / "trace.safetensors")
    assert trace.source_ids == [5, 6, 1] and trace.steps[0][0].fate in ("kept", "finished")
    torch.testing.assert_close(trace.stack("*.pattern").sum(-1), torch.ones(2, 3, len(trace.ids)))
