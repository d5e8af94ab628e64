"""T5, from "Exploring the Limits of Transfer Learning with a Unified Text-to-Text Transformer".

It is the original Transformer with four changes: positions enter as a learned bias on attention
scores, each sublayer normalises its input rather than its output, the norm only rescales, and
no linear layer has a bias. Training, decoding and the fast path all run this one forward pass.

`self.hook("name", x)` returns x. It only gives the value the name by which a trace or an edit finds it.
A mask is true where a query may look. It is [batch, keys], or [batch, queries, keys] if the queries differ.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from minnlp.errors import UsageError
from minnlp.t5.cache import Cache
from minnlp.t5.config import PAD, Config
from minnlp.t5.hooks import Hooked

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "gelu": nn.GELU,
    "gelu_new": partial(nn.GELU, approximate="tanh"),
    "silu": nn.SiLU,
}


def linear(inputs: int, outputs: int, std: float) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=False)
    layer.weight = random_weight(outputs, inputs, std)
    return layer


def embedding(rows: int, width: int, std: float) -> nn.Embedding:
    return nn.Embedding.from_pretrained(random_weight(rows, width, std), freeze=False)


def random_weight(rows: int, columns: int, std: float) -> nn.Parameter:
    weight = torch.empty(rows, columns)
    # A model that is about to be loaded is built on the meta device, where drawing is only a cost.
    return nn.Parameter(weight if weight.is_meta else weight.normal_(std=std))


class RMSNorm(Hooked):
    """x / sqrt(mean(x²)) times a learned gain: layer norm without the centring and the bias."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(config.d_model))
        self.epsilon = config.norm_epsilon

    def scale(self, x: Tensor) -> Tensor:
        """[..., d_model] → [..., 1]: one over each vector's root mean square."""
        return torch.rsqrt(x.square().mean(-1, keepdim=True) + self.epsilon)

    def forward(self, x: Tensor) -> Tensor:
        return self.hook("normed", x * self.scale(x) * self.weight)


def distance_bucket(distance: Tensor, buckets: int, max_distance: int) -> Tensor:
    """Near distances get a bucket each; the other buckets widen logarithmically up to max_distance."""
    exact = buckets // 2
    fraction = torch.log(distance.clamp(min=exact) / exact) / math.log(max_distance / exact)
    far = exact + (fraction * (buckets - exact)).long()
    return torch.where(distance < exact, distance, far.clamp(max=buckets - 1))


def apply_mask(bias: Tensor, mask: Tensor) -> Tensor:
    """Where the mask is false, lower the bias [batch, heads, queries, keys] until softmax gives no weight."""
    for_all_heads = mask.bool().reshape(len(mask), 1, -1, mask.shape[-1])
    return bias.masked_fill(~for_all_heads, torch.finfo(bias.dtype).min)


class PositionBias(Hooked):
    """One learned number per head and bucket of distance, shared by all the layers of a stack."""

    def __init__(self, config: Config, causal: bool) -> None:
        super().__init__()
        self.table = embedding(config.buckets, config.heads, std=config.d_model**-0.5)
        self.buckets, self.max_distance, self.causal = config.buckets, config.max_distance, causal

    def bucket(self, offset: Tensor) -> Tensor:
        """`offset` is the key's position minus the query's: positive looks ahead."""
        if self.causal:
            return distance_bucket((-offset).clamp(min=0), self.buckets, self.max_distance)
        half = self.buckets // 2  # one half for keys behind, the other for keys ahead
        return distance_bucket(offset.abs(), half, self.max_distance) + half * (offset > 0)

    def forward(self, length: int, query_positions: Tensor | None = None) -> Tensor:
        """[batch, heads, queries, length]. Queries stand at [batch, queries], or else at every position."""
        key_positions = torch.arange(length, device=self.table.weight.device)
        if query_positions is None:
            query_positions = key_positions[None]
        offset = key_positions - query_positions[:, :, None]  # [batch, queries, length]
        bias = self.hook("position_bias", self.table(self.bucket(offset)).permute(0, 3, 1, 2).contiguous())
        return apply_mask(bias, offset <= 0) if self.causal else bias


