"""Each experiment against the same thing done by hand: one prompt and one edit at a time."""

from dataclasses import replace
from itertools import product

import pytest
import torch

import minnlp
from minnlp import MinnlpError
from minnlp.internals import (
    add,
    apply,
    kl_divergence,
    log_probability,
    logit_diff,
    measure,
    metric_gradients,
    patch,
    replay,
    runs,
    sweep,
    zero,
)
from minnlp.t5.batch import shift_right
from minnlp.testing.models import TINY, random_model
from tests.internals.toy import assert_near, toy

PROMPTS = [[5, 6, 7, 1], [4, 9, 3, 8, 12, 1], [9, 7, 1]]
DONORS = [[5, 11, 7, 1], [4, 9, 10, 2, 12, 1], [13, 7, 1]]
TARGETS = [[8, 3], [3], [9, 4, 3]]


def logits_of(t5, prompt, target, *edits):
    with t5.edit(*edits), torch.no_grad():
        return t5.read_only_model(torch.tensor([prompt]), shift_right(torch.tensor([target])))[0]


def total(logits, target):
    return logits.log_softmax(-1)[range(len(target)), target].sum()


def difference(logits):
    return logits[-1, 3] - logits[-1, 7]


@pytest.mark.parametrize(
    ("names", "by"),
    [
        (["*.1.*.mixed", "*.0.*.results", "decoder.1.*.keys", "*.0.*.pattern", "*.position_bias"], "heads"),
        (["encoder.1.*.output", "encoder.embedding", "*.0.cross_attention.values"], "positions"),
        (["decoder.0.after_*", "logits"], "positions"),
        ("decoder.0.*.neurons", "neurons"),
        ("*", "names"),
    ],
)
def test_a_sweep_equals_one_edit_at_a_time(names, by, monkeypatch):
    monkeypatch.setattr(runs, "TOKENS_AT_ONCE", 12)  # two batches, of which one is padded
    monkeypatch.setattr(replay, "TOKENS_AT_ONCE", 24)
    t5 = toy()
    donors = t5.trace(DONORS, target=TARGETS)
    grid = sweep(t5, PROMPTS, TARGETS, patch(names, donors), by)
    expected = torch.full_like(grid.examples, torch.nan)
    for number, (prompt, target) in enumerate(zip(PROMPTS, TARGETS, strict=True)):
        plain = total(logits_of(t5, prompt, target), target)
        length = len(target if "logits" in names else prompt) if by == "positions" else len(grid.columns)
        for (row, name), column in product(enumerate(grid.rows), range(length)):
            edit = patch(name, donors[number], **{} if by == "names" else {by: column})
            expected[number, row, column] = total(logits_of(t5, prompt, target, edit), target) - plain
    assert torch.equal(grid.examples.isnan(), expected.isnan())
    assert_near(grid.examples.nan_to_num(), expected.nan_to_num())
    assert_near(grid.values, expected.nanmean(0))
    assert grid.values.abs().max() > 0.1


@pytest.mark.parametrize(
    "in_force", [None, "decoder.1.cross_attention.values", "encoder.0.*.output", "logits"]
)
@pytest.mark.parametrize("is_hooked", [False, True])
def test_the_shortcuts_for_one_token_respect_edits_and_hooks(in_force, is_hooked):
    model = random_model(replace(TINY, d_head=8, tied_head=False))
    if is_hooked:
        model.encoder.layers[0].register_forward_hook(lambda module, given, output: output.add_(1))
        model.head.register_forward_hook(lambda module, given, output: 2 * output)
    t5, prompts = minnlp.from_model(model), PROMPTS[:2]
    with t5.edit(*[apply(in_force, lambda x: x - x.mean(-2, keepdim=True) / 2)] if in_force else []):
        grid = sweep(t5, prompts, edit=zero("*.1.self_attention.mixed"), metric=logit_diff(3, 7))
        for (number, prompt), name, head in product(enumerate(prompts), grid.rows, range(3)):
            edited, plain = (logits_of(t5, prompt, [3], *edits) for edits in ([zero(name, heads=head)], []))
            assert_near(grid[name, [head]].examples[number].sum(), difference(edited) - difference(plain))


