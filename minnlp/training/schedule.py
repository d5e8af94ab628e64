"""The data, the learning rate and the random numbers of every step.

Each is a function of the step's number. So a run that resumes needs no stored random state, and cannot drift.
"""

import hashlib
import math
from collections.abc import Iterator, Sequence

from minnlp.errors import MinnlpError
from minnlp.training.settings import TrainingSettings
from minnlp.training.task import Batch, Task


class Schedule:
    def __init__(self, task: Task, settings: TrainingSettings) -> None:
        self.task, self.settings = task, settings
        self.batches_per_epoch = len(task.plan(self.seed("epoch", 0)))
        if not self.batches_per_epoch:
            raise MinnlpError("there is nothing to train on; give at least one example")
        self.steps_per_epoch = math.ceil(self.batches_per_epoch / settings.accumulate)
        limits = (settings.max_steps, settings.epochs and settings.epochs * self.steps_per_epoch)
        self.steps = min(limit for limit in limits if limit)

    def seed(self, *purpose: object) -> int:
        """A 32-bit seed. Hashing, unlike adding, keeps the runs with seeds 1 and 2 unrelated."""
        return int.from_bytes(hashlib.sha256(repr((self.settings.seed, *purpose)).encode()).digest()[:4])

    def steps_from(self, start: int) -> Iterator[tuple[int, Sequence[Batch]]]:
        """Each step from `start` on, with its batches. An epoch's last step may have fewer."""
        per_step = self.settings.accumulate
        for step in range(start, self.steps):
            epoch, position = divmod(step, self.steps_per_epoch)
            if position == 0 or step == start:
                batches = self.task.plan(self.seed("epoch", epoch))
                if len(batches) != self.batches_per_epoch:
                    raise ValueError("a task must plan the same number of batches for every epoch")
            yield step, batches[position * per_step : (position + 1) * per_step]

    def rate(self, step: int) -> float:
        """The share of the peak learning rate at a step, counted from 0."""
        warmup_steps = int(self.settings.warmup * self.steps)
        if step < warmup_steps:
            return (step + 1) / (warmup_steps + 1)
        done = (step - warmup_steps) / (self.steps - warmup_steps)
        return {"linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2, "none": 1.0}[
            self.settings.decay
        ]

    def is_due(self, steps_done: int, every: int | None) -> bool:
        """Whether something done every so many steps, or else every epoch, and at the end, falls now."""
        return steps_done % (every or self.steps_per_epoch) == 0 or steps_done == self.steps
