"""Training on a real GPU, held to the CPU's results."""

import subprocess
import sys

import pytest
import torch

import minnlp
from minnlp.devices import choose_device, free_memory, has_bf16
from minnlp.finetuning import memory
from minnlp.training.signals import TrainingInterrupted
from minnlp.training.trainer import train
from tests.finetuning.small import EXACT, counting, small, task_of  # noqa: F401
from tests.training.toy import Toy, history, settings, signal_at, weights

pytestmark = pytest.mark.gpu
PAIRS = counting(64)
PLAIN = EXACT | {"batch_size": 16, "dropout": 0.0, "optimizer": "sgd", "learning_rate": 0.5}


def toy_on(device, **options):
    task = Toy(dropout=0, **options)
    task.model.to(device)
    task.examples = [example.to(device) for example in task.examples]
    return task


def test_the_default_device_is_the_gpu_and_we_agree_with_torch_on_its_bf16():
    assert choose_device().type == "cuda"
    assert has_bf16(choose_device()) == torch.cuda.is_bf16_supported(including_emulation=False)


@pytest.mark.parametrize("optimizer", ["adamw", "adam", "adamax", "sgd"])
def test_an_interrupted_run_ends_as_on_the_cpu(tmp_path, optimizer):
    chosen = settings(optimizer=optimizer, clip=0.5)
    train(toy_on("cpu"), chosen, tmp_path / "cpu")
    with pytest.raises(TrainingInterrupted):
        train(toy_on("cuda", on_loss=signal_at(9)), chosen, tmp_path / "gpu")
    train(toy_on("cuda"), chosen, tmp_path / "gpu")
    torch.testing.assert_close(weights(tmp_path / "gpu"), weights(tmp_path / "cpu"), atol=1e-4, rtol=0)


def losses(folder):
    return [row["loss"] for row in history(folder) if "loss" in row]


@pytest.mark.parametrize("lora", [None, 4])
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("auto", 5e-2)])
def test_fine_tuning_has_the_losses_of_the_cpu(small, tmp_path, precision, tolerance, lora):  # noqa: F811
    """The Polish letters make the vocabulary grow."""
    pairs = [(source, f"{target} żółć") for source, target in PAIRS]
    options = EXACT | {"model": small, "batch_size": 4, "valid": pairs[:4], "lora": lora}
    minnlp.finetune(pairs, tmp_path / "cpu", **options)
    result = minnlp.finetune(pairs, tmp_path / "gpu", **options | {"device": "cuda", "precision": precision})
    assert losses(tmp_path / "gpu") == pytest.approx(losses(tmp_path / "cpu"), rel=tolerance)
    assert "bleu" in result.scores


def test_pre_training_has_the_losses_of_the_cpu(small, tmp_path):  # noqa: F811
    for device in ("cpu", "cuda"):
        options = {"model": small, "length": 20, "precision": "fp32", "progress_bar": False}
        minnlp.pretrain([target for _, target in counting(400)], tmp_path / device, device=device, **options)
    assert losses(tmp_path / "cuda") == pytest.approx(losses(tmp_path / "cpu"), rel=1e-3)


def test_a_step_that_really_runs_out_of_memory_is_the_same_step(small, tmp_path, monkeypatch):  # noqa: F811
    """The logits of the whole batch alone take over 700 MiB."""
    pairs, options = counting(1100), PLAIN | {"model": small, "device": "cuda", "batch_size": 1100}
    minnlp.finetune(pairs, tmp_path / "roomy", **options)
    monkeypatch.setattr("minnlp.finetuning.task.tokens_at_once", lambda _: 100_000)
    torch.cuda.empty_cache()
    failures = torch.cuda.memory_stats()["num_ooms"]
    ballast = torch.empty(free_memory(choose_device()) - 2**29, dtype=torch.uint8, device="cuda")
    try:
        minnlp.finetune(pairs, tmp_path / "tight", **options)
    finally:
        del ballast
        torch.cuda.empty_cache()
    assert torch.cuda.memory_stats()["num_ooms"] > failures
    torch.testing.assert_close(weights(tmp_path / "tight"), weights(tmp_path / "roomy"), atol=1e-4, rtol=0)


def test_a_micro_batch_of_t5_small_takes_no_more_than_was_estimated():
    task = task_of("t5-small", [("unu " * 150, "one " * 60)] * 8, device="cuda", dropout=0.1)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    task.loss(list(range(8)))[0].backward()
    gradients = memory.FLOAT * sum(weight.numel() for weight in task.model.parameters())
    estimate = int(task.corpus.lengths.sum()) * memory.activation_bytes_per_token(task.model.config)
    assert torch.cuda.max_memory_allocated() - before - gradients < estimate / memory.HEADROOM


def test_two_processes_on_one_gpu_or_on_two_equal_one(small, tmp_path):  # noqa: F811
    minnlp.finetune(PAIRS, tmp_path / "one", model=small, **PLAIN | {"device": "cuda"})
    script = tmp_path / "run.py"
    script.write_text(
        f"import minnlp, torch\nminnlp.finetune({PAIRS!r}, {str(tmp_path / 'two')!r}, model={str(small)!r}, "
        f"**{PLAIN!r} | {{'device': torch.device('cuda')}})"
    )
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    subprocess.run(
        [*launcher, "--master-addr=127.0.0.1", "--master-port=29643", script], check=True, timeout=180
    )
    torch.testing.assert_close(weights(tmp_path / "two"), weights(tmp_path / "one"), atol=1e-4, rtol=0)
