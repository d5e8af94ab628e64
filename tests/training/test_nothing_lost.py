import json
import os
import signal
import socket
import subprocess
import sys

import pytest
import torch

from minnlp.errors import MinnlpError, MinnlpWarning
from minnlp.training.folder import claim_folder
from minnlp.training.signals import TrainingInterrupted
from minnlp.training.trainer import train
from tests.training import toy
from tests.training.toy import Toy, settings, signal_at, weights

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL or resource limits")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    train(Toy(), settings(), folder)
    return folder


def assert_same_run(folder, other):
    torch.testing.assert_close(weights(folder), weights(other), rtol=0, atol=0)
    assert (folder / "history.jsonl").read_text() == (other / "history.jsonl").read_text()


def interrupt(folder, step, number=signal.SIGINT, **changes):
    with pytest.raises(TrainingInterrupted, match=f"saved at step {step} of 21"):
        train(Toy(on_loss=signal_at(step, number)), settings(**changes), folder)


def saved_steps(folder):
    return sorted(int(path.stem[5:]) for path in (folder / "checkpoints").glob("step-*.safetensors"))


def start(folder, options, **environment):
    command = [sys.executable, toy.__file__, str(folder), json.dumps(options)]
    environment = os.environ | {"OMP_NUM_THREADS": "1"} | environment
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)


def run_two_processes(folder, options):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    shared = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    if sys.platform == "linux":
        shared["GLOO_SOCKET_IFNAME"] = "lo"
    processes = [start(folder, options, RANK=rank, **shared) for rank in "01"]
    try:
        return [(process.communicate(timeout=120)[1], process.returncode) for process in processes]
    finally:
        for process in processes:
            process.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("step", [3, 7, 8, 21])  # an epoch is 7 steps
def test_a_signal_saves_and_the_run_resumes_bit_for_bit(tmp_path, unbroken, step, number):
    handler = signal.getsignal(number)
    interrupt(tmp_path, step, number)
    assert signal.getsignal(number) == handler
    task = Toy()
    train(task, settings(), tmp_path)
    assert task.losses == 21 - step
    assert_same_run(tmp_path, unbroken)


@pytest.mark.parametrize("optimizer", ["adam", "adamax", "sgd"])
def test_every_optimizer_resumes(tmp_path, optimizer):
    changes = {"optimizer": optimizer, "log_every": 4, "warmup": 0.2}
    train(Toy(), settings(**changes), tmp_path / "unbroken")
    interrupt(tmp_path / "broken", 10, **changes)
    train(Toy(), settings(**changes), tmp_path / "broken")
    assert_same_run(tmp_path / "broken", tmp_path / "unbroken")


def test_a_signal_does_not_wait_for_an_evaluation(tmp_path, unbroken):
    def endless(*_):
        signal.raise_signal(signal.SIGTERM)
        pytest.fail("the evaluation went on")

    with pytest.raises(TrainingInterrupted, match="step 7"):
        train(Toy(on_evaluate=endless), settings(), tmp_path)
    train(Toy(), settings(), tmp_path)
    assert_same_run(tmp_path, unbroken)


def test_old_checkpoints_are_pruned_but_not_the_best(tmp_path):
    interrupt(tmp_path, 12, save_every=1)
    assert saved_steps(tmp_path) == [7, 11, 12]


def test_a_slow_run_saves_by_the_clock(tmp_path):
    interrupt(tmp_path, 5, save_minutes=1e-9)
    assert saved_steps(tmp_path) == [4, 5]


@posix_only
def test_killed_while_saving(tmp_path, unbroken):
    process = start(tmp_path, {"die_in_save": 3, "settings": {"save_every": 2}})
    process.communicate(timeout=120)
    assert process.returncode == -signal.SIGKILL
    assert list(tmp_path.rglob(".*partial*"))
    interrupted_again = Toy(on_loss=signal_at(1))
    with pytest.raises(TrainingInterrupted, match="step 5"):
        train(interrupted_again, settings(), tmp_path)
    assert not list(tmp_path.rglob(".*partial*"))
    train(Toy(), settings(), tmp_path)
    assert_same_run(tmp_path, unbroken)


@posix_only
@pytest.mark.parametrize(("step", "room"), [(9, 2000), (9, 100), (21, 5000)])  # checkpoint, history, picture
def test_full_disk(tmp_path, unbroken, step, room):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_disk(calls, loss):
        if calls == step:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        return loss

    try:
        with pytest.raises(MinnlpError, match=r"cannot write.*free space"):
            train(Toy(on_loss=fill_disk), settings(save_every=2, keep=1), tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    task = Toy()
    train(task, settings(), tmp_path)
    assert task.losses <= 13
    assert_same_run(tmp_path, unbroken)


def test_a_damaged_checkpoint_gives_way_to_an_earlier_one(tmp_path, unbroken):
    interrupt(tmp_path, 10)
    os.truncate(tmp_path / "checkpoints" / "step-10.safetensors", 900)
    with pytest.warns(MinnlpWarning, match="step-10.safetensors: damaged"):
        train(Toy(), settings(), tmp_path)
    assert_same_run(tmp_path, unbroken)


@pytest.mark.parametrize("spoil", [lambda loss: loss * torch.nan, lambda loss: loss + (loss * 0).sqrt()])
def test_a_loss_or_gradient_that_is_not_finite(tmp_path, unbroken, spoil):
    with pytest.raises(MinnlpError, match=r"step 10: .* not finite; the last good state"):
        train(Toy(on_loss=lambda calls, loss: spoil(loss) if calls == 10 else loss), settings(), tmp_path)
    assert saved_steps(tmp_path) == [7, 9]
    train(Toy(), settings(), tmp_path)
    assert_same_run(tmp_path, unbroken)


def test_other_data_or_settings_are_refused(tmp_path, unbroken):
    interrupt(tmp_path, 3)
    for folder in (tmp_path, unbroken):
        with pytest.raises(
            MinnlpError, match=r"data was 0 and is now 1; learning rate was 0.02 and is now 0.5"
        ):
            train(Toy(data_seed=1), settings(learning_rate=0.5), folder)
    assert saved_steps(tmp_path) == [3]


@pytest.mark.parametrize("name", ["thesis.txt", "run.json", "metrics.json"])
def test_a_foreign_folder_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(MinnlpError, match=f"holds {name}"):
        train(Toy(), settings(), tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "{}")]


def test_a_busy_folder_is_refused(tmp_path):
    with claim_folder(tmp_path, {}), pytest.raises(MinnlpError, match="another run is using it"):
        train(Toy(), settings(), tmp_path)


def test_two_processes_stop_together_resume_and_equal_one_large_batch(tmp_path):
    """Each epoch's last step holds one example, so the second process has nothing in it.

    That process also runs out of memory in its first step, and has to take the step again alone.
    """
    options = {"task": {"dropout": 0, "batch_size": 6}, "settings": {"accumulate": 2, "optimizer": "sgd"}}
    for errors, status in run_two_processes(tmp_path / "two", options | {"second_process_stops_at": 10}):
        assert status == 1 and "saved at step 2 of 9" in errors, errors
    for errors, status in run_two_processes(tmp_path / "two", options):
        assert status == 0, errors
    train(Toy(batch_size=12, dropout=0), settings(optimizer="sgd"), tmp_path / "one")
    torch.testing.assert_close(weights(tmp_path / "two"), weights(tmp_path / "one"))
