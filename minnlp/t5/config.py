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
    d_model: int = 512  # the width of the residual stream
    d_head: int = 64  # the paper's d_kv
    d_hidden: int = 2048  # the paper's d_ff: the width inside a feed-forward layer
    heads: int = 8
    encoder_layers: int = 6
    decoder_layers: int = 6
    buckets: int = 32  # of relative position; each has a learned bias
    max_distance: int = 128  # all greater distances share the last bucket
    activation: str = "relu"
    gated: bool = False  # T5 1.1, Flan-T5 and mT5 gate their feed-forward layers
    tied_head: bool = True  # the output layer shares the embeddings' weights
    scale_output: bool = True  # the output layer's input is divided by sqrt(d_model)
    dropout: float = 0.1
    norm_epsilon: float = 1e-6
