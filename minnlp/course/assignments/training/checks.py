"""Each check runs one exercise on a random input. What it should return was recorded from the solution."""

import copy
import json
import math
import pickle
import random
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from safetensors.torch import load, save_file
from torch import Tensor, nn
from torch.optim.optimizer import register_optimizer_step_pre_hook

from minnlp.course.checker.case import Case, check, demand
from minnlp.course.checker.tensors import ids, randomised, tensor
from minnlp.processes import Processes
from minnlp.training import naive, task, trainer
from minnlp.training.checkpoints import FORMAT_VERSION, Checkpoints
from minnlp.training.history import Progress
from minnlp.training.optimizer import Updater
from minnlp.training.schedule import Schedule
from minnlp.training.settings import TrainingSettings
from minnlp.training.signals import StopRequest


class Toy(task.Task):
    """Fits a line to five points. A batch is one point, and counts as two tokens."""

    model: nn.Linear
    awaits_backward = False
    fingerprint = save = card = None  # type: ignore[assignment]

    def __init__(self, case: Case, pieces: int = 1) -> None:
        self.model, self.points, self.pieces = randomised(case, nn.Linear(2, 1)), tensor(case, 5, 2), pieces

    def plan(self, seed: int) -> list[task.Batch]:
        return [[point] for point in random.Random(seed).sample(range(5), 5)]

    def split(self, batch: task.Batch) -> list[task.Batch]:
        return [batch[first :: self.pieces] for first in range(min(self.pieces, len(batch)))]

    def loss(self, batch: task.Batch) -> tuple[Tensor, int]:
        if len(batch) > math.ceil(3 / self.pieces):
            raise MemoryError("this batch is too large for the task; cut it with self.micro_batches")
        demand(not self.awaits_backward, "call backward on each loss before asking for the next")
        loss, self.awaits_backward = self.model(self.points[batch]).square().sum(), True
        loss.register_hook(lambda _: setattr(self, "awaits_backward", False))
        return loss, 2 * len(batch)

    def parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        return [{"params": [self.model.weight]}, {"params": [self.model.bias], "lr": learning_rate / 2}]


def settings_of(case: Case, **chosen: Any) -> TrainingSettings:
    case.given(**chosen)
    return TrainingSettings(seed=case.randrange(10**6), precision="fp32", **chosen)


def naive_run(
    case: Case, sizes: list[int], accumulate: int, clip: float = 99.0, model: nn.Linear | None = None
) -> dict[str, Any]:
    """Train a classifier on batches of these sizes, and note what the optimiser finds at each step."""
    model, learning_rate = model or randomised(case, nn.Linear(2, 3)).train(), case.real(0.1, 0.5)
    batches = [(tensor(case, size, 2), ids(case, 0, 2, size)) for size in sizes]
    case.given(weight=model.weight, bias=model.bias, batches=batches)
    case.given(accumulate=accumulate, learning_rate=learning_rate, clip=clip)
    gradients, rates = [], []

    def note(optimizer: torch.optim.Optimizer, *_: object) -> None:
        gradients.append(copy.deepcopy(model.weight.grad))
        rates.append(optimizer.param_groups[0]["lr"])

    with register_optimizer_step_pre_hook(note):
        losses = naive.naive_train(model, batches, accumulate, learning_rate, clip)
    return {"returned": losses, "gradients": gradients, "learning rates": rates, "weight": model.weight}


def steps_from(case: Case, start: int) -> object:
    length = {"epochs": 2} if case.number < 8 else {"epochs": None, "max_steps": 4}
    schedule = Schedule(Toy(case), settings_of(case, **length, accumulate=case.turn(2, 3, 1)))
    case.given(plans=[schedule.task.plan(schedule.seed("epoch", epoch)) for epoch in range(2)])
    return list(case.call(schedule.steps_from, start))


def rates(case: Case, **chosen: Any) -> object:
    schedule = Schedule(Toy(case), settings_of(case, epochs=None, max_steps=case.randint(5, 12), **chosen))
    return [schedule.rate(step) for step in range(schedule.steps)]


