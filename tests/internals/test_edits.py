import copy
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from minnlp import MinnlpError
from minnlp.internals import add, apply, mean, measure, patch, zero
from minnlp.internals.names import all_names
from minnlp.testing.models import TINY
from minnlp.testing.searches import best_ids, decode
from minnlp.testing.strategies import batches, configs, seeds
from tests.internals.toy import assert_near, texts, toy

PROMPT, TARGET = "5 6 7 9 4 1", [8, 9, 3, 12, 1]


@settings(max_examples=20)
@given(configs, seeds, batches(most=1), st.sampled_from(["*", "encoder.normed", "decoder.*.mixed"]))
def test_patching_everything_reproduces_the_donor(config, seed, sources, names):
    t5 = toy(config, seed)
    prompt, other = texts([sources[0], [(id + 7) % 20 for id in sources[0]]])
    donor = t5.trace(other, max_new_tokens=7)
    with t5.edit(patch(names, donor)):
        patched = t5.trace(prompt, max_new_tokens=7)
        assert patched.ids == t5.generate(prompt, max_new_tokens=7).ids == donor.ids
    assert_near(patched["logits"], donor["logits"])


@settings(max_examples=15)
@given(seeds, batches(most=30), st.sampled_from([1, 3]))
def test_ablation_equals_zeroing_the_weights_on_every_path(seed, sources, beams):
    t5 = toy(seed=seed)
    cut = copy.deepcopy(t5.read_only_model)
    cut.decoder.layers[1].cross_attention.output.weight.data[:, 4:8] = 0
    cut.encoder.layers[0].self_attention.output.weight.data[:, :4] = 0
    cut.encoder.layers[1].feed_forward.down.weight.data[:, [2, 5]] = 0
    edits = [
        zero("decoder.1.cross_attention.mixed", heads=1),
        zero("encoder.0.self_attention.results", heads=[0]),
        zero("encoder.1.feed_forward.neurons", neurons=torch.tensor([2, 5])),
    ]
    with t5.edit(*edits):
        outputs = t5.generate(texts(sources), beams=beams, max_new_tokens=20, scores=False)
        logits = t5.model(torch.tensor([[5, 6, 1]]), torch.tensor([[0, 4]]))
    assert [output.ids for output in outputs] == best_ids(decode(cut, sources, beams=beams))
    assert_near(logits, cut(torch.tensor([[5, 6, 1]]), torch.tensor([[0, 4]])))


def test_an_edit_at_any_name_and_position_acts_alike_with_a_cache_in_a_batch_and_forced():
    t5 = toy()
    for name in all_names(TINY):
        with t5.edit(apply(name, lambda x: x.mul_(-2).add_(0.3), positions=[1, 2])):
            cached = t5.trace([PROMPT, "3 3 3 3 3 3 3 3 1"], "logits", min_new_tokens=4, max_new_tokens=4)[0]
            forced = t5.trace(PROMPT, "logits", target=cached.ids)
        assert_near(cached["logits"], forced["logits"], name)
        plain = t5.trace(PROMPT, "logits", target=cached.ids)["logits"]
        assert (forced["logits"] - plain).abs().max() > 1e-3, name


def test_steering_and_mean_ablation_put_in_what_they_say():
    t5, stream, mixed = toy(), "decoder.0.after_feed_forward", "encoder.1.self_attention.mixed"
    plain, other, vector = t5.trace(PROMPT, target=TARGET), t5.trace("3 1"), torch.arange(16.0)
    with t5.edit(add(stream, vector, positions=2)):
        difference = t5.trace(PROMPT, target=TARGET)[stream] - plain[stream]
    assert_near(difference, torch.eye(5)[2, :, None] * vector)
    with t5.edit(mean(mixed, [plain, other], heads=2)):
        ablated = t5.trace(PROMPT, target=TARGET)[mixed]
    assert_near(ablated[:2], plain[mixed][:2])
    assert_near(ablated[2], ((plain[mixed][2].sum(0) + other[mixed][2].sum(0)) / 8).expand(6, -1))


def test_nothing_stays_behind_and_no_other_thread_or_model_is_touched():
    t5, bystander = toy(), toy()
    plain = t5.generate(PROMPT)
    with pytest.raises(ZeroDivisionError), t5.edit(zero("encoder.normed")):
        assert t5.generate(PROMPT).score != pytest.approx(plain.score, abs=1e-3)
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(t5.generate, PROMPT).result() == plain == bystander.generate(PROMPT)
        with t5.edit(apply("logits", lambda x: 1 / 0)):
            t5.generate(PROMPT)
    assert t5.generate(PROMPT) == plain and t5.read_only_model.hook.function is None


