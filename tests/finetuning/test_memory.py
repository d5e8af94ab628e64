from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from minnlp.finetuning import memory
from minnlp.finetuning.memory import activation_bytes_per_token, tokens_at_once
from minnlp.finetuning.packing import decode_packed, pack
from minnlp.finetuning.pairs_task import PairsTask
from minnlp.finetuning.speedups import SummedCrossEntropy
from minnlp.t5.config import Config
from minnlp.t5.model import T5
from minnlp.training.optimizer import Updater
from minnlp.training.settings import TrainingSettings
from tests.finetuning.small import counting, task_of

GIB = 2**30
BASE = Config(d_model=768, d_hidden=3072, heads=12, encoder_layers=12, decoder_layers=12)
FLAN = Config(d_hidden=1024, heads=6, gated=True, activation="gelu_new", tied_head=False, scale_output=False)


def on_meta(config):
    with torch.device("meta"):
        return T5(config)


@pytest.mark.parametrize("config", [BASE, FLAN])
@pytest.mark.parametrize("lengths", [(340, 60), (40, 360)])
def test_the_estimate_covers_what_the_backward_pass_keeps(config, lengths):
    config = replace(config, encoder_layers=2, decoder_layers=2)
    model, kept = on_meta(config), {}
    weights = {weight.untyped_storage() for weight in model.parameters()}

    def keep(tensor):
        if (storage := tensor.untyped_storage()) not in weights:
            kept[storage] = storage.nbytes()
        return tensor

    batch = pack([tuple([5] * length for length in lengths)] * 8, torch.device("meta"))
    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        hidden, targets = decode_packed(model, batch)
        SummedCrossEntropy.apply(hidden, model.head.weight, targets)
    assert 0.5 < sum(kept.values()) / (8 * sum(lengths) * activation_bytes_per_token(config)) < 1


def test_micro_batches_are_sized_from_the_model_and_the_free_memory(monkeypatch):
    def tokens(config, free):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free - GIB, 80 * GIB))
        monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 3 * GIB)
        monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: 2 * GIB)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        weight = SimpleNamespace(device=torch.device("cuda"))
        parameters = on_meta(config).parameters
        return tokens_at_once(
            SimpleNamespace(config=config, embedding=SimpleNamespace(weight=weight), parameters=parameters)
        )

    assert tokens(BASE, 79 * GIB) == memory.MOST_GPU_TOKENS
    assert 2000 < tokens(BASE, 14 * GIB) < 5000 < tokens(Config(), 14 * GIB)
    assert tokens(BASE, 2 * GIB) == 1
    alone = tokens(Config(), 4 * GIB)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    assert tokens(Config(), 16 * GIB) == alone


@pytest.mark.parametrize("words", [5, 1100])  # the second recomputes its attention
def test_a_whole_step_of_t5_small_runs_on_another_device_with_two_parameter_groups(small, words, monkeypatch):
    real = task_of(small, [*counting(3), ("unu " * words, "one")], max_source_tokens=4000)
    start = replace(real.start, folder=replace(real.start.folder, model=on_meta(Config())))
    task = PairsTask(start, real.corpus, real.validation, real.recipe, torch.device("meta"))
    sizes = iter(range(1, 200))  # a weight on meta has no size to measure
    monkeypatch.setattr("minnlp.finetuning.weights.root_mean_square", lambda _: next(sizes))
    updater = Updater(task, TrainingSettings(optimizer="adamax", clip=1.0))  # meta has no fused optimiser
    for micro_batch in task.split([0, 1, 2, 3]):
        task.loss(micro_batch)[0].backward()
    updater.step(count=10, norm=50.0, rate=1.0)
    assert [len(group["params"]) for group in updater.optimizer.param_groups] == [1, 130]
    assert len(updater.optimizer.state) == 131
