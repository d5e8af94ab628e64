import sys

import pytest

import minnlp
from minnlp.cli.main import main
from minnlp.t5.checkpoint import save_model
from minnlp.t5.config import Config
from minnlp.testing.observation import observe_minnlp
from minnlp.testing.reference import recording_for
from minnlp.testing.verify import compare
from tests.random_models import random_model


@pytest.mark.parametrize("name", ["t5-small", "google/flan-t5-small"])
def test_recordings_match_with_no_transformers(name, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert main(["verify", "--model", name]) == 0
    assert "decoder.5    ok" in capsys.readouterr().out


def test_the_first_wrong_layer_is_found():
    t5 = minnlp.load(device="cpu")
    t5.model.decoder.layers[2].feed_forward.up.weight.data *= 1.01
    checks = compare(observe_minnlp(t5), recording_for("t5-small"))
    assert next(check.name for check in checks if not check.passed) == "decoder.2"


def test_any_other_model_is_compared_live(t5, tmp_path, monkeypatch, capsys):
    save_model(
        random_model(Config(d_model=16, d_head=4, d_hidden=16, heads=2, encoder_layers=1, decoder_layers=2)),
        tmp_path,
    )
    t5.tokenizer.save(tmp_path)
    assert main(["verify", "--model", str(tmp_path)]) == 0
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert main(["verify", "--model", str(tmp_path)]) == 1
    assert "pip install transformers" in capsys.readouterr().err
