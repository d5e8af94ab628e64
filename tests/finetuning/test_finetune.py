import json
import shutil
from dataclasses import replace

import pytest
import torch
import transformers
from huggingface_hub import ModelCard
from hypothesis import given, settings
from torch.nn import functional as F

import minnlp
from minnlp import MinnlpError, MinnlpWarning
from minnlp.cli.main import main
from minnlp.finetuning import task as training_task
from minnlp.finetuning.corpus import Corpus
from minnlp.finetuning.finetune import choose_recipe, name_task
from minnlp.finetuning.packing import decode_packed, pack
from minnlp.finetuning.speedups import SummedCrossEntropy, for_training
from minnlp.t5.batch import pad, shift_right
from minnlp.t5.checkpoint import stored_name
from minnlp.t5.config import UNKNOWN
from minnlp.testing.models import random_model
from minnlp.testing.strategies import batches, configs, seeds
from minnlp.training.dropout import sliced_dropout
from minnlp.training.schedule import Schedule
from tests.finetuning.small import EXACT, SMALL, counting, gradients_of, task_of, weights, write_pairs


@settings(max_examples=40)
@given(configs, seeds, batches(longest=40, most=12))
def test_the_packed_loss_and_gradients_equal_the_padded_ones(config, seed, sources):
    model = random_model(replace(config, dropout=0.0), seed)
    targets = [source[::2] + source[:2] for source in reversed(sources)]
    hidden, answers = decode_packed(
        for_training(model), pack(list(zip(sources, targets, strict=True)), "cpu")
    )
    packed = SummedCrossEntropy.apply(hidden, model.head.weight, answers)
    (ids, mask), (target_ids, real) = pad(sources), pad(targets)
    padded = F.cross_entropy(
        model(ids, shift_right(target_ids), mask)[real], target_ids[real], reduction="sum"
    )
    torch.testing.assert_close(packed, padded, atol=1e-3, rtol=1e-4)
    for found, expected in zip(*(gradients_of(3 * loss, model) for loss in (packed, padded)), strict=True):
        torch.testing.assert_close(found, expected, atol=1e-3 * max(1, expected.abs().max()), rtol=1e-3)


def test_sliced_dropout_drops_each_place_at_the_rate_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = torch.stack([sliced_dropout(torch.ones(50), 0.25) for _ in range(4000)])
    assert dropped.unique().tolist() == pytest.approx([0, 4 / 3])
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([0.25] * 50, abs=0.03)
    assert (torch.corrcoef(dropped.T) - torch.eye(50)).abs().max() < 0.08


def test_twenty_steps_give_the_losses_and_weights_of_transformers(small, tmp_path):
    pairs, options = counting(160), {"batch_size": 8, "epochs": 1, "dropout": 0.0, "log_every": 1}
    minnlp.finetune(pairs, tmp_path, model=small, preset="textbook", **EXACT, **options)
    losses = [json.loads(line)["loss"] for line in (tmp_path / "history.jsonl").read_text().splitlines()]

    task = task_of(small, pairs, "textbook", **options)
    reference = transformers.T5ForConditionalGeneration.from_pretrained(small, dropout_rate=0.0).train()
    tokenizer = transformers.AutoTokenizer.from_pretrained(small)
    optimizer = torch.optim.AdamW(reference.parameters(), lr=1e-3, weight_decay=0)
    decay, expected = transformers.get_linear_schedule_with_warmup(optimizer, 0, 20), []
    for _, [batch] in Schedule(task, task.recipe.training).steps_from(0):
        sources = [f"translate Romanian to English: {pairs[index][0]}" for index in batch]
        inputs = tokenizer(
            sources, text_target=[pairs[index][1] for index in batch], padding=True, return_tensors="pt"
        )
        inputs["labels"][inputs["labels"] == 0] = -100
        loss = reference(**inputs).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(reference.parameters(), 1.0)
        for stage in (optimizer.step, decay.step, optimizer.zero_grad):
            stage()
        expected.append(loss.item())
    assert len(losses) == 20 and losses == pytest.approx(expected, abs=1e-4)
    for name, _ in task.model.named_parameters():
        stored = stored_name(name, SMALL)
        torch.testing.assert_close(
            weights(tmp_path)[stored], reference.get_parameter(stored).data, atol=1e-4, rtol=0
        )


