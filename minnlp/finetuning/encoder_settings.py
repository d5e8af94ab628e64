"""How a classifier or a tagger trains a pretrained T5's encoder. The settings of both extend these."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar

from minnlp.errors import require


@dataclass(frozen=True, kw_only=True)
class EncoderSettings:
    t5: bool = False  # whether a pretrained T5's encoder reads the text too
    freeze: bool = False  # T5 stays as it is, so its vectors are computed only once
    encoder_rate: float | None = None  # T5's rate, as a share of each weight's size; None goes by depth
    tuned_layers: int | None = None  # how many of T5's top layers train; None is all

    T5_FIELDS: ClassVar[tuple[str, ...]] = ("t5", "freeze", "encoder_rate", "tuned_layers")

    def __post_init__(self) -> None:
        for name in self.T5_FIELDS:
            is_default = getattr(self, name) == getattr(type(self), name)
            require({f"--{name.replace('_', '-')} needs --preset t5": self.t5 or is_default})
        rules = {
            "encoder rate must be above 0 and at most 1": self.encoder_rate is None
            or 0 < self.encoder_rate <= 1,
            "tuned layers must be 1 or more": self.tuned_layers is None or self.tuned_layers >= 1,
        }
        require(rules)

    def as_json(self) -> dict[str, Any]:
        """Without the trainer's settings, which the run's own file holds, and without unused T5's."""
        left_out = ("training", *(() if self.t5 else self.T5_FIELDS))
        return {name: value for name, value in asdict(self).items() if name not in left_out}
