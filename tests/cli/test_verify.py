import sys
from dataclasses import replace

import pytest

import minnlp
from minnlp.cli.main import main
from minnlp.t5.generation_config import GenerationConfig
from minnlp.testing.observation import observe_minnlp
from minnlp.testing.reference import recording_for
from minnlp.testing.verify import compare
from tests.t5.folders import SMALL, edit_json, write_model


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


def test_any_other_model_is_compared_live_from_its_own_settings(tmp_path, monkeypatch, capsys):
    write_model(tmp_path, replace(SMALL, encoder_layers=1, scale_output=False))
    edit_json(tmp_path / "config.json", model_type="mt5", num_beams=2, max_length=9, eos_token_id=[1, 7, 9])
    assert main(["verify", "--model", str(tmp_path)]) == 0
    with monkeypatch.context() as patch:
        patch.setattr(GenerationConfig, "as_keywords", lambda self: {"end_ids": [1, 7, 9]})
        assert main(["verify", "--model", str(tmp_path)]) == 1
        assert "first at default ids" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert main(["verify", "--model", str(tmp_path)]) == 1
    assert "pip install transformers" in capsys.readouterr().err
