from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import save_file

import minnlp
from minnlp import MinnlpError, internals
from minnlp.internals import Trace
from minnlp.internals.hooking import hook_points
from minnlp.internals.names import all_names, axis_sizes, prefix_of
from minnlp.t5.batch import shift_right
from minnlp.t5.hooks import attach
from minnlp.testing.models import TINY, in_transformers, random_model
from minnlp.testing.strategies import batches, configs, seeds
from tests.internals.toy import assert_near, texts, toy

searches = st.sampled_from(
    [
        {},
        {"beams": 3},
        {"beams": 4, "length_penalty": 2.0},
        {"sample": True, "seed": 1},
        {"no_repeat_ngram": 1},
    ]
).map(lambda chosen: chosen | {"max_new_tokens": 9})


@settings(max_examples=30)
@given(configs, seeds, batches(most=3), searches)
def test_tracing_changes_no_output_and_equals_a_forced_pass_over_the_winner(config, seed, sources, search):
    t5, prompts = toy(config, seed), texts(sources)
    traces = t5.trace(prompts, **search)
    assert [trace.ids for trace in traces] == [output.ids for output in t5.generate(prompts, **search)]
    for trace in traces:
        forced = t5.trace(trace.prompt, target=trace.ids)
        assert trace.names == forced.names == list(all_names(config))
        for name in trace:
            assert_near(trace[name], forced[name], name)


@settings(max_examples=25)
@given(configs, seeds, batches(most=3))
@torch.no_grad()
def test_hidden_states_and_attention_equal_transformers(config, seed, sources):
    t5, targets = toy(config, seed), [source[::-1] + source[:2] for source in reversed(sources)]
    reference = in_transformers(t5.read_only_model)
    reference.set_attn_implementation("eager")
    for trace in t5.trace(texts(sources), target=targets):
        theirs = reference(
            torch.tensor([trace.source_ids]),
            decoder_input_ids=shift_right(torch.tensor([trace.ids])),
            output_attentions=True,
            output_hidden_states=True,
        )
        assert_near(trace["logits"], theirs.logits[0])
        for stack in (
            "encoder",
            "decoder",
        ):  # theirs ends with the normed state, in place of the last layer's
            states = trace.stack([f"{stack}.embedding", f"{stack}.*.after_feed_forward"])
            states[-1] = trace[f"{stack}.normed"]
            expected = torch.cat(theirs[f"{stack}_hidden_states"])
            assert_near(states, expected)
        for kind in ("encoder", "decoder", "cross"):
            ours = trace.to_bertviz()[f"{kind}_attention"]
            assert_near(torch.stack(ours), torch.stack(theirs[f"{kind}_attentions"]))


@settings(max_examples=20)
@given(configs, seeds, batches(most=1))
def test_the_parts_of_the_residual_stream_sum_to_it(config, seed, sources):
    trace = toy(config, seed).trace(texts(sources)[0], beams=2, max_new_tokens=6)
    for stack in ("encoder", "decoder"):
        running = trace[f"{stack}.embedding"] + trace.stack(f"{stack}.*.output").cumsum(0)
        assert_near(running, trace.stack(f"{stack}.*.after_*"))
    assert_near(trace.stack("decoder.*.results").sum(1), trace.stack("decoder.*attention.output"))


def test_every_hook_point_has_a_documented_name_and_every_axis_its_labels():
    t5 = toy()
    seen = {}
    functions = {
        point: lambda name, x, path=path: seen.setdefault(prefix_of(path) + name, x)
        for path, point in hook_points(t5.model).items()
    }
    with attach(functions):
        t5.model(torch.tensor([[5, 1]]), torch.tensor([[0]]))
    assert set(seen) - {"source_ids"} == {name for name in all_names(TINY) if not name.endswith("results")}

    trace = t5.trace("5 6 7 1", target=[8, 9, 1])
    for name, value in trace.items():
        sizes = [len(labels) if labels else axis_sizes(TINY)[axis] for axis, labels in trace.axes(name)]
        assert sizes == list(value.shape), name
    assert trace.axes("decoder.0.self_attention.pattern")[1:] == [
        ("target", ["▁8", "▁9", "▁1"]),
        ("target", ["▁0", "▁8", "▁9"]),
    ]


