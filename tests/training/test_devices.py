"""What training does on a GPU, as far as a CPU can tell: by fakes of torch.cuda, and on the meta device."""

import inspect
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from torch import distributed

from minnlp import MinnlpError, MinnlpWarning
from minnlp.devices import choose_device
from minnlp.errors import UsageError
from minnlp.processes import join_processes, nccl_group
from minnlp.tagging import crf
from minnlp.tagging.network import Encoder, OutputLayer
from minnlp.tagging.settings import ENCODERS, PRESETS
from minnlp.tagging.tags import TagSet
from minnlp.training.checkpoints import Checkpoints
from minnlp.training.history import Progress
from minnlp.training.optimizer import OPTIMIZERS, Updater, merge_small_groups
from minnlp.training.trainer import train, uses_bf16
from tests.training.pictures import no_pictures  # noqa: F401
from tests.training.toy import Toy, history, settings, weights, with_room_for

V100, A100 = (7, 0), (8, 0)
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device\nFor debugging consider..."


@pytest.fixture
def gpus(monkeypatch):
    """Installs cards of these compute capabilities. As in torch, one without kernels counts as available."""

    class OnGpu(SimpleNamespace):
        def __add__(self, _):
            if not self.has_kernels:
                raise RuntimeError(NO_KERNEL)
            return self

        def item(self):
            return 2

    def install(*capabilities, has_kernels=True):
        def index_of(device):
            index = torch.device(device).index or 0
            if index >= len(capabilities):
                raise RuntimeError("CUDA error: invalid device ordinal")
            return index

        def ones(_, device):
            return OnGpu(device=torch.device("cuda", index_of(device)), has_kernels=has_kernels)

        def properties(device):
            major, minor = capabilities[index_of(device)]
            return SimpleNamespace(major=major, minor=minor, uuid=f"card {index_of(device)}")

        monkeypatch.setattr(torch, "ones", ones)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_device_properties", properties)

    return install


def test_a_card_without_kernels_gives_way_to_the_cpu_unless_it_was_asked_for(gpus):
    gpus(V100)
    assert choose_device() == torch.device("cuda:0")
    gpus(V100, has_kernels=False)
    with pytest.warns(MinnlpWarning, match=r"on the CPU.*no kernel image is available[^\n]*device\)$"):
        assert choose_device() == torch.device("cpu")
    with pytest.raises(UsageError, match="no kernel image"):
        choose_device("cuda")


@pytest.mark.parametrize("name", ["abacus", "meta", "cuda:99"])
def test_a_device_that_cannot_compute_is_refused(name):
    with pytest.raises(UsageError, match=f"'{name}' is not available"):
        choose_device(name)


@pytest.mark.parametrize("name", [None, "auto", "cuda", torch.device("cuda")])
@pytest.mark.parametrize(("cards", "expected"), [(1, [0, 0, 0, 0]), (2, [0, 1, 0, 1]), (4, [0, 1, 2, 3])])
def test_processes_take_the_gpus_in_turn(gpus, monkeypatch, name, cards, expected):
    gpus(*[A100] * cards)
    for rank, index in enumerate(expected):
        monkeypatch.setenv("LOCAL_RANK", str(rank))
        assert choose_device(name).index == index
    assert choose_device("cuda:0").index == 0


@pytest.mark.parametrize(
    ("has_nccl", "others", "expected"),
    [(True, "card 1", "nccl"), (True, "card 0", None), (True, None, None), (False, "card 1", None)],
)
def test_nccl_is_used_only_if_it_exists_and_each_process_has_its_own_gpu(
    gpus, monkeypatch, has_nccl, others, expected
):
    def all_gather_object(gathered, own, group):
        gathered[:] = [own, others]

    gpus(A100, A100)
    monkeypatch.setattr(distributed, "is_nccl_available", lambda: has_nccl)
    monkeypatch.setattr(distributed, "get_world_size", lambda: 2)
    monkeypatch.setattr(distributed, "all_gather_object", all_gather_object)
    monkeypatch.setattr(distributed, "new_group", lambda backend, timeout: backend)
    assert nccl_group(torch.device("cuda:0"), None) == expected


def test_a_callers_own_group_carries_nothing_and_is_left_as_it_was(monkeypatch):
    """It may be NCCL's. Here it is gloo's, in one process that counts as two so that it sends things."""

    def in_our_group(collective):
        def checked(*arguments, **options):
            group = inspect.signature(collective).bind(*arguments, **options).arguments.get("group")
            assert group not in (None, distributed.group.WORLD) and distributed.get_backend(group) == "gloo"
            used.add(group)
            return collective(*arguments, **options)

        return checked

    used = set()
    for name in ("all_reduce", "broadcast", "all_gather_object", "broadcast_object_list"):
        monkeypatch.setattr(distributed, name, in_our_group(getattr(distributed, name)))
    monkeypatch.setenv("WORLD_SIZE", "2")
    if sys.platform == "linux":
        monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)
    try:
        with join_processes(torch.device("cpu")) as alone:
            processes, model = replace(alone, count=2), torch.nn.Linear(1, 1)
            processes.broadcast_weights(model)
            processes.sum_gradients(model)
            assert (processes.sum(3), processes.gather(["a"]), processes.on_main(abs, -1)) == ([3], ["a"], 1)
        assert distributed.is_initialized()
        with pytest.raises(ValueError, match=r"(?i)process group"):  # ours has been destroyed
            distributed.get_backend(*used)
    finally:
        distributed.destroy_process_group()


