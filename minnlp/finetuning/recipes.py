"""Named settings for fine-tuning."""

from dataclasses import dataclass

from minnlp.decoding.settings import MAX_TOKENS
from minnlp.errors import require
from minnlp.t5.config import Config
from minnlp.training.settings import TrainingSettings


@dataclass(frozen=True)
class Recipe:
    """The settings of fine-tuning, beside the trainer's. Each is a keyword of `finetune`."""

    training: TrainingSettings
    batch_size: int = 32  # pairs, over all processes
    dropout: float | None = None  # in this run only; None is the model's own rate
    relative_rates: bool = False  # each weight's learning rate is multiplied by that weight's size
    max_source_tokens: int = 1024
    max_target_tokens: int = 512
    new_model: Config | None = None  # start from random weights of this size

    def __post_init__(self) -> None:
        rules = {
            "batch size must be 1 or more": self.batch_size >= 1,
            "dropout must be from 0 to below 1": 0 <= (self.dropout or 0) < 1,
            f"the most tokens must be from 2 to {MAX_TOKENS:,}": all(
                2 <= limit <= MAX_TOKENS for limit in (self.max_source_tokens, self.max_target_tokens)
            ),
        }
        require(rules)


PRESETS = {
    "default": Recipe(
        TrainingSettings(epochs=1, learning_rate=5e-3, betas=(0.9, 0.98), warmup=0.05, clip=1.0),
        relative_rates=True,
    ),
    "textbook": Recipe(
        TrainingSettings(
            epochs=3,
            learning_rate=1e-3,
            clip=1.0,
            precision="fp32",
            evaluate_every=25_000,
            save_every=25_000,
            keep_best=False,
        ),
        batch_size=4,
        max_target_tokens=128,
    ),
    "scratch": Recipe(
        TrainingSettings(epochs=2, learning_rate=3e-2, betas=(0.9, 0.98), warmup=0.1, clip=1.0),
        relative_rates=True,
        dropout=0.0,
        new_model=Config(d_model=128, d_head=32, d_hidden=512, heads=4, encoder_layers=2, decoder_layers=2),
    ),
}
