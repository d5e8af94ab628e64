"""Activations for a whole corpus: by word, a few prompts at a time, and from only the layers needed."""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain, pairwise, repeat, zip_longest
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor

from minnlp.errors import require
from minnlp.fast.precision import without_autocast
from minnlp.internals.examples import Example
from minnlp.internals.metrics import exact_ids
from minnlp.internals.names import Globs, all_names, axes_of, axis_sizes, position_axis, select, token_axes
from minnlp.internals.positions import Word, words_of
from minnlp.internals.runs import Batch, in_batches
from minnlp.internals.tracing import prefix_length
from minnlp.t5.config import END
from minnlp.t5.model import T5
from minnlp.t5.pieces import cut_word

if TYPE_CHECKING:
    from minnlp.api import Pipeline
NUMBERS_AT_ONCE, MOST_TOKENS_AT_ONCE = 2**24, 2**13  # what is held while prompts are sorted into batches
POOLS: dict[str, Callable[[Tensor], Tensor]] = {  # [tokens, ...] → [...]
    "mean": lambda x: x.mean(0),
    "max": lambda x: x.amax(0),
    "min": lambda x: x.amin(0),
    "first": lambda x: x[0],
    "last": lambda x: x[-1],
}


@dataclass(frozen=True, eq=False)
class Activations:
    """One prompt's values. `activations[name]` has a trace's axes, with `words` in place of the tokens."""

    prompt: Any
    words: list[str]
    tensors: dict[str, Tensor]

    def __getitem__(self, name: str) -> Tensor:
        require({f"{name!r} is a glob; give one name": len(select(name, self.tensors, "this result")) == 1})
        return self.tensors[select(name, self.tensors)[0]]


class Sentence(NamedTuple):
    prompt: Any
    example: Example
    words: list[Word]


