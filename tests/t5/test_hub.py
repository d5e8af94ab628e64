import socket

import huggingface_hub
import pytest

from minnlp import MinnlpError
from minnlp.t5.hub import download, find_model


def test_a_cached_model_is_found_with_no_network_call(monkeypatch):
    folder = find_model("t5-small")
    calls = []
    monkeypatch.setattr(socket.socket, "connect", lambda *args: calls.append(args))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *args, **_: calls.append(args))
    assert find_model("t5-small") == find_model("google-t5/t5-small") == folder
    assert not calls


def test_download_fills_weights_and_overwrites_no_other_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = download("google-t5/t5-small")
    assert find_model("t5-small").resolve() == folder.resolve() == tmp_path.resolve() / "weights/t5-small"
    assert not (folder / "model.safetensors").is_symlink()
    (folder / "config.json").write_text("{}")
    with pytest.raises(MinnlpError, match=r"holds another config\.json"):
        download("t5-small")
    assert (folder / "config.json").read_text() == "{}"


def test_no_network_and_a_wrong_folder_are_one_line(tmp_path, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "snapshot_download", offline)
    with pytest.raises(MinnlpError, match="check the name and the network"):
        find_model("nobody/nothing")
    with pytest.raises(MinnlpError, match=r"no config\.json there"):
        find_model(tmp_path)
