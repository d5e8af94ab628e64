"""Each check runs one exercise on a random input. What it should return was recorded from the solution.

Where an exercise draws random numbers, a check looks at what can be drawn, and how often. So your code may
draw them in any way.
"""

import random
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import pairwise, product
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from minnlp.course.checker.case import Case, check, demand, unchanged
from minnlp.course.checker.tensors import differentiable, gradients, tensor, tracked
from minnlp.course.checker.tiny_t5 import tiny_t5
from minnlp.finetuning import lora, spans

DRAWS = 400
UNEVEN = 60  # a fair choice among up to ten outcomes has a higher chi-square about once in 10⁹ tries


def tally(case: Case, function: Callable[..., Any], *sizes: int) -> Counter[Any]:
    """How often each result comes up, with a generator as the last argument."""
    case.given(arguments=sizes, draws=DRAWS)
    generator, before = random.Random(seed := case.random()), random.getstate()
    results = [as_tuple(function(*sizes, generator)) for _ in range(DRAWS)]
    generator.seed(seed)
    again = [as_tuple(function(*sizes, generator)) for _ in range(9)]
    demand(again == results[:9] and random.getstate() == before, "draw only from the generator `random`")
    return Counter(results)


def as_tuple(items: Any) -> tuple[Any, ...]:
    return tuple(tuple(item) if isinstance(item, list | tuple) else item for item in items)


def evenness(counts: Counter[Any]) -> object:
    share = DRAWS / len(counts)
    chi_square = sum((count - share) ** 2 / share for count in counts.values())
    return {"all that came up": sorted(counts), "about equally often": chi_square < UNEVEN}


@cache
def all_lengths(total: int, parts: int) -> list[tuple[int, ...]]:
    return [each for each in product(range(1, total - parts + 2), repeat=parts) if sum(each) == total]


@contextmanager
def lengths_by_brute_force() -> Iterator[None]:
    """Stands in for `random_lengths`. It lists every answer, so it serves only for tiny sizes."""

    def choose(total: int, parts: int, random: random.Random) -> list[int]:
        return list(random.choice(all_lengths(total, parts)))

    with patch.object(spans, "random_lengths", choose):
        yield


def low_rank(case: Case) -> lora.LowRank:
    """A layer partway through training. It is made without `__init__`, which is an exercise too."""
    outputs, inputs, rank = case.turn((2, 3, 1), (4, 3, 2), (3, 3, 2))
    layer = lora.LowRank.__new__(lora.LowRank)
    nn.Module.__init__(layer)
    layer.frozen = tensor(case, outputs, inputs)
    layer.a, layer.b = nn.Parameter(tensor(case, rank, inputs)), nn.Parameter(tensor(case, outputs, rank))
    case.given(frozen=layer.frozen, a=layer.a, b=layer.b)
    return layer


class ResultShapes(TorchFunctionMode):
    """Notes the shape of each tensor that is made with a gradient."""

    def __init__(self) -> None:
        self.seen: list[torch.Size] = []

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **kwargs or {})
        if isinstance(result, Tensor) and result.requires_grad:
            self.seen.append(result.shape)
        return result


def replaced(case: Case, at_start: bool, at_end: bool) -> object:
    ids, count = case.integers(case.size(7), 10, 49), case.turn(1, 2, 2)
    edges = sorted(case.sample(range(1, len(ids)), 2 * count))
    edges[0], edges[-1] = 0 if at_start else edges[0], len(ids) if at_end else edges[-1]
    chosen = list(zip(edges[::2], edges[1::2], strict=True))
    given: list[list[Any]] = [ids, chosen, case.sample(range(90, 100), 4)]
    returned = case.call(spans.replace_spans, *(copies := [list(each) for each in given]))
    demand(copies == given, "a list was changed in place; leave it as it is, or work on a copy")
    return returned


@check("replace_spans", weight=3)
def sentinels_for_spans(case: Case) -> object:
    """A sentinel stands for each span in the source, and before it in the target. One more closes it."""
    return replaced(case, at_start=False, at_end=False)


@check("replace_spans")
def spans_at_the_edges(case: Case) -> object:
    """A span may begin or end the text."""
    return replaced(case, *case.turn((True, False), (False, True), (True, True), (True, True)))


@check("count_hidden", weight=3)
def rounded(case: Case) -> object:
    """Both numbers are rounded to the nearest, and the spans are counted from the tokens that are hidden."""
    length, density, mean_span = case.randint(40, 512), case.turn(0.151, 0.301), case.turn(3, 1.7, 5)
    return case.call(spans.count_hidden, length, density, mean_span)


@check("count_hidden")
def extremes(case: Case) -> object:
    """A token is hidden, a token stays, there is a span, and there are no more spans than can be apart."""
    density, mean_span = case.turn((0.01, 3), (0.99, 3), (0.81, 1), (0.21, 50))
    return case.call(
        spans.count_hidden, case.randint(2, 3) if case.number < 2 else case.randint(8, 40), density, mean_span
    )


@check("random_lengths")
def add_up(case: Case) -> object:
    """There are `parts` lengths, each is 1 or more, and they add up to `total`."""
    total = case.randint(20, 200)
    parts = case.turn(case.randint(2, 19), 1, total)
    lengths = case.call(spans.random_lengths, total, parts, random.Random(case.random()))
    return {"count": len(lengths), "sum": sum(lengths), "all are 1 or more": min(lengths) >= 1}


