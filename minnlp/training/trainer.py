"""The training loop.

A step's gradient is that of the mean loss over its whole window: every batch, micro-batch and process.
A mean of means would favour the tokens of small batches. So losses are summed, gradients add up by
themselves, and the one division by the window's count comes last.
"""

import math
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import torch
from torch import Tensor, nn

from minnlp.processes import Processes, join_processes
from minnlp.training.checkpoints import Checkpoints
from minnlp.training.devices import seed_dropout, uses_bf16
from minnlp.training.folder import claim_folder, is_finished
from minnlp.training.history import Progress
from minnlp.training.optimizer import Updater
from minnlp.training.result import Result
from minnlp.training.schedule import Schedule
from minnlp.training.settings import TrainingSettings
from minnlp.training.signals import StopRequest
from minnlp.training.supervisor import Supervisor
from minnlp.training.task import Batch, Task


def train(task: Task, settings: TrainingSettings, folder: str | Path) -> Result:
    """Train into `folder`, or resume the run that it holds. `task.model` ends with the saved weights."""
    folder = Path(folder)
    with join_processes(device_of(task.model)) as processes, ExitStack() as held:
        claim = claim_folder(folder, task.fingerprint() | settings.fingerprint())
        processes.on_main(held.enter_context, claim)
        if processes.on_main(is_finished, folder):
            return processes.on_main(Result.read, folder)
        stop = held.enter_context(StopRequest().listening())
        return Trainer(task, settings, processes).run(folder, stop)


class Trainer:
    def __init__(self, task: Task, settings: TrainingSettings, processes: Processes) -> None:
        self.task, self.processes = task, processes
        self.device = device_of(task.model)
        self.schedule = Schedule(task, settings)
        self.updater = Updater(task, settings)
        self.objective = processes.replicate(Objective(task, settings.precision))

    def run(self, folder: Path, stop: StopRequest) -> Result:
        """Begin at the newest checkpoint, if any. Between steps the supervisor logs, evaluates and saves."""
        on_main = self.processes.on_main
        checkpoints = Checkpoints(folder, self.task.model, self.updater.optimizer)
        start = on_main(checkpoints.newest_whole_step)
        progress = checkpoints.load(start) if start else Progress()
        self.task.model.train().zero_grad()
        supervisor = Supervisor(self.schedule, progress, checkpoints, stop, speaks=self.processes.rank == 0)
        with closing(supervisor.display):
            going_on = on_main(supervisor.begin)
            for step, window in self.schedule.windows(start) if going_on else ():
                loss, count = self.take_step(step, window)
                if math.isnan(loss):
                    on_main(supervisor.diverged)
                (stop_requests,) = self.processes.sum(stop.made)
                if not on_main(supervisor.after_step, loss, count, stop_requests > 0):
                    break
        return on_main(supervisor.finish)

    def take_step(self, step: int, window: Sequence[Batch]) -> tuple[float, float]:
        """One update. Returns the window's loss and count; a loss of NaN means that no weight was changed."""
        seed_dropout(self.schedule.seed("dropout", step, self.processes.rank), self.device)
        loss, count = self.processes.sum(*self.add_up_gradients(window))
        norm = self.updater.gradient_norm()
        if not math.isfinite(loss + norm):
            return math.nan, count
        # The exchange divided the gradients by the number of processes; the count must match.
        self.updater.step(max(count, 1) / self.processes.count, norm, self.schedule.rate(step))
        return loss, count

    def add_up_gradients(self, window: Sequence[Batch]) -> tuple[float, float]:
        """Forward and backward over this process's share of a window. Returns its loss and count."""
        shares = [batch[self.processes.rank :: self.processes.count] for batch in window]
        micro_batches = [part for share in shares if share for part in self.task.split(share)]
        if not micro_batches:  # the other processes wait for our gradients, so send them zeros
            (self.objective(window[0][:1])[0] * 0).backward()
            return 0.0, 0
        losses, total_count = [], 0
        for number, batch in enumerate(micro_batches, start=1):
            with self.processes.exchanging(self.objective, now=number == len(micro_batches)):
                loss, count = self.objective(batch)
                loss.backward()
            losses.append(loss.detach())  # reading the number here would stall a GPU
            total_count += count
        return sum(map(float, losses)), total_count


class Objective(nn.Module):
    """The task's loss as a module, since DistributedDataParallel must see every forward pass."""

    def __init__(self, task: Task, precision: str) -> None:
        super().__init__()
        self.task, self.model = task, task.model
        self.device = device_of(task.model)
        self.bf16 = uses_bf16(precision, self.device)

    def forward(self, batch: Batch) -> tuple[Tensor, int]:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
            return self.task.loss(batch)


def device_of(model: nn.Module) -> torch.device:
    return next(model.parameters()).device
