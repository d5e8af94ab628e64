from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from minnlp.errors import UsageError
from minnlp.metrics.spans import convert
from minnlp.tagging.batches import batches_by_length
from minnlp.tagging.lexicon import Lexicon
from minnlp.tagging.network import OutputLayer
from minnlp.tagging.settings import PRESETS
from minnlp.tagging.tags import MISSING, TagSet
from minnlp.tagging.vocabulary import shape
from minnlp.training.presets import choose_preset


@settings(max_examples=30)
@given(st.lists(st.integers(1, 80), min_size=1, max_size=60), st.integers(1, 200))
def test_batches_hold_each_sentence_once_and_keep_their_sizes(lengths, words):
    plans = [batches_by_length(np.array(lengths), words, seed) for seed in (None, 1, 2)]
    assert all(
        sorted(index for batch in plan for index in batch) == list(range(len(lengths))) for plan in plans
    )
    assert len({tuple(sorted(map(len, plan))) for plan in plans}) == 1
    assert all(len(batch) == 1 or len(batch) * max(lengths[i] for i in batch) <= words for batch in plans[0])


def test_exactly_the_well_formed_spans_are_allowed():
    tags = TagSet.of(["B-X", "I-Y"])
    forbidden = tags.forbidden().tolist()
    for path in product(range(len(tags.names)), repeat=3):
        names = [tags.names[number] for number in path]
        is_allowed = not any(forbidden[a][b] for a, b in zip((-1, *path), (*path, -1), strict=True))
        assert is_allowed == (convert(names, "bioes") == names)


@pytest.mark.parametrize("crf", [True, False])
def test_no_scores_can_make_an_ill_formed_span(crf):
    torch.manual_seed(0)
    tags = TagSet.of(["B-X", "E-Y", "O"])
    output, lengths = OutputLayer(1, tags, replace(PRESETS["default"], crf=crf)), torch.arange(1, 31)
    for row, length in zip(output.decode(1e6 * torch.randn(30, 30, 9), lengths), lengths, strict=True):
        names = [tags.names[number] for number in row[:length]]
        assert convert(names, "bioes") == names


def test_a_missing_tag_may_be_anything():
    torch.manual_seed(0)
    output = OutputLayer(1, TagSet(["A", "B", "C"]), replace(PRESETS["window"], crf=True))
    output.transitions.data.normal_()
    emissions, lengths = torch.randn(1, 3, 3), torch.tensor([3])
    each = torch.stack([output.loss(emissions, torch.tensor([[0, tag, 2]]), lengths) for tag in range(3)])
    found = output.loss(emissions, torch.tensor([[0, MISSING, 2]]), lengths)
    torch.testing.assert_close(found, -(-each).logsumexp(0))


@pytest.mark.parametrize(
    ("preset", "expected"),
    [
        ("textbook", {"The": 2, "1865": 4, "rare": 6, "unseen": 8, "none": 6}),  # the mean
        ("window-mlp", {"The": 2, "1865": 1, "rare": 1, "unseen": 1, "none": 1}),
    ],
)
def test_words_get_the_vectors_that_their_recipe_gives_them(tmp_path, preset, expected):
    (tmp_path / "v.txt").write_text("the 2 2\n0 4 4\nrare 6 6\nunseen 8 8\nThe 10 10\n")
    lexicon = Lexicon.learn([["The", "the", "THE", "rare"]], tmp_path / "v.txt", PRESETS[preset])
    features = lexicon.new_features()(lexicon.vocabulary.encode(list(expected)))
    assert features.tolist() == [[value, value] for value in expected.values()]


def test_the_default_prefers_a_vector_with_the_words_own_capitals(tmp_path):
    (tmp_path / "v.txt").write_text("bill 1 2\nBill 3 1\n")
    vocabulary = Lexicon.learn([["a"]], tmp_path / "v.txt", PRESETS["default"]).vocabulary
    assert vocabulary.encode(["bill", "Bill", "BILL", "Ben"]).vectors.tolist() == [1, 2, 1, 0]


def test_shapes():
    assert [shape(word) for word in ("McDonald's", "1,000", "ȘTIRI")] == ["XxXxx'x", "d,dd", "XX"]


def test_what_is_asked_for_wins_over_the_preset():
    chosen = choose_preset(PRESETS, "textbook", {"batch_words": 9, "holdout": 0.5, "max_steps": 3})
    assert (chosen.batch_size, chosen.max_holdout, chosen.training.epochs) == (None, None, None)


@pytest.mark.parametrize(
    "change",
    [{"hidden": 5}, {"hidden": (0,)}, {"window": 4}, {"dropout": 1}, {"encoder": "x"}, {"colour": 1}],
)
def test_a_bad_setting_is_named(change):
    with pytest.raises(UsageError, match=min(change)):
        choose_preset(PRESETS, "default", change)
