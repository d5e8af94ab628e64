"""A toy task with what makes real ones awkward: tied weights, dropout, and examples of unequal length.

Run as a script, it trains in a process of its own: toy.py FOLDER OPTIONS_AS_JSON.
"""

import json
import os
import signal
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file, save_model
from torch import nn

from minnlp.data import tensors as tensor_files
from minnlp.data.files import atomic_path
from minnlp.errors import MinnlpError
from minnlp.training.card import ModelCard
from minnlp.training.settings import TrainingSettings
from minnlp.training.task import Task, shuffled_batches
from minnlp.training.trainer import train

WORDS = 11


class Toy(Task):
    """Predicts each number's successor. 25 examples in batches of 4 leave a last batch of one."""

    def __init__(self, batch_size=4, dropout=0.2, pieces=1, data_seed=0, on_loss=None, on_evaluate=None):
        generator = torch.Generator().manual_seed(data_seed)
        self.examples = [torch.randint(WORDS, (1 + n % 7,), generator=generator) for n in range(25)]
        torch.manual_seed(0)
        self.model = nn.Sequential(
            nn.Embedding(WORDS, 8), nn.Linear(8, 8), nn.Tanh(), nn.Dropout(dropout), nn.Linear(8, WORDS)
        )
        self.model[-1].weight = self.model[0].weight
        self.batch_size, self.pieces, self.data_seed = batch_size, pieces, data_seed
        self.on_loss, self.on_evaluate = on_loss, on_evaluate
        self.losses = self.evaluations = 0

    def plan(self, seed):
        return shuffled_batches(len(self.examples), self.batch_size, seed)

    def split(self, batch):
        return [batch[start :: self.pieces] for start in range(min(self.pieces, len(batch)))]

    def summed_loss(self, batch):
        words = torch.cat([self.examples[index] for index in batch])
        return nn.functional.cross_entropy(self.model(words), (words + 1) % WORDS, reduction="sum"), len(
            words
        )

    def loss(self, batch):
        self.losses += 1
        loss, count = self.summed_loss(batch)
        return (self.on_loss(self.losses, loss) if self.on_loss else loss), count

    def evaluate(self):
        self.evaluations += 1
        loss, count = self.summed_loss(range(len(self.examples)))
        return (
            self.on_evaluate(self.evaluations, loss / count) if self.on_evaluate else {"loss": loss / count}
        )

    def fingerprint(self):
        return {"data": self.data_seed, "batch_size": self.batch_size}

    def save(self, folder):
        with atomic_path(folder / "model.safetensors") as scratch:
            save_model(self.model, str(scratch))

    def card(self):
        return ModelCard(
            "Toy <b>model</b>", "Counts *up*.", "text-generation", "toy run", {"language": ["no"]}
        )


def settings(**changes):
    defaults = {"epochs": 3, "learning_rate": 0.02, "precision": "fp32", "clip": 1.0, "progress_bar": False}
    return TrainingSettings(**defaults | changes)


def weights(folder):
    return load_file(Path(folder) / "model.safetensors")


def history(folder):
    return [json.loads(line) for line in Path(folder, "history.jsonl").read_text().splitlines()]


def signal_at(call, number=signal.SIGINT):
    def hook(calls, loss):
        if calls == call:
            signal.raise_signal(number)
        return loss

    return hook


def interrupt_loss(monkeypatch, task_class, call):
    """Ctrl-C during a real task's nth loss."""
    real, batches = task_class.loss, []

    def loss(task, batch):
        batches.append(batch)
        if len(batches) == call:
            signal.raise_signal(signal.SIGINT)
        return real(task, batch)

    monkeypatch.setattr(task_class, "loss", loss)


def with_room_for(examples, task, during):
    """A larger micro-batch runs out of memory, when some gradients have already been added."""
    real, embedded = task.loss, []
    task.model[0].register_forward_hook(lambda _, __, output: embedded.append(output))

    def run_out(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    def loss(batch):
        if len(batch) > examples and during == "forward":
            run_out()
        loss, count = real(batch)
        if len(batch) > examples:
            embedded[-1].register_hook(run_out)
        return loss, count

    task.loss = loss
    task.split = lambda batch: [part for part in (batch[:1], batch[1:]) if part]
    return task


def die_in_save(call):
    """kill -9 with half of a checkpoint on the disk."""
    real, calls = tensor_files.save_file, []

    def save_file(tensors, path, metadata):
        real(tensors, path, metadata)
        calls.append(path)
        if len(calls) == call:
            os.truncate(path, path.stat().st_size // 2)
            os.kill(os.getpid(), signal.SIGKILL)

    tensor_files.save_file = save_file


if __name__ == "__main__":
    options = json.loads(sys.argv[2])
    task = Toy(**options.get("task", {}))
    if "die_in_save" in options:
        die_in_save(options["die_in_save"])
    if os.environ.get("RANK") == "1":  # it starts from other weights, and has little memory
        nn.init.zeros_(task.model[1].weight)
        with_room_for(1, task, "backward")
        task.on_loss = signal_at(options.get("second_process_stops_at"), signal.SIGTERM)
    try:
        train(task, settings(**options.get("settings", {})), sys.argv[1])
    except MinnlpError as error:
        sys.exit(str(error))
