"""Whole test sets against transformers' recorded ids. MINNLP_FULL=1 takes every line, not every tenth."""

import os
from collections import defaultdict

import pytest
import torch

import minnlp
from minnlp.data.text import read_lines
from minnlp.decoding.search import Search
from minnlp.t5.hub import find_model

FULL = bool(os.environ.get("MINNLP_FULL"))
EVERY = 1 if FULL else 10
RO = ("Romanian", "wmt16_en_ro/newstest2016.en", "wmt16_en_ro/newstest2016.ro", "newstest2016.en-ro")
DE = ("German", "wmt14/newstest2014.en-de.en", "wmt14/newstest2014.en-de.de", "newstest2014.en-de")


def lines(path):
    return list(read_lines(path))[::EVERY]


def margin(t5, prompt, ours, theirs, beams):
    """How far apart the model holds two outputs: by their scores, or for greedy, where they part."""
    steps = [[token.log_probability for token in t5.force(prompt, ids)] for ids in (ours, theirs)]
    if beams > 1:
        return abs(sum(steps[0]) / len(ours) - sum(steps[1]) / len(theirs))
    fork = next(step for step, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b)
    return abs(steps[0][fork] - steps[1][fork])


def stored_ids(data, recorded, beams):
    path = data / f"t5_small_outputs/{recorded}.{'greedy' if beams == 1 else 'beam4'}.ids"
    return [list(map(int, line.split())) for line in read_lines(path)]


each_run = pytest.mark.parametrize(
    ("corpus", "beams", "bleu"), [(RO, 1, 25.18), (DE, 1, 24.00), (RO, 4, 25.32), (DE, 4, 24.83)]
)


@each_run
def test_the_stored_ids_of_every_line_give_the_published_bleu(t5, data, corpus, beams, bleu):
    """The next test holds our ids to these, and this one holds the way from ids to the score."""
    *_, reference, recorded = corpus
    texts = [t5.decode(ids, raw=True) for ids in stored_ids(data, recorded, beams)]
    assert minnlp.bleu(texts, list(read_lines(data / reference))).score == pytest.approx(bleu, abs=0.005)


@each_run
def test_ids_equal_transformers_but_for_near_ties(t5, data, corpus, beams, bleu):
    language, source, reference, recorded = corpus
    prompts = [f"translate English to {language}: {line}" for line in lines(data / source)]
    stored = stored_ids(data, recorded, beams)[::EVERY]
    outputs = t5.generate(prompts, beams=beams, max_new_tokens=127, scores=False, raw=True)
    margins = {
        number: margin(t5, prompt, output.ids, expected, beams)
        for number, (prompt, output, expected) in enumerate(zip(prompts, outputs, stored, strict=True), 1)
        if output.ids != expected
    }
    score = minnlp.bleu([output.text for output in outputs], lines(data / reference)).score
    print(f"{language}, {beams} beams: {len(margins)} of {len(prompts)} differ {margins}; BLEU {score:.2f}")
    assert max(margins.values(), default=0) < 1e-4
    if FULL:  # a tenth of the lines has another score
        assert score == pytest.approx(bleu, abs=0.005)


def test_each_steps_log_probability_equals_transformers(t5, data, monkeypatch):
    from transformers import T5ForConditionalGeneration

    steps, advance = defaultdict(list), Search.advance

    def noting(search, options):
        steps[search.number].append(options[0][0][1])
        return advance(search, options)

    monkeypatch.setattr(Search, "advance", noting)
    sources = t5.encode_all(f"translate English to Romanian: {line}" for line in lines(data / RO[1])[::20])
    outputs = t5.generate(sources, max_new_tokens=127)
    reference, worst = T5ForConditionalGeneration.from_pretrained(find_model("t5-small")), 0.0
    for number, (source, output) in enumerate(zip(sources, outputs, strict=True)):
        with torch.no_grad():
            logits = reference(torch.tensor([source]), labels=torch.tensor([output.ids])).logits[0]
        expected = logits.log_softmax(-1)[range(len(output.ids)), output.ids]
        worst = max(worst, float((torch.tensor(steps[number]) - expected).abs().max()))
    print(f"{sum(map(len, steps.values()))} steps, largest difference {worst:.1e}")
    assert worst < 1e-4


@pytest.mark.filterwarnings("ignore::minnlp.MinnlpWarning")
def test_plain_translation_gains_on_raw(t5, data):
    sources, references = lines(data / RO[1]), lines(data / RO[2])
    score = minnlp.bleu(t5.translate(sources), references).score
    print(f"Romanian, plain: BLEU {score:.2f}")
    raw = minnlp.bleu(t5.translate(sources, raw=True), references).score
    assert score >= (30.2 if FULL else raw + 4)
