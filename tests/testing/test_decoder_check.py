from dataclasses import replace
from functools import cached_property

import numpy as np
import pytest
import torch
from hypothesis import strategies as st

import minnlp
from minnlp import testing
from minnlp.decoding.naive import beam_search, naive_greedy
from minnlp.errors import UsageError
from minnlp.testing import TINY, Case, Mismatch, Passed, check_decoder, shrinking
from minnlp.testing.reference import up_to_the_end
from minnlp.testing.searches import best_ids, decode

SMALLEST = replace(TINY, vocab_size=8, encoder_layers=1, decoder_layers=1)
ENDS = Case([[3, 1]], seed=59, config=SMALLEST, max_new_tokens=6)
# Two outputs have finished by step 4, and a better one follows.
LATE_WINNER = Case(
    [[3, 7, 1]],
    seed=194,
    config=replace(testing.strategies.T5_1_1, encoder_layers=1, decoder_layers=1),
    beams=2,
    max_new_tokens=5,
)


class TwinCase(Case):
    """Tokens 2 and 3 are always equally likely."""

    @cached_property
    def model(self):
        model = super().model
        model.head.weight[3] = model.head.weight[2]
        return model


def greedy(case):
    return naive_greedy(case.model, torch.tensor(case.source), case.start, case.end, case.max_new_tokens)


def plain(case, **changes):
    return best_ids(decode(case.model, case.sources, **case.settings | changes))


def generated(case):
    return minnlp.from_model(case.model).generate(case.sources, **case.settings)


def failure(*arguments, **options):
    with pytest.raises(Mismatch) as caught:
        check_decoder(*arguments, **options)
    return caught.value


def test_the_reference_is_transformers_under_every_setting(tmp_path):
    import transformers

    def generate(case):
        settings = transformers.GenerationConfig.from_pretrained(case.save(tmp_path))
        settings.update(return_dict_in_generate=True, output_scores=True)
        found = testing.in_transformers(case.model).generate(
            case.source_ids, attention_mask=case.source_mask, generation_config=settings
        )
        ids = up_to_the_end(found.sequences, [case.end])
        return (ids, found.sequences_scores) if case.beams > 1 else ids

    assert check_decoder(generate, batched=True, examples=30, **testing.EVERY_SETTING) == Passed(30, 0)


def test_generate_and_the_naive_beam_search_pass():
    def naive(case):
        return beam_search(case.model, torch.tensor(case.source), limit=case.max_new_tokens, beams=case.beams)

    assert check_decoder(generated, batched=True, examples=8, **testing.EVERY_SETTING).cases == 8
    assert check_decoder(naive, beams=[1, 3], max_new_tokens=5, examples=8).cases == 8


def test_a_failure_is_shrunk_and_its_case_can_be_pasted():
    def wrong_from_step_3(case):
        ids = greedy(case)
        return [*ids[:2], *(2 + (id == 2) if id != case.end else id for id in ids[2:])]

    found = failure(wrong_from_step_3)
    assert (found.case.max_new_tokens, found.case.source, found.case.config) == (3, [3, 1], SMALLEST)
    logits = found.case.model(found.case.source_ids, torch.tensor([[0, *greedy(found.case)[:2]]]))[0, -1]
    scores = logits.log_softmax(-1)
    token = wrong_from_step_3(found.case)[2]
    assert f"step 3: yours has token {token} (log-probability {scores[token]:.4f})" in str(found)
    assert f"the reference has {scores.argmax()} ({scores.max():.4f})" in str(found)
    pasted = eval(str(found).partition("The case: ")[2])
    assert str(failure(wrong_from_step_3, pasted)) == str(found)


@pytest.mark.parametrize(
    "form",
    [
        tuple,
        iter,
        np.array,
        torch.tensor,
        lambda ids: torch.tensor([ids]),
        lambda ids: list(torch.tensor(ids)),
        lambda ids: [torch.tensor([id]) for id in ids],
    ],
)
def test_ids_may_come_in_any_usual_form(form):
    assert check_decoder(lambda case: form(greedy(case)), ENDS) == Passed(1, 0)
    assert "step 1" in str(failure(lambda case: form([2, *greedy(case)[1:]]), ENDS))


