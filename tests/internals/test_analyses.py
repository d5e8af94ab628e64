import copy
import pickle
from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings

import minnlp
from minnlp import internals
from minnlp.internals import patch, zero
from minnlp.internals.alignment import words_of
from minnlp.t5.batch import shift_right
from minnlp.testing.models import TINY
from minnlp.testing.searches import best_ids, decode
from minnlp.testing.strategies import batches, configs, seeds
from tests.internals.toy import assert_near, texts, toy

PROMPT, OTHER, TARGET = "5 6 7 9 4 1", "5 11 3 9 8 1", [8, 9, 3, 12, 1]


def log_probabilities(t5, prompt, target):
    return torch.tensor([token.log_probability for token in t5.force(prompt, target)])


@settings(max_examples=15)
@given(configs, seeds, batches(most=1))
def test_direct_shares_add_up_to_the_logit_and_the_last_lens_is_the_model(config, seed, sources):
    t5 = toy(config, seed)
    trace = t5.trace(texts(sources)[0], target=TARGET)
    for by, per_layer in {"heads": 2 * config.heads + 1, "layers": 3}.items():
        shares = internals.logit_attribution(t5, trace, by)
        assert len(shares.rows) == 1 + per_layer * config.decoder_layers
        assert_near(shares.values.sum(0), trace["logits"][range(5), TARGET])
    lens = internals.logit_lens(t5, trace, k=3)
    assert_near(lens.chosen[-1], log_probabilities(t5, trace.prompt, TARGET).exp())
    assert_near(lens.probabilities[-1], trace["logits"].softmax(-1).topk(3).values)


def test_each_lens_equals_a_model_cut_off_at_that_layer():
    t5 = toy()
    lens = internals.decoder_lens(t5, [PROMPT, "3 1"], max_new_tokens=20)
    logit_lens = internals.logit_lens(t5, t5.trace(PROMPT, target=TARGET))
    assert list(lens) == logit_lens.layers == ["embedding", "layer 0", "layer 1"]
    for layers, outputs in enumerate(lens.values()):
        cut = copy.deepcopy(t5.model)
        del cut.encoder.layers[layers:]
        assert [output.ids for output in outputs] == best_ids(decode(cut, [[5, 6, 7, 9, 4, 1], [3, 1]]))
        cut = copy.deepcopy(t5.model)
        del cut.decoder.layers[layers:]
        logits = cut(torch.tensor([[5, 6, 7, 9, 4, 1]]), shift_right(torch.tensor([TARGET])))[0]
        assert_near(logit_lens.chosen[layers], logits.softmax(-1)[range(5), TARGET])


def test_head_importance_is_what_ablating_the_head_costs():
    t5, prompts = toy(), [PROMPT, OTHER, "3 4 1"]
    limits = {"min_new_tokens": 8, "max_new_tokens": 8}
    references = [output.text for output in t5.generate(prompts, **limits)]

    def loss():
        return -torch.cat(
            [log_probabilities(t5, *pair) for pair in zip(prompts, references, strict=True)]
        ).mean()

    for by, options in {"loss": {}, "bleu": limits}.items():
        grid = internals.head_importance(t5, prompts, references, by, **options)
        ((name, head, value),) = grid.top(1)
        with t5.edit(zero(name, heads=int(head))):
            ablated, outputs = loss(), t5.generate(prompts, **limits)
        fall = 100 - minnlp.bleu([output.text for output in outputs], references).score
        assert grid.values.shape == (6, 3) and value > 0
        assert value == pytest.approx(fall if by == "bleu" else float(ablated - loss()), abs=1e-3)


@settings(max_examples=8)
@given(configs, seeds, batches(longest=5, most=1))
def test_integrated_gradients_add_up(config, seed, sources):
    t5 = toy(config, seed)
    prompt, blank = texts([sources[0], [2] * (len(sources[0]) - 1) + [1]])
    shares = internals.integrated_gradients(t5, t5.trace(prompt, "logits", target=TARGET), tolerance=0.02)
    rise = log_probabilities(t5, prompt, TARGET) - log_probabilities(t5, blank, TARGET)
    assert ((shares.values.sum(1) - rise).abs() <= 0.021 * rise.abs().clamp(min=1)).all()
    assert all(weight.grad is None for weight in t5.model.parameters())


