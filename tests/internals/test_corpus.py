import random
from itertools import count, islice

import pytest
import torch

from minnlp import MinnlpError
from minnlp.internals import activations, apply, corpus, linear_probe, probes, top_examples, zero
from tests.internals.toy import assert_near, toy

NEURONS, MIXED = "encoder.0.feed_forward.neurons", "encoder.1.self_attention.mixed"
draw = random.Random(0)
PROMPTS = [[*draw.choices(range(3, 20), k=draw.randint(1, 9)), 1] for _ in range(60)]


def test_activations_come_in_order_and_equal_a_traces(monkeypatch):
    monkeypatch.setattr(corpus, "MOST_TOKENS_AT_ONCE", 20)
    t5, prompts, targets = toy(), PROMPTS[:9], PROMPTS[9:18]
    traces = t5.trace(prompts, target=targets)
    for trace, found in zip(traces, activations(t5, iter(prompts), [NEURONS, MIXED]), strict=True):
        assert found.words == list(map(str, trace.source_ids[:-1]))
        assert_near(found[NEURONS], trace[NEURONS][:-1])
        assert_near(found[MIXED], trace[MIXED][:, :-1])
    for trace, found in zip(traces, activations(t5, prompts, "logits", targets, by="tokens"), strict=True):
        assert found.words == trace.target_tokens
        assert_near(found["logits"], trace["logits"])


def test_an_endless_corpus_streams_under_the_edits_of_the_call_and_runs_no_higher_layer(monkeypatch):
    monkeypatch.setattr(corpus, "MOST_TOKENS_AT_ONCE", 20)
    t5, numbers = toy(), count()
    with t5.edit(zero(NEURONS, positions=0), apply("encoder.0.feed_forward.output", lambda x: 1 / 0)):
        stream = activations(t5, ([5, 6, 7, 1] for _ in numbers), NEURONS)
    assert [found[NEURONS].any(1).tolist() for found in islice(stream, 7)] == [[False, True, True]] * 7
    assert next(numbers) == 10


def test_a_word_pools_its_tokens_however_the_prompt_is_given(t5):
    prefix, text, words = (
        "translate English to German: ",
        "It is overpriced.",
        ["It", "is", "overpriced", "."],
    )
    tokens = t5.trace(prefix + text, NEURONS, target="Es")[NEURONS][7:11]
    for pool, expected in {"mean": tokens.mean(0), "max": tokens.amax(0), "last": tokens[-1]}.items():
        (whole,) = activations(t5, [prefix + text + "\r\n"], NEURONS, pool=pool)
        for found in (whole, *activations(t5, [text, words], NEURONS, prefix=prefix, pool=pool)):
            assert found.words == words
            assert_near(found[NEURONS][2], expected)
    assert [found.words for found in activations(t5, ["", ["don't", "\u200b"]], NEURONS)] == [
        [],
        ["don't", "\u200b"],
    ]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_top_examples_are_the_prompts_with_the_highest_words(sign):
    t5, name = toy(), "encoder.normed"
    peaks = [(sign * trace[name][:-1, 5]).max(0) for trace in t5.trace(PROMPTS, name, target=PROMPTS)]
    best = sorted(range(len(PROMPTS)), key=lambda n: -peaks[n].values)[:4]
    found = top_examples(t5, [[1], *PROMPTS], name, neuron=5, k=4, largest=sign > 0)
    assert [(each.prompt, each.position) for each in found] == [(PROMPTS[n], peaks[n].indices) for n in best]
    assert [sign * each.value for each in found] == pytest.approx(
        [float(peaks[n].values) for n in best], abs=1e-4
    )
    assert all(each.word == str(each.prompt[each.position]) for each in found)


@pytest.mark.parametrize("is_by_word", [True, False])
def test_a_probe_is_ridge_regression_measured_on_other_prompts(is_by_word, monkeypatch):
    monkeypatch.setattr(probes, "WORDS_AT_ONCE", 7)
    t5, name = toy(), "encoder.1.after_feed_forward"
    values = [trace[name][:-1].double() for trace in t5.trace(PROMPTS, name, target=PROMPTS)]
    if is_by_word:  # the first word is skipped
        labels = [[None, *(id % 3 for id in ids[1:-1])] for ids in PROMPTS]
        pairs = [(x[1:], torch.tensor(own[1:]).long()) for x, own in zip(values, labels, strict=True)]
    else:
        labels = [ids[0] % 3 for ids in PROMPTS]
        pairs = [(x.mean(0)[None], torch.tensor([own])) for x, own in zip(values, labels, strict=True)]
    grid = linear_probe(t5, PROMPTS, labels, held_out=0.3, ridge=0.5)

    order = random.Random(0).sample(range(60), 60)
    (x, y), (new_x, new_y) = (
        map(torch.cat, zip(*(pairs[n] for n in part), strict=True)) for part in (order[18:], order[:18])
    )
    z, new_z = ((each - x.mean(0)) / x.std(0, correction=0) for each in (x, new_x))
    one_hot = torch.eye(3).double()[y]
    weights = torch.linalg.solve(z.T @ z / len(z) + 0.5 * torch.eye(16), z.T @ one_hot / len(z))
    guesses = (new_z @ weights + one_hot.mean(0)).argmax(1)
    assert grid.rows == ["encoder.embedding", "encoder.0.after_feed_forward", name]
    assert grid[name, "probe"] == pytest.approx(float((guesses == new_y).double().mean()))
    assert grid[name, "baseline"] == pytest.approx(float((y.mode().values == new_y).double().mean()))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t5: activations(t5, "5 6 1", NEURONS), "list of prompts"),
        (lambda t5: activations(t5, PROMPTS, "*.pattern"), "two axes"),
        (lambda t5: activations(t5, PROMPTS, "logits"), "need targets"),
        (lambda t5: list(activations(t5, PROMPTS, "logits", PROMPTS[:2])), "pair 3 lacks"),
        (lambda t5: top_examples(t5, PROMPTS, NEURONS, 24), "0 to 23"),
        (lambda t5: linear_probe(t5, PROMPTS, [0, 1]), "60 prompts but 2 labels"),
        (lambda t5: linear_probe(t5, PROMPTS, ["a"] * 60), "two different labels"),
        (lambda t5: linear_probe(t5, PROMPTS, [[0, 1]] * 60), "has 2 labels for the . words"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(MinnlpError, match=message):
        call(toy())