def test_bf16_is_used_only_on_a_card_that_has_it(gpus):
    gpus(A100, V100)
    new, old = torch.device("cuda:0"), torch.device("cuda:1")
    assert [uses_bf16(precision, new) for precision in ("auto", "bf16", "fp32")] == [True, True, False]
    assert not uses_bf16("auto", old)
    with pytest.warns(MinnlpWarning, match="only emulate"):
        assert not uses_bf16("bf16", old)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_the_optimiser_is_handed_the_clipped_mean_gradient(optimizer):
    """Its kernels cannot be left to divide: those for Apple's GPUs have ignored torch's grad_scale."""
    task, seen = Toy(), []
    updater = Updater(task, settings(optimizer=optimizer, clip=1.0))
    bias = task.model[1].bias
    updater.optimizer.register_step_pre_hook(lambda *_: seen.append(bias.grad.norm().item()))
    for count in (100, 2):
        bias.grad = torch.tensor([30.0, 40, 0, 0, 0, 0, 0, 0])
        updater.step(count, updater.gradient_norm(), rate=1)
    assert seen == pytest.approx([50 / 100, 1])


@pytest.mark.parametrize("during", ["forward", "backward"])
def test_running_out_of_memory_halves_the_micro_batches_and_takes_the_same_steps(tmp_path, during):
    roomy, tight, chosen = tmp_path / "roomy", tmp_path / "tight", settings(optimizer="sgd", clip=None)
    train(Toy(batch_size=9, dropout=0), chosen, roomy)
    train(with_room_for(2, Toy(batch_size=9, dropout=0), during), chosen, tight)
    torch.testing.assert_close(weights(tight), weights(roomy))
    torch.testing.assert_close(history(tight), history(roomy), atol=1e-5, rtol=0)
    with pytest.raises(MinnlpError, match="too little memory"):
        train(with_room_for(0, Toy(), during), chosen, tmp_path / "none")


def with_own_rates(task):
    """Four groups: three that differ in their rates alone, and one with its own weight decay."""
    tied, *others = task.model.parameters()
    task.parameter_groups = lambda rate: [
        {"params": [tied], "lr": rate, "weight_decay": 0.0},
        *(
            {"params": [weight], "lr": rate * size}
            for weight, size in zip(others, (20, 0.03, 0), strict=True)
        ),
    ]
    return task


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_merged_parameter_groups_give_the_same_updates_and_read_the_same_checkpoints(tmp_path, optimizer):
    def begin(merge):
        task = with_own_rates(Toy(dropout=0))
        updater = Updater(task, settings(optimizer=optimizer, weight_decay=0.1))
        if merge:
            merge_small_groups(updater.optimizer)
            updater.peak_rates = [group["lr"] for group in updater.optimizer.param_groups]
        return task, updater, Checkpoints(tmp_path, task.model, updater.optimizer)

    def take_steps(task, updater, _):
        for batch in task.plan(0)[:3]:
            loss, count = task.loss(batch)
            loss.backward()
            updater.step(count, updater.gradient_norm(), rate=0.5)

    apart, merged = begin(merge=False), begin(merge=True)
    take_steps(*apart)
    apart[2].save(Progress(3))
    merged[2].load(3)
    take_steps(*apart)
    take_steps(*merged)
    assert [len(run[1].optimizer.param_groups) for run in (apart, merged)] == [4, 2]
    torch.testing.assert_close(merged[0].model.state_dict(), apart[0].model.state_dict())


@pytest.mark.parametrize("encoder", ENCODERS)
def test_a_taggers_layers_and_crf_make_no_tensor_on_another_device(encoder):
    chosen = replace(PRESETS["default"], dropout=0.5, activation="relu")
    layers = Encoder(5, encoder, (4, 4), chosen).to("meta")
    output = OutputLayer(layers.width, TagSet.of(["B-X", "I-X"]), chosen).to("meta")
    lengths, tags = torch.tensor([3, 2], device="meta"), torch.zeros(2, 3, dtype=torch.long, device="meta")
    emissions = output(layers(torch.zeros(2, 3, 5, device="meta"), lengths))
    crf.log_likelihood(emissions, tags, lengths, output.chain()).sum().backward()
    assert all(weight.grad.is_meta for weight in [*layers.parameters(), *output.parameters()])
    assert output.decode(emissions, lengths).shape == (2, 3)
