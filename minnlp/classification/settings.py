"""The classifier's settings, and the named recipes."""

from dataclasses import dataclass, replace

from minnlp.errors import require
from minnlp.finetuning.encoder_settings import EncoderSettings
from minnlp.training.settings import TrainingSettings

MAX_HIDDEN = 2048


@dataclass(frozen=True)
class ClassifierSettings(EncoderSettings):
    """A classifier's features, network and batches. Each is a keyword of `train_classifier`."""

    training: TrainingSettings
    features: str = "ngrams"  # or "words"
    hidden: int = 0  # units in the hidden layer; 0 is none
    dropout: float = 0.0
    bayes_start: bool = False  # start from naive Bayes's weights, not random ones
    rare_class_boost: float = 0.0  # 0 aims at accuracy, 1 at equal recall for every class
    margin: float = 0.0  # in training, the true class must lead by this many logits more
    calibrate: bool = False  # fit the probabilities to the validation rows
    batch_size: int | None = None  # None suits it to the number of rows
    holdout: float = 0.1  # share of the rows held out when there is no validation file
    max_holdout: int | None = None  # rows, unless it takes more to give each class one

    # With `t5`, `hidden` and `dropout` are those of its head. The default preset runs beside it.
    max_rows: int = 24_000  # T5 trains on at most so many, mostly hard ones; 0 is all

    T5_FIELDS = (*EncoderSettings.T5_FIELDS, "max_rows")

    def __post_init__(self) -> None:
        super().__post_init__()
        rules = {
            "features must be ngrams or words": self.features in ("ngrams", "words"),
            f"hidden must be from 0 to {MAX_HIDDEN}": 0 <= self.hidden <= MAX_HIDDEN,
            "dropout must be from 0 to below 1": 0 <= self.dropout < 1,
            "margin must be from 0 to 10": 0 <= self.margin <= 10,
            "rare class boost must be from 0 to 1": 0 <= self.rare_class_boost <= 1,
            "batch size must be 1 or more": self.batch_size is None or self.batch_size >= 1,
            "holdout must be a share of the rows, from 0 to below 1": 0 <= self.holdout < 1,
            "naive Bayes cannot start a hidden layer; use the preset textbook": not (
                self.bayes_start and self.hidden
            ),
            "the preset t5 has the default features beside it": self.features == "ngrams" or not self.t5,
            "max rows must be 1 or more, or 0 for all": self.max_rows >= 0,
        }
        require(rules)


DEFAULT = ClassifierSettings(
    TrainingSettings(epochs=3, optimizer="sgd", learning_rate=1.0, precision="fp32", keep_best=False),
    bayes_start=True,
    rare_class_boost=0.5,
    margin=1.0,
    calibrate=True,
    max_holdout=1000,
)
TEXTBOOK = ClassifierSettings(
    TrainingSettings(
        epochs=5, optimizer="adam", weight_decay=1e-5, decay="none", precision="fp32", keep_best=False
    ),
    features="words",
    hidden=50,
    dropout=0.3,
    batch_size=500,
    holdout=0.2,
)
T5 = ClassifierSettings(
    TrainingSettings(epochs=4, betas=(0.9, 0.98), warmup=0.1, clip=1.0, keep_best=False),
    hidden=256,
    dropout=0.1,
    rare_class_boost=0.5,
    calibrate=True,
    max_holdout=1000,
    t5=True,
)
PRESETS = {
    "default": DEFAULT,
    "t5": T5,
    "textbook": TEXTBOOK,
    "linear": replace(TEXTBOOK, hidden=0, dropout=0.0),
}
