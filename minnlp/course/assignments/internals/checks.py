"""Each check runs one exercise on a random input. What it should return was recorded from the solution."""

from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from minnlp.course.checker.case import Case, check, demand, unchanged
from minnlp.course.checker.tensors import tensor
from minnlp.course.checker.tiny_t5 import TINY, tiny_t5
from minnlp.internals import alignment, edits, gradients, lenses, sweeps
from minnlp.internals.examples import Example

MIXED = "decoder.0.cross_attention.mixed"  # [rows, heads, target, d_head]
NEURONS = "decoder.0.feed_forward.neurons"  # [rows, target, neurons]
KEYS = "decoder.0.cross_attention.keys"  # [rows, heads, source, d_head]


def words(case: Case, lengths: list[int]) -> list[alignment.Word]:
    """Words of so many tokens, after a token that belongs to none."""
    starts = [1 + sum(lengths[:number]) for number in range(len(lengths))]
    return [
        (case.choice("abc") * n, list(range(start, start + n)))
        for start, n in zip(starts, lengths, strict=True)
    ]


def shifting(case: Case, name: str, **where: list[int]) -> edits.Edit:
    def change(own_name: str, x: Tensor, start: int) -> Tensor:
        demand(own_name == name, "self.change takes the value's name, x and start")
        return x + 10 * (start + 1)

    case.given(change="adds 10 * (start + 1)", where=where)
    return edits.Edit([name], change, where)


def edited(case: Case, name: str, start: int, **where: list[int]) -> object:
    x = tensor(case, 1, 2, 3, 1)
    return {"returned": case.call(shifting(case, name, **where), name, x, start), "x afterwards": x}


@check("final_gain")
def norm_and_scale(case: Case) -> object:
    """The gain times the stream is what the decoder's last norm and output scale make of the stream."""
    model = tiny_t5(case, norm_epsilon=case.turn(1e-6, 1e-6, 0.5), scale_output=case.turn(True, False))
    decoder, stream = model.decoder, tensor(case, case.size(2), TINY.d_model)
    case.given(
        weight=decoder.norm.weight,
        epsilon=decoder.norm.epsilon,
        output_scale=decoder.output_scale,
        stream=stream,
    )
    with unchanged(stream=stream):
        return lenses.final_gain(model, stream)


@check("read_stream")
def probabilities(case: Case) -> object:
    """Each position gets probabilities over the vocabulary, through the final gain and the head."""
    case.given(stream=(stream := tensor(case, case.size(1), TINY.d_model)))
    with unchanged(stream=stream):
        return lenses.read_stream(tiny_t5(case, tied_head=case.turn(True, False)), stream)


@check("direct_shares")
def shares_of_the_logit(case: Case) -> object:
    """Each part is scaled by the gain of the whole stream, and projected on its position's token."""
    length = case.turn(1, 2, 3)
    parts, tokens = tensor(case, case.size(2), length, TINY.d_model), case.integers(length, 0, 8)
    case.given(parts=parts, ids=tokens)
    with unchanged(parts=parts):
        return lenses.direct_shares(tiny_t5(case, tied_head=case.turn(True, False)), parts, tokens)


@check("word_weights")
def by_word(case: Case) -> object:
    """Attention is summed over heads and over each pair of words' tokens; each row is then scaled to 1."""
    patterns = tensor(case, case.turn(1, 2), 4, 4).abs() + 0.1
    patterns /= case.turn(1, 1, 100)  # as when most attention goes to tokens of no word
    return case.call_pure(
        alignment.word_weights, patterns, *(words(case, case.sample([1, 2], 2)) for _ in range(2))
    )


@check("mask_of")
def heads_and_neurons(case: Case) -> object:
    """The mask is true at the chosen heads or neurons, whatever `start` is. It is shown broadcast over x."""
    name, axis, shape = case.turn((MIXED, "heads", (1, 4, 2, 1)), (NEURONS, "neurons", (1, 2, 4)))
    x, indices = torch.zeros(shape), case.sample(range(4), 2)
    return case.call(edits.mask_of, name, x, axis, indices, case.turn(0, 0, 2)).expand_as(x)


@check("mask_of")
def positions(case: Case) -> object:
    """x holds the positions from `start` on; other chosen ones are ignored. It is shown broadcast over x."""
    name, shape = case.turn((NEURONS, (1, 3, 2)), (MIXED, (1, 2, 3, 1)))
    x, indices = torch.zeros(shape), case.sample(range(6), 3)
    return case.call(edits.mask_of, name, x, "positions", indices, case.turn(0, 1, 2)).expand_as(x)


@check("Edit.__call__")
def only_where_chosen(case: Case) -> object:
    """The change holds only where all choices meet, and x itself is left alone."""
    heads, places = [case.randrange(2)], case.sample(range(3), 2)
    return edited(case, MIXED, 0, **case.turn({"heads": heads}, {"heads": heads, "positions": places}, {}))


@check("Edit.__call__")
def while_decoding(case: Case) -> object:
    """`start` counts for values over the target, and is 0 for values over the source."""
    return edited(case, case.turn(MIXED, KEYS), case.randint(1, 2), positions=[2])


@check("fan_out")
def a_copy_for_each_mask(case: Case) -> object:
    """The copies follow one another. In each, every row is edited where its own part of the mask is true."""
    dim, rows = case.turn(1, 2), case.turn(1, 1, 2, 2)
    x = tensor(case, rows, 3, 2)
    chosen = torch.tensor(case.integers(2 * rows * x.shape[dim], 0, 1)).view(2, rows, -1) == 1
    chosen[:, 0, 0] = torch.tensor([True, False])  # so that the copies differ
    return case.call_pure(sweeps.fan_out, x, x + 10, chosen, dim)


@check("first_order_effects")
def change_times_gradient(case: Case) -> object:
    """The change times the gradient is summed over every axis but the rows and `dim`."""
    shape, dim = case.turn(((1, 2, 2), 1), ((2, 2, 3), 2), ((1, 3, 2, 2), 1), ((2, 2, 3, 1), 2))
    return case.call_pure(sweeps.first_order_effects, *(tensor(case, *shape) for _ in range(3)), dim)


@check("Line.slopes")
def gradient_along_the_line(case: Case) -> object:
    """Entry [point, t, s] is the gradient of score t at source token s, dot its direction."""
    model = tiny_t5(case, decoder_layers=1)
    t5: Any = SimpleNamespace(read_only_model=model, differentiable_model=lambda: model, device="cpu")
    example = Example(case.integers(3, 1, 8), case.integers(2, 1, 8))
    case.given(source=example.source, target=example.target)
    metric = case.turn(None, None, lambda logits: logits[:, 2].sum())
    case.given(scores="one: the sum of token 2's logits" if metric else "the target's log-probabilities")
    line = gradients.Line(t5, example, tensor(case, TINY.d_model), metric)
    return case.call(line.slopes, case.turn([1.0], [case.real(0.1, 0.5), 0.75]))
