"""However a run is divided or interrupted, it ends with the same weights, in every way of training."""

import json
import multiprocessing
import os
import random
import subprocess
import sys
import threading
import time

import psutil
import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from minnlp.cli.main import main
from minnlp.finetuning import memory, start
from tests.finetuning.small import counting, weights, write_pairs

WAYS = {
    "all weights": "finetune --train {ro} {en} --from ro --to en --model {small}",
    "LoRA with a grown vocabulary": "finetune --train {ro} {en} --from ro --to en --model {tiny} --lora 2",
    "a new vocabulary": "finetune --train {ro} {en} --from ro --to en --preset scratch --epochs 99",
    "pre-training": "pretrain {ro} {en} --model {tiny} --length 12",
}
LINEAR = "--dropout 0 --optimizer sgd --lr 0.5 --precision fp32 --max-steps 4"  # Adam would magnify rounding
each_way = pytest.mark.parametrize("way", WAYS)
EACH_COMMAND = """
import json, sys, torch
from minnlp.cli.main import main
from minnlp.training import callbacks
callbacks.plot_curves = lambda *_: None
torch.distributed.init_process_group("gloo")
sys.exit(any(map(main, json.loads(sys.argv[1]))))
"""


@pytest.fixture(scope="module")
def arguments(small, tiny, tmp_path_factory):
    ro, en = write_pairs(tmp_path_factory.mktemp("pairs"), counting(50))

    def arguments(way, flags, output):
        words = [word.format(ro=ro, en=en, small=small, tiny=tiny) for word in WAYS[way].split()]
        return [*words, *flags.split(), "--device", "cpu", "-o", str(output)]

    return arguments


@pytest.fixture(scope="module")
def by_two_processes(arguments, tmp_path_factory):
    """One launch serves every way, since starting the processes takes longer than their training."""
    folders = {way: tmp_path_factory.mktemp("shared") for way in WAYS}
    commands = [arguments(way, f"{LINEAR} --batch-size 16", folder) for way, folder in folders.items()]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    launcher += ["--master-addr=127.0.0.1", "--master-port=29642"]
    subprocess.run(
        [*launcher, sys.executable, "-c", EACH_COMMAND, json.dumps(commands)], check=True, timeout=400
    )
    return folders


@each_way
def test_accumulation_micro_batches_and_two_processes_equal_one_large_batch(
    way, arguments, by_two_processes, tmp_path, monkeypatch
):
    assert main(arguments(way, f"{LINEAR} --batch-size 16", tmp_path / "large")) == 0
    assert main(arguments(way, f"{LINEAR} --batch-size 16 --max-steps 1", tmp_path / "one step")) == 0
    monkeypatch.setattr(memory, "CPU_TOKENS", 50)
    assert main(arguments(way, f"{LINEAR} --batch-size 4 --accumulate 4", tmp_path / "accumulated")) == 0
    large = weights(tmp_path / "large")
    assert not torch.allclose(
        large["shared.weight"], weights(tmp_path / "one step")["shared.weight"], atol=1e-3
    )
    for folder in (tmp_path / "accumulated", by_two_processes[way]):
        torch.testing.assert_close(weights(folder), large, atol=1e-5, rtol=1e-5)


def run_until_killed(command, threads, share):
    """The kill comes this share of the way through the third step, with the save that precedes it."""
    torch.set_num_threads(threads)
    times = []

    def after_step(*_):
        times.append(time.monotonic())
        if len(times) == 2:
            threading.Timer(share * (times[1] - times[0]), psutil.Process().kill).start()
        if len(times) == 4:
            time.sleep(60)  # the timer is late

    register_optimizer_step_post_hook(after_step)
    main(command)


@pytest.fixture(scope="module")
def processes():
    """Where it can, each is forked from one that has done the imports."""
    if sys.platform == "win32":
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "minnlp.finetuning.finetune", "torch._dynamo"])
    return context


@each_way
def test_kills_at_random_moments_lose_nothing(way, arguments, processes, tmp_path, monkeypatch):
    """Every step saves, so kills land in saves too."""
    kills = 20 if os.environ.get("MINNLP_FULL") else 3
    flags = f"--batch-size 16 --max-steps {4 * kills + 1} --save-every 1 --dropout 0.1"
    assert main(arguments(way, flags, tmp_path / "unbroken")) == 0
    command, shares = arguments(way, flags, tmp_path / "killed"), random.Random(way)
    for _ in range(kills):
        process = processes.Process(
            target=run_until_killed, args=(command, torch.get_num_threads(), shares.random())
        )
        process.start()
        process.join()
        assert process.exitcode not in (0, 1) and list(tmp_path.glob("killed/checkpoints/*.json"))
    monkeypatch.setattr(start, "grow_vocabulary", None)  # a later sentencepiece might learn other pieces
    assert main(command) == 0
    torch.testing.assert_close(weights(tmp_path / "killed"), weights(tmp_path / "unbroken"), atol=0, rtol=0)