def test_a_stream_refuses_to_go_on_under_other_edits():
    t5 = toy()
    begun_outside = t5.stream(PROMPT, min_new_tokens=5)
    next(begun_outside)
    with t5.edit(zero("encoder.normed")):
        assert [token.id for token in t5.stream(PROMPT)] == t5.generate(PROMPT).ids
        begun_inside = t5.stream(PROMPT)
        with pytest.raises(MinnlpError, match="edits in force have changed"):
            next(begun_outside)
    with pytest.raises(MinnlpError, match="edits in force have changed"):
        next(begun_inside)


def test_indices_come_in_any_form():
    mask = torch.tensor([False, False, True, True])
    for indices in (
        mask,
        mask.numpy(),
        mask.tolist(),
        mask.long(),
        mask.float(),
        [0, 0, 1, 1],
        slice(2, 4),
        range(2, 4),
        mask.nonzero(),
        iter([2, 3]),
    ):
        assert zero("*.mixed", heads=indices, positions=None).where == {"heads": [2, 3]}
    assert zero("logits", positions=mask.int()).where == {"positions": [2, 3]}
    assert zero("logits", positions=[0, 1]).where == {"positions": [0, 1]}


@pytest.mark.parametrize(
    ("positions", "found"),
    [
        ("9", [[3], [0, 2]]),
        (["9 4", -1], [[3, 4, 5], [2, 3, 4]]),
        (slice(-2, None), [[4, 5], [3, 4]]),
        (slice(3, -1), [[3, 4], [3]]),
        (-6, [[0], []]),
        ([["7"], [1, -1]], [[2], [1, 4]]),
        (torch.eye(2, 5).long(), [[0], [1]]),
    ],
)
def test_positions_by_word_from_the_end_and_for_each_prompt(positions, found):
    t5, prompts, name = toy(), [PROMPT, "9 3 9 4 1"], "encoder.0.after_feed_forward"
    with t5.edit(edit := zero(name, positions=positions)):
        traces, measured = t5.trace(prompts, name, beams=2, max_new_tokens=2), measure(t5, prompts, "8 9 1")
    assert [(trace[name] == 0).all(1).nonzero()[:, 0].tolist() for trace in traces] == found
    for prompt, own, value in zip(prompts, found, measured, strict=True):
        with t5.edit(zero(name, positions=own)):
            expected = t5.generate(prompt, max_new_tokens=3).score
            assert_near(value, measure(t5, prompt, [8, 9]))
        if isinstance(edit.positions, list):
            with t5.edit(edit):
                scores = [output.score for output in t5.generate(prompts, max_new_tokens=3)]
            assert scores[prompts.index(prompt)] == pytest.approx(expected, abs=1e-4)


def test_a_word_has_all_its_tokens_and_in_the_target_those_that_the_trace_labels(t5):
    names = ["encoder.normed", "decoder.embedding", "decoder.normed"]
    with t5.edit(zero(names[0], positions="overpriced"), zero(names[1:], positions="ist")):
        trace = t5.trace("It is overpriced.", names, target="Es ist teuer")
    zeroed = [[t for t, x in zip(trace.axes(n)[0][1], trace[n], strict=True) if not x.any()] for n in names]
    assert zeroed == [["▁over", "p", "rice", "d"], ["▁ist"], ["▁ist"]]


def test_translate_edits_a_word_in_the_sentences_that_have_it(t5):
    with t5.edit(zero("encoder.embedding", positions="cat")):
        assert t5.translate("Thank you. The cat is small.", to="de").startswith("Vielen Dank. Das ist")
        with pytest.raises(MinnlpError, match="no word 'cat' in 'A dog </s>'"):
            t5.trace("A dog")


def test_a_donor_may_be_a_tensor_or_be_read_at_other_positions():
    t5, name = toy(), "encoder.1.self_attention.mixed"
    donor, plain = t5.trace("3 8 11 1"), t5.trace(PROMPT)[name]
    given = donor[name]
    for edit, expected in [
        (patch(name, donor, positions=["9", -1], donor_positions=["11", 0]), given[:, [2, 0]]),
        (patch(name, donor, positions=[3, 5], donor_positions=-1), given[:, [3, 3]]),
        (patch(name, given, positions=[5, 3], donor_positions=[1, 2]), given[:, [2, 1]]),
        (patch(name, given[:, 1:3].numpy(), positions=[3, 5]), given[:, 1:3]),
        (patch(name, 2 * plain, positions=[3, 5]), 2 * plain[:, [3, 5]]),
        (patch(name, given[0, 0], positions=[3, 5]), given[0, 0].expand(3, 2, -1)),
    ]:
        with t5.edit(edit):
            patched = t5.trace(PROMPT, name, target=[1])[name]
        assert_near(patched[:, [3, 5]], expected)
        assert_near(patched[:, [0, 1, 2, 4]], plain[:, [0, 1, 2, 4]])