@check("random_lengths")
def equally_likely(case: Case) -> object:
    """Every list of lengths comes up, about equally often."""
    sizes = case.turn((case.randint(3, 11), 2), (5, 3), (case.randint(1, 99), 1), (6, 3))
    return evenness(tally(case, spans.random_lengths, *sizes))


@check("choose_spans", weight=2)
def apart_and_in_order(case: Case) -> object:
    """The spans lie in order inside the text, hide `hidden` tokens, and have a token or more between them."""
    count = case.turn(2, 1, 3)
    hidden = count + case.randint(0, 5)
    length = hidden + count - 1 + case.randint(0, 4)
    with lengths_by_brute_force():
        choices = tally(case, spans.choose_spans, length, hidden, count)
    edges = [[-1, *(edge for span in chosen for edge in span), length + 1] for chosen in choices]
    return {
        "spans": {len(chosen) for chosen in choices},
        "hidden": {sum(end - start for start, end in chosen) for chosen in choices},
        "apart, in order and inside": all(a < b for each in edges for a, b in pairwise(each)),
    }


@check("choose_spans")
def anywhere(case: Case) -> object:
    """Every choice comes up, about equally often, so a span may also begin or end the text."""
    hidden = case.randint(1, 60)
    sizes = case.turn((4, 2, 2), (5, 3, 2), (hidden + case.randint(1, 6), hidden, 1), (6, 4, 2))
    with lengths_by_brute_force():
        return evenness(tally(case, spans.choose_spans, *sizes))


@check("LowRank.__init__", weight=2)
def trains_only_a_and_b(case: Case) -> object:
    """A and B are the only parameters, B is zero, and `frozen` is the given weight without its gradient."""
    weight, rank = nn.Parameter(tensor(case, *case.sample(range(3, 6), 2))), case.turn(1, 2)
    layer = case.call_pure(lora.LowRank, weight, rank)
    demand(layer.frozen.data_ptr() == weight.data_ptr(), "frozen should share the weight's memory")
    return {
        "parameters": {name: list(each.shape) for name, each in layer.named_parameters()},
        "trained": [each.requires_grad for each in (layer.a, layer.b, layer.frozen)],
        "b": layer.b,
        "frozen": layer.frozen,
    }


@check("LowRank.__init__")
def random_a(case: Case) -> object:
    """A is random, with mean 0 and variance 1 / rank. A and B have the weight's dtype."""
    rank, dtype = case.randint(2, 64), case.turn(torch.float32, torch.float64)
    case.given(rank=rank, inputs=(inputs := 8_000 // rank), dtype=str(dtype))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(case.randrange(10**6))
        layer = lora.LowRank(torch.ones(2, inputs, dtype=dtype), rank)
    a = layer.a.detach()
    demand(abs(a.mean()) < 0.1 * a.std(), "A should be random, with mean 0")
    demand(0.88 < a.var() * rank < 1.12, "the variance of A should be 1 / rank")
    return {"shape": list(a.shape), "dtypes": [str(a.dtype), str(layer.b.dtype)]}


@check("LowRank.forward", weight=3)
def frozen_plus_change(case: Case) -> object:
    """The result is Wx + BAx for each vector x, and gradients reach x, A and B."""
    layer = low_rank(case)
    x = tracked(tensor(case, *case.turn((1,), (2, 2)), 3))
    with unchanged(frozen=layer.frozen):
        result = case.call_pure(layer.forward, x)
    return differentiable(result, {"x": x, "a": layer.a, "b": layer.b})


@check("LowRank.forward")
def never_forms_ba(case: Case) -> object:
    """A is applied to x, and B to that. BA is never formed, as its gradient would be as large as W."""
    layer = low_rank(case)
    x = tensor(case, 5, 3)
    with ResultShapes() as shapes:
        result = layer.forward(x)
    whole = layer.frozen.shape
    demand(not {whole, whole[::-1]} & set(shapes.seen), "BA was formed; apply A to x first, and then B")
    return result


@check("LowRank.weight")
def merged(case: Case) -> object:
    """The weight is W + BA, with gradients to A and B, and W stays as it is."""
    layer = low_rank(case)
    with unchanged(frozen=layer.frozen):
        weight = layer.weight
    return {"weight": weight, "gradients": gradients(weight, {"a": layer.a, "b": layer.b})}


def changes_for(case: Case) -> tuple[nn.Module, dict[str, Any]]:
    """A stub takes the place of `LowRank`. It shows the first entry of its weight, and the rank."""
    model, rank = tiny_t5(case, decoder_layers=1, gated=case.turn(False, True)), case.randint(1, 64)
    case.given(gated=model.config.gated, rank=rank)
    with patch.object(lora, "LowRank", lambda frozen, rank: [frozen[0, 0].item(), rank]):
        return model, lora.low_rank_changes(model, rank)


@check("low_rank_changes")
def every_linear_layer(case: Case) -> object:
    """Each linear layer but the head gets a change. The result shows its first weight and the rank."""
    return changes_for(case)[1]


@check("low_rank_changes")
def freezes_the_model(case: Case) -> object:
    """No weight of the model needs a gradient afterwards. The result also shows one that is unchanged."""
    model, _ = changes_for(case)
    trained = [name for name, weight in model.named_parameters() if weight.requires_grad]
    return {"still trained": trained, "first embedding": model.get_parameter("embedding.weight")[0]}
