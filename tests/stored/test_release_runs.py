"""Runs that release 0.2.0 began. Never record them again: users hold their like."""

import shutil

import pytest
import torch
from safetensors.torch import load_file

from tests.stored.runs import RUNS, STEPS_BEFORE_STOPPING, STORED
from tests.training.pictures import no_pictures  # noqa: F401


@pytest.mark.filterwarnings("ignore:.*letters that the vocabulary lacks")
@pytest.mark.parametrize("run", RUNS)
def test_it_resumes_and_ends_with_the_weights_of_the_release(run, tmp_path):
    folder = shutil.copytree(STORED / run.__name__, tmp_path / "run")
    checkpoint = folder / "checkpoints" / f"step-{STEPS_BEFORE_STOPPING}.json"
    checkpoint.write_text(checkpoint.read_text().replace('"epoch"', '"resumed": 1, "epoch"'))
    run(folder)
    assert '"resumed"' in (folder / "history.jsonl").read_text()  # so it did not simply start again
    expected = load_file(STORED / f"{run.__name__}.safetensors")
    torch.testing.assert_close(load_file(folder / "model.safetensors"), expected, atol=1e-4, rtol=0)