def test_a_target_position_is_patched_from_another_while_decoding():
    t5 = toy()
    donor = t5.trace("3 1", target=TARGET)
    with t5.edit(patch("decoder.normed", donor, positions=1, donor_positions=3)):
        assert_near(t5.trace(PROMPT, min_new_tokens=3, max_new_tokens=3)["logits"][1], donor["logits"][3])


def test_a_patch_keeps_positions_that_can_be_read_only_once():
    assert patch("encoder.normed", toy().trace(PROMPT), positions=iter([0, 1])).where == {"positions": [0, 1]}


def test_an_edit_never_sees_a_longer_neighbours_padding():
    t5, prompts = toy(), [PROMPT, "3 3 3 3 3 3 3 3 3 1", "3 1"]
    with t5.edit(apply("encoder.0.after_feed_forward", lambda x: x - x.mean(1, keepdim=True))):
        alone = [t5.generate(prompt).score for prompt in prompts]
        assert [output.score for output in t5.generate(prompts)] == pytest.approx(alone, abs=1e-4)
        assert_near(t5.trace(prompts)[2]["logits"], t5.trace(prompts[2])["logits"])
    with t5.edit(patch("encoder.normed", t5.trace(PROMPT))), pytest.raises(MinnlpError, match="size 2 here"):
        t5.generate([PROMPT, "3 1"])


def test_a_name_inside_a_wrapped_module_is_refused_and_others_still_work():
    t5 = toy()
    layer = t5.model.decoder.layers[1]
    layer.feed_forward = torch.nn.Sequential(layer.feed_forward)
    with pytest.raises(MinnlpError, match="out of reach"), t5.edit(zero("decoder.1.*.neurons")):
        pass
    assert t5.trace(PROMPT, "*.pattern").ids == t5.generate(PROMPT).ids


def test_translating_many_lines_is_edited_too(t5):
    donor = t5.trace("translate English to German: Yes.", "encoder.embedding")
    with t5.edit(patch("encoder.embedding", donor, positions=3)):
        assert set(t5.translate(["The house is small.", "Thank you."] * 10, to="fr")) == set(
            t5.translate(["The house is small.", "Thank you."], to="de")
        )
    assert t5.translate("The house is small.", to="fr") == "La maison est petite."


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda donor: zero("decoder.9.self_attention.mixed"), "nearest name"),
        (lambda donor: zero("*.mixed", heads=3), "count from 0 to 2"),
        (lambda donor: zero("*.mixed", heads=-1), "count from 0 to 2"),
        (lambda donor: zero("logits", positions=-1), "whole target in advance"),
        (lambda donor: zero("encoder.normed", positions="8"), "no prompt had the word '8'"),
        (lambda donor: zero("encoder.normed", positions=[[1], [2]]), "need a list of prompts"),
        (lambda donor: patch("encoder.normed", donor, positions=-1), "with donor_positions"),
        (lambda donor: patch("encoder.normed", donor, [0, 1], positions=2), "do not pair"),
        (lambda donor: patch("encoder.normed", donor, 7, positions=2), "do not pair"),
        (lambda donor: patch("encoder.normed", torch.ones(1, 6, 16)), r"is \[source, d_model\]"),
        (lambda donor: patch("encoder.normed", torch.ones(3)), "does not fit"),
        (lambda donor: zero("*.mixed", head=1), "not head"),
        (lambda donor: zero("*.output", heads=1), "has no heads"),
        (lambda donor: add("*.output", torch.ones(3)), "cannot add"),
        (lambda donor: apply("logits", lambda x: None), "must return a tensor"),
        (lambda donor: mean("*.pattern", donor), "no mean over tokens"),
        (lambda donor: patch("encoder.normed", donor), "size 6 here and 2 in the donor"),
        (lambda donor: patch("encoder.normed", donor, positions=4), "positions that both have"),
        (lambda donor: patch("logits", "a prompt"), "a trace or a tensor, not str"),
        (lambda donor: zero("*.mixed", heads=0.5), "whole numbers"),
        (lambda donor: add("decoder.0.self_attention.scores", -torch.inf), "made NaN"),
        (lambda donor: "logits", "expected Edit, not str"),
    ],
)
def test_mistakes_are_named(make, message):
    t5 = toy()
    with pytest.raises(MinnlpError, match=message), t5.edit(make(t5.trace("3 1"))):
        t5.generate(PROMPT)