def test_each_metric_is_what_it_says():
    t5, edit = toy(), zero("encoder.0.self_attention.mixed", heads=1)
    donors = t5.trace(DONORS, "logits", target=TARGETS)

    def divergence(reference, logits):
        return (reference.softmax(-1) * (reference.log_softmax(-1) - logits.log_softmax(-1))).sum()

    cases = [
        (logit_diff(3, 7), lambda logits, n, plain: difference(logits)),
        (
            logit_diff([[8, 7], 5, [4, 6]], [[8, 3], 3, [4, 3]]),
            lambda x, n, _: x[-1, (7, 5, 6)[n]] - x[-1, 3],
        ),
        (difference, lambda logits, n, plain: difference(logits)),
        (
            [torch.sum, torch.max, torch.min],
            lambda logits, n, _: (torch.sum, torch.max, torch.min)[n](logits),
        ),
        (log_probability(3), lambda logits, n, plain: logits[-1].log_softmax(0)[3]),
        (kl_divergence(), lambda logits, n, plain: divergence(plain, logits)),
        (kl_divergence(donors), lambda logits, n, plain: divergence(donors[n]["logits"], logits)),
    ]
    for metric, by_hand in cases:
        grid = sweep(t5, PROMPTS, TARGETS, replace(edit, where={"heads": [0, 1]}), metric=metric)
        for n, (prompt, target) in enumerate(zip(PROMPTS, TARGETS, strict=True)):
            plain, edited = logits_of(t5, prompt, target), logits_of(t5, prompt, target, edit)
            assert_near(grid.examples[n, 0, 1], by_hand(edited, n, plain) - by_hand(plain, n, plain))


def test_without_a_target_the_metric_supplies_one():
    t5, prompt = toy(), PROMPTS[0]
    own = t5.generate(prompt).ids
    assert_near(measure(t5, prompt), total(logits_of(t5, prompt, own), own))
    assert_near(measure(t5, prompt, metric=difference), difference(logits_of(t5, prompt, [1])))
    after_eight = difference(logits_of(t5, prompt, [8, 3]))
    assert_near(measure(t5, [prompt], metric=logit_diff("8 3 5 1", "8 7 1")), after_eight[None])


def test_a_text_target_gains_no_end_token(t5):
    prompt, edit = "translate English to German: The dog.", zero("decoder.5.cross_attention.mixed")
    der, end = t5.tokenizer.encode("Der")
    for text, ids in {"Der": [der], "Der</s>": [der, end]}.items():
        assert_near(sweep(t5, prompt, text, edit).values, sweep(t5, prompt, ids, edit).values)
    two_sweeps = sweep(t5, prompt, "Der", edit) - sweep(t5, prompt, "Die", edit)
    assert_near(two_sweeps.values, sweep(t5, prompt, edit=edit, metric=logit_diff("Der", "Die")).values)


def test_normalized_a_whole_patch_is_one_even_if_the_donor_was_edited():
    t5, names = toy(), ["decoder.normed", "encoder.1.self_attention.output"]
    with t5.edit(zero("encoder.0.*.mixed", positions=[[0], [1], [-1]])):
        edited = t5.trace(DONORS, target=TARGETS)
    for donors in (t5.trace(DONORS, target=TARGETS), edited):
        with t5.edit(zero("decoder.0.*.neurons", neurons=range(9))):
            options = {"edit": patch(names, donors), "by": "names", "metric": logit_diff(3, 7)}
            raw, shares = (
                sweep(t5, PROMPTS, TARGETS, normalize=n, **options).examples for n in (False, True)
            )
        assert_near(shares[:, 1], torch.ones(3, 1))
        assert_near(shares[:, 0], raw[:, 0] / raw[:, 1])


