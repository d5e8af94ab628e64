import random

import numpy as np
import pytest
from sacrebleu.metrics import BLEU, CHRF

from minnlp import MinnlpError, bleu, paired_bootstrap
from minnlp.metrics import Bleu

WORDS = ["the", "a", "cat", "dog", "sat", "ran", "on", "under", "mat", "tree"]
REFERENCES = [" ".join(random.Random(seed).choices(WORDS, k=12)) for seed in range(60)]


def system(error_rate, seed):
    draw = random.Random(seed).random
    return [" ".join("oops" if draw() < error_rate else word for word in line.split()) for line in REFERENCES]


@pytest.mark.parametrize("metric", ["bleu", "chrF", Bleu(tokenize="none")])
def test_a_better_system_is_found_either_way_round(metric):
    good, bad = system(0.1, 1), system(0.4, 2)
    forward = paired_bootstrap(good, bad, REFERENCES, metric, resamples=199)
    backward = paired_bootstrap(bad, good, REFERENCES, metric, resamples=199)
    assert 0 < forward.interval[0] < forward.difference < forward.interval[1]
    assert backward.difference == -forward.difference
    assert forward.p_value == backward.p_value == 1 / 200
    assert "(significant at 0.05)  bs:199|seed:0|nrefs:1" in str(forward)


def test_a_system_does_not_differ_from_itself():
    same = paired_bootstrap(system(0.2, 1), system(0.2, 1), REFERENCES)
    assert (same.difference, same.interval, same.p_value) == (0, (0, 0), 1)
    assert same.system == bleu(system(0.2, 1), REFERENCES)


def test_equally_good_systems_seldom_differ():
    pairs = [(system(0.2, seed), system(0.2, 1000 + seed)) for seed in range(100)]
    p_values = np.array([paired_bootstrap(*pair, REFERENCES, resamples=99).p_value for pair in pairs])
    assert (p_values <= 0.05).mean() <= 0.1
    assert 0.4 < p_values.mean() < 0.6


@pytest.mark.parametrize(("name", "peer"), [("bleu", BLEU()), ("chrf", CHRF())])
def test_interval_equals_rescoring_the_drawn_text(name, peer):
    first, second, references = (np.array(text[:12]) for text in (system(0.1, 1), system(0.3, 2), REFERENCES))
    draws, differences = np.random.default_rng(7), []
    for _ in range(20):
        drawn = draws.integers(12, size=12)
        a, b = (peer.corpus_score(list(text[drawn]), [list(references[drawn])]) for text in (first, second))
        differences.append(a.score - b.score)
    ours = paired_bootstrap(first, second, references, name, resamples=20, seed=7)
    assert ours.interval == pytest.approx(np.percentile(differences, [2.5, 97.5]), abs=1e-9)


@pytest.mark.parametrize(
    ("size", "baseline_size", "options", "message"),
    [
        (3, 3, {}, "at least 10"),
        (20, 19, {}, r"\(19\) and of references \(20\)"),
        (20, 20, {"resamples": 0}, "from 1 to"),
        (20, 20, {"seed": -1}, "0 or more"),
        (20, 20, {"metric": "ter"}, "choose from bleu, chrf"),
    ],
)
def test_refusals(size, baseline_size, options, message):
    with pytest.raises(MinnlpError, match=message):
        paired_bootstrap(REFERENCES[:size], REFERENCES[:baseline_size], REFERENCES[:size], **options)
