"""The role labeller's settings, and the named recipes."""

from dataclasses import dataclass, replace

from minnlp.errors import require
from minnlp.tagging.settings import DEFAULT as TAGGER
from minnlp.tagging.settings import DEFAULT_FEATURES, TaggerSettings, check_layers
from minnlp.training.settings import TrainingSettings


@dataclass(frozen=True)
class RoleSettings(TaggerSettings):
    """`encoder` and `hidden` read the sentence once. The layers below read it again for each predicate."""

    role_encoder: str = "bilstm"
    role_hidden: tuple[int, ...] = (100,)
    syntax: float = 0.0  # weight of the training file's tags and parse as further things to predict

    def __post_init__(self) -> None:
        super().__post_init__()
        check_layers(self.role_encoder, self.role_hidden)
        require({"syntax must be from 0 to 10": 0 <= self.syntax <= 10, "roles use no CRF": not self.crf})


DEFAULT = RoleSettings(
    replace(TAGGER.training, epochs=30, learning_rate=6e-3),
    **DEFAULT_FEATURES,
    word_dropout=1,
    feature_dropout=0.1,
    hidden=(96,),
    role_hidden=(96, 96),
    residual=True,
    input_dropout=0.4,
    dropout=0.3,
    syntax=0.4,
)
CONVOLUTION = RoleSettings(
    TrainingSettings(epochs=10, learning_rate=3e-3),
    capitals=5,
    digits=True,
    word_dropout=1,
    tune_vectors=True,
    hidden=(),
    role_encoder="convolution",
    role_hidden=(300, 500),
    window=3,
    input_dropout=0.1,
)
T5 = replace(
    DEFAULT,
    training=replace(DEFAULT.training, epochs=10, learning_rate=5e-3, weight_decay=0),
    embedding=0,
    capitals=5,
    affixes=0,
    characters=0,
    t5=True,
    input_dropout=0.2,
    dropout=0.2,
)
PRESETS = {"default": DEFAULT, "convolution": CONVOLUTION, "t5": T5}