def two_updates(case: Case, **chosen: Any) -> object:
    toy, given = Toy(case), []
    updater = Updater(toy, settings_of(case, optimizer="sgd", learning_rate=case.turn(0.5, 0.2), **chosen))
    weights = list(toy.model.parameters())
    case.given(weights=weights, peak_rates=updater.peak_rates)
    for _ in range(2):
        summed = [10 * tensor(case, *weight.shape) for weight in weights]
        for weight, gradient in zip(weights, summed, strict=True):
            weight.grad = gradient.clone()
        arguments = {
            "count": case.randint(2, 9),
            "norm": updater.gradient_norm(),
            "rate": case.real(0.2, 0.9),
        }
        given.append({"gradients": summed, **arguments})
        case.given(calls=given)
        updater.step(*arguments.values())
    return {"weights": weights, "cleared": is_cleared(toy.model)}


def is_cleared(model: nn.Module) -> bool:
    return all(weight.grad is None or not weight.grad.any() for weight in model.parameters())


def global_generators() -> object:
    return random.getstate(), pickle.dumps(np.random.get_state()), torch.get_rng_state().numpy().tobytes()


@contextmanager
def new_checkpoints(case: Case) -> Iterator[Checkpoints]:
    model = Toy(case).model
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield Checkpoints(Path(folder), model, torch.optim.Adam(model.parameters()))


def adam_state(case: Case, shape: torch.Size, step: int) -> dict[str, Tensor]:
    moments = {"exp_avg": tensor(case, *shape), "exp_avg_sq": tensor(case, *shape).abs()}
    return {"step": torch.tensor(float(step)), **moments}


def step_log(case: Case, loss: float, norm: float) -> object:
    """One step, with stubs that log what they are told."""
    log: list[object] = []
    count = case.turn(6, 2, 0)

    def accumulate_gradients(batches: list[task.Batch]) -> tuple[float, int]:
        log.append({"accumulate_gradients": batches, "dropout seed": torch.initial_seed()})
        return loss, count

    def update(count: float, norm: float, rate: float) -> None:
        log.append({"count": count, "norm": norm, "rate": rate})

    loop: Any = trainer.Trainer(Toy(case), settings_of(case, epochs=2), Processes(), StopRequest())
    loop.accumulate_gradients = accumulate_gradients
    loop.updater = SimpleNamespace(gradient_norm=lambda: norm if log else 0.0, step=update)
    case.given(loss=loss, count=count, norm=norm)
    returned = case.call(loop.take_step, case.randrange(10), [[case.randrange(5)]])
    return {"log": log, "returned": ["NaN" if math.isnan(number) else number for number in returned]}


class Stubs:
    """Stands for the checkpoints, the callbacks and take_step, and logs what they are told."""

    def __init__(self, loop: trainer.Trainer, start: int, last_step: int, bad_step: int) -> None:
        self.loop = loop
        self.start, self.last_step, self.bad_step, self.step = start, last_step, bad_step, start
        self.log: list[object] = []
        self.display = SimpleNamespace(close=lambda: None)

    def checkpoints(self, run_folder: Path, model: nn.Module, optimizer: torch.optim.Optimizer) -> "Stubs":
        demand(
            (run_folder, model, optimizer)
            == (Path("run"), self.loop.task.model, self.loop.updater.optimizer),
            "Checkpoints takes the folder, the task's model and the updater's optimiser",
        )
        return self

    def latest_step(self) -> int:
        return self.start

    def load(self, step: int) -> Progress:
        self.log.append({"load": step})
        return Progress(step)

    def callbacks(
        self, schedule: Schedule, progress: Progress, checkpoints: object, stop: StopRequest, is_main: bool
    ) -> "Stubs":
        demand(
            (schedule, checkpoints, stop, is_main) == (self.loop.schedule, self, self.loop.stop, True),
            "Callbacks takes self.schedule, the progress, the checkpoints, self.stop and is_main=True",
        )
        self.log.append({"callbacks' progress.step": progress.step})
        return self

    def on_train_begin(self) -> bool:
        return self.step < self.last_step

    def take_step(self, step: int, batches: list[task.Batch]) -> tuple[float, int]:
        self.log.append({"take_step": [step, batches]})
        return math.nan if step == self.bad_step else 0.5 + step, 2 * len(batches)

    def on_step_end(self, loss: float, count: float) -> bool:
        self.log.append({"on_step_end": [loss, count]})
        self.step += 1
        return self.step < self.last_step

    def on_divergence(self) -> None:
        self.log.append("on_divergence")
        raise FloatingPointError

    def on_train_end(self) -> str:
        return "the result of on_train_end"