def test_gradient_times_input_is_the_slope_as_one_embedding_grows():
    t5 = toy(replace(TINY, activation="gelu"))
    grid = internals.gradient_times_input(t5, t5.trace(PROMPT, "logits", target=TARGET))
    t5.model.double()
    for position in range(6):
        with t5.edit(internals.apply("encoder.embedding", lambda x: x * 1.001, positions=position)):
            grown = log_probabilities(t5, PROMPT, TARGET)
        slope = (grown - log_probabilities(t5, PROMPT, TARGET)) * 1000
        torch.testing.assert_close(grid.values[:, position], slope, atol=0.02, rtol=0.02)


def test_tokens_join_into_words_and_marks_stand_alone():
    tokens = ["▁", "geschlossen", ",", "▁Brü", "cke", ".", "▁", "(", "a", ")"]
    words = [("geschlossen", [0, 1]), (",", [2]), ("Brücke", [3, 4]), (".", [5]), ("(", [6, 7]), ("a", [8])]
    assert words_of(tokens, range(9)) == words
    assert words_of(["▁c", "<unk>", "ur", "."], range(4)) == [("c<unk>ur", [0, 1, 2]), (".", [3])]


def test_analyses_follow_the_edits_in_force():
    t5 = toy()
    donor, plain = t5.trace(OTHER, target=TARGET), t5.trace(PROMPT, target=TARGET)
    expected = internals.gradient_times_input(t5, donor).values
    with t5.edit(patch("encoder.embedding", donor)), torch.inference_mode():
        assert_near(internals.gradient_times_input(t5, plain).values, expected)
    with t5.edit(zero("encoder.normed")):
        assert not internals.gradient_times_input(t5, plain).values.any()
    with t5.edit(patch("decoder.0.after_feed_forward", donor)):
        edited = t5.trace(PROMPT, target=TARGET)
    shares = internals.logit_attribution(t5, edited)
    assert shares.rows[-1] == "edits"
    assert_near(shares.values.sum(0), edited["logits"][range(5), TARGET])
    with pytest.raises(minnlp.MinnlpError, match="another model"):
        internals.logit_lens(toy(replace(TINY, gated=True)), plain)


@pytest.mark.parametrize("analyse", [internals.gradient_times_input, internals.integrated_gradients])
def test_an_edited_trace_has_the_same_gradients_inside_and_outside_its_blocks(analyse, tmp_path):
    t5, steer = toy(), lambda: internals.add("decoder.0.after_self_attention", torch.ones(16))
    with t5.edit(steer()):
        with t5.edit(zero("encoder.1.*.mixed", heads=0, positions=[[1], ["9"]])):
            trace = t5.trace([OTHER, PROMPT], "logits", target=[[1], TARGET[:2]])[1]
            inside = analyse(t5, trace).values
        assert_near(analyse(t5, trace).values, inside)
    assert_near(analyse(t5, trace).values, inside)
    assert (analyse(t5, t5.trace(PROMPT, "logits", target=TARGET[:2])).values - inside).abs().max() > 0.01

    trace.save(tmp_path / "trace")
    for copied in (internals.Trace.load(tmp_path / "trace"), pickle.loads(pickle.dumps(trace))):
        with pytest.raises(minnlp.MinnlpError, match="made under edits"):
            analyse(t5, copied)
    with t5.edit(steer(), zero("encoder.1.*.mixed", heads=0, positions=3)):
        assert_near(analyse(t5, copied).values, inside)
        assert_near(analyse(t5, trace).values, inside)  # and nothing is added twice


def test_the_attributions_take_a_metric():
    t5, metric = toy(), internals.logit_diff(3, 7)
    trace, blank = (t5.trace(prompt, target=TARGET) for prompt in (PROMPT, "2 2 2 2 2 1"))
    difference, at_blank = (each["logits"][2, 3] - each["logits"][2, 7] for each in (trace, blank))
    shares, other = internals.logit_attribution(t5, trace, metric=metric), t5.trace(PROMPT, target=[8, 9, 7])
    by_token = [internals.logit_attribution(t5, each).values[:, 2] for each in (trace, other)]
    assert_near(shares.values[:, 0], by_token[0] - by_token[1])
    assert_near(shares.values.sum(), difference)
    rise = internals.integrated_gradients(t5, trace, 0.02, metric).values.sum()
    assert float(rise) == pytest.approx(float(difference - at_blank), abs=0.021, rel=0.021)
    gradient = internals.metric_gradients(t5, PROMPT, "encoder.embedding", TARGET, metric)[
        "encoder.embedding"
    ]
    expected = (gradient * trace["encoder.embedding"]).sum(1)
    assert_near(internals.gradient_times_input(t5, trace, metric).values[0], expected)


