import json
from dataclasses import replace

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file
from torch.nn import functional as F

import minnlp
from minnlp import MinnlpError
from minnlp.finetuning import sparse_relu
from minnlp.t5.batch import pad, shift_right
from minnlp.training.checkpoints import Checkpoints
from minnlp.training.history import Progress
from tests.finetuning.small import gradients_of, task_of, weights
from tests.t5.folders import SMALL, write_model

KINDS = {
    "t5": SMALL,
    "flan": replace(SMALL, gated=True, activation="gelu_new", tied_head=False, scale_output=False),
}
SPELLED, UNSPELLED = (
    [("a cat", "a dog"), ("the hat", "a mat")],
    [("a cat", "żółty kot"), ("the hat", "καπέλο")],
)


@pytest.mark.parametrize("kind", KINDS)
def test_training_computes_what_the_merged_model_does_with_gradients_for_the_new_rows(
    kind, tmp_path, monkeypatch
):
    monkeypatch.setattr(sparse_relu, "DENSEST_SPARSE_INPUT", 1)  # half of a random T5's neurons are active
    task = task_of(write_model(tmp_path, KINDS[kind]), UNSPELLED, lora=2)
    for change in task.lora.changes.values():
        torch.nn.init.normal_(change.b, std=0.1)
    loss, _ = task.loss([0, 1])
    loss.backward()

    merged, (sources, targets) = task.trained_model(), zip(*map(task.example, [0, 1]), strict=True)
    (ids, mask), (target_ids, real) = (pad([each.tolist() for each in side]) for side in (sources, targets))
    expected = F.cross_entropy(
        merged(ids, shift_right(target_ids), mask)[real], target_ids[real], reduction="sum"
    )
    expected.backward()
    first, path = task.start.first_new_row, "decoder.layers.0.feed_forward.up"
    change, of_merged = task.lora.changes[path], merged.get_submodule(path).weight.grad
    torch.testing.assert_close(
        [loss, task.lora.embedding.rows.grad, task.lora.head.rows.grad, change.b.grad],
        [
            expected,
            merged.embedding.weight.grad[first:],
            merged.head.weight.grad[first:],
            of_merged @ change.a.T,
        ],
        atol=1e-3,
        rtol=1e-3,
    )
    assert all(weight.grad is None for weight in task.t5.parameters())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("pairs", [SPELLED, UNSPELLED], ids=["same vocabulary", "grown"])
def test_the_result_and_its_adapter_give_the_logits_that_peft_gives(kind, pairs, tmp_path):
    base, out = write_model(tmp_path / "base", KINDS[kind]), tmp_path / "out"
    minnlp.finetune(pairs, out, model=base, prefix="a", lora=2, max_steps=3, device="cpu")
    named = json.loads((out / "adapter/adapter_config.json").read_text())["base_model_name_or_path"]
    assert named == str((base if pairs is SPELLED else out / "base").resolve())

    reference = peft.AutoPeftModelForSeq2SeqLM.from_pretrained(out / "adapter")
    ids = transformers.AutoTokenizer.from_pretrained(out / "adapter")(
        pairs[1][1], return_tensors="pt"
    ).input_ids
    expected = reference(input_ids=ids, decoder_input_ids=ids).logits
    for folder in (out, out / "adapter"):
        t5 = minnlp.load(folder, "cpu")
        assert (t5.prefix, t5.tokenizer.encode(pairs[1][1])) == ("a ", ids[0].tolist())
        torch.testing.assert_close(t5.model(ids, ids), expected, atol=1e-4, rtol=1e-4)
    with reference.disable_adapter():
        assert not torch.allclose(reference(input_ids=ids, decoder_input_ids=ids).logits, expected, atol=1e-2)
    old_rows = len(minnlp.load(base).tokenizer)
    assert torch.equal(weights(out)["shared.weight"][:old_rows], weights(base)["shared.weight"][:old_rows])


def test_validation_sees_the_adapter(tiny, tmp_path):
    options = {"prefix": "a", "valid": SPELLED, "evaluate_every": 40, "dropout": 0.0, "learning_rate": 0.05}
    result = minnlp.finetune(SPELLED, tmp_path, model=tiny, lora=4, max_steps=40, **options)
    assert result.scores["exact_match"] == 100
    assert minnlp.load(tiny).generate("a a cat", max_new_tokens=9).text != "a dog"


@pytest.mark.parametrize("lora", [None, 2])
def test_bf16_gives_nearly_the_gradients_of_float32(tiny, lora):
    task, gradients = task_of(tiny, UNSPELLED, lora=lora), []
    for is_bf16 in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=is_bf16):
            loss, _ = task.loss([0, 1])
        gradients.append(torch.cat([each.flatten() for each in gradients_of(loss, task.model)]))
    assert not torch.equal(*gradients) and torch.cosine_similarity(*gradients, dim=0) > 0.98


def test_a_checkpoint_holds_no_frozen_weight(tiny, tmp_path):
    task = task_of(tiny, SPELLED, prefix="a", lora=1)
    Checkpoints(tmp_path, task.model, torch.optim.SGD(task.model.parameters())).save(Progress(step=1))
    assert {min(each.shape) for each in load_file(tmp_path / "checkpoints/step-1.safetensors").values()} == {
        1
    }


@pytest.mark.parametrize("changes", [{"lora": 0}, {"lora": True}, {"lora": 4, "preset": "scratch"}])
def test_a_rank_that_makes_no_sense_is_refused(tiny, changes):
    with pytest.raises(MinnlpError, match=r"(?i)lora"):
        task_of(tiny, SPELLED, **changes)
