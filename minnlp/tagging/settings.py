"""What a tagger is made of, and the named recipes."""

from dataclasses import dataclass, replace
from typing import Any, Self

from minnlp.errors import require
from minnlp.finetuning.encoder_settings import EncoderSettings
from minnlp.training.settings import TrainingSettings

ENCODERS = ("bilstm", "lstm", "window", "convolution", "dense")
MAX_LAYERS, MAX_WIDTH, MAX_WINDOW = 8, 2048, 31


@dataclass(frozen=True)
class TaggerSettings(EncoderSettings):
    """A tagger's word features, encoder, output layer and batches. Each is a keyword of `train_tagger`."""

    training: TrainingSettings

    # Word features. A width of 0 leaves one out. With `t5`, its state for each word goes beside them.
    embedding: int = 50  # learned, for each word of the training data
    capitals: int = 0  # lower case, upper case, a capital first, or one elsewhere
    affixes: int = 0  # prefixes, suffixes and the word's shape
    characters: int = 0  # a convolution over the spelling
    lower: bool = True  # "The" is looked up as "the"
    digits: bool = False  # "1865" is looked up as "0"
    min_count: int = 0  # a word seen less often in training is unknown, even if it has a vector
    word_dropout: float = 0.0  # a word seen n times trains as unknown with probability this / (this + n)
    feature_dropout: float = 0.0  # drops all of one kind of feature, so that each must serve alone

    # Pretrained vectors, if any are given.
    vectors_only: bool = True  # they replace the embedding; else they are scaled and go beside it
    tune_vectors: bool = False
    unknown_vector: str = "mean"  # or "ones"

    encoder: str = "bilstm"
    hidden: tuple[int, ...] = (100,)  # units in each layer, and in each direction of a BiLSTM
    residual: bool = False  # a layer adds to its input, where the two have the same width
    window: int = 5  # words that a window or a convolution sees
    activation: str = "hardtanh"  # or "relu", in layers that are not recurrent
    input_dropout: float = 0.0
    dropout: float = 0.0  # after each layer

    crf: bool | None = False  # None uses one for spans only
    recall_margin: float = 0.0  # in training, a word in a span must beat "outside" by this much more
    calibrate: bool = False  # trade precision for recall of spans, as suits the validation data

    batch_size: int | None = None  # sentences drawn at random; None batches like lengths by `batch_words`
    batch_words: int | None = None  # None suits it to the size of the corpus
    holdout: float = 0.1  # share of the sentences held out when there is no validation file
    max_holdout: int | None = 500  # sentences
    chosen_by_loss: bool = False  # the best model has the lowest validation loss, not the highest score

    def __post_init__(self) -> None:
        super().__post_init__()
        widths = (self.embedding, self.capitals, self.affixes, self.characters)
        rates = (self.feature_dropout, self.input_dropout, self.dropout)
        rules = {
            f"a word feature's width must be from 0 to {MAX_WIDTH}": all(0 <= w <= MAX_WIDTH for w in widths),
            "at least one word feature must have a width": any(widths),
            "unknown vector must be mean or ones": self.unknown_vector in ("mean", "ones"),
            f"window must be an odd number up to {MAX_WINDOW}": self.window in range(1, MAX_WINDOW + 1, 2),
            "activation must be hardtanh or relu": self.activation in ("hardtanh", "relu"),
            "dropout must be from 0 to below 1": all(0 <= rate < 1 for rate in rates),
            "word dropout must be 0 or more": self.word_dropout >= 0,
            "recall margin must be from 0 to 10": 0 <= self.recall_margin <= 10,
            "batch size must be 1 or more": self.batch_size is None or self.batch_size >= 1,
            "batch words must be 1 or more": self.batch_words is None or self.batch_words >= 1,
            "holdout must be a share of the sentences, from 0 to below 1": 0 <= self.holdout < 1,
        }
        require(rules)
        check_layers(self.encoder, self.hidden)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(TrainingSettings(), **stored)