def test_a_sweep_by_positions_has_a_column_for_each_word_or_position_from_the_end():
    t5, name = toy(), "encoder.0.after_feed_forward"
    everywhere = sweep(t5, PROMPTS, TARGETS, zero(name), "positions")
    chosen = [["6", -2, -1], ["8", -2, -1], ["9", -2, -1]]
    grid = sweep(t5, PROMPTS, TARGETS, zero(name, positions=chosen), "positions")
    assert everywhere.columns[::4] == ["▁5 …", "▁12 …"] and grid.columns == ["▁6 …", "-2", "▁1"]
    for number, positions in enumerate([[1, 2, 3], [3, 4, 5], [0, 1, 2]]):
        assert_near(grid.examples[number], everywhere.examples[number][:, positions])


def test_the_gradient_of_every_value_is_the_slope_of_the_metric():
    t5 = toy(replace(TINY, activation="gelu"))
    gradients = metric_gradients(t5, PROMPTS, "*", TARGETS)[2]  # of a padded prompt
    trace, step = t5.trace(PROMPTS[2], target=TARGETS[2]), 1e-6
    assert all(weight.grad is None for weight in t5.model.double().parameters())
    plain = total(logits_of(t5, PROMPTS[2], TARGETS[2]), TARGETS[2])
    for name, gradient in gradients.items():
        assert gradient.shape == trace[name].shape
        direction = torch.arange(gradient.numel()).sin().view(gradient.shape)
        moved = total(logits_of(t5, PROMPTS[2], TARGETS[2], add(name, step * direction)), TARGETS[2])
        assert float(moved - plain) / step == pytest.approx(
            float((gradient * direction).sum()), 1e-2, 1e-3
        ), name


@pytest.mark.parametrize(
    ("names", "by"),
    [
        (["*.mixed", "*.scores"], "heads"),
        ("encoder.*", "positions"),
        ("*.neurons", "neurons"),
        ("*", "names"),
    ],
)
def test_attribution_patching_is_the_limit_of_small_edits(names, by):
    t5, step = minnlp.from_model(random_model(replace(TINY, activation="gelu")).double()), 1e-6
    edit = apply(names, lambda x: x + step * x.clamp(-9, 9).sin())
    exact, quick = (sweep(t5, PROMPTS, TARGETS, edit, by, method=m).examples for m in ("exact", "gradient"))
    assert_near(quick.nan_to_num() / step, exact.nan_to_num() / step)
    assert exact.nan_to_num().abs().max() > 0.1 * step


def test_attribution_patching_is_the_change_times_the_gradient():
    t5, names, metric = (
        toy(),
        ["decoder.0.self_attention.scores", "decoder.1.cross_attention.mixed"],
        difference,
    )
    donors, plain = t5.trace(DONORS, target=TARGETS), t5.trace(PROMPTS, target=TARGETS)
    with torch.inference_mode():
        grid = sweep(t5, PROMPTS, TARGETS, patch(names, donors), metric=metric, method="gradient")
    for n, gradients in enumerate(metric_gradients(t5, PROMPTS, names, TARGETS, metric)):
        expected = [((donors[n][name] - plain[n][name]).nan_to_num() * gradients[name]) for name in names]
        assert_near(grid.examples[n], torch.stack([each.sum((1, 2)) for each in expected]))


