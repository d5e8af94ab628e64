"""The hub's client is replaced by one that fills a real cache from a folder of ours."""

import errno
import shutil
import socket
import warnings
from fnmatch import fnmatch
from types import SimpleNamespace

import huggingface_hub
import pytest
import torch
from huggingface_hub import constants, errors

import minnlp
from minnlp import MinnlpError, MinnlpWarning
from minnlp.t5.adapter import Adapter
from minnlp.t5.hub import download, find_model
from minnlp.t5.prefixes import TextTask
from tests.t5.folders import SMALL, edit_json, write_model

NAME, OLD, NEW = "someone/tiny", "a" * 40, "b" * 40
TRANSFORMERS_FILES = ["config.json", "model.safetensors", "spiece.model", "tokenizer_config.json"]


class Hub:
    def __init__(self, root):
        self.root, self.refs, self.error, self.calls = root, {"main": OLD}, None, 0
        self.files = write_model(root / OLD)

    def commit(self, revision):
        self.calls += 1
        if self.error:
            raise self.error
        return self.refs.get(revision or "main", revision)

    def repo_info(self, repository, revision):
        return SimpleNamespace(sha=self.commit(revision))

    def list_repo_files(self, repository, revision):
        return [file.name for file in (self.root / self.commit(revision)).iterdir()]

    def snapshot_download(self, repository, revision=None, allow_patterns=()):
        commit, cache = (
            self.commit(revision),
            self.root / "cache" / f"models--{repository.replace('/', '--')}",
        )
        for folder in (cache / "refs", snapshot := cache / "snapshots" / commit):
            folder.mkdir(parents=True, exist_ok=True)
        if revision != commit:
            (cache / "refs" / (revision or "main")).write_text(commit)
        for file in (self.root / commit).iterdir():
            if any(fnmatch(file.name, pattern) for pattern in allow_patterns):
                shutil.copy(file, snapshot)
        return str(snapshot)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    hub = Hub(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", hub.snapshot_download)
    monkeypatch.setattr(huggingface_hub, "list_repo_files", hub.list_repo_files)
    monkeypatch.setattr(huggingface_hub, "repo_info", hub.repo_info)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    with warnings.catch_warnings(action="error", category=MinnlpWarning):
        yield hub


def http_error(kind, status):
    return kind("refused", response=SimpleNamespace(status_code=status, headers={}, request=None))


def after_trying_the_cache(cause):
    error = errors.LocalEntryNotFoundError("not in the cache")
    error.__cause__ = cause
    return error


def test_a_cached_model_is_found_with_no_network_call(monkeypatch):
    folder = find_model("t5-small")
    calls = []
    monkeypatch.setattr(socket.socket, "connect", lambda *args: calls.append(args))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *args, **_: calls.append(args))
    assert find_model("t5-small") == find_model("google-t5/t5-small") == folder
    if folder.name != "t5-small":  # a copy under weights/ has no revision
        assert find_model(f"t5-small@{folder.name}") == folder
    assert not calls


def test_what_transformers_did_not_fetch_is_fetched_once(hub):
    TextTask.translation("ro", "en").save(hub.files)
    hub.snapshot_download(NAME, allow_patterns=TRANSFORMERS_FILES)
    assert minnlp.load(NAME).prefix == "translate Romanian to English: "
    hub.calls = 0
    assert (find_model(NAME) / "minnlp.json").exists()
    assert hub.calls == 0


@pytest.mark.parametrize("name", [NAME, "google-t5/t5-base"])
def test_an_interrupted_download_is_finished_although_what_came_would_load(hub, name):
    hub.snapshot_download(name, allow_patterns=["config.json", "model.safetensors", "spiece.model"])
    assert (find_model(name) / "tokenizer_config.json").exists()
    hub.calls = 0
    find_model(name)
    assert hub.calls == 0


def test_offline_a_doubt_about_the_cache_is_named(hub):
    snapshot = hub.snapshot_download(NAME, allow_patterns=TRANSFORMERS_FILES)
    hub.error = ConnectionError()
    with pytest.raises(
        MinnlpError, match=r"minnlp\.json.*never fetched"
    ):  # minnlp saved it, perhaps with a task
        find_model(NAME)
    edit_json(find_model(snapshot) / "config.json", transformers_version="5.0.0")
    with pytest.warns(MinnlpWarning, match=r"generation_config\.json.*never fetched"):
        assert str(find_model(NAME)) == snapshot