class DotProduct(Hooked):
    """softmax(QKᵀ + bias)V. There is no 1/sqrt(d_head): T5 folds it into the query's initial weights."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
        scores = self.hook("scores", queries @ keys.mT + bias)  # [batch, heads, queries, keys]
        pattern = self.hook("pattern", scores.softmax(-1))
        return self.hook("mixed", self.dropout(pattern) @ values)  # [batch, heads, queries, d_head]


class KeysValues(NamedTuple):
    """What a query looks things up in. Both are [batch, heads, length, d_head]."""

    keys: Tensor
    values: Tensor


class Attention(Hooked):
    """Multi-head attention. `remember` projects the keys and values first, so that they can be cached."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        width = config.heads * config.d_head  # need not equal d_model
        self.heads = config.heads
        self.query = linear(config.d_model, width, std=(config.d_model * config.d_head) ** -0.5)
        self.key = linear(config.d_model, width, std=config.d_model**-0.5)
        self.value = linear(config.d_model, width, std=config.d_model**-0.5)
        self.dot_product = DotProduct(config)
        self.output = linear(width, config.d_model, std=width**-0.5)

    def split_heads(self, x: Tensor) -> Tensor:
        """[batch, length, heads × d_head] → [batch, heads, length, d_head]"""
        batch, length, _ = x.shape
        return x.view(batch, length, self.heads, -1).transpose(1, 2)

    def remember(self, x: Tensor) -> KeysValues:
        keys = self.hook("keys", self.split_heads(self.key(x)))
        values = self.hook("values", self.split_heads(self.value(x)))
        return KeysValues(keys, values)

    def forward(self, x: Tensor, memory: KeysValues, bias: Tensor) -> Tensor:
        queries = self.hook("queries", self.split_heads(self.query(x)))
        mixed = self.dot_product(queries, memory.keys, memory.values, bias)
        return self.hook("output", self.output(mixed.transpose(1, 2).flatten(2)))


class FeedForward(Hooked):
    """down(activation(up(x))), or in T5 1.1 and Flan, down(activation(gate(x)) × up(x))."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.gate = linear(config.d_model, config.d_hidden, config.d_model**-0.5) if config.gated else None
        self.up = linear(config.d_model, config.d_hidden, std=config.d_model**-0.5)
        self.activation = ACTIVATIONS[config.activation]()
        self.dropout = nn.Dropout(config.dropout)
        self.down = linear(config.d_hidden, config.d_model, std=config.d_hidden**-0.5)

    def forward(self, x: Tensor) -> Tensor:
        if self.gate is None:
            neurons = self.activation(self.up(x))
        else:
            neurons = self.activation(self.gate(x)) * self.up(x)
        return self.hook("output", self.down(self.dropout(self.hook("neurons", neurons))))


class EncoderLayer(Hooked):
    """Each sublayer reads a normalised copy of the residual stream x, and adds its result to x."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.self_attention_norm = RMSNorm(config)
        self.self_attention = Attention(config)
        self.feed_forward_norm = RMSNorm(config)
        self.feed_forward = FeedForward(config)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        normed = self.self_attention_norm(x)
        update = self.self_attention(normed, self.self_attention.remember(normed), bias)
        x = self.hook("after_self_attention", x + self.dropout(update))

        update = self.feed_forward(self.feed_forward_norm(x))
        return self.hook("after_feed_forward", x + self.dropout(update))


class DecoderLayer(Hooked):
    """Looks at the target so far, then at the source, then computes on what it found."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.self_attention_norm = RMSNorm(config)
        self.self_attention = Attention(config)
        self.cross_attention_norm = RMSNorm(config)
        self.cross_attention = Attention(config)
        self.feed_forward_norm = RMSNorm(config)
        self.feed_forward = FeedForward(config)
        self.dropout = nn.Dropout(config.dropout)

    def forward(
        self, x: Tensor, bias: Tensor, source: KeysValues, source_bias: Tensor, cache: Cache | None
    ) -> Tensor:
        normed = self.self_attention_norm(x)
        target = self.self_attention.remember(normed)
        if cache is not None:
            target = KeysValues(*cache.extend(*target))
        update = self.self_attention(normed, target, bias)
        x = self.hook("after_self_attention", x + self.dropout(update))

        update = self.cross_attention(self.cross_attention_norm(x), source, source_bias)
        x = self.hook("after_cross_attention", x + self.dropout(update))

        update = self.feed_forward(self.feed_forward_norm(x))
        return self.hook("after_feed_forward", x + self.dropout(update))


class Encoder(Hooked):
    """A stack of layers in which every token sees every other."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.position_bias = PositionBias(config, causal=False)
        self.layers = nn.ModuleList(EncoderLayer(config) for _ in range(config.encoder_layers))
        self.norm = RMSNorm(config)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        """[batch, source, d_model] in and out."""
        if x.dtype == torch.float16:
            raise UsageError("T5's activations overflow float16; keep the model in float32 or bfloat16")
        x = self.dropout(self.hook("embedding", x))
        for layer in self.layers:
            x = layer(x, bias)
        return self.dropout(self.norm(x))


