import json
from collections import Counter
from itertools import pairwise
from random import Random

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

import minnlp
from minnlp import MinnlpError
from minnlp.cli.main import main
from minnlp.finetuning import pretrain as pretraining
from minnlp.finetuning.pretrain import pretrain
from minnlp.finetuning.spans import corrupt_spans
from minnlp.t5.config import END

SENTINELS = range(-1, -1000, -1)
TEXT = ["The cat sat on the mat.", "A dog is on the red hat!"] * 60


def spans_in(target):
    """Each sentinel, with the tokens that follow it."""
    starts = [place for place, id in enumerate(target) if id < 0]
    return {target[start]: target[start + 1 : end] for start, end in pairwise(starts)}


@given(
    st.lists(st.integers(3, 99), min_size=2, max_size=200),
    st.floats(0.001, 0.999),
    st.floats(1, 50),
    st.integers(0, 2**64),
)
def test_the_source_and_the_target_rebuild_the_text(ids, noise_density, mean_span, seed):
    source, target = corrupt_spans(ids, SENTINELS, Random(seed), noise_density, mean_span)
    spans = spans_in(target)
    assert [each for id in source for each in spans.get(id, [id])] == [*ids, END]
    assert [id for id in source if id < 0] == list(spans) == list(SENTINELS[: len(spans)])
    assert target[0] == SENTINELS[0] and target[-2:] == [SENTINELS[len(spans)], END]
    assert all(spans.values()) and not any(first < 0 and second < 0 for first, second in pairwise(source))
    assert abs(sum(map(len, spans.values())) - noise_density * len(ids)) <= 1


@given(st.integers(200, 600), st.floats(0.1, 0.5), st.floats(1.5, 5))
def test_the_mean_span_is_the_one_asked_for(length, noise_density, mean_span):
    spans = spans_in(corrupt_spans([5] * length, SENTINELS, Random(0), noise_density, mean_span)[1])
    assert sum(map(len, spans.values())) / len(spans) == pytest.approx(mean_span, rel=0.15)


def test_every_place_is_hidden_at_about_the_rate_and_spans_vary():
    places, lengths, random = Counter(), Counter(), Random(0)
    for _ in range(2000):
        for span in spans_in(corrupt_spans(range(3, 103), SENTINELS, random, 0.15, 3)[1]).values():
            places.update(span)
            lengths[len(span)] += 1
    assert places.total() == 2000 * 15 and lengths.total() == 2000 * 5
    assert len(places) == 100 and all(0.04 < count / 2000 < 0.19 for count in places.values())
    assert lengths[1] > lengths[3] > lengths[6] > 0


@pytest.fixture
def task_for(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(pretraining, "run_trainer", lambda task, *_: task)
    return lambda text, **changes: pretrain(text, tmp_path, **{"model": tiny, "length": 12} | changes)


def test_each_epoch_reads_all_the_text_but_its_end_and_hides_other_spans(task_for):
    task = task_for([*TEXT, "a </s> cat <extra_id_0>"], batch_size=1000)
    sentinels = {id: -1 - number for number, id in enumerate(task.sentinels)}
    [first], [second] = task.plan(1), task.plan(2)
    rebuilt = []
    for source, target in map(task.example, sorted(first)):
        spans = spans_in([sentinels.get(id, id) for id in target])
        rebuilt += [each for id in source[:-1] for each in spans.get(sentinels.get(id), [id])]
    assert task.tokenizer.decode([*rebuilt, *task.valid_ids]) == " ".join(TEXT) + " a cat"
    assert len(task.valid_ids) == pytest.approx(0.05 * len(task.ids), rel=0.1)
    assert not {END, *sentinels} & set(task.valid_ids.tolist())
    assert list(map(task.example, sorted(first))) != list(map(task.example, sorted(second)))


def test_a_new_model_starts_with_heads_that_attend_to_neighbours(task_for):
    model = task_for(TEXT, preset="scratch").t5
    for stack, offsets in ((model.encoder, [-1, 1, -2, 2]), (model.decoder, [-1, -2])):
        weights, keys = stack.position_bias(10)[0, : len(offsets), 5].softmax(-1).max(-1)
        assert (keys - 5).tolist() == offsets and weights.min() > 0.8


def test_the_held_out_loss_is_that_of_transformers(task_for, tiny):
    task = task_for(TEXT, valid=["a cat sat on the mat"], length=200, mean_span=30, keep_vocabulary=True)
    source, target = corrupt_spans(task.valid_ids.tolist(), task.sentinels, Random(0), 0.15, 30)
    reference = transformers.AutoModelForSeq2SeqLM.from_pretrained(tiny)
    expected = reference(input_ids=torch.tensor([source]), labels=torch.tensor([target])).loss.item()
    with torch.no_grad():
        assert task.evaluate()["loss"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("text", "changes", "message"),
    [
        ("book.txt", {}, "list of texts"),
        (["", " "], {}, "no text"),
        ([("a", "b")], {}, "text 1: expected a string"),
        (TEXT, {"valid": [" "]}, "validation text has under two tokens"),
        (TEXT, {"length": 512}, "needs 27 sentinels, and the vocabulary has 3"),
        (TEXT, {"noise_density": 15}, "noise density"),
    ],
)
def test_mistakes(task_for, text, changes, message):
    with pytest.raises(MinnlpError, match=message):
        task_for(text, **changes)


def test_from_raw_text_to_a_model_that_fills_a_gap_and_is_then_fine_tuned(tmp_path):
    (tmp_path / "raw.txt").write_bytes(("\ufeff" + "\r\n\r\n".join(TEXT[:1] * 300)).encode())
    flags = "--preset scratch --length 7 --max-steps 40 --evaluate-every 40 --lr 0.02 --batch-size 16"
    assert main(["pretrain", str(tmp_path / "raw.txt"), *flags.split(), "-o", str(tmp_path / "t5")]) == 0
    history = list(map(json.loads, (tmp_path / "t5/history.jsonl").read_text().splitlines()))
    losses = {record["step"]: record["valid_loss"] for record in history if "valid_loss" in record}
    assert losses[0] > 3 > 0.5 > losses[40]
    t5 = minnlp.load(tmp_path / "t5")
    ids, (first, second, _) = t5.tokenizer.encode(TEXT[0]), t5.tokenizer.encode("<extra_id_0><extra_id_1>")
    assert t5.generate([*ids[:3], first, *ids[4:7], END]).ids == [first, ids[3], second, END]
    minnlp.finetune([("cat", "kot")], tmp_path / "tuned", model=tmp_path / "t5", prefix="pl:", max_steps=1)
    assert minnlp.load(tmp_path / "tuned").tokenizer.knows("k")
