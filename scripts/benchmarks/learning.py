"""What T5 learns: BLEU after fine-tuning, LoRA beside all weights, and whether pre-training helps.

These rows train whole models, so name the one that you want, and give --rounds 1.
"""

import argparse
import csv
import gzip
import json
import random
from pathlib import Path
from typing import Any

from harness import OUT, Bench, Contestant, Turn, call, corpus
from measuring import Figures

import minnlp
from minnlp.data.pairs import read_pairs

Pairs = list[tuple[str, str]]
SHORT_RUN = {"max_steps": 60, "batch_size": 16, "dropout": 0.0}
TOPICS = {"1": "world", "2": "sports", "3": "business", "4": "science"}
LABELLED = 1000  # rows of AG News to fine-tune on, and as many again to validate on
# The recipe of docs/pretraining.md.
PRETRAIN = "pretrain news.txt --preset scratch --vocabulary-size 4000 --epochs 1"
FINETUNE = (
    "finetune --train topics.jsonl --valid dev.jsonl --columns text topic --prefix topic: "
    "--epochs 4 --learning-rate 0.03 --dropout 0"
)


def romanian_english(name: str) -> Pairs:
    return list(read_pairs([str(corpus(f"{name}.{side}")) for side in ("ro", "en")], "ro", "en"))


def train_and_score(train: Pairs, valid: Pairs, test: Pairs, settings: dict[str, Any]) -> Figures:
    minnlp.finetune(train, OUT, source="ro", to="en", valid=valid, **settings)
    t5, (sources, targets) = minnlp.load(OUT), zip(*test, strict=True)
    tokens = [each for own in t5.force([t5.prefix + each for each in sources], targets) for each in own]
    return {
        "BLEU": minnlp.bleu(t5.translate(sources), targets).score,
        "loss": -sum(token.log_probability for token in tokens) / len(tokens),
    }


def compare_on_newstest(bench: Bench, name: str) -> None:
    runs = {
        "three-epochs": {"all weights": {"epochs": 3}},
        "lora": {"all weights": {}, "LoRA": {"lora": 64}},
    }[name]
    names = ("ro_en_train/train", "wmt16_en_ro/newsdev2016", "wmt16_en_ro/newstest2016")
    data = [bench.sample(romanian_english(each)) for each in names]
    bench.compare(name, {f"minnlp, {run}": call(train_and_score, *data, runs[run]) for run in runs})


def compare_short_runs(bench: Bench, name: str) -> None:
    """Equal steps, scored on every tenth sentence of the development set. This chose LoRA's learning rate."""
    train, dev = romanian_english("ro_en_train/train"), romanian_english("wmt16_en_ro/newsdev2016")[::10]
    runs = {"all weights": {}} | {
        f"LoRA at {rate}": {"lora": 16, "learning_rate": rate} for rate in bench.options.rates
    }
    bench.compare(
        name, {f"minnlp, {run}": call(train_and_score, train, [], dev, SHORT_RUN | runs[run]) for run in runs}
    )


def write_news(bench: Bench) -> None:
    """The text to pre-train on has none of the rows that are fine-tuned or validated on."""
    with gzip.open(corpus("ag_news/train_combined.csv.gz"), "rt", encoding="utf-8", newline="") as file:
        rows = [
            (" ".join(text).replace("\\", " ").strip(), TOPICS[label]) for label, *text in csv.reader(file)
        ]
    random.Random(0).shuffle(rows)
    for name, first in (("topics.jsonl", 0), ("dev.jsonl", LABELLED)):
        labelled = bench.sample(rows[first : first + LABELLED])
        bench.write(name, (json.dumps({"text": text, "topic": topic}) for text, topic in labelled))
    bench.write("news.txt", (text for text, _ in bench.sample(rows[2 * LABELLED :])))


def validation_scores(folder: Path, score: str) -> list[float]:
    history = map(json.loads, (folder / "history.jsonl").read_text(encoding="utf-8").splitlines())
    return [record[f"valid_{score}"] for record in history if f"valid_{score}" in record]


def pretraining(line: str, output: str) -> Contestant:
    def contestant(turn: Turn) -> Figures:
        figures = turn.minnlp(f"{line} -o {output}").figures
        for score, title in (("loss", "loss"), ("bits_per_character", "bits per character")):
            before, *_, after = validation_scores(turn.folder / output, score)
            figures |= {f"{title} before": before, f"{title} after": after}
        return figures

    return contestant


def run_recipe(bench: Bench, name: str) -> None:
    def finetuning(options: str) -> Contestant:
        def contestant(turn: Turn) -> Figures:
            figures = turn.minnlp(f"{FINETUNE} --model tiny-t5 {options} -o {OUT}").figures
            return figures | {"exact match": max(validation_scores(turn.folder / OUT, "exact_match"))}

        return contestant

    write_news(bench)
    bench.compare(name, {"minnlp, from scratch": pretraining(f"{PRETRAIN} --evaluate-every 500", "tiny-t5")})
    starts = {"pre-trained": "", "random weights": "--preset scratch"}
    bench.compare(name, {f"minnlp, {start}": finetuning(options) for start, options in starts.items()})


def continue_pretraining(bench: Bench, name: str) -> None:
    """With its vocabulary kept, the loss before is stock t5-small's."""
    write_news(bench)
    line = "pretrain news.txt --keep-vocabulary --length 64 --batch-size 16 --max-steps 30"
    bench.compare(name, {"minnlp, from t5-small": pretraining(line, OUT)})


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rates", type=float, nargs="+", default=[0.01, 0.03], help="of lora-short")


ROWS = {
    "three-epochs": compare_on_newstest,
    "lora": compare_on_newstest,
    "lora-short": compare_short_runs,
    "recipe": run_recipe,
    "continued": continue_pretraining,
}
