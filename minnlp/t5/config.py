"""The sizes and switches that tell one T5 from another."""

from dataclasses import dataclass

# Every T5 vocabulary begins with these three. Padding doubles as the decoder's start token.
PAD = START = 0
END = 1
UNKNOWN = 2
SPECIAL_IDS = {"pad_token_id": PAD, "eos_token_id": END, "decoder_start_token_id": START}  # in saved files


@dataclass(frozen=True)
class Config:
    """The defaults are t5-small."""

    vocab_size: int = 32128
    d_model: int = 512
    d_head: int = 64
    d_hidden: int = 2048
    heads: int = 8
    encoder_layers: int = 6
    decoder_layers: int = 6
    buckets: int = 32
    max_distance: int = 128
    activation: str = "relu"
    gated: bool = False
    tied_head: bool = True
    scale_output: bool = True
    dropout: float = 0.1
    norm_epsilon: float = 1e-6