def activations(
    t5: "Pipeline",
    prompts: Iterable[Any],
    names: Globs,
    targets: Iterable[Any] | None = None,
    *,
    prefix: str = "",
    by: str = "words",
    pool: str = "mean",
) -> Iterator[Activations]:
    """Yield each prompt's values, in order. Memory does not grow with the number of prompts.

    The model stops at the last of the names. It runs under the edits that are in force at this call.

    Args:
        t5: The model.
        prompts: Any iterable, such as an open file. A prompt is a text, a list of ids, or a list of words,
            which are then kept as they are.
        names: Values over the source, or values over the target.
        targets: The outputs that the decoder reads, in the same forms. Only its own values need them.
        prefix: Put before every prompt, such as `"translate English to German: "`.
        by: With `"words"`, the prefix and the end token are left out. `"tokens"` keeps every token apart.
        pool: What a word gets of its tokens' values: the `"mean"`, `"max"`, `"min"`, `"first"` or `"last"`.
    """
    config = t5.read_only_model.config
    names = select(names, all_names(config))
    axis, *others = set(map(position_axis, names))
    rules = {
        "give a list of prompts, or another iterable of them": not isinstance(prompts, str),
        "give a list of targets, one per prompt": not isinstance(targets, str),
        f"by is 'words' or 'tokens', not {by!r}": by in ("words", "tokens"),
        f"pool is one of {', '.join(POOLS)}, not {pool!r}": pool in POOLS,
        "attention patterns, scores and biases have two axes of tokens; record them with t5.trace": all(
            len(token_axes(name)) == 1 for name in names
        ),
        "these names mix source and target positions; ask for each kind by itself": not others,
        "the decoder's values need targets, such as the model's own outputs": (
            axis == "source" or targets is not None
        ),
    }
    require(rules)
    sentences = read_sentences(t5, prompts, targets if axis == "target" else None, prefix, by)
    width = sum(math.prod(axis_sizes(config).get(each, 1) for each in axes_of(name)) for name in names)
    windows = in_windows(sentences, min(MOST_TOKENS_AT_ONCE, NUMBERS_AT_ONCE // width))
    context = copy_context()  # with the edits in force now, although the work is done later
    return (each for window in windows for each in context.run(run_window, t5, names, POOLS[pool], window))


def read_sentences(
    t5: "Pipeline", prompts: Iterable[Any], targets: Iterable[Any] | None, prefix: str, by: str
) -> Iterator[Sentence]:
    count = len(prompts) if isinstance(prompts, Sized) else None
    prefix_ids = exact_ids(t5, prefix, "the prefix") if prefix.strip() else []
    pairs = zip(prompts, repeat(None)) if targets is None else zip_longest(prompts, targets)
    for number, (prompt, target) in enumerate(pairs):
        is_paired = prompt is not None and (targets is None or target is not None)
        require({f"pair {number + 1} lacks its prompt or its target; give one target per prompt": is_paired})
        source, words = encode_words(t5, prompt, prefix_ids, f"prompt {number + 1}")
        ids, output = source, [END]  # the run stops before the decoder reads it
        if targets is not None:
            output, words = encode_words(t5, target, [], f"target {number + 1}")
            ids = output
        elif isinstance(prompt, str) and not prefix_ids:
            length = prefix_length(t5, prompt)
            words = [(word, positions) for word, positions in words if positions[0] >= length]
        if by == "tokens":
            words = [(token, [position]) for position, token in enumerate(t5.pieces(ids))]
        yield Sentence(prompt, Example(source, output, t5.pieces, number, count), words)


def encode_words(t5: "Pipeline", given: Any, prefix: list[int], place: str) -> tuple[list[int], list[Word]]:
    """The ids after a prefix, and the words among them."""
    if isinstance(given, list | tuple) and all(isinstance(word, str) for word in given):
        spellings = [cut_word(t5.tokenizer, word) for word in given]
        spans = pairwise(accumulate(map(len, spellings), initial=len(prefix)))
        words = [(word, list(range(*span))) for word, span in zip(given, spans, strict=True)]
        return t5.encode([*prefix, *chain(*spellings), END], place), words
    ids = prefix + t5.encode(given, place)
    return ids, words_of(t5.pieces(ids), range(len(prefix), len(ids) - (ids[-1] == END)))


def in_windows(sentences: Iterable[Sentence], most_tokens: int) -> Iterator[list[Sentence]]:
    window, tokens = [], 0
    for sentence in sentences:
        window.append(sentence)
        tokens += max(len(sentence.example.source), len(sentence.example.target))
        if tokens >= most_tokens:
            yield window
            window, tokens = [], 0
    if window:
        yield window


@torch.no_grad()
@without_autocast()
def run_window(
    t5: "Pipeline", names: list[str], pool: Callable[[Tensor], Tensor], window: list[Sentence]
) -> list[Activations]:
    sentences, found = {each.example.number: each for each in window}, {}
    model = t5.hooked_model(sum(len(each.example.source) for each in window))
    for batch in in_batches(t5, [each.example for each in window]):
        values = record(model, batch, names)
        for row, example in enumerate(batch.examples):
            prompt, _, words = sentences[example.number]
            tensors = {name: by_word(values[name][row], token_axes(name)[0], words, pool) for name in names}
            found[example.number] = Activations(prompt, [word for word, _ in words], tensors)
    return [found[number] for number in sentences]


class Recorded(Exception):
    """Ends the forward pass, since nothing above is wanted."""


def record(model: T5, batch: Batch, names: list[str]) -> dict[str, Tensor]:
    values = {}

    def keep(name: str, x: Tensor, start: int) -> Tensor:
        values[name] = x.cpu()
        if len(values) == len(names):
            raise Recorded
        return x

    with suppress(Recorded):
        batch.run(model, {name: partial(keep, name) for name in names})
    return values


def by_word(x: Tensor, axis: int, words: list[Word], pool: Callable[[Tensor], Tensor]) -> Tensor:
    tokens = x.movedim(axis, 0)
    pooled = tokens[[positions[0] for _, positions in words]]  # most words are one token
    for place, (_, positions) in enumerate(words):
        if len(positions) > 1:
            pooled[place] = pool(tokens[positions])
    return pooled.movedim(0, axis)


class TopExample(NamedTuple):
    """A word on which a neuron is highly active."""

    value: float
    word: str
    position: int  # among the words
    prompt: Any


def top_examples(
    t5: "Pipeline",
    prompts: Iterable[Any],
    name: str,
    neuron: int,
    k: int = 10,
    largest: bool = True,
    **options: Any,
) -> list[TopExample]:
    """The k prompts in which a neuron is highest, or lowest, each with the word where it is.

    `name` is a layer's `neurons`, or a residual stream. The options are those of `activations`.
    """
    config = t5.read_only_model.config
    name, *others = select(name, all_names(config))
    require({"give the name of one value, which has no heads": not others and "heads" not in axes_of(name)})
    size, sign = axis_sizes(config).get(axes_of(name)[-1], 0), 1 if largest else -1
    require({f"neuron={neuron} is out of range; {name} has 0 to {size - 1}": 0 <= neuron < size})

    def best_word(found: Activations) -> TopExample:
        values = found.tensors[name][:, neuron]
        position = int((sign * values).argmax())
        return TopExample(float(values[position]), found.words[position], position, found.prompt)

    stream = activations(t5, prompts, name, **{"pool": "max" if largest else "min"} | options)
    candidates = (best_word(found) for found in stream if found.words)
    return heapq.nlargest(k, candidates, key=lambda each: sign * each.value)
