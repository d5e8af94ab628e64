import json
import os
import random
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import pytest
import torch
import transformers
from huggingface_hub import ModelCard
from hypothesis import given, settings
from safetensors.torch import load_file
from torch.nn import functional as F

import minnlp
from minnlp import MinnlpError, MinnlpWarning
from minnlp.cli.main import main
from minnlp.finetuning import memory
from minnlp.finetuning import task as training_task
from minnlp.finetuning.corpus import Corpus
from minnlp.finetuning.finetune import name_task
from minnlp.finetuning.packing import decode_packed, pack
from minnlp.finetuning.speedups import SummedCrossEntropy, for_training
from minnlp.t5.batch import pad, shift_right
from minnlp.t5.checkpoint import stored_name
from minnlp.t5.config import UNKNOWN
from minnlp.testing.models import random_model
from minnlp.testing.strategies import batches, configs, seeds
from minnlp.training.dropout import sliced_dropout
from minnlp.training.schedule import Schedule
from minnlp.translation.alphabet import Alphabet
from tests.finetuning.small import EXACT, SMALL, counting, task_of


def weights(folder):
    return load_file(folder / "model.safetensors")


def write_pairs(folder, pairs):
    for name, side in zip(("a.ro", "a.en"), zip(*pairs, strict=True), strict=True):
        (folder / name).write_text("\n".join(side) + "\n", encoding="utf-8")
    return [str(folder / "a.ro"), str(folder / "a.en")]


def arguments_for(model, files, flags):
    flags = f"--from ro --to en --device cpu {flags}".split()
    return ["finetune", "--train", *files, "--model", str(model), *flags]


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
    for found, expected in zip(
        *(torch.autograd.grad(3 * loss, model.parameters()) for loss in (packed, padded)), strict=True
    ):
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


def test_accumulation_micro_batches_and_two_processes_equal_one_large_batch(small, tmp_path, monkeypatch):
    pairs = counting(50)
    options = EXACT | {"model": small, "dropout": 0.0, "optimizer": "sgd", "learning_rate": 0.5}
    minnlp.finetune(pairs, tmp_path / "large", batch_size=16, **options)
    monkeypatch.setattr(memory, "CPU_TOKENS", 50)
    minnlp.finetune(pairs, tmp_path / "accumulated", batch_size=4, accumulate=4, **options)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--master-addr=127.0.0.1", "--master-port=29642"]
    flags = "--batch-size 16 --dropout 0 --optimizer sgd --lr 0.5 --precision fp32"
    command = ["-m", "minnlp", *arguments_for(small, write_pairs(tmp_path, pairs), flags)]
    subprocess.run([*launcher, *command, "-o", tmp_path / "shared"], check=True, timeout=180)
    assert not torch.allclose(
        weights(tmp_path / "large")["shared.weight"], weights(small)["shared.weight"], atol=1e-3
    )
    for name in ("accumulated", "shared"):
        torch.testing.assert_close(
            weights(tmp_path / name), weights(tmp_path / "large"), atol=1e-5, rtol=1e-5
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


def test_pairs_that_are_left_out_or_changed_are_counted(t5):
    pairs = [
        ("Și Țara", "And"),
        ("", "x"),
        ("da " * 50, "yes"),
        ("da", "yes " * 50),
        ("你好", "hi"),
        ("x", " "),
    ]
    corpus = Corpus(pairs, name_task("ro", "en", None), Alphabet(t5.tokenizer), (40, 40))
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
    into_romanian = Corpus(
        [("Country", "Ţara")], name_task("en", "ro", None), Alphabet(t5.tokenizer), (40, 40)
    )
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


def test_kills_at_random_moments_lose_nothing(small, tmp_path):
    """Every step saves, so kills land in saves too."""
    kills = 20 if os.environ.get("MINNLP_FULL") else 3
    flags = f"--batch-size 4 --max-steps {15 * kills} --save-every 1"
    arguments = arguments_for(small, write_pairs(tmp_path, counting(50)), flags)
    assert main([*arguments, "-o", str(tmp_path / "unbroken")]) == 0
    same_threads = os.environ | {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    delay, folder = random.Random(0), tmp_path / "killed"
    for _ in range(kills):
        before = set(folder.glob("checkpoints/*.json"))
        with subprocess.Popen(
            [sys.executable, "-m", "minnlp", *arguments, "-o", folder], env=same_threads
        ) as process:
            while process.poll() is None and set(folder.glob("checkpoints/*.json")) <= before:
                time.sleep(0.005)
            time.sleep(delay.uniform(0, 0.15))
            assert process.poll() is None
            process.kill()
    assert main([*arguments, "-o", str(folder)]) == 0
    torch.testing.assert_close(weights(folder), weights(tmp_path / "unbroken"), atol=0, rtol=0)


def test_long_pairs_keep_less_for_the_backward_pass_and_learn_the_same(small, monkeypatch):
    task = task_of(small, [(" unu" * 150, " one" * 150)], dropout=0.1)

    def backward(long):
        monkeypatch.setattr(training_task, "LONG", long)
        torch.manual_seed(0)
        kept = []
        with torch.autograd.graph.saved_tensors_hooks(lambda x: kept.append(x.shape) or x, lambda x: x):
            loss, _ = task.loss([0])
        patterns = [shape for shape in kept if len(shape) == 4 and min(shape[2:]) >= 150]
        return len(patterns), torch.autograd.grad(loss, list(task.model.parameters()))

    (many, plain), (few, recomputed) = backward(1000), backward(100)
    assert few < many
    torch.testing.assert_close(recomputed, plain)