def run_log(case: Case, start: int = 0, last_step: int = 99, bad_step: int = 99) -> object:
    toy, returned = Toy(case), None
    case.given(latest_checkpoint=start, callbacks_stop_after=last_step, loss_is_nan_at=bad_step)
    loop: Any = trainer.Trainer(toy, settings_of(case, epochs=2, accumulate=3), Processes(), StopRequest())
    stubs = Stubs(loop, start, last_step, bad_step)
    loop.take_step = stubs.take_step
    toy.model.weight.grad = torch.ones(1, 2)  # left over from before the run
    patches: dict[str, Any] = {"Checkpoints": stubs.checkpoints, "Callbacks": stubs.callbacks}
    with patch.multiple(trainer, **patches), suppress(FloatingPointError):
        returned = loop.run(Path("run"))
    state = {"model in training mode": toy.model.training, "gradients cleared": is_cleared(toy.model)}
    return {"log": stubs.log, "returned": returned, **state}


@check("naive_train", weight=2)
def accumulates(case: Case) -> object:
    """A step follows the mean loss over all examples of its batches. The result shows a single step."""
    run = naive_run(case, case.turn([2], [1, 3], [3, 1, 2]), accumulate=3)
    return {"returned": run["returned"], "gradients": run["gradients"]}


@check("naive_train", weight=2)
def clips(case: Case) -> object:
    """All gradients together are shortened to the norm `clip` if they are longer, and left alone if not."""
    return naive_run(case, [1], accumulate=1, clip=case.turn(0.05, 5.0, 0.3))["gradients"]


@check("naive_train")
def decays(case: Case) -> object:
    """The learning rate falls linearly, step by step. A short last step counts as a step."""
    return naive_run(case, [1] * case.size(3), accumulate=case.turn(1, 2))["learning rates"]


@check("naive_train", weight=2.5)
def step_after_step(case: Case) -> object:
    """Each step takes its own batches, starts from no gradient, and lets AdamW update the weights."""
    return naive_run(case, case.integers(case.turn(2, 3, 5), 1, 3), case.turn(1, 2, 2), case.turn(99.0, 0.4))


@check("naive_train", weight=0.5)
def a_used_model(case: Case) -> object:
    """The model may come in eval mode, with old gradients, and with a weight that the loss does not use."""
    model = randomised(case, nn.Linear(2, 3))
    model.weight.grad, model.unused = torch.ones(3, 2), nn.Parameter(torch.ones(1))
    gradients = naive_run(case, [1], accumulate=1, clip=0.1, model=model)["gradients"]
    return {"gradients": gradients, "in training mode": model.training}


@check("shuffled_batches")
def every_example_once(case: Case) -> object:
    """Each example is in one batch, only the last batch is short, and the order depends on the seed alone."""
    examples, size, seed = case.randint(17, 40), case.randint(5, 9), case.randrange(1000)
    before, batches = global_generators(), case.call(task.shuffled_batches, examples, size, seed)
    demand(global_generators() == before, "a global random generator was used; make one of your own")
    again, other = (task.shuffled_batches(examples, size, each) for each in (seed, seed + 1))
    return {
        "sizes": [len(batch) for batch in batches],
        "sorted": sorted(example for batch in batches for example in batch),
        "the same seed gives the same": batches == again,
        "another seed groups them otherwise": sorted(map(sorted, batches)) != sorted(map(sorted, other)),
    }


@check("Schedule.steps_from")
def from_the_start(case: Case) -> object:
    """Each step takes the next `accumulate` batches of its epoch's own plan."""
    return steps_from(case, 0)


@check("Schedule.steps_from")
def from_the_middle(case: Case) -> object:
    """A start inside an epoch, or at its edge, gives the same batches as an unbroken run."""
    return steps_from(case, case.turn(1, 2, 3, 1))


@check("Schedule.rate")
def decay(case: Case) -> object:
    """The rate falls from 1 towards 0, or stays. The result lists every step's."""
    return rates(case, decay=case.turn("linear", "cosine", "linear", "none"))


@check("Schedule.rate")
def warmup(case: Case) -> object:
    """The rate climbs first, and decays over the steps that are left. The result lists every step's."""
    return rates(case, decay=case.turn("linear", "cosine"), warmup=case.real(0.2, 0.6))


@check("Trainer.accumulate_gradients")
def sums(case: Case) -> object:
    """Losses, counts and gradients are summed over the step's micro-batches, and nothing is divided."""
    toy = Toy(case, pieces=case.turn(1, 2))
    case.given(
        weights=toy.model.weight, bias=toy.model.bias, points=toy.points, loss="the sum of squared outputs"
    )
    batches = [case.sample(range(5), size) for size in case.turn([2, 1], [3], [3, 1, 2])]
    loss, count = case.call(
        trainer.Trainer(toy, settings_of(case), Processes(), StopRequest()).accumulate_gradients, batches
    )
    return {"loss": loss, "count": count, "gradient": toy.model.weight.grad}


