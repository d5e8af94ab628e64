"""Named settings for fine-tuning and for pre-training."""

from collections.abc import Container
from dataclasses import dataclass, replace
from typing import TypeVar

from minnlp.decoding.settings import MAX_TOKENS
from minnlp.errors import require
from minnlp.t5.config import Config
from minnlp.training.settings import TrainingSettings

DEFAULT_MODEL = "t5-small"
METRICS = ("bleu", "chrf", "rouge1", "rouge2", "rougeL", "exact_match")
MAX_RANK, MAX_VOCABULARY = 1024, 500_000
LORA_RATE = 2e-2  # relative, in place of the preset's
TINY = Config(d_model=128, d_head=32, d_hidden=512, heads=4, encoder_layers=2, decoder_layers=2)


@dataclass(frozen=True)
class T5Recipe:
    """The settings that `finetune` and `pretrain` share, beside the trainer's. Each is a keyword of both."""

    training: TrainingSettings
    batch_size: int = 32  # examples, over all processes
    dropout: float | None = None  # in this run only; None is the model's own rate
    relative_rates: bool = False  # each weight's learning rate is multiplied by that weight's size
    new_model: Config | None = None  # start from random weights of this size
    vocabulary_size: int = 8000  # of the vocabulary that a new model learns from the training data
    keep_vocabulary: bool = False  # add no pieces, even if the data cannot be spelled without them
    lora: int | None = None  # train only changes of this rank to the frozen weights

    def __post_init__(self) -> None:
        rules = {
            "batch size must be 1 or more": self.batch_size >= 1,
            "dropout must be from 0 to below 1": 0 <= (self.dropout or 0) < 1,
            f"vocabulary size must be from 1 to {MAX_VOCABULARY:,}": (
                1 <= self.vocabulary_size <= MAX_VOCABULARY
            ),
            f"lora must be a rank from 1 to {MAX_RANK:,}, such as 64": self.lora is None
            or (type(self.lora) is int and 1 <= self.lora <= MAX_RANK),
            "LoRA adapts a pretrained model; leave it out to train from scratch": not (
                self.lora and self.new_model
            ),
        }
        require(rules)


@dataclass(frozen=True)
class Recipe(T5Recipe):
    """The settings of fine-tuning. Each is a keyword of `finetune`."""

    max_source_tokens: int = 1024
    max_target_tokens: int = 512
    truncate: bool = False  # cut a longer source short, and do not leave its pair out
    metric: str | None = None  # the score that picks the best model; None chooses it by the task

    def __post_init__(self) -> None:
        super().__post_init__()
        rules = {
            f"the most tokens must be from 2 to {MAX_TOKENS:,}": all(
                2 <= limit <= MAX_TOKENS for limit in (self.max_source_tokens, self.max_target_tokens)
            ),
            f"metric must be one of {', '.join(METRICS)}": self.metric in (None, *METRICS),
        }
        require(rules)


@dataclass(frozen=True)
class PretrainingRecipe(T5Recipe):
    """The settings of pre-training. Each is a keyword of `pretrain`."""

    length: int = 512  # tokens of text in an example, before any are hidden
    noise_density: float = 0.15  # the share of them that is hidden
    mean_span: float = 3.0  # tokens in a hidden span

    def __post_init__(self) -> None:
        super().__post_init__()
        rules = {
            f"length must be from 2 to {MAX_TOKENS - 1:,}": 2 <= self.length < MAX_TOKENS,
            "noise density must be above 0 and below 1": 0 < self.noise_density < 1,
            "mean span must be 1 or more": self.mean_span >= 1,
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
        new_model=TINY,
    ),
}
PRETRAINING_PRESETS = {
    "default": PretrainingRecipe(PRESETS["default"].training, batch_size=8, dropout=0.0, relative_rates=True),
    # Ten tokens have a single gap. With several, a tiny model is slow to start using its source.
    "scratch": PretrainingRecipe(
        PRESETS["scratch"].training,
        batch_size=100,
        dropout=0.0,
        relative_rates=True,
        new_model=TINY,
        length=10,
    ),
}
AnyRecipe = TypeVar("AnyRecipe", bound=T5Recipe)


def suited_to_lora(recipe: AnyRecipe, given: Container[str]) -> AnyRecipe:
    """LoRA moves far fewer numbers, so each must move further. `given` names the user's own settings."""
    if not (recipe.lora and recipe.relative_rates) or "learning_rate" in given or "training" in given:
        return recipe
    return replace(recipe, training=replace(recipe.training, learning_rate=LORA_RATE))