def test_the_command_makes_a_model_that_translates_with_no_flags_and_that_transformers_loads(
    small, tmp_path, capsys
):
    table, folder = tmp_path / "valid.jsonl", tmp_path / "model"
    table.write_text(
        "".join(json.dumps({"translation": {"en": en, "ro": ro}}) + "\n" for ro, en in counting(20, 1))
    )
    files = ["--train", *write_pairs(tmp_path, counting(3200)), "--valid", str(table), "-o", str(folder)]
    command = [
        "finetune",
        *files,
        "--model",
        str(small),
        *["--from", "ro", "--to", "en", "--lr", "0.1", "--dropout", "0", "--batch-size", "16"],
    ]
    assert main(command) == 0
    t5, (sources, targets) = minnlp.load(folder), zip(*counting(20, 1), strict=True)
    first_attempts = minnlp.chrf(t5.translate(sources, raw=True), targets).score
    assert first_attempts > 60
    assert json.loads((folder / "metrics.json").read_text())["scores"]["chrf"] == pytest.approx(
        first_attempts
    )
    assert ModelCard.load(folder / "README.md").data.language == ["ro", "en"]
    capsys.readouterr()
    assert main(["translate", "trei patru trei patru", "--model", str(folder)]) == 0
    translated = capsys.readouterr().out.strip()
    assert set(translated.split()) == {"three", "four"}

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    inputs = tokenizer("translate Romanian to English: trei patru trei patru", return_tensors="pt")
    ids = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).generate(**inputs, max_new_tokens=20)
    assert tokenizer.decode(ids[0], skip_special_tokens=True) == translated

    write_pairs(tmp_path, counting(3200, seed=5))
    assert main(command) == 1
    assert "training data was" in capsys.readouterr().err


def test_another_task_from_random_weights_keeps_its_prefix(tmp_path):
    minnlp.finetune(
        iter(counting(8)), tmp_path, prefix="count:", preset="scratch", max_steps=2, progress_bar=False
    )
    model = minnlp.load(tmp_path)
    assert (model.task.prefix, model.model.config.d_model) == ("count: ", 128)
    assert len(model.tokenizer) == model.model.config.vocab_size < 200  # learned from the pairs
    assert len(model.tokenizer.encode("patru")) == 2
    with pytest.warns(MinnlpWarning, match="cut off"):
        assert (
            model.translate("A. B!", max_new_tokens=3)
            == model.generate("count: A. B!", max_new_tokens=3).text
        )
    with pytest.raises(MinnlpError, match="this model knows 'count: '"):
        model.translate("doi", to="de")


@pytest.mark.parametrize(
    ("changes", "in_training"),
    [({}, 0), ({"epochs": 2}, 0.1), ({"dropout": 0.3}, 0.3), ({"preset": "scratch"}, 0)],
)
def test_a_runs_dropout_is_not_saved_as_the_models(small, tmp_path, changes, in_training):
    task = task_of(small, counting(2), **changes)
    assert (task.loss([0, 1])[0] != task.loss([0, 1])[0]) == bool(in_training)
    assert task.fingerprint()["dropout"] == in_training
    task.save(tmp_path)
    assert json.loads((tmp_path / "config.json").read_text())["dropout_rate"] == 0.1


def test_the_folders_generation_settings_are_kept_and_used_in_validation(small, tmp_path):
    start = shutil.copytree(small, tmp_path / "start")
    generation = {"max_new_tokens": 1, "do_sample": True, "suppress_tokens": [5]}  # minnlp lacks the last
    (start / "generation_config.json").write_text(json.dumps(generation))
    config = json.loads((start / "config.json").read_text()) | {"task_specific_params": {"a": {"b": 1}}}
    (start / "config.json").write_text(json.dumps(config))
    options = {"model": start, "prefix": "count:", "learning_rate": 0.3, "batch_size": 4, "max_steps": 25}
    pairs = [("unu", "one two three four five")] * 4
    result = minnlp.finetune(pairs, tmp_path / "out", valid=pairs[:1], evaluate_every=25, **options)

    assert json.loads((tmp_path / "out/generation_config.json").read_text()).items() >= generation.items()
    assert json.loads((tmp_path / "out/config.json").read_text())["task_specific_params"] == {"a": {"b": 1}}
    assert result.scores["chrf"] == minnlp.chrf(["one"], [pairs[0][1]]).score


def test_chrf_picks_the_model_where_bleu_is_always_zero(small):
    assert task_of(small, counting(2), valid=counting(2)).metric == "bleu"
    assert task_of(small, counting(2), valid=[("unu", "one"), ("doi trei", "two three")]).metric == "chrf"
    with pytest.raises(MinnlpError, match="every validation pair is empty"):
        task_of(small, counting(2), valid=[("unu", "")])


@pytest.mark.parametrize(
    ("prefix", "target", "changes", "metric"),
    [
        ("summarize:", "one two", {}, "rougeL"),
        ("question:", "one two", {}, "exact_match"),
        ("question:", "one two three four five six", {}, "rougeL"),
        ("question:", "one two", {"metric": "rouge2"}, "rouge2"),
    ],
)
def test_other_tasks_are_judged_by_rouge_or_exact_match(tiny, prefix, target, changes, metric):
    task = task_of(tiny, [("a cat", target)], valid=[("a cat", target)], prefix=prefix, **changes)
    task.validation.generation_config["max_new_tokens"] = 2
    assert task.metric == metric and metric in task.evaluate()