@check("Updater.step")
def mean_gradient(case: Case) -> object:
    """The step is the peak learning rate times `rate` times the mean gradient, which is then cleared."""
    return two_updates(case)


@check("Updater.step")
def clipping(case: Case) -> object:
    """The mean gradient is shortened to the norm `clip` if it is longer, and left alone if not."""
    return two_updates(case, clip=case.turn(0.1, 50.0, 1.0))


@check("Trainer.take_step", weight=3)
def seeds_accumulates_and_updates(case: Case) -> object:
    """Dropout is seeded, the gradients are accumulated, and the updater gets their count, norm and rate."""
    return step_log(case, case.real(1, 9), case.real(1, 9))


@check("Trainer.take_step")
def not_finite(case: Case) -> object:
    """If the loss or the norm is not finite, there is no update, and the loss returned is NaN."""
    return step_log(case, *case.turn((1.0, math.inf), (math.inf, 1.0), (1.0, math.nan), (1.0, 1.0)))


@check("Checkpoints.save", weight=3)
def all_that_a_run_needs(case: Case) -> object:
    """The two files hold the weights, the optimiser's state and the progress."""
    with new_checkpoints(case) as checkpoints:
        step = case.randint(1, 99)
        for weight in checkpoints.model.parameters():
            checkpoints.optimizer.state[weight] = adam_state(case, weight.shape, step) | {"unused": None}
        if case.turn(False, True):  # as it does from the second checkpoint on
            checkpoints.folder.mkdir()
        case.given(folder_exists=checkpoints.folder.exists())
        case.call(checkpoints.save, Progress(step, case.real(1, 9)))
        tensors, progress = (checkpoints.folder / f"step-{step}.{kind}" for kind in ("safetensors", "json"))
        return load(tensors.read_bytes()) | json.loads(progress.read_bytes())


@check("Checkpoints.save")
def json_comes_last(case: Case) -> object:
    """If the tensors cannot be written, no JSON file says that they were. The result lists whole steps."""
    with new_checkpoints(case) as checkpoints:
        case.given(saved=(step := case.randint(1, 99)), fails=step + 1)
        checkpoints.save(Progress(step))
        (checkpoints.folder / f"step-{step + 1}.safetensors").mkdir()
        with suppress(Exception):
            checkpoints.save(Progress(step + 1))
        return checkpoints.steps()


@check("Checkpoints.load")
def restores_everything(case: Case) -> object:
    """The weights and the optimiser's state are put back, and the progress is returned."""
    with new_checkpoints(case) as checkpoints:
        step, stored = (
            case.randint(1, 99),
            {"model/weight": tensor(case, 1, 2), "model/bias": tensor(case, 1)},
        )
        for name in ("weight", "bias"):
            for key, value in adam_state(case, stored[f"model/{name}"].shape, step).items():
                stored["/".join(["optimizer", name, key])] = value
        checkpoints.folder.mkdir()
        save_file(stored, checkpoints.folder / f"step-{step}.safetensors")
        progress = {"version": FORMAT_VERSION, "progress": {"step": step}}
        (checkpoints.folder / f"step-{step}.json").write_text(json.dumps(progress), encoding="utf-8")
        case.given(file=stored)
        returned = case.call(checkpoints.load, step)
        states = [checkpoints.optimizer.state[weight] for weight in checkpoints.model.parameters()]
        return {
            "progress.step": returned.step,
            "weights": list(checkpoints.model.parameters()),
            "states": states,
        }


@check("Trainer.run", weight=2)
def a_new_run(case: Case) -> object:
    """Each step of the schedule is taken, and the callbacks are told of it."""
    return run_log(case)


@check("Trainer.run", weight=3)
def a_resumed_run(case: Case) -> object:
    """The latest checkpoint is loaded, and the run goes on from its step as if nothing had happened."""
    return run_log(case, start=case.turn(3, 1, 2))


@check("Trainer.run")
def an_early_end(case: Case) -> object:
    """The loop ends when the callbacks say so, or when a loss is NaN."""
    start, last_step, bad_step = case.turn((0, 1, 99), (0, 99, 1), (2, 2, 99), (0, 2, 99))
    return run_log(case, start, last_step, bad_step)