def check_layers(encoder: str, hidden: tuple[int, ...]) -> None:
    are_widths = isinstance(hidden, tuple | list) and all(
        width in range(1, MAX_WIDTH + 1) for width in hidden
    )
    require(
        {
            f"encoder must be one of {', '.join(ENCODERS)}": encoder in ENCODERS,
            f"hidden must list up to {MAX_LAYERS} widths, each from 1 to {MAX_WIDTH}": (
                are_widths and len(hidden) <= MAX_LAYERS
            ),
        }
    )


def constant_rate(keep_best: bool = False, **settings: Any) -> TrainingSettings:
    """Training as the published recipes do it: with no schedule."""
    return TrainingSettings(decay="none", keep_best=keep_best, **settings)


DEFAULT_FEATURES: dict[str, Any] = {
    "embedding": 64,
    "affixes": 64,
    "characters": 96,
    "digits": True,
    "vectors_only": False,
}
DEFAULT = TaggerSettings(
    TrainingSettings(
        epochs=20, learning_rate=5e-3, betas=(0.9, 0.98), weight_decay=0.05, warmup=0.03, clip=1
    ),
    **DEFAULT_FEATURES,
    word_dropout=2,
    feature_dropout=0.2,
    hidden=(128, 128),
    input_dropout=0.33,
    dropout=0.33,
    crf=None,
    recall_margin=1,
    calibrate=True,
)
# Names in new text are mostly new, so the network is kept from learning the training data's by heart.
ENTITIES = replace(
    DEFAULT,
    training=replace(DEFAULT.training, weight_decay=0.2),
    word_dropout=30,
    feature_dropout=0.25,
    input_dropout=0.5,
    dropout=0.45,
    recall_margin=2,
)
TEXTBOOK = TaggerSettings(
    constant_rate(epochs=10, optimizer="adam", weight_decay=1e-5, precision="fp32"),
    digits=True,
    hidden=(100, 100),
    input_dropout=0.1,
    dropout=0.1,
    batch_size=100,
)
LSTM = TaggerSettings(
    constant_rate(epochs=300, optimizer="sgd", learning_rate=0.1, precision="fp32"),
    embedding=32,
    lower=False,
    encoder="lstm",
    hidden=(32,),
    batch_size=1,
)
WINDOW_MLP = TaggerSettings(
    # A penalty of 0.001 w² has the gradient 0.002 w.
    constant_rate(epochs=50, optimizer="adamax", learning_rate=0.002, weight_decay=0.002, keep_best=True),
    min_count=3,
    unknown_vector="ones",
    encoder="window",
    hidden=(768, 512),
    activation="relu",
    dropout=0.2,
    batch_words=128,
    holdout=0.3,
    max_holdout=None,
    chosen_by_loss=True,
)
WINDOW = TaggerSettings(
    TrainingSettings(epochs=8, learning_rate=5e-3),
    capitals=5,
    digits=True,
    word_dropout=0.5,
    tune_vectors=True,
    encoder="window",
    hidden=(300,),
    input_dropout=0.1,
    crf=None,
)
T5 = TaggerSettings(
    TrainingSettings(epochs=3, learning_rate=3e-3, betas=(0.9, 0.98), warmup=0.06, clip=1),
    embedding=0,
    capitals=5,
    affixes=32,
    characters=48,
    feature_dropout=0.5,
    vectors_only=False,
    t5=True,
    encoder="dense",
    hidden=(256,),
    activation="relu",
    input_dropout=0.1,
    dropout=0.1,
    crf=None,
    recall_margin=2,
    calibrate=True,
)
PRESETS = {
    "default": DEFAULT,
    "entities": ENTITIES,
    "textbook": TEXTBOOK,
    "lstm": LSTM,
    "window-mlp": WINDOW_MLP,
    "window": WINDOW,
    "t5": T5,
}
# With T5 frozen, an epoch costs little, and the layers above it have all the learning to do.
FROZEN_T5 = replace(T5, training=replace(T5.training, epochs=8), input_dropout=0.2, dropout=0.2)