def test_the_qk_and_ov_matrices_give_each_heads_scores_and_results():
    t5, name = toy(), "decoder.1.cross_attention"
    trace = t5.trace(PROMPT, target=TARGET)
    queries, keys = trace[f"{name}.normed"], trace["encoder.normed"]
    assert_near(queries @ internals.qk_matrix(t5, name) @ keys.T, trace[f"{name}.scores"])
    written = trace[f"{name}.pattern"][2] @ keys @ internals.ov_matrix(t5, name, head=2)
    assert_near(written, trace[f"{name}.results"][2])
    with pytest.raises(minnlp.MinnlpError, match="name one"):
        internals.qk_matrix(t5, "decoder.1.*")


def test_a_grid_is_indexed_and_subtracted():
    examples = torch.arange(12.0).view(2, 2, 3)
    grid = internals.Grid(examples.mean(0), ["a.mixed", "▁b"], ["1", "2", "7"], "", examples)
    assert (grid["a.mixed", 7], grid["b", "2"], grid[1, 1], grid[-1, -1]) == (5, 7, 6, 8)
    part = grid["*.mixed", [7, 1]]
    assert (part.rows, part.columns, part.values.tolist()) == (["a.mixed"], ["7", "1"], [[5, 3]])
    assert part.examples.tolist() == [[[2, 0]], [[8, 6]]]
    difference = grid[1] - grid[:1]
    assert difference.rows == ["▁b − a.mixed"] and (difference.examples == difference.values).all()
    assert difference.values.tolist() == [[3, 3, 3]]
    with pytest.raises(minnlp.MinnlpError, match="has no 0"):
        grid[0, 0]
    with pytest.raises(minnlp.MinnlpError, match="cannot subtract"):
        grid - part


@pytest.mark.parametrize("prefix", ["translate English to German: ", "Translate to German: ", ""])
def test_the_tasks_prefix_is_no_part_of_the_sentence(t5, prefix):
    trace = t5.trace(f"{prefix}Note: the house.", "*.pattern", target="Das Haus")
    assert internals.align(trace).columns == ["Note", ":", "the", "house", "."]


@pytest.mark.parametrize("name", ["decoder.normed", "logits"])
def test_the_lens_and_the_shares_show_an_edit_that_comes_after_the_stream(name):
    t5, names = toy(), ["decoder.embedding", "decoder.*.output", "decoder.*.after_feed_forward"]
    with t5.edit(internals.apply(name, torch.neg)):
        trace = t5.trace(PROMPT, names, target=TARGET)
        expected = log_probabilities(t5, PROMPT, TARGET).exp()
    lens, shares = internals.logit_lens(t5, trace), internals.logit_attribution(t5, trace, "layers")
    assert lens.layers[-2:] == ["layer 1", "output"] and shares.rows[-1] == "edits"
    assert_near(lens.chosen[-1], expected)
    assert_near(shares.values.sum(0), trace["logits"][range(5), TARGET])
    for metric in (internals.logit_diff(3, 7), lambda logits: logits[2, 3] - logits[2, 7]):
        shares = internals.logit_attribution(t5, trace, "layers", metric)
        assert_near(shares.values.sum(), trace["logits"][2, 3] - trace["logits"][2, 7])
    with t5.edit(zero("encoder.0.*.mixed")):
        assert "logits" not in t5.trace(PROMPT, names, target=TARGET)


def test_autocast_changes_no_analysis():
    def study(t5):
        trace = t5.trace(PROMPT, beams=2, max_new_tokens=4)
        return [
            trace["logits"],
            internals.logit_lens(t5, trace).chosen,
            internals.logit_attribution(t5, trace).values,
            internals.sweep(t5, PROMPT, TARGET).values,
            internals.gradient_times_input(t5, trace).values,
            [output.score for output in internals.decoder_lens(t5, PROMPT, max_new_tokens=4).values()],
        ]

    t5 = toy()
    with torch.autocast("cpu"):
        found = study(t5)
    torch.testing.assert_close(found, study(toy()))