def test_the_steps_hold_the_winners_ancestry():
    trace = toy().trace("5 6 7 9 4 1", "logits", beams=3, max_new_tokens=8)
    fates = {candidate.ids: candidate for step in trace.steps for candidate in step}
    winner = tuple(trace.ids)
    assert [fates[winner[:end]].fate for end in range(1, len(winner))] == ["kept"] * (len(winner) - 1)
    chosen = trace["logits"].log_softmax(-1)[range(len(winner)), trace.ids]
    assert fates[winner][1:] == (pytest.approx(chosen.sum().item(), abs=1e-4), "finished")
    assert {candidate.fate for candidate in fates.values()} == {"kept", "finished", "pruned"}


def test_more_prompts_than_one_batch_keep_their_order_and_their_samples():
    t5, prompts = toy(), texts([[3 + number % 17] * (1 + number % 5) + [1] for number in range(40)])
    chosen = {"sample": True, "seed": 3, "max_new_tokens": 6}
    traces = t5.trace(prompts, "logits", **chosen)
    assert [trace.ids for trace in traces] == [output.ids for output in t5.generate(prompts, **chosen)]
    assert t5.trace([]) == []


def test_a_saved_trace_opens_whole(tmp_path):
    trace = toy().trace(["5 6 </script> 7 1", "3 3 3 3 3 3 1"], beams=2, max_new_tokens=5)[0]
    trace.save(tmp_path / "trace.safetensors")
    loaded = Trace.load(tmp_path / "trace.safetensors")
    assert loaded.names == trace.names and all(torch.equal(loaded[name], trace[name]) for name in trace)
    assert vars(loaded) | {"tensors": None} == vars(trace) | {"tensors": None}

    save_file({"x": torch.ones(1)}, tmp_path / "other")
    save_file({"x": torch.ones(1)}, tmp_path / "newer", {"minnlp_trace": '{"format": 2}'})
    (tmp_path / "cut").write_bytes((tmp_path / "trace.safetensors").read_bytes()[:-9])
    for name, message in {"other": "not a whole", "cut": "not a whole", "newer": "upgrade"}.items():
        with pytest.raises(MinnlpError, match=message):
            Trace.load(tmp_path / name)


def test_mistakes_are_named(t5):
    with pytest.raises(MinnlpError, match=r"nearest name is 'decoder\.3\.cross_attention\.pattern'"):
        t5.trace("a", "decoder.3.cross_atention.patern")
    trace = t5.trace("a", "*.pattern", target="b")
    with pytest.raises(KeyError, match="this trace has nothing named 'logits'"):
        trace["logits"]
    with pytest.raises(MinnlpError, match="different shapes"):
        trace.stack("*")
    with pytest.raises(MinnlpError, match="fewer names"):
        t5.trace("a", beams=256, max_new_tokens=4096)
    with pytest.raises(MinnlpError, match="one per prompt"):
        t5.trace(["a", "b"], target="cd")
    with pytest.raises(MinnlpError, match="ids from 0 to 32127"):
        t5.trace("a", target=[40000])


def test_threads_trace_one_model_without_hearing_each_other():
    t5, prompts = toy(), texts([[3 + number] * (1 + number) + [1] for number in range(8)])
    with ThreadPoolExecutor(4) as pool:
        traces = list(pool.map(lambda prompt: t5.trace(prompt, max_new_tokens=9), prompts))
    for trace in traces:
        assert_near(trace["logits"], t5.trace(trace.prompt, target=trace.ids)["logits"])


def test_ids_are_traced_and_analysed_without_a_tokenizer(tmp_path):
    bare, worded, ids = minnlp.from_model(random_model()), toy(), [5, 6, 7, 9]
    trace, expected = (
        bare.trace(ids, beams=2, min_new_tokens=3),
        worded.trace("5 6 7 9", beams=2, min_new_tokens=3),
    )
    assert trace.prompt == ids and trace.ids == expected.ids
    assert trace.sentence == range(4)  # there is no end token to leave out
    assert_near(trace["logits"], expected["logits"])
    trace.save(tmp_path / "trace")
    assert internals.Trace.load(tmp_path / "trace").prompt == ids
    assert internals.align(trace).columns == ["<5>", "<6>", "<7>", "<9>"]
    assert_near(
        internals.sweep(bare, ids, trace.ids).values, internals.sweep(worded, "5 6 7 9", trace.ids).values
    )
    assert internals.decoder_lens(bare, trace.prompt, beams=2, min_new_tokens=3)["layer 1"].ids == trace.ids
    assert [each.ids for each in bare.trace([ids, [4, 1]], target=[[3, 1], [8]])] == [[3, 1], [8]]
