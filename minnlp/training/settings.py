"""How to train, apart from what to train."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from minnlp.errors import UsageError

CHOICES = {
    "optimizer": ("adamw", "adam", "adamax", "sgd"),
    "decay": ("linear", "cosine", "none"),
    "precision": ("auto", "fp32", "bf16"),
}
COUNTS = (
    "epochs",
    "max_steps",
    "accumulate",
    "evaluate_every",
    "patience",
    "save_every",
    "keep",
    "log_every",
)
FREE_ON_RESUME = ("save_every", "save_minutes", "keep", "log_every", "progress_bar")  # they change no weight


@dataclass(frozen=True)
class TrainingSettings:
    """The trainer's settings. Each is also a keyword of `finetune` and of the `train_` functions.

    Attributes:
        epochs: Passes over the data. The run ends here or at `max_steps`, whichever comes first.
        max_steps: The most updates.
        accumulate: Batches whose gradients are added up for one update.
        seed: Decides the order of the data, dropout and new weights.
        optimizer: "adamw", "adam", "adamax" or "sgd".
        learning_rate: The peak of the schedule.
        betas: The decay rates of Adam's two moments.
        weight_decay: As the chosen optimiser defines it.
        warmup: The share of the run over which the learning rate climbs.
        decay: How it falls after that: "linear", "cosine" or "none".
        clip: The largest norm of a step's gradient.
        precision: "fp32", "bf16", or "auto" for bf16 where the hardware has it.
        evaluate_every: Steps between evaluations. None is every epoch.
        keep_best: Whether to save the best model evaluated, and not the last.
        patience: Stop after this many evaluations with no gain.
        save_every: Steps between checkpoints. None is every epoch.
        save_minutes: The longest time between checkpoints.
        keep: Checkpoints to keep, besides the best.
        log_every: Steps between records in the history. None gives about a hundred records.
        progress_bar: Whether to show progress on standard error.
    """

    epochs: int | None = 1
    max_steps: int | None = None
    accumulate: int = 1
    seed: int = 0

    optimizer: str = "adamw"
    learning_rate: float = 1e-3
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = 0.0
    warmup: float = 0.0
    decay: str = "linear"
    clip: float | None = None
    precision: str = "auto"

    evaluate_every: int | None = None
    keep_best: bool = True
    patience: int | None = None

    save_every: int | None = None
    save_minutes: float = 10.0
    keep: int = 2
    log_every: int | None = None
    progress_bar: bool = True

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            self._require(name, getattr(self, name) in choices, f"one of {', '.join(choices)}")
        for name in COUNTS:
            value = getattr(self, name)
            self._require(name, value is None or (isinstance(value, int) and value >= 1), "1 or more")
        self._require("epochs", bool(self.epochs or self.max_steps), "given when max steps is not")
        self._require("seed", 0 <= self.seed < 2**63, "from 0 to below 2**63")
        self._require("learning_rate", 0 < self.learning_rate <= 1e30, "above 0 and at most 1e30")
        self._require("betas", all(0 <= beta < 1 for beta in self.betas), "from 0 to below 1")
        self._require("weight_decay", 0 <= self.weight_decay < math.inf, "0 or more")
        self._require("warmup", 0 <= self.warmup < 1, "a share of the run, from 0 to below 1")
        self._require("clip", self.clip is None or self.clip > 0, "above 0")
        self._require("save_minutes", self.save_minutes > 0, "above 0")

    def _require(self, name: str, holds: bool, rule: str) -> None:
        if not holds:
            raise UsageError(f"{name.replace('_', ' ')} must be {rule}, not {getattr(self, name)!r}")

    def fingerprint(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name not in FREE_ON_RESUME}