@pytest.mark.parametrize(
    ("sender", "receiver", "heads"),
    [
        ("decoder.0.cross_attention", "decoder.normed", None),
        ("decoder.0.cross_attention", "decoder.1.cross_attention.queries", [2]),
        ("encoder.0.self_attention", "decoder.1.cross_attention.values", [0, 1]),
    ],
)
def test_path_patching_passes_on_only_what_the_sender_writes(sender, receiver, heads):
    t5 = toy()
    model, stack = t5.read_only_model, sender.split(".")[0]
    donors, attention = t5.trace(DONORS, target=TARGETS), model.decoder.layers[1].cross_attention
    edit = patch([f"{sender}.mixed", "decoder.1.cross_attention.mixed"], donors)
    grid = sweep(t5, PROMPTS, TARGETS, edit, metric=difference, through=receiver, through_heads=heads)
    for (n, plain), head in product(enumerate(t5.trace(PROMPTS, target=TARGETS)), range(3)):
        written = (donors[n][f"{sender}.results"] - plain[f"{sender}.results"])[head]
        if receiver.endswith("queries"):
            normed = model.decoder.layers[1].cross_attention_norm(
                plain["decoder.1.after_self_attention"] + written
            )
            heard = attention.split_heads(attention.query(normed[None]))[0]
        else:
            normed = getattr(model, stack).norm(plain[f"{stack}.1.after_feed_forward"] + written)
            heard = attention.remember(normed[None]).values[0] if heads else normed
        logits = logits_of(t5, PROMPTS[n], TARGETS[n], patch(receiver, heard, heads=heads))
        assert_near(grid.examples[n, 0, head], difference(logits) - difference(plain["logits"]))
    assert grid.values[0].abs().max() > 0.01
    assert bool(grid.values[1].abs().max() < 1e-4) == bool(heads)  # a sender after its receiver does nothing


def test_a_steering_vector_gets_the_gradient_and_the_weights_get_none():
    t5, name, vector = toy(), "encoder.0.after_feed_forward", torch.zeros(16, requires_grad=True)
    with t5.edit(add(name, vector, positions=-2)):
        measure(t5, PROMPTS, TARGETS, differentiable=True).sum().backward()
    assert_near(vector.grad, sum(each[name][-2] for each in metric_gradients(t5, PROMPTS, name, TARGETS)))
    assert all(weight.grad is None for weight in t5.model.parameters())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda donors: {"edit": patch("*.mixed", donors[:2])}, "3 prompts but 2 donors"),
        (lambda donors: {"edit": patch("*.mixed", donors[::-1])}, "prompt 1: encoder.0.*size 4 here and 3"),
        (lambda donors: {"target": TARGETS[:2]}, "list of 3 targets"),
        (lambda donors: {"target": zero("logits")}, "by keyword"),
        (lambda donors: {"metric": logit_diff("2 1", 3)}, "cannot spell"),
        (lambda donors: {"target": "1"}, "target 1 is empty"),
        (lambda donors: {"metric": logit_diff(5, 7)}, "holds '▁5' or '▁7' 0 times"),
        (lambda donors: {"metric": logit_diff("3 1", "3 4 1")}, "no token in which"),
        (lambda donors: {"metric": logit_diff}, "is made by a call"),
        (lambda donors: {"metric": lambda logits: logits[0]}, "one number"),
        (lambda donors: {"metric": lambda logits: 1.0, "method": "gradient"}, "no gradient"),
        (lambda donors: {"metric": kl_divergence(), "method": "gradient"}, "give kl_divergence a reference"),
        (lambda donors: {"metric": kl_divergence(donors[::-1])}, "another output"),
        (lambda donors: {"normalize": True}, "needs a patch"),
        (lambda donors: {"edit": patch("*.mixed", donors), "normalize": True}, "no gap"),
        (lambda donors: {"edit": zero("*.normed"), "by": "positions"}, "mix source and target"),
        (lambda donors: {"edit": zero("logits", positions=9), "by": "positions"}, "outside this target"),
        (lambda donors: {"through": "logits", "through_heads": 1}, "has no heads"),
    ],
)
def test_mistakes_are_named(options, message):
    t5 = toy()
    with pytest.raises(MinnlpError, match=message):
        sweep(t5, PROMPTS, **{"target": TARGETS} | options(t5.trace(PROMPTS, target=TARGETS)))
