import itertools
import runpy
from collections import Counter
from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from minnlp.decoding import naive, scheduler
from minnlp.decoding.beam import BeamSearch
from minnlp.decoding.naive import beam_search, naive_greedy
from minnlp.decoding.settings import Settings
from minnlp.errors import UsageError
from minnlp.t5.cached_decoder import PlainDecoder
from minnlp.t5.config import END, START
from minnlp.testing.models import TINY, random_model
from minnlp.testing.searches import best_ids, decode, make_searches
from minnlp.testing.strategies import batches, configs, seeds

SOURCES = [[3 + (7 * n + 3 * i) % 17 for i in range(2 + n)] + [END] for n in range(8)]


@pytest.mark.parametrize("tied", [True, False])
def test_the_random_models_end_their_sentences_at_varied_steps(tied):
    runs = [
        best_ids(decode(random_model(replace(TINY, tied_head=tied), seed), SOURCES)) for seed in range(20)
    ]
    ended = [len(ids) for run in runs for ids in run if ids[-1] == END]
    assert 0.25 < len(ended) / (20 * len(SOURCES)) < 0.95
    assert len(set(ended)) >= 8
    assert sum(len(set(map(len, run))) >= 3 for run in runs) >= 7


@settings(max_examples=40)
@given(configs, seeds, batches())
def test_cached_batched_greedy_equals_the_naive_loop(config, seed, sources):
    model = random_model(config, seed)

    def unpadded(source, output):
        return model(source, output, torch.ones_like(source))

    expected = [naive_greedy(unpadded, torch.tensor(source), START, END, 20) for source in sources]
    assert best_ids(decode(model, sources)) == expected


@settings(max_examples=30)
@given(configs, seeds, batches(most=2), st.integers(1, 4), st.integers(1, 10))
def test_cached_batched_beam_search_equals_the_naive_loop(config, seed, sources, beams, limit):
    model = random_model(config, seed)

    def unpadded(source, output):
        return model(source, output, torch.ones_like(source))

    expected = [beam_search(unpadded, torch.tensor(source), limit=limit, beams=beams) for source in sources]
    assert best_ids(decode(model, sources, beams=beams, max_new_tokens=limit)) == expected


def test_the_naive_file_runs_alone_and_its_beams_beat_greedy(capsys):
    runpy.run_path(naive.__file__, run_name="__main__")
    assert capsys.readouterr().out == "greedy:  [2, 1]\n2 beams: [3, 1]\n"


@settings(max_examples=30)
@given(configs, seeds, batches(), st.sampled_from([{}, {"beams": 3}, {"beams": 2, "no_repeat_ngram": 2}]))
def test_batch_order_and_padding_change_nothing(config, seed, sources, options):
    model = random_model(config, seed)
    alone = [best_ids(decode(model, [source], **options))[0] for source in sources]
    assert best_ids(decode(model, sources, **options)) == alone
    assert best_ids(decode(model, sources[::-1], **options)) == alone[::-1]


@settings(max_examples=30)
@given(configs, seeds, batches())
def test_one_beam_is_greedy(config, seed, sources):
    model = random_model(config, seed)
    searches = [BeamSearch(source, Settings(max_new_tokens=20), END) for source in sources]
    list(scheduler.run(PlainDecoder(model, 2**30, 64), searches))
    assert best_ids(searches) == best_ids(decode(model, sources))


@settings(max_examples=20)
@given(seeds, st.sampled_from([0.0, 1.0, 2.0]))
@torch.no_grad()
def test_a_wide_beam_equals_exhaustive_search(seed, penalty):
    model, source = random_model(replace(TINY, vocab_size=4), seed), [2, 3, 3, END]
    outputs = torch.tensor(list(itertools.product(range(4), repeat=4)))
    inputs = torch.cat([torch.zeros(256, 1, dtype=torch.long), outputs[:, :-1]], 1)
    steps = model(torch.tensor([source] * 256), inputs).log_softmax(-1).gather(2, outputs[..., None])
    scores = {}
    for ids, row in zip(outputs.tolist(), steps, strict=True):
        length = ids.index(END) + 1 if END in ids else 4
        scores[tuple(ids[:length])] = float(row[:length].sum()) / length**penalty
    [search] = decode(
        model, [source], beams=128, max_new_tokens=4, length_penalty=penalty, early_stopping="never"
    )
    assert {found.ids: search.score(found) for found in search.finished} == pytest.approx(scores, abs=1e-4)
    assert search.finished[0].ids == max(scores, key=scores.get)


def test_finished_sentences_leave_the_batch():
    model, rows = random_model(seed=2), []
    model.head.register_forward_hook(lambda _, inputs, __: rows.append(len(inputs[0])))
    lengths = [len(ids) for ids in best_ids(decode(model, SOURCES))]
    assert len(set(lengths)) > 1
    assert rows == [sum(length > step for length in lengths) for step in range(max(lengths))]


def test_samples_depend_on_the_seed_and_not_on_the_batch():
    model = random_model()
    first = best_ids(decode(model, SOURCES, sample=True, seed=1))
    one_by_one = make_searches(SOURCES, sample=True, seed=1)
    list(scheduler.run(PlainDecoder(model, 2**30, 1), one_by_one))
    assert best_ids(one_by_one) == first
    assert best_ids(decode(model, SOURCES, sample=True, seed=2)) != first
    assert best_ids(decode(model, SOURCES, sample=True, top_k=1)) == best_ids(decode(model, SOURCES))


def test_samples_follow_the_model():
    model, source = random_model(), SOURCES[0]
    drawn = Counter(
        ids[0]
        for ids in best_ids(decode(model, [source] * 4000, sample=True, seed=0, top_k=0, max_new_tokens=1))
    )
    expected = model(torch.tensor([source]), torch.tensor([[START]]))[0, 0].softmax(-1).tolist()
    assert [drawn[token] / 4000 for token in range(TINY.vocab_size)] == pytest.approx(expected, abs=0.025)


@pytest.mark.parametrize(
    "bad",
    [
        {"beams": 0},
        {"beams": 10**6},
        {"n_best": 2},
        {"max_new_tokens": 0},
        {"sample": True, "beams": 2},
        {"top_p": 0.5},
        {"sample": True, "temperature": 0},
    ],
)
def test_settings_out_of_range_are_refused(bad):
    with pytest.raises(UsageError):
        Settings(**bad)
