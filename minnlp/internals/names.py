"""The name and the axes of every value that can be traced or edited."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from fnmatch import fnmatchcase
from functools import cache, partial

from minnlp.errors import UsageError
from minnlp.t5.config import Config

Globs = str | Iterable[str]
Axes = dict[str, tuple[str, ...]]

# "own" stands for the tokens of the value's stack, and "seen" for those that its attention looks at.
STREAM = ("own", "d_model")
ATTENTION: Axes = {
    "normed": STREAM,
    "queries": ("heads", "own", "d_head"),
    "keys": ("heads", "seen", "d_head"),
    "values": ("heads", "seen", "d_head"),
    "scores": ("heads", "own", "seen"),
    "pattern": ("heads", "own", "seen"),
    "mixed": ("heads", "own", "d_head"),
    "results": ("heads", "own", "d_model"),
    "output": STREAM,
}
FEED_FORWARD: Axes = {"normed": STREAM, "neurons": ("own", "neurons"), "output": STREAM}
OTHERS: Axes = {"position_bias": ("heads", "own", "seen"), "logits": ("own", "vocabulary")}
SUBLAYERS = {
    "encoder": {"self_attention": ATTENTION, "feed_forward": FEED_FORWARD},
    "decoder": {"self_attention": ATTENTION, "cross_attention": ATTENTION, "feed_forward": FEED_FORWARD},
}


@cache
def all_names(config: Config) -> tuple[str, ...]:
    """Bottom to top."""
    names = []
    for stack, layers in (("encoder", config.encoder_layers), ("decoder", config.decoder_layers)):
        names += [f"{stack}.embedding", f"{stack}.position_bias"]
        for layer in range(layers):
            for sublayer, values in SUBLAYERS[stack].items():
                names += [f"{stack}.{layer}.{sublayer}.{value}" for value in values]
                names.append(f"{stack}.{layer}.after_{sublayer}")
        names.append(f"{stack}.normed")
    return (*names, "logits")


@cache
def axes_of(name: str) -> tuple[str, ...]:
    """Such as ("heads", "target", "source")."""
    own = "source" if name.startswith("encoder") else "target"
    tokens = {"own": own, "seen": "source" if ".cross_attention." in name else own}
    axes = (ATTENTION | FEED_FORWARD | OTHERS).get(name.rpartition(".")[2], STREAM)
    return tuple(tokens.get(axis, axis) for axis in axes)


def token_axes(name: str) -> list[int]:
    return [index for index, axis in enumerate(axes_of(name)) if axis in ("source", "target")]


def position_axis(name: str) -> str:
    """Whether a value's positions are those of the "source" or of the "target". A pattern's are its rows."""
    return axes_of(name)[token_axes(name)[0]]


def is_of_tokens_read(name: str) -> bool:
    """In the decoder, these values belong to the token that a position reads, not the one it predicts."""
    return name.endswith((".keys", ".values", ".embedding"))


def axis_sizes(config: Config) -> dict[str, int]:
    widths = {"d_model": config.d_model, "d_head": config.d_head, "vocabulary": config.vocab_size}
    return widths | {"heads": config.heads, "neurons": config.d_hidden}


@cache
def prefix_of(path: str) -> str:
    """decoder.layers.3.cross_attention.dot_product.hook → decoder.3.cross_attention."""
    return re.sub(r"\.layers|\.dot_product|\.position_bias|[._]norm|hook$", "", path)


class UnknownName(UsageError, KeyError):
    __str__ = Exception.__str__  # KeyError would put the message in quotes


def select(globs: Globs, names: Iterable[str], owner: str = "the model") -> list[str]:
    """The names that match any glob, in their own order. A glob that matches none is a mistake."""
    names, chosen = list(names), set()
    for glob in [globs] if isinstance(globs, str) else globs:
        matches = {name for name in names if fnmatchcase(name, glob)}
        if not matches:
            nearest = max(names, key=partial(likeness, glob), default=None)
            hint = f"; the nearest name is {nearest!r}" if nearest else ""
            raise UnknownName(f"{owner} has nothing named {glob!r}{hint}")
        chosen |= matches
    return [name for name in names if name in chosen]


def likeness(typed: str, name: str) -> float:
    """The last part, which says what kind of value is meant, counts as much as the whole."""
    pairs = [(typed, name), (typed.rpartition(".")[2], name.rpartition(".")[2])]
    return sum(SequenceMatcher(None, *pair).ratio() for pair in pairs)