@pytest.mark.parametrize(
    "form",
    [
        lambda ids, score: (ids, score),
        lambda ids, score: (score, ids),
        lambda ids, score: (torch.tensor([ids]), torch.tensor([score])),
        lambda ids, score: [replace(generated(ENDS)[0], score=score)],
    ],
)
def test_a_score_is_checked_if_there_is_one(form):
    [output] = generated(ENDS)
    assert check_decoder(lambda _: form(output.ids, output.score), ENDS) == Passed(1, 0)
    assert f"should be {output.score:.4f}" in str(
        failure(lambda _: form(output.ids, output.score - 0.01), ENDS)
    )


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda ids: [0, *ids], "begins with the start token"),
        (lambda ids: ids[:-1], "lacks the end token"),
        (lambda ids: [*ids, 0, 0], "goes on after the end token"),
        (lambda ids: [2] * 7, "goes on to step 7, but max_new_tokens is 6"),
        (lambda ids: [], "stops before step 1"),
        (lambda ids: [99, 1], "no id 99"),
        (lambda ids: None, "returned None"),
        (lambda ids: "text", "returned 'text'"),
        (lambda ids: torch.tensor(ids).float(), "whole numbers"),
        (lambda ids: [ids, ids], "2 outputs, but the case has 1 source"),
    ],
)
def test_slips_of_form_are_named(slip, message):
    assert message in str(failure(lambda case: slip(greedy(case)), ENDS))


def test_a_crash_is_shrunk_and_keeps_its_traceback():
    found = failure(lambda case: greedy(case) if len(case.source) < 4 else [][0])
    assert found.case.source == [3, 3, 3, 1] and isinstance(found.__cause__, IndexError)


def test_a_decoder_may_spoil_its_case():
    def spoiling(case):
        ids = greedy(case)
        case.model.head.weight.zero_()
        case.sources[0].clear()
        return ids

    assert check_decoder(spoiling, ENDS) == check_decoder(spoiling, ENDS) == Passed(1, 0)


def test_the_message_follows_the_output_through_the_beam():
    early = failure(lambda case: plain(case, early_stopping=True), LATE_WINNER)
    assert "went on although 2 outputs had finished by step 4" in str(early)
    late = failure(lambda case: plain(case, early_stopping=False), replace(LATE_WINNER, early_stopping=True))
    assert "stopped after step 4" in str(late)
    assert "dropped [3, 5] at step 2" in str(failure(lambda _: [3, 5, 1], LATE_WINNER))
    too_short = failure(lambda _: [3, 1], replace(LATE_WINNER, min_new_tokens=2))
    assert "At step 2, min_new_tokens forbids your token 1" in str(too_short)


@pytest.mark.parametrize("beams", [1, 3])
def test_near_ties_are_forgiven_and_counted(beams, monkeypatch):
    def rounding_upwards(case):
        case.model.head.register_forward_hook(lambda _, __, logits: logits + 1e-5 * (torch.arange(8) == 3))
        return plain(case)

    config = replace(SMALLEST, tied_head=False)
    untied = st.builds(Case, st.just([[4, 1]]), seed=st.sampled_from(range(99)), config=st.just(config))
    cases = untied.map(lambda case: TwinCase(**vars(case) | {"beams": beams, "max_new_tokens": 3}))
    assert check_decoder(rounding_upwards, cases, examples=20).near_ties > 0
    monkeypatch.setattr(shrinking, "MOST_SHRINKS", 0)
    failure(rounding_upwards, cases, examples=20, tolerance=0)


def test_a_tolerance_that_forgives_everything_is_refused():
    with pytest.raises(UsageError, match="lower the tolerance"):
        check_decoder(lambda case: [2] * case.max_new_tokens, tolerance=100, examples=10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_beams": 4}, "did you mean beams"),
        ({"beams": [1, 0]}, "beams is 0"),
        ({"beams": []}, "beams is empty"),
        ({"sample": True}, "samples cannot be compared"),
        ({"sources": [3, 1]}, "lists of ids"),
        ({"config": "t5-small"}, "expected Config"),
        ({"examples": 0}, "examples must be"),
        ({"cases": ENDS, "beams": 2}, "not both"),
        ({"cases": Case([[99, 1]])}, "larger vocab_size"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        check_decoder(greedy, **options)