def test_revisions_and_updates(hub):
    assert find_model(NAME).name == OLD
    write_model(hub.root / NEW, seed=1)
    hub.refs = {"main": NEW, "v1": OLD}
    assert find_model(NAME).name == OLD
    assert find_model(f"{NAME}@main").name == find_model(NAME).name == NEW
    assert find_model(f"{NAME}@v1").name == find_model(f"{NAME}@{OLD}").name == OLD
    hub.error = ConnectionError()
    assert find_model(f"{NAME}@{OLD}").name == OLD
    with pytest.warns(MinnlpWarning, match="cached version, which may be old"):
        assert find_model(f"{NAME}@v1").name == OLD


@pytest.mark.parametrize(
    ("error", "message"),
    [(http_error(errors.HfHubHTTPError, 429), "limiting your rate"), (None, "did not send the newest")],
)
def test_download_copies_an_old_version_only_if_asked_to(hub, monkeypatch, error, message):
    cached = find_model(NAME)
    hub.refs["main"], hub.error = NEW, error
    # The real client answers from its cache when the hub fails.
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: str(cached))
    with pytest.raises(MinnlpError, match=f"{message}.*set HF_HUB_OFFLINE=1"):
        download(NAME)
    assert not (hub.root / "weights").exists()
    assert (download(f"{NAME}@{OLD}") / "config.json").exists()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.warns(MinnlpWarning, match="may be old"):
        assert (download(NAME) / "config.json").exists()


def test_download_copies_the_newest_files_and_overwrites_no_other_model(hub):
    find_model("t5-small")
    hub.refs["main"], newest = NEW, write_model(hub.root / NEW, seed=1)
    edit_json(newest / "generation_config.json", num_beams=3)
    folder = download("google-t5/t5-small")
    assert find_model("t5-small").resolve() == folder.resolve() == hub.root.resolve() / "weights/t5-small"
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == {
        file.name: file.read_bytes() for file in newest.iterdir()
    }
    assert download("t5-small") == folder
    for name in ("config.json", "minnlp.json"):
        (folder / name).write_text("{}")
        with pytest.raises(MinnlpError, match=f"holds another {name}"):
            download("t5-small")
        assert (folder / name).read_text() == "{}"


def test_an_adapter_loads_by_its_hub_name_and_then_needs_no_network(hub):
    base = shutil.move(hub.files, hub.root / "base")
    change = {
        "encoder.layers.0.self_attention.query": (
            torch.ones(1, SMALL.d_model),
            torch.ones(SMALL.heads * SMALL.d_head, 1),
        )
    }
    Adapter.of(change, SMALL, str(base)).write(hub.files)
    before = minnlp.load(base, "cpu").model.encoder.layers[0].self_attention.query.weight
    for name in (NAME, NAME, download(NAME, hub.root / "copy")):
        with warnings.catch_warnings(action="error"):
            after = minnlp.load(name, "cpu").model.encoder.layers[0].self_attention.query.weight
        torch.testing.assert_close(after, before + 1)
        hub.error = ConnectionError()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda files: (files / "model.safetensors").rename(files / "pytorch_model.bin"), "no safetensors"),
        (lambda files: (files / "spiece.model").unlink(), "no spiece.model"),
        (lambda files: edit_json(files / "config.json", model_type="bert"), "model_type is 'bert'"),
        (lambda files: edit_json(files / "adapter_config.json"), "no adapter_model.safetensors"),
    ],
)
def test_download_refuses_what_would_not_load(hub, spoil, message):
    spoil(hub.files)
    for _ in ("from the hub", "from the cache"):
        with pytest.raises(MinnlpError, match=message):
            download(NAME)
    assert not (hub.root / "weights").exists()


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (http_error(errors.GatedRepoError, 403), "gated; accept its terms"),
        (http_error(errors.RepositoryNotFoundError, 401), "check the name.*if the model is private"),
        (http_error(errors.RevisionNotFoundError, 404), "no such revision"),
        (after_trying_the_cache(http_error(errors.HfHubHTTPError, 429)), "limiting your rate"),
        (after_trying_the_cache(http_error(errors.HfHubHTTPError, 503)), "error 503"),
        (after_trying_the_cache(ConnectionError("no route")), r"cannot be reached \(no route\)"),
        (OSError(errno.ENOSPC, "full"), "is full; free some space"),
    ],
)
def test_a_failed_download_says_why(hub, error, message):
    hub.error = error
    with pytest.raises(MinnlpError, match=f"{NAME}: .*{message}"):
        find_model(NAME)


def test_a_wrong_folder_is_one_line(hub):
    with pytest.raises(MinnlpError, match=r"no config\.json there"):
        find_model(hub.root)
    with pytest.raises(MinnlpError, match="no such folder"):
        find_model("runs/last/model")
