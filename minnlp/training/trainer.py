"""The training loop. naive.py has its plainest form.

A step's gradient is that of the mean loss over all of its batches, micro-batches and processes.
A mean of means would favour the tokens of small batches. So losses are summed, gradients add up by
themselves, and the one division by the step's count comes last.
"""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn

from minnlp.devices import has_bf16
from minnlp.errors import MinnlpError, MinnlpWarning
from minnlp.processes import Processes, join_processes
from minnlp.training.callbacks import Callbacks
from minnlp.training.checkpoints import Checkpoints
from minnlp.training.dropout import seed_dropout
from minnlp.training.folder import Result, claim_folder, is_finished
from minnlp.training.history import Progress
from minnlp.training.optimizer import Updater
from minnlp.training.schedule import Schedule
from minnlp.training.settings import TrainingSettings
from minnlp.training.signals import StopRequest
from minnlp.training.task import Batch, Task


def train(task: Task, settings: TrainingSettings, folder: str | Path) -> Result:
    """Train into `folder`, or resume the run that it holds. `task.model` ends with the saved weights."""
    folder, device = Path(folder), device_of(task.model)
    with join_processes(device) as processes, reporting_out_of_memory(device), ExitStack() as held:
        claim = claim_folder(folder, task.fingerprint() | settings.fingerprint())
        processes.on_main(held.enter_context, claim)
        if processes.on_main(is_finished, folder):
            return processes.on_main(Result.read, folder)
        processes.broadcast_weights(task.model)
        held.enter_context(torch.autocast(device.type, enabled=False))  # the settings choose the precision
        stop = held.enter_context(StopRequest().listening())
        return Trainer(task, settings, processes, stop).run(folder)


class Trainer:
    def __init__(
        self, task: Task, settings: TrainingSettings, processes: Processes, stop: StopRequest
    ) -> None:
        self.task, self.processes, self.stop = task, processes, stop
        self.device = device_of(task.model)
        self.bf16 = uses_bf16(settings.precision, self.device)
        self.schedule = Schedule(task, settings)
        self.updater = Updater(task, settings)
        self.pieces = 1  # into which each of the task's micro-batches is cut; it doubles when memory runs out

    def run(self, folder: Path) -> Result:
        """Begin at the latest checkpoint, if any. Between steps the callbacks log, evaluate and save."""
        on_main = self.processes.on_main
        checkpoints = Checkpoints(folder, self.task.model, self.updater.optimizer)
        start = on_main(checkpoints.latest_step)
        progress = checkpoints.load(start) if start else Progress()
        self.task.model.train().zero_grad()
        callbacks = Callbacks(self.schedule, progress, checkpoints, self.stop, self.processes.rank == 0)
        with closing(callbacks.display):
            if on_main(callbacks.on_train_begin):
                for step, batches in self.schedule.steps_from(start):
                    loss, count = self.take_step(step, batches)
                    if math.isnan(loss):
                        on_main(callbacks.on_divergence)
                    if not on_main(callbacks.on_step_end, loss, count):
                        break
        return on_main(callbacks.on_train_end)

    def take_step(self, step: int, batches: Sequence[Batch]) -> tuple[float, float]:
        """One update. Returns the summed loss and its count; a loss of NaN means that no weight changed."""
        seed_dropout(self.schedule.seed("dropout", step, self.processes.rank), self.device)
        loss, count = self.synchronize(*self.accumulate_within_memory(batches))
        norm = self.updater.gradient_norm()
        if not math.isfinite(loss + norm):
            return math.nan, count
        self.updater.step(max(count, 1), norm, self.schedule.rate(step))
        return loss, count

    def accumulate_gradients(self, batches: Sequence[Batch]) -> tuple[float, float]:
        """Forward and backward over this process's share of a step. Returns its loss and count."""
        losses, total_count = [], 0
        for micro_batch in self.micro_batches(batches):
            loss, count = self.objective(micro_batch)
            loss.backward()
            losses.append(loss.detach())  # reading the number here would stall a GPU
            total_count += count
        if not losses:  # the other processes wait for our gradients, so give them zeros
            (self.objective(batches[0][:1])[0] * 0).backward()
        return sum(map(float, losses)), total_count

    def accumulate_within_memory(self, batches: Sequence[Batch]) -> tuple[float, float]:
        """If memory runs out, start the step again with micro-batches half the size. The sum is the same."""
        while True:
            try:
                return self.accumulate_gradients(batches)
            except torch.OutOfMemoryError:
                if all(len(micro_batch) == 1 for micro_batch in self.micro_batches(batches)):
                    raise
            self.task.model.zero_grad()
            self.pieces *= 2

    def micro_batches(self, batches: Sequence[Batch]) -> list[Batch]:
        """This process's share of the batches, in parts that fit in memory."""
        shares = [list(self.processes.share(batch)) for batch in batches]
        parts = [part for share in shares if share for part in self.task.split(share)]
        return [part[first :: self.pieces] for part in parts for first in range(min(self.pieces, len(part)))]

    def objective(self, micro_batch: Batch) -> tuple[Tensor, int]:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
            return self.task.loss(micro_batch)

    def synchronize(self, loss: float, count: float) -> tuple[float, float]:
        """Sum the gradients, the loss and the count over the processes. If one is to stop, all are."""
        self.processes.sum_gradients(self.task.model)
        loss, count, stop_requests = self.processes.sum(loss, count, self.stop.requested)
        if stop_requests:
            self.stop.requested = True
        return loss, count


def device_of(model: nn.Module) -> torch.device:
    return next(model.parameters()).device


def uses_bf16(precision: str, device: torch.device) -> bool:
    if precision == "bf16" and device.type == "cuda" and not has_bf16(device):
        message = f"training in float32, since {device} would only emulate bf16, which is slower"
        warnings.warn(message, MinnlpWarning, stacklevel=2)
        return False
    return has_bf16(device) if precision == "auto" else precision == "bf16"


@contextmanager
def reporting_out_of_memory(device: torch.device) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise MinnlpError(
            f"{device} has too little memory to train this model, even on one example at a time; "
            "free some of it, or use a smaller model, shorter examples or --device cpu"
        ) from None
