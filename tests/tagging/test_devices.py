"""What a GPU would run, on the `meta` device, which has shapes and devices but no numbers."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from minnlp import MinnlpError, Tagger, train_roles, train_tagger
from minnlp.fast import engine
from minnlp.tagging import fit
from minnlp.tagging.roles import fit as roles_fit
from tests.tagging import corpora
from tests.tagging.corpora import pairs, sentences, write

aten = torch.ops.aten
MAY_MIX_DEVICES = (aten.copy_, aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


class LikeAGpu(TorchDispatchMode):
    """Refuses to mix devices, which many meta kernels allow, and gives zeros for what is copied back."""

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        keywords = keywords or {}
        tensors = [each for each in tree_leaves((arguments, keywords)) if isinstance(each, torch.Tensor)]
        devices = {each.device.type for each in tensors if each.dim()}
        assert len(devices) < 2 or operator.overloadpacket in MAY_MIX_DEVICES, operator
        if operator is aten._to_copy.default and devices == {"meta"} and str(keywords.get("device")) == "cpu":
            return torch.zeros(tensors[0].shape, dtype=keywords.get("dtype") or tensors[0].dtype)
        return operator(*arguments, **keywords)


class Built(Exception):
    pass


@pytest.fixture
def task_on_meta(monkeypatch, tmp_path):
    """The task that a `train_` function would give the trainer."""

    def hand_over(task, *_):
        raise Built(task)

    def build(train, data, **options):
        (tmp_path / "v.txt").write_text("the 1 2\nfish 3 1\n")
        with pytest.raises(Built) as built:
            train(data, tmp_path / "model", vectors=tmp_path / "v.txt", device="meta", **options)
        return built.value.args[0]

    for module in (fit, roles_fit):
        monkeypatch.setattr(module, "choose_device", torch.device)
        monkeypatch.setattr(module, "check_and_train", hand_over)
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: torch.no_grad())  # meta has none
    monkeypatch.setattr(engine, "fused_modules_agree", lambda _: True)  # it compares numbers
    return build


def take_step(task):
    task.model.train()
    task.loss([0, 1])[0].backward()
    assert all(weight.grad.is_meta for weight in task.model.parameters() if weight.requires_grad)
    task.model.eval()


@pytest.mark.parametrize(
    ("preset", "column"), [("default", 2), ("lstm", 1), ("window", 2), ("window-mlp", 1)]
)
def test_a_tagger_trains_and_tags_on_another_device(task_on_meta, preset, column):
    task = task_on_meta(train_tagger, pairs(3, column=column), preset=preset)
    with LikeAGpu():
        take_step(task)
        assert list(map(len, task.tagger.tag([["a", "fish"], ["a"]]))) == [2, 1]


@pytest.mark.parametrize("freeze", [False, True])
def test_t5_goes_to_the_taggers_device(task_on_meta, tiny_t5, freeze):
    task = task_on_meta(train_tagger, pairs(3, column=2), preset="t5", model=tiny_t5, freeze=freeze)
    assert task.lexicon.t5.encoder.device.type == "meta"
    with LikeAGpu():
        take_step(task)
        assert list(map(len, task.tagger.tag([["a", "fish"], ["a"]]))) == [2, 1]


@pytest.mark.parametrize("preset", ["default", "convolution", "t5"])
def test_a_role_labeller_trains_and_labels_on_another_device(task_on_meta, tmp_path, tiny_t5, preset):
    path = write(tmp_path / "train.conllu", sentences(3), corpora.propositions)
    task = task_on_meta(train_roles, path, preset=preset, model=tiny_t5 if preset == "t5" else None)
    with LikeAGpu():
        take_step(task)
        assert task.labeller.label([["a", "fish"]], [[1]]) == [[(1, {})]]


def test_a_missing_device_is_named_before_anything_is_read(tmp_path):
    for call in (
        lambda: train_tagger("absent", tmp_path, device="cuda:99"),
        lambda: train_roles("absent", tmp_path, device="cuda:99"),
        lambda: Tagger.load(tmp_path, device="cuda:99"),
    ):
        with pytest.raises(MinnlpError, match="device 'cuda:99' is not available"):
            call()