class Source(NamedTuple):
    """An encoded source as the decoder reads it. It is computed once and serves every step."""

    memories: list[KeysValues]  # one per decoder layer
    bias: Tensor  # [batch, 1, 1, source]; it is only a mask, as cross-attention knows no positions


class Decoder(Hooked):
    """A stack of layers in which a token sees the source and the tokens up to itself."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.position_bias = PositionBias(config, causal=True)
        self.layers = nn.ModuleList(DecoderLayer(config) for _ in range(config.decoder_layers))
        self.norm = RMSNorm(config)
        self.dropout = nn.Dropout(config.dropout)
        # The original T5 reuses its embeddings, of standard deviation 1, as the head, so it scales the input.
        self.output_scale = config.d_model**-0.5 if config.scale_output else 1.0

    def remember(self, states: Tensor, mask: Tensor) -> Source:
        """Every layer makes its own keys and values of the encoder's states [batch, source, d_model]."""
        memories = [cast(DecoderLayer, layer).cross_attention.remember(states) for layer in self.layers]
        return Source(memories, apply_mask(states.new_zeros(()), mask))

    def forward(self, x: Tensor, bias: Tensor, source: Source, caches: Sequence[Cache] = ()) -> Tensor:
        """[batch, target, d_model] in and out. With caches, x holds only the newest tokens."""
        x = self.dropout(self.hook("embedding", x))
        for index, layer in enumerate(self.layers):
            x = layer(x, bias, source.memories[index], source.bias, caches[index] if caches else None)
        return self.dropout(self.norm(x)) * self.output_scale


class T5(Hooked):
    """The whole model. `forward` is `encode`, then `decode`, then `logits`."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.embedding = embedding(config.vocab_size, config.d_model, std=1.0)
        self.encoder = Encoder(config)
        self.decoder = Decoder(config)
        self.head = linear(
            config.d_model, config.vocab_size, 1.0 if config.scale_output else config.d_model**-0.5
        )
        if config.tied_head:
            self.head.weight = self.embedding.weight

    def encoder_states(self, source_ids: Tensor, source_mask: Tensor) -> Tensor:
        """[batch, source] → [batch, source, d_model]: the encoder's last hidden states."""
        source_ids = self.hook("source_ids", source_ids)  # so that an edit can find its words
        bias = self.encoder.position_bias(source_ids.shape[1])
        return self.encoder(self.embedding(source_ids), apply_mask(bias, source_mask))

    def encode(self, source_ids: Tensor, source_mask: Tensor) -> Source:
        """Both are [batch, source]; the mask is true at real tokens and false at padding."""
        return self.decoder.remember(self.encoder_states(source_ids, source_mask), source_mask)

    def decode(
        self, decoder_ids: Tensor, source: Source, caches: Sequence[Cache] = (), mask: Tensor | None = None
    ) -> Tensor:
        """[batch, target] → [batch, target, d_model]. The ids continue whatever the caches hold.

        The future is always masked, and with it any padding, so `mask` is only for rows that hold several
        examples (finetuning/packing.py).
        """
        new_tokens = decoder_ids.shape[1]
        length, positions = caches[0].positions(new_tokens) if caches else (new_tokens, None)
        bias = self.decoder.position_bias(length, positions)
        if mask is not None:
            bias = apply_mask(bias, mask)
        return self.decoder(self.embedding(decoder_ids), bias, source, caches)

    def logits(self, hidden: Tensor) -> Tensor:
        """[batch, target, d_model] → [batch, target, vocabulary]"""
        return self.hook("logits", self.head(hidden))

    def forward(self, source_ids: Tensor, decoder_ids: Tensor, source_mask: Tensor | None = None) -> Tensor:
        """Logits [batch, target, vocabulary] for the token that follows each of decoder_ids."""
        if source_mask is None:
            source_mask = source_ids != PAD
        return self.logits(self.decode(decoder_ids, self.encode(source_ids, source_mask)))