def test_long_sources_are_cut_short_on_request_in_training_and_in_validation(small, tmp_path):
    pairs = [("one " * 3 + "two " * 20_000, "one"), ("one", "one")]
    with pytest.warns(MinnlpWarning, match="left out"):
        whole = task_of(small, pairs, valid=pairs, prefix="count:", max_source_tokens=6)
    assert (len(whole.corpus), len(whole.validation.pairs)) == (1, 1)
    with pytest.warns(MinnlpWarning, match=r"1 of 2 pairs have a source that is cut short at 6 tokens"):
        cut = task_of(small, pairs, valid=pairs, prefix="count:", max_source_tokens=6, truncate=True)
    assert cut.corpus[0][0].tolist() == cut.corpus.tokenizer.encode("count: one one one")
    cut.validation.generation_config["max_new_tokens"] = 2
    assert len(cut.validation.pairs) == 2 and "exact_match" in cut.evaluate()
    with pytest.raises(MinnlpError, match="whole source"):
        minnlp.finetune(pairs, tmp_path, truncate=True, **EXACT)


def test_a_run_of_another_task_that_release_0_2_began_keeps_its_vocabulary_and_its_metric(tiny, tmp_path):
    pairs = [("a łat", "a cat")]
    options = {"model": tiny, "prefix": "a", "valid": pairs, "max_steps": 1}
    with pytest.warns(MinnlpWarning, match="unknown token"):
        minnlp.finetune(pairs, tmp_path, keep_vocabulary=True, metric="bleu", **options)
    with pytest.raises(MinnlpError, match="vocabulary was None and is now 'grown'"):
        minnlp.finetune(pairs, tmp_path, **options)
    run = json.loads((tmp_path / "run.json").read_text())
    for added_since in ("vocabulary", "lora", "metric", "truncate"):
        del run["settings"][added_since]
    (tmp_path / "run.json").write_text(json.dumps(run))
    with pytest.warns(MinnlpWarning, match="unknown token"):
        assert minnlp.finetune(pairs, tmp_path, **options).already_finished


def test_pairs_that_are_left_out_or_changed_are_counted(t5):
    pairs = [
        ("Și Țara", "And"),
        ("", "x"),
        ("da " * 50, "yes"),
        ("da", "yes " * 50),
        ("你好", "hi"),
        ("x", " "),
    ]
    recipe = choose_recipe(
        "default", {"max_source_tokens": 40, "max_target_tokens": 40, "keep_vocabulary": True}
    )
    corpus = Corpus(pairs, name_task("ro", "en", None), t5.tokenizer, recipe)
    assert len(corpus) == 2
    assert t5.tokenizer.decode(corpus[0][0]) == "translate Romanian to English: și Tara"
    report = "\n".join(corpus.report())
    for expected in (
        "2 of 6 pairs have an empty side",
        "(pair 2, 6)",
        "source of over 40",
        "target of over 40",
        "nearest",
        "unknown token (pair 5)",
    ):
        assert expected in report
    into_romanian = Corpus([("Country", "Ţara")], name_task("en", "ro", None), t5.tokenizer, recipe)
    assert UNKNOWN in into_romanian[0][1]  # which translation turns back into Ț


def test_mistakes_get_one_line_and_leave_no_folder(small, tmp_path, capsys):
    files = write_pairs(tmp_path, counting(3))
    (tmp_path / "a.en").write_text("one\ntwo\n")
    command = ["finetune", "--train", *files, "--model", str(small), "-o", str(tmp_path / "out")]
    assert main([*command, "--from", "ro"]) == 2
    assert main([*command, "--from", "ro", "--to", "en"]) == 1
    languages, counts = [line for line in capsys.readouterr().err.splitlines() if "first pair" not in line]
    assert "name both languages" in languages and "has 3" in counts and "has 2" in counts
    assert not (tmp_path / "out").exists()


def test_long_pairs_keep_less_for_the_backward_pass_and_learn_the_same(small, monkeypatch):
    task = task_of(small, [(" unu" * 150, " one" * 150)], dropout=0.1)

    def backward(long):
        monkeypatch.setattr(training_task, "LONG", long)
        torch.manual_seed(0)
        kept = []
        with torch.autograd.graph.saved_tensors_hooks(lambda x: kept.append(x.shape) or x, lambda x: x):
            loss, _ = task.loss([0])
        patterns = [shape for shape in kept if len(shape) == 4 and min(shape[2:]) >= 150]
        return len(patterns), gradients_of(loss, task.model)

    (many, plain), (few, recomputed) = backward(1000), backward(100)
    assert few < many
    torch.testing.assert_close(recomputed, plain)
